package store

import (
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

// latestFormat names the last migration.
func latestFormat() string {
	steps := migrations(false)
	return steps[len(steps)-1].ID
}

// migrate brings a database up to a format, in the caller's transaction.
func migrate(tx *gorm.DB, format string) error {
	if isPostgres(tx) {
		// A timeout that suits queries would cut the wait for that lock, or a large table's new index.
		if err := tx.Exec(fmt.Sprintf("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(%d)", migrationLock)).Error; err != nil {
			return err
		}
	}
	err := gormigrate.New(tx, &gormigrate.Options{ValidateUnknownMigrations: true}, migrations(isPostgres(tx))).MigrateTo(format)
	switch {
	case errors.Is(err, gormigrate.ErrUnknownPastMigration):
		return ErrNewerFormat
	case err != nil:
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

func migrations(postgres bool) []*gormigrate.Migration {
	dialect := strings.NewReplacer("BIGSERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT", "BYTEA", "BLOB")
	if postgres {
		// Text sorts by its bytes, as in SQLite, whatever the database's locale.
		dialect = strings.NewReplacer(" WITHOUT ROWID", "", " TEXT", ` TEXT COLLATE "C"`)
	}
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql") // only a malformed pattern fails
	var steps []*gormigrate.Migration
	for _, name := range names {
		steps = append(steps, &gormigrate.Migration{
			ID: strings.TrimSuffix(path.Base(name), ".sql"),
			Migrate: func(tx *gorm.DB) error {
				script, err := migrationFiles.ReadFile(name)
				if err != nil {
					return err
				}
				return tx.Exec(dialect.Replace(string(script))).Error
			},
		})
	}
	return steps
}
