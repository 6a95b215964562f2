package store

import (
	"context"
	"net/url"
	"os"
	"testing"
)

func TestTheLogLimitOutlastsACancelledWrite(t *testing.T) {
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
	var limit int
	if err := db.writer.Raw("PRAGMA journal_size_limit").Scan(&limit).Error; err != nil || limit <= 0 {
		t.Errorf("the limit is %d, %v", limit, err)
	}
}

func TestUnsafeDefaultsOfPostgreSQLAreOverridden(t *testing.T) {
	address, err := url.Parse(os.Getenv("TEST_DATABASE_URL"))
	if err != nil || address.Scheme == "" {
		t.Skip("this needs PostgreSQL; set TEST_DATABASE_URL")
	}
	query := address.Query()
	query.Set("synchronous_commit", "off")
	query.Set("default_transaction_isolation", "serializable")
	address.RawQuery = query.Encode()
	orm, err := openPostgres(address.String(), replicaSession, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = closePools(orm) }()
	for name, want := range map[string]string{"synchronous_commit": "on", "transaction_isolation": "read committed", "idle_in_transaction_session_timeout": "5s"} {
		var got string
		if err := orm.Raw("SELECT current_setting(?)", name).Scan(&got).Error; err != nil || got != want {
			t.Errorf("%s is %q, %v", name, got, err)
		}
	}
}
