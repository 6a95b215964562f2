package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-gormigrate/gormigrate/v2"
	"gorm.io/gorm"
)

// ErrNoDatabase reports a place that holds no registry's database.
var ErrNoDatabase = errors.New("there is no registry database")

// Source reads a database as it stands, in use or not, and changes nothing.
type Source struct {
	orm    *gorm.DB
	format string
}

// Attach connects to a registry's database.
func Attach(ctx context.Context, cfg Config) (*Source, error) {
	if cfg.URL == "" {
		return AttachFile(ctx, cfg.path())
	}
	orm, err := openPostgres(cfg.URL, copySession, 1)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	return newSource(ctx, orm, "at that URL")
}

// AttachFile opens an SQLite database, such as a backup.
func AttachFile(ctx context.Context, path string) (*Source, error) {
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w at %s", ErrNoDatabase, path)
	}
	orm, err := openSQLite(path, sqliteReading, 1)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return newSource(ctx, orm, "in "+path)
}

func newSource(ctx context.Context, orm *gorm.DB, where string) (*Source, error) {
	s := &Source{orm: orm}
	if err := s.readFormat(ctx, where); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Source) readFormat(ctx context.Context, where string) error {
	orm := s.orm.WithContext(ctx)
	tables, err := orm.Migrator().GetTables()
	if err != nil {
		return fmt.Errorf("read the database %s: %w", where, err)
	}
	if !slices.Contains(tables, "migrations") {
		return fmt.Errorf("%w %s", ErrNoDatabase, where)
	}
	if err := orm.Raw("SELECT MAX(id) FROM migrations").Scan(&s.format).Error; err != nil {
		return err
	}
	if !slices.ContainsFunc(migrations(false), func(step *gormigrate.Migration) bool { return step.ID == s.format }) {
		return ErrNewerFormat
	}
	return nil
}

// Format names the last migration that was applied, and reports whether this
// version has later ones.
func (s *Source) Format() (name string, outdated bool) { return s.format, s.format != latestFormat() }

// Read returns queries, which may fail if the format is outdated.
func (s *Source) Read(ctx context.Context) Queries { return Queries{orm: s.orm.WithContext(ctx)} }

// Check looks for damage to an SQLite file. PostgreSQL looks after its own.
func (s *Source) Check(ctx context.Context) error {
	if isPostgres(s.orm) {
		return nil
	}
	var findings []string
	if err := s.orm.WithContext(ctx).Raw("PRAGMA quick_check(3)").Scan(&findings).Error; err != nil {
		return err
	}
	if report := strings.Join(findings, "; "); report != "ok" {
		return errors.New(report)
	}
	return nil
}

// Close disconnects.
func (s *Source) Close() error { return closePools(s.orm) }
