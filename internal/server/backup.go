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
	source, err := store.Attach(ctx, config.database())
	if err != nil {
		return "", err
	}
	defer source.Close()
	if err := source.SaveAs(ctx, path, progress); err != nil {
		return "", err
	}
	secret, err := secretFile.Read(config.Data)
	if err != nil || secret == "" || checkSecret(ctx, source, secret) != nil {
		return "", err
	}
	file, dir := secretBeside(path)
	return file.Path(dir), file.Write(dir, secret)
}

// Restore fills an empty data folder or PostgreSQL database from a backup.
func Restore(ctx context.Context, config Config, path string, progress store.Progress) error {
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
	if err := source.RestoreTo(ctx, config.database(), progress); err != nil || config.Secret != "" {
		return err
	}
	return secretFile.Write(config.Data, secret)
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
