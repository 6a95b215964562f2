package store

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
)

const (
	// Unless the URL sets its own. The system's is minutes for a host that is gone.
	connectTimeout = 10 * time.Second

	// These are statements because poolers refuse them as startup parameters.
	// Whatever the server's defaults, a commit must be on disk, and at any
	// synchronous standby, before a message leaves, and a statement must see what
	// its lock's last holder wrote.
	postgresSession = `SET client_encoding = 'UTF8'; SET default_transaction_isolation = 'read committed';
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') IN ('off', 'local');`
	// A replica that is paused or cut off must not keep its row locks from its
	// successor, nor hold back the queue of notices. In the middle of a statement
	// it is not idle, and TCP would by default wait for hours.
	replicaSession = postgresSession + `SET idle_in_transaction_session_timeout = '5s';
		SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5; SET tcp_user_timeout = '15s'`
	// A copy is one transaction, which may wait long for the other side's disk.
	copySession = postgresSession + "SET idle_in_transaction_session_timeout = 0; SET statement_timeout = 0"
)

func openPostgres(address, session string, connections int) (*gorm.DB, error) {
	settings, verifies, err := postgresSettings(address)
	if err != nil {
		return nil, err
	}
	// Of several hosts the first that answers is taken, even a standby. That will do for a backup.
	if settings.ValidateConnect == nil && session != copySession {
		settings.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	settings.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		// SQL_ASCII stores any bytes as they come.
		if encoding := conn.ParameterStatus("server_encoding"); encoding != "UTF8" && encoding != "SQL_ASCII" {
			return fmt.Errorf("its encoding is %s, which cannot hold all text; create it with ENCODING 'UTF8'", encoding)
		}
		return conn.Exec(ctx, session).Close()
	}
	orm, err := openPool(postgres.New(postgres.Config{Conn: stdlib.OpenDB(*settings)}), connections)
	// The driver has no type for a failed handshake.
	if err != nil && verifies && strings.Contains(err.Error(), "tls error") {
		err = fmt.Errorf("%w (a server on another machine must have a trusted certificate: name its authority with ?sslrootcert=FILE, or choose an sslmode)", err)
	}
	return orm, err
}

// postgresSettings reads a URL, and reports whether it added sslmode=verify-full.
// The default, prefer, gives the password and all payloads to whoever answers.
func postgresSettings(address string) (settings *pgx.ConnConfig, verifies bool, err error) {
	if settings, err = pgx.ParseConfig(address); err != nil {
		return nil, false, err
	}
	base, rawQuery, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(rawQuery) // pgx has accepted it
	verifies = !query.Has("sslmode") && os.Getenv("PGSSLMODE") == "" &&
		(remote(settings.Host) || slices.ContainsFunc(settings.Fallbacks, func(other *pgconn.FallbackConfig) bool { return remote(other.Host) }))
	if verifies {
		if settings, err = pgx.ParseConfig(base + "?sslmode=verify-full&" + rawQuery); err != nil {
			return nil, false, err
		}
	}
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, connectTimeout)
	return settings, verifies, nil
}

func remote(host string) bool {
	return !strings.HasPrefix(host, "/") && host != "localhost" && !net.ParseIP(host).IsLoopback()
}

func isPostgres(orm *gorm.DB) bool { return orm.Name() == "postgres" }
