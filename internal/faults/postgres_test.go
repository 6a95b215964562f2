//go:build linux

package faults

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"a2aregistry/internal/testkit"
	"a2aregistry/internal/testkit/process"
)

// The signals that stop PostgreSQL.
const (
	fastShutdown = syscall.SIGINT
	// crash skips the checkpoint, so the next start replays the log.
	crash = syscall.SIGQUIT
)

// postgres is a server of the test's own, which the test may stop.
type postgres struct {
	*process.Process
	URL string

	t                      *testing.T
	programs, folder, port string
	owner                  *syscall.Credential
}

func startPostgres(t *testing.T) *postgres {
	installed := must(filepath.Glob("/usr/lib/postgresql/*/bin"))
	if len(installed) == 0 {
		t.Fatal("this test needs Debian's package postgresql")
	}
	address := must(process.FreeAddress())
	p := &postgres{URL: "postgres://postgres@" + address + "/postgres?sslmode=disable", t: t, programs: installed[len(installed)-1]}
	_, p.port, _ = net.SplitHostPort(address)
	// Not t.TempDir, whose parent another user cannot enter.
	p.folder = must(os.MkdirTemp("", "postgres"))
	t.Cleanup(func() {
		if p.Process != nil {
			p.stop(crash)
		}
		os.RemoveAll(p.folder)
	})
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		account := must(user.Lookup("postgres"))
		uid, gid := must(strconv.Atoi(account.Uid)), must(strconv.Atoi(account.Gid))
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		testkit.Must(t, os.Chown(p.folder, uid, gid))
	}
	if output, err := p.command("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	p.start()
	return p
}

func (p *postgres) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(p.programs, program), append(args, "-D", p.folder)...)
	command.Dir, command.SysProcAttr = "/", &syscall.SysProcAttr{Credential: p.owner}
	return command
}

func (p *postgres) start() {
	p.Process = must(process.Start(p.command("postgres", "-h", "127.0.0.1", "-p", p.port, "-k", "")))
	testkit.Eventually(p.t, "PostgreSQL answers", func() bool { return p.number("SELECT 1") == 1 })
}

func (p *postgres) stop(how syscall.Signal) { _ = p.Stop(how) } // its status is of no interest

// number runs a query for one number, and returns -1 if that fails.
func (p *postgres) number(query string) (n int64) {
	conn, err := pgx.Connect(p.t.Context(), p.URL)
	if err != nil {
		return -1
	}
	defer conn.Close(p.t.Context())
	if conn.QueryRow(p.t.Context(), query).Scan(&n) != nil {
		return -1
	}
	return n
}
