package store

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"
)

// serverWith returns the test server's URL with settings, as pairs of name and value.
func serverWith(t *testing.T, settings ...string) string {
	t.Helper()
	address, err := url.Parse(os.Getenv("TEST_DATABASE_URL"))
	if err != nil || address.Scheme == "" {
		t.Skip("this needs PostgreSQL; set TEST_DATABASE_URL")
	}
	query := address.Query()
	for i := 0; i < len(settings); i += 2 {
		query.Set(settings[i], settings[i+1])
	}
	address.RawQuery = query.Encode()
	return address.String()
}

func TestUnsafeDefaultsOfPostgreSQLAreOverridden(t *testing.T) {
	for _, commit := range []string{"off", "local"} {
		address := serverWith(t, "synchronous_commit", commit, "default_transaction_isolation", "serializable", "client_encoding", "LATIN1")
		orm, err := openPostgres(address, replicaSession, 1)
		must(t, err)
		for name, want := range map[string]string{
			"synchronous_commit": "on", "transaction_isolation": "read committed", "idle_in_transaction_session_timeout": "5s", "client_encoding": "UTF8",
		} {
			var got string
			if err := orm.Raw("SELECT current_setting(?)", name).Scan(&got).Error; err != nil || got != want {
				t.Errorf("%s is %q, %v", name, got, err)
			}
		}
		must(t, closePools(orm))
	}
}

func TestOnlyABackupTakesAServerThatRefusesWrites(t *testing.T) {
	address := serverWith(t, "default_transaction_read_only", "on")
	if _, err := openPostgres(address, replicaSession, 1); err == nil || !strings.Contains(err.Error(), "read only") {
		t.Errorf("a replica gets %v", err)
	}
	orm, err := openPostgres(address, copySession, 1)
	must(t, err)
	must(t, closePools(orm))
}

func TestADatabaseThatCannotHoldAllTextIsRefused(t *testing.T) {
	orm, err := openPostgres(serverWith(t), copySession, 1)
	must(t, err)
	defer func() { _ = closePools(orm) }()
	name := "test_" + strings.ToLower(rand.Text())
	must(t, orm.Exec("CREATE DATABASE "+name+" TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'").Error)
	defer orm.Exec("DROP DATABASE " + name + " WITH (FORCE)")
	if _, err := Open(t.Context(), Config{URL: serverWith(t, "dbname", name)}); err == nil || !strings.Contains(err.Error(), "ENCODING 'UTF8'") {
		t.Errorf("got %v", err)
	}
}

func TestAServerOnAnotherMachineMustProveItsNameUnlessTheURLSaysOtherwise(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	for address, want := range map[string]bool{
		"postgres://u:p@db.example.com/registry":                 true,
		"postgres://db.example.com/registry?":                    true,
		"postgres://db.example.com/registry?connect_timeout=3":   true,
		"postgres://localhost,db.example.com/registry":           true,
		"postgres:///registry?host=10.0.0.7":                     true,
		"postgres://db.example.com/registry?sslmode=disable":     false,
		"postgres://db.example.com/registry?a=b&sslmode=require": false,
		"postgres://localhost/registry":                          false,
		"postgres://[::1]:5432/registry":                         false,
		"postgres:///registry?host=/run/postgresql":              false,
	} {
		settings, _, err := postgresSettings(address)
		must(t, err)
		got := settings.TLSConfig != nil && !settings.TLSConfig.InsecureSkipVerify
		for _, other := range settings.Fallbacks {
			got = got && other.TLSConfig != nil
		}
		if got != want {
			t.Errorf("%s: verified is %t", address, got)
		}
	}
}

func TestOnlyAFailureOfTLSAdvisesOnCertificates(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write([]byte("N")) // it has no TLS
			defer conn.Close()
		}
	}()
	// In capitals, the name passes for another machine's.
	address := fmt.Sprintf("postgres://LOCALHOST:%d/registry", listener.Addr().(*net.TCPAddr).Port)
	if _, err := openPostgres(address, replicaSession, 1); err == nil || !strings.Contains(err.Error(), "sslrootcert") {
		t.Errorf("a server without TLS gives %v", err)
	}
	must(t, listener.Close())
	if _, err := openPostgres(address, replicaSession, 1); err == nil || strings.Contains(err.Error(), "sslrootcert") {
		t.Errorf("a server that is down gives %v", err)
	}
}
