package store

import (
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/mattn/go-sqlite3"

	"a2aregistry/internal/problem"
)

// The SQLSTATE codes, or their classes, that say nothing against the statement.
const (
	pgDiskFull    = "53100"
	pgConnection  = "08"
	pgResources   = "53"
	pgShutdown    = "57P"
	pgIdleTooLong = "25P03"
	pgReadOnly    = "25006" // a standby, during a failover
	pgRolledBack  = "40"
	pgLockTimeout = "55P03"
	pgTimeout     = "57014"
)

// outageDuration is about what a restart of PostgreSQL takes.
const outageDuration = 5 * time.Second

// Problem words an error that a door has no words for. A full disk and a lost or busy
// database are worth trying again after, and say so; any other reveals nothing.
func Problem(err error) *problem.Problem {
	switch {
	case diskFull(err):
		return problem.New(http.StatusServiceUnavailable, "the registry cannot store this, since its disk is full or failing; try again when there is room").After(outageDuration)
	case unreachable(err):
		return problem.New(http.StatusServiceUnavailable, "the registry cannot reach its database; try again").After(outageDuration)
	case busy(err):
		return problem.New(http.StatusServiceUnavailable, "the registry's database is busy; try again").After(outageDuration)
	}
	return problem.Internal()
}

func diskFull(err error) bool {
	// SQLite reports a quota or a limit on file size as an I/O error.
	if failure, ok := errors.AsType[sqlite3.Error](err); ok {
		return failure.Code == sqlite3.ErrFull || failure.Code == sqlite3.ErrIoErr
	}
	return hasState(err, pgDiskFull) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

func unreachable(err error) bool {
	_, unconnected := errors.AsType[*pgconn.ConnectError](err)
	_, cut := errors.AsType[*net.OpError](err)
	return unconnected || cut || pgconn.SafeToRetry(err) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF) ||
		hasState(err, pgConnection, pgResources, pgShutdown, pgIdleTooLong, pgReadOnly, pgRolledBack)
}

// busy reports a wait for another process, or one that the server's settings cut short.
func busy(err error) bool {
	failure, ok := errors.AsType[sqlite3.Error](err)
	return ok && failure.Code == sqlite3.ErrBusy || hasState(err, pgLockTimeout, pgTimeout)
}

func hasState(err error, prefixes ...string) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, prefix := range prefixes {
			if strings.HasPrefix(failure.Code, prefix) {
				return true
			}
		}
	}
	return false
}
