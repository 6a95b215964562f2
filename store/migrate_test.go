package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestADatabaseOfANewerVersionIsRefusedUntouched(t *testing.T) {
	cfg := Config{Dir: filepath.Join(t.TempDir(), "odd name?#%")}
	if err := os.Mkdir(cfg.Dir, 0o700); err != nil {
		t.Fatal(err)
	}
	db, err := Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(db.writer.Exec("INSERT INTO migrations (id) VALUES ('9999_future')").Error, db.Close()); err != nil {
		t.Fatal(err)
	}
	read := func() string {
		content, err := os.ReadFile(filepath.Join(cfg.Dir, FileName))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	before := read()
	if _, err := Open(t.Context(), cfg); !errors.Is(err, ErrNewerFormat) {
		t.Fatalf("got %v", err)
	}
	if read() != before {
		t.Error("the refused database was changed")
	}
}

func TestEveryCommitWaitsForTheDisk(t *testing.T) {
	db, err := Open(t.Context(), Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const full = 2
	var level int
	if err := db.writer.Raw("PRAGMA synchronous").Scan(&level).Error; err != nil || level != full {
		t.Errorf("synchronous is %d, %v", level, err)
	}
}
