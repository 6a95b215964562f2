package server

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"a2aregistry/internal/datadir"
	"a2aregistry/internal/seal"
)

// secretFile holds the sealing secret of a single node that was given none.
const secretFile datadir.File = "secret"

const lockName = "lock"

// lockFolder makes the data folder and keeps other processes out of it. The
// system releases the lock however this process ends.
func lockFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockName))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another registry is using the data folder %s; stop it, or choose another folder with --data", dir)
	}
	return lock, nil
}

func (c *Config) openBox() (*seal.Box, error) {
	if c.Secret != "" {
		return seal.New(c.Secret, c.EarlierSecrets...)
	}
	secret, err := secretFile.Read(c.Data)
	if err == nil && secret == "" {
		secret = rand.Text() + rand.Text()
		err = secretFile.Write(c.Data, secret)
	}
	if err != nil {
		return nil, fmt.Errorf("keep the sealing secret: %w", err)
	}
	return seal.New(secret, c.EarlierSecrets...)
}
