package store_test

import (
	"path/filepath"
	"testing"
	"time"

	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

// audit writes an entry, and returns the last id.
func audit(t *testing.T, db *store.DB) int64 {
	t.Helper()
	if err := db.Write(t.Context(), func(q store.Queries) error { return q.Audit(store.AuditEntry{Action: "test.write"}) }); err != nil {
		t.Fatal(err)
	}
	last, err := db.LastAuditID(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return last
}

func TestTheLastAuditIDWaitsForAnEarlierEntryThatHasNotCommitted(t *testing.T) {
	db := storetest.OpenConfig(t, storetest.SharedConfig(t))
	written, done := make(chan struct{}), make(chan error)
	go func() {
		done <- db.Write(t.Context(), func(q store.Queries) error {
			defer time.Sleep(300 * time.Millisecond)
			defer close(written)
			return q.Audit(store.AuditEntry{Action: "test.slow"})
		})
	}()
	<-written
	last := audit(t, db)
	entries, err := db.Read(t.Context()).AuditEntries(store.AuditFilter{Limit: 10})
	if err != nil || last != 2 || len(entries) != 2 {
		t.Errorf("up to id %d there are %v, %v", last, entries, err)
	}
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestARestoredDatabaseGivesOutNoAuditIDAgain(t *testing.T) {
	original, restored, backup := storetest.Config(t), storetest.Config(t), filepath.Join(t.TempDir(), "backup.db")
	db, quiet := storetest.OpenConfig(t, original), func(string, int) {}
	audit(t, db)
	source, err := store.Attach(t.Context(), original)
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	if err := source.SaveAs(t.Context(), backup, quiet); err != nil {
		t.Fatal(err)
	}
	lost := audit(t, db)
	saved, err := store.AttachFile(t.Context(), backup)
	if err != nil {
		t.Fatal(err)
	}
	defer saved.Close()
	if err := saved.RestoreTo(t.Context(), restored, quiet); err != nil {
		t.Fatal(err)
	}
	if next := audit(t, storetest.OpenConfig(t, restored)); next <= lost {
		t.Errorf("the original reached %d, and the copy goes on at %d", lost, next)
	}
}
