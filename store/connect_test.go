package store

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/mattn/go-sqlite3"
	"gorm.io/gorm"
)

func TestSQLitesSettingsOutlastACancelledWrite(t *testing.T) {
	db, err := Open(t.Context(), Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	pool, err := db.writer.DB()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	_, err = pool.BeginTx(ctx, nil)
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	const full = 2
	for name, want := range map[string]int{"journal_size_limit": maxLogBytes, "fullfsync": 1, "synchronous": full} {
		var got int
		if err := db.writer.Raw("PRAGMA " + name).Scan(&got).Error; err != nil || got != want {
			t.Errorf("%s is %d, %v", name, got, err)
		}
	}
}

func TestSQLiteHasTheFixForCorruptionWhenTheLogIsReset(t *testing.T) {
	if version, number, _ := sqlite3.Version(); number < 3_051_003 {
		t.Errorf("SQLite is %s, and needs to be 3.51.3 or later", version)
	}
}

func TestTheLogIsEmptiedThoughReadersAlwaysOverlap(t *testing.T) {
	cfg := Config{Dir: t.TempDir()}
	db, err := Open(t.Context(), cfg)
	must(t, err)
	defer db.Close()
	read := func() *gorm.DB {
		tx := db.reader.Begin()
		_, err := Queries{orm: tx}.Version(TopicAgents)
		must(t, err)
		return tx
	}
	logBytes := func() int64 {
		info, err := os.Stat(cfg.path() + "-wal")
		must(t, err)
		return info.Size()
	}
	reader := read()
	handOver := func() {
		defer reader.Rollback()
		reader = read()
	}
	defer func() { reader.Rollback() }()
	for i := range 16 {
		must(t, db.Write(t.Context(), func(q Queries) error { return q.PutSetting(fmt.Sprint(i), make([]byte, 1<<20)) }))
		handOver()
	}
	if logBytes() < 16<<20 {
		t.Fatal("SQLite started its log again by itself, so the readers did not overlap")
	}
	must(t, db.emptyLog(t.Context())) // it gives up on a reader that stays
	var checkpoints sync.WaitGroup
	checkpoints.Go(func() {
		for logBytes() > 0 {
			must(t, db.emptyLog(t.Context()))
		}
	})
	for logBytes() > 0 && !t.Failed() {
		handOver()
	}
	checkpoints.Wait()
	var wait int64
	if err := db.writer.Raw("PRAGMA busy_timeout").Scan(&wait).Error; err != nil || wait != busyTimeout.Milliseconds() {
		t.Errorf("statements now wait %d ms, %v", wait, err)
	}
}

func TestADatabaseThatAnotherProcessHoldsIsWorthTryingAgain(t *testing.T) {
	cfg := Config{Dir: t.TempDir()}
	db, err := Open(t.Context(), cfg)
	must(t, err)
	defer db.Close()
	other, err := openSQLite(cfg.path(), sqliteWriting, 1)
	must(t, err)
	defer func() { _ = closePools(other) }()
	defer other.Begin().Rollback()
	must(t, db.writer.Exec("PRAGMA busy_timeout = 0").Error)
	err = db.Write(t.Context(), func(Queries) error { return nil })
	if got := Problem(err); got.Status != http.StatusServiceUnavailable || got.RetryAfter == 0 {
		t.Errorf("%v gives %+v", err, got)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALargeCommitIsFollowedByItsCheckpoint(t *testing.T) {
	cfg := Config{Dir: t.TempDir()}
	db, err := Open(t.Context(), cfg)
	must(t, err)
	defer db.Close()
	writer, err := db.TaskWriter(t.Context())
	must(t, err)
	const size = 2 * checkpointPages * pageBytes
	must(t, writer.Write(func(tx *TaskTx) error {
		return tx.InsertSegment(TaskSegment{TaskID: "t", Size: size, Body: make([]byte, size)})
	}))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		info, err := os.Stat(cfg.path())
		must(t, err)
		if info.Size() > size {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("the segment stayed in the log")
		}
	}
	var pages int
	if err := db.writer.Raw("PRAGMA wal_autocheckpoint").Scan(&pages).Error; err != nil || pages != checkpointPages {
		t.Errorf("later commits make a checkpoint at %d pages, %v", pages, err)
	}
}
