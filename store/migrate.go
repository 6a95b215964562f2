package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/go-gormigrate/gormigrate/v2"
	"gorm.io/gorm"
)

// Migrations apply in the order of their names. A released file never changes.
// They are written in the SQL that both databases share, and in PostgreSQL's
// words where the two differ.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// ErrNewerFormat reports a database that a later release has migrated.
var ErrNewerFormat = errors.New("the database was written by a newer version of the registry; upgrade this binary, or restore a backup made by this version")

// migrationLock is the advisory lock that makes replicas migrate in turn.
const migrationLock = 0xA2A0001

func (db *DB) migrate(ctx context.Context) error {
	steps, err := db.migrations()
	if err != nil {
		return err
	}
	err = db.writer.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if db.shared {
			if err := tx.Exec("SELECT pg_advisory_xact_lock(?)", migrationLock).Error; err != nil {
				return err
			}
		}
		return gormigrate.New(tx, &gormigrate.Options{ValidateUnknownMigrations: true}, steps).Migrate()
	})
	switch {
	case errors.Is(err, gormigrate.ErrUnknownPastMigration):
		return ErrNewerFormat
	case err != nil:
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

func (db *DB) migrations() ([]*gormigrate.Migration, error) {
	names, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	dialect := strings.NewReplacer("BIGSERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT", "BYTEA", "BLOB")
	if db.shared {
		dialect = strings.NewReplacer(" WITHOUT ROWID", "")
	}
	var steps []*gormigrate.Migration
	for _, name := range names {
		script, err := migrationFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		steps = append(steps, &gormigrate.Migration{
			ID:      strings.TrimSuffix(path.Base(name), ".sql"),
			Migrate: func(tx *gorm.DB) error { return tx.Exec(dialect.Replace(string(script))).Error },
		})
	}
	return steps, nil
}
