// Package datadir holds the files through which a server tells commands on the
// same machine where it listens and how to sign in, and its next start what it loaded.
package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Default is the data folder when none is named.
const Default = "registry-data"

// File is a one-line file in the data folder that only its owner can read.
type File string

const (
	// AdminToken holds the first admin token, if the registry made it.
	AdminToken File = "admin-token"
	// Address holds the URL of the server while it runs.
	Address File = "address"
	// Policy holds a digest of the policy file that a replica loaded last.
	Policy File = "policy-digest"
)

// Path returns where the file is in dir.
func (f File) Path(dir string) string { return filepath.Join(dir, string(f)) }

// Read returns the file's line, or "" if there is no such file.
func (f File) Read(dir string) (string, error) {
	content, err := os.ReadFile(f.Path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(content)), err
}

// Write replaces the file in one step, so that no reader sees half of it.
func (f File) Write(dir, line string) error {
	temporary, err := os.CreateTemp(dir, string(f)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.WriteString(line + "\n")
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), f.Path(dir))
}

// Remove deletes the file if it exists.
func (f File) Remove(dir string) error {
	if err := os.Remove(f.Path(dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
