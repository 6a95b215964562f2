package server

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"a2aregistry/a2aproxy/proxycard"
	"a2aregistry/internal/datadir"
	"a2aregistry/internal/seal"
	"a2aregistry/store"
)

// secretBeside is the file next to a backup that holds its sealing secret. It
// is apart so that it can be stored apart.
func secretBeside(backup string) (file datadir.File, dir string) {
	return datadir.File(filepath.Base(backup) + ".secret"), filepath.Dir(backup)
}

// Backup writes one moment of a registry, running or not, to a new file. If the
// registry made its own secret, a copy goes beside it and its path is returned.
func Backup(ctx context.Context, config Config, path string, progress store.Progress) (secretPath string, err error) {
	if err := config.checkDatabase(); err != nil {
		return "", err
	}
	source, err := store.Attach(ctx, config.database())
	if err != nil {
		return "", err
	}
	defer source.Close()
	secret, err := secretFile.Read(config.Data)
	if err != nil {
		return "", err
	}
	if secret == "" || checkSecret(ctx, source, secret) != nil {
		return "", source.SaveAs(ctx, path, progress)
	}
	file, dir := secretBeside(path)
	return file.Path(dir), withSecret(file, dir, secret, func() error { return source.SaveAs(ctx, path, progress) })
}

// Restore fills an empty data folder or PostgreSQL database from a backup.
func Restore(ctx context.Context, config Config, path string, progress store.Progress) error {
	if err := config.checkDatabase(); err != nil {
		return err
	}
	source, err := store.AttachFile(ctx, path)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := source.Check(ctx); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	file, dir := secretBeside(path)
	secret := config.Secret
	if secret == "" {
		if secret, err = file.Read(dir); err != nil {
			return err
		}
	}
	if secret == "" {
		return fmt.Errorf("the backup's sealing secret is needed too: set REGISTRY_SECRET, or put it in %s", file.Path(dir))
	}
	if err := checkSecret(ctx, source, secret, config.EarlierSecrets...); err != nil {
		return err
	}
	if config.Database != "" {
		return source.RestoreTo(ctx, config.database(), progress)
	}
	lock, err := lockFolder(config.Data)
	if err != nil {
		return err
	}
	defer lock.Close()
	restore := func() error { return source.RestoreTo(ctx, config.database(), progress) }
	if config.Secret != "" {
		return restore()
	}
	return withSecret(secretFile, config.Data, secret, restore)
}

// withSecret makes a copy and saves its secret. Another secret in that place may
// be the only key to some other copy, so it is left alone.
func withSecret(file datadir.File, dir, secret string, makeCopy func() error) error {
	saved, err := file.Read(dir)
	if err != nil {
		return err
	}
	if saved != "" && saved != secret {
		return fmt.Errorf("%s holds another secret, and %w", file.Path(dir), store.ErrOccupied)
	}
	if err := makeCopy(); err != nil {
		return err
	}
	return file.Write(dir, secret)
}

// checkSecret tries the secrets on the signing key, which every registry has.
func checkSecret(ctx context.Context, source *store.Source, secret string, earlier ...string) error {
	box, err := seal.New(secret, earlier...)
	if err != nil {
		return err
	}
	sealed, err := source.Read(ctx).Setting(proxycard.KeySetting)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err == nil {
		_, err = box.Open(sealed, proxycard.KeySetting)
	}
	return err
}
