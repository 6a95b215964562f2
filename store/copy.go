package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gorm.io/gorm"
)

// ErrOccupied reports that a copy would overwrite something.
var ErrOccupied = errors.New("nothing is ever overwritten")

// A statement inserts this many rows, or fewer if they hold more bytes.
const copyRows, copyBytes = 100, 4 << 20

// Progress is told how many rows of a table have been copied so far, if one side
// is PostgreSQL. SQLite copies itself in one step.
type Progress func(table string, rows int)

// SaveAs writes one moment of the database to a new SQLite file, whichever
// kind the source is. The file appears whole or not at all.
func (s *Source) SaveAs(ctx context.Context, path string, progress Progress) error {
	// A log left by another database would be replayed into this one.
	for _, taken := range []string{path, path + "-wal"} {
		if _, err := os.Lstat(taken); err == nil {
			return fmt.Errorf("%s exists, and %w", taken, ErrOccupied)
		}
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return fmt.Errorf("write in the folder %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := errors.Join(s.fill(ctx, draft.Name(), progress), draft.Sync()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// fill copies the database into an empty SQLite file.
func (s *Source) fill(ctx context.Context, path string, progress Progress) error {
	path, err := filepath.Abs(path) // or SQLite could take it for a URI
	if err != nil {
		return err
	}
	if !isPostgres(s.orm) {
		// Unlike a copy of the pages, this leaves out what deleted rows held.
		if err := s.orm.WithContext(ctx).Exec("VACUUM INTO ?", path).Error; err != nil {
			return err
		}
	}
	target, err := openSQLite(path, "_journal_mode=MEMORY&_synchronous=OFF&_cache_size=-131072", 1)
	if err != nil {
		return err
	}
	if isPostgres(s.orm) {
		err = s.copyTo(ctx, target, progress)
	} else {
		err = target.WithContext(ctx).Exec("DELETE FROM nodes").Error // as in tablesInOrder
		err = errors.Join(err, skipAuditIDs(target.WithContext(ctx)))
	}
	return errors.Join(err, closePools(target))
}

// RestoreTo fills a new database from an SQLite source, whole or not at all.
func (s *Source) RestoreTo(ctx context.Context, cfg Config, progress Progress) error {
	if cfg.URL == "" {
		return s.SaveAs(ctx, cfg.path(), progress)
	}
	target, err := openPostgres(cfg.URL, copySession, 1)
	if err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	return errors.Join(s.copyTo(ctx, target, progress), closePools(target))
}

// copyTo goes from one kind of database to the other. It keeps the source's
// format, so the next start migrates as it would have.
func (s *Source) copyTo(ctx context.Context, target *gorm.DB, progress Progress) error {
	return s.orm.WithContext(ctx).Transaction(func(from *gorm.DB) error {
		return target.WithContext(ctx).Transaction(func(to *gorm.DB) error {
			if to.Migrator().HasTable("migrations") {
				return fmt.Errorf("that database holds a registry already, and %w", ErrOccupied)
			}
			if err := migrate(to, s.format); err != nil {
				return err
			}
			tables, err := tablesInOrder(from, to)
			if err != nil {
				return err
			}
			for _, table := range tables {
				if err := copyTable(from, to, table, progress); err != nil {
					return fmt.Errorf("copy the table %s: %w", table, err)
				}
			}
			return skipAuditIDs(to)
		})
	}, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
}

// tablesInOrder asks whichever side is SQLite, which lists a table after those
// that it refers to. Nodes are left behind, so all their work is taken over.
func tablesInOrder(from, to *gorm.DB) (tables []string, err error) {
	if isPostgres(to) {
		to = from
	}
	err = to.Raw(`SELECT name FROM sqlite_schema WHERE type = 'table'
		AND name NOT LIKE 'sqlite_%' AND name NOT IN ('migrations', 'nodes') ORDER BY rowid`).Scan(&tables).Error
	return tables, err
}

func copyTable(from, to *gorm.DB, table string, progress Progress) error {
	// A migration may have put rows there.
	if err := to.Table(table).Where("1 = 1").Delete(nil).Error; err != nil {
		return err
	}
	rows, err := from.Table(table).Rows()
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	batch := &rowBatch{to: to, table: table, columns: columns}
	for copied := 1; rows.Next(); copied++ {
		if err := batch.add(rows); err != nil {
			return err
		}
		progress(table, copied)
	}
	if err := errors.Join(rows.Err(), batch.flush()); err != nil {
		return err
	}
	return resumeSequence(to, table, columns)
}

// resumeSequence makes PostgreSQL number new rows after the copied ones.
func resumeSequence(to *gorm.DB, table string, columns []string) error {
	if !isPostgres(to) || !slices.Contains(columns, "id") {
		return nil
	}
	var sequence sql.NullString
	if err := to.Raw("SELECT pg_get_serial_sequence(?, 'id')", table).Scan(&sequence).Error; err != nil || !sequence.Valid {
		return err
	}
	return to.Exec("SELECT setval(?, (?))", sequence.String, to.Table(table).Select("MAX(id)")).Error
}

// rowBatch gathers rows for one INSERT.
type rowBatch struct {
	to      *gorm.DB
	table   string
	columns []string
	values  []any
	bytes   int
}

func (b *rowBatch) add(rows *sql.Rows) error {
	row, places := make([]any, len(b.columns)), make([]any, len(b.columns))
	for i := range row {
		places[i] = &row[i]
	}
	if err := rows.Scan(places...); err != nil {
		return err
	}
	for _, value := range row {
		if blob, ok := value.([]byte); ok {
			b.bytes += len(blob)
		}
	}
	b.values = append(b.values, row...)
	if len(b.values) < copyRows*len(b.columns) && b.bytes < copyBytes {
		return nil
	}
	return b.flush()
}

func (b *rowBatch) flush() error {
	if len(b.values) == 0 {
		return nil
	}
	statement := fmt.Appendf(nil, `INSERT INTO %s ("%s") VALUES (`, b.to.Statement.Quote(b.table), strings.Join(b.columns, `", "`))
	for i := range b.values {
		if i%len(b.columns) > 0 {
			statement = append(statement, ',')
		} else if i > 0 {
			statement = append(statement, "),("...)
		}
		if isPostgres(b.to) {
			statement = strconv.AppendInt(append(statement, '$'), int64(i+1), 10)
		} else {
			statement = append(statement, '?')
		}
	}
	_, err := b.to.Statement.ConnPool.ExecContext(b.to.Statement.Context, string(statement)+")", b.values...)
	b.values, b.bytes = b.values[:0], 0
	return err
}
