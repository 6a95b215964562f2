// Package storetest gives each test a real, empty database: SQLite, or
// PostgreSQL when TEST_DATABASE_URL names a server.
package storetest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver for creating schemas

	"a2aregistry/store"
)

const serverVariable = "TEST_DATABASE_URL"

// Config describes a new database that is removed when the test ends. Opening
// it again is a restart or, on PostgreSQL, another replica.
func Config(t testing.TB) store.Config {
	t.Helper()
	cfg := store.Config{Dir: t.TempDir()}
	if server := os.Getenv(serverVariable); server != "" {
		cfg.URL = newSchema(t, server)
	}
	return cfg
}

// SharedConfig is [Config] for a test of replicas. It skips the test without
// PostgreSQL.
func SharedConfig(t testing.TB) store.Config {
	t.Helper()
	if os.Getenv(serverVariable) == "" {
		t.Skipf("replicas need PostgreSQL; set %s", serverVariable)
	}
	return Config(t)
}

// Open opens a new database until the test ends.
func Open(t testing.TB) *store.DB {
	t.Helper()
	return OpenConfig(t, Config(t))
}

// OpenConfig opens the described database until the test ends.
func OpenConfig(t testing.TB, cfg store.Config) *store.DB {
	t.Helper()
	db, err := store.Open(context.Background(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() }) // the test may have closed it already
	return db
}

func newSchema(t testing.TB, server string) string {
	t.Helper()
	address, err := url.Parse(server)
	if err != nil {
		t.Fatalf("%s: %v", serverVariable, err)
	}
	schema := "test_" + strings.ToLower(rand.Text())
	execute(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, server, "DROP SCHEMA "+schema+" CASCADE") })
	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

func execute(t testing.TB, server, statement string) {
	t.Helper()
	pool, err := sql.Open("pgx", server)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	if _, err := pool.ExecContext(context.Background(), statement); err != nil {
		t.Fatal(err)
	}
}
