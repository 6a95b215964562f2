//go:build linux

package main

import (
	"crypto/rand"
	"database/sql"
	_ "embed"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"a2aregistry/internal/testkit/process"
	"a2aregistry/store"
)

//go:embed slowdisk/fsync.c
var slowFsync string

func (l *lab) compareStored() {
	empty, full := l.newRegistry(), l.newRegistry()
	full.storeTasks(l.tasks)
	ours, beside := full.sending("registry"), empty.sending("An empty ledger")
	l.race(l.sends, ours, beside)
	l.report.compareCPU("SendMessage with "+count(l.tasks)+" tasks stored", ours, beside, 1.2)
}

// storeTasks sends one message, and restarts the registry with n copies of its
// task. They are of the last days, and one in ten is another caller's.
func (r *registry) storeTasks(n int) {
	r.sending("registry").take(1)
	r.shutDown()
	db := must(sql.Open("sqlite3", filepath.Join(r.data, store.FileName)+"?_journal_mode=OFF&_synchronous=OFF&_cache_size=-500000"))
	defer db.Close()
	differences := map[string]string{
		"id":         `printf('%08x-%04x-7000-8000-%012x', moment >> 16, moment & 65535, n)`,
		"retry_key":  `randomblob(length(retry_key))`,
		"caller":     `iif(n % 10, caller, 'caller' || (n % 1000))`,
		"created_at": `moment`, "updated_at": `moment`,
	}
	var list string
	check(db.QueryRow(`SELECT group_concat(name, ' ') FROM pragma_table_info('tasks')`).Scan(&list))
	columns := strings.Fields(list)
	for i, name := range columns {
		if value, differs := differences[name]; differs {
			columns[i] = value
		}
	}
	const apart = 500 // milliseconds
	must(db.Exec(`WITH RECURSIVE copies (n, moment) AS (SELECT 1, ?1 UNION ALL SELECT n + 1, moment + ?2 FROM copies WHERE n < ?3),
			original AS MATERIALIZED (SELECT * FROM tasks ORDER BY id DESC LIMIT 1)
		INSERT INTO tasks SELECT `+strings.Join(columns, ", ")+` FROM original, copies`, time.Now().UnixMilli()-int64(n+100)*apart, apart, n))
	check(db.Close())
	// Otherwise the registry's first flush would write all this.
	run(exec.Command("sync", filepath.Join(r.data, store.FileName)))
	r.start()
}

func (l *lab) compareSlowDisk() {
	compile := exec.Command("cc", "-shared", "-fPIC", "-x", "c", "-o", l.path("fsync.so"), "-")
	compile.Stdin = strings.NewReader(slowFsync)
	run(compile)
	slow := l.newRegistry()
	slow.shutDown()
	slow.env = []string{"LD_PRELOAD=" + l.path("fsync.so")}
	slow.start()
	ours := slow.sending("registry")
	l.compareWithDefault("SendMessage with 2 ms added to each fsync", ours, "This machine's disk")
	expect(ours.percentile(1) > 4*time.Millisecond, "a call took less than its two flushes: %s", ours.percentile(1))
}

// compareWithDefault sets a registry on other storage beside one on SQLite.
func (l *lab) compareWithDefault(work string, ours *contender, name string) {
	beside := l.newRegistry().sending(name)
	l.race(l.sends/2, ours, beside)
	l.report.compareCPU(work, ours, beside, noTarget)
	rate := func(c *contender) int { return int(time.Second / c.timeEach()) }
	l.report.judge(row{work: work + ": calls a second", ours: count(rate(ours)), beside: name, theirs: count(rate(beside))},
		float64(rate(ours))/float64(rate(beside)), noTarget)
}

func (l *lab) comparePostgres() {
	if l.postgres == "" {
		l.report.note("PostgreSQL was not measured: give -postgres.")
		return
	}
	db := must(sql.Open("pgx", l.postgres))
	l.cleanup(func() { db.Close() })
	var version, fsync, commit string
	check(db.QueryRow(`SELECT current_setting('server_version'), current_setting('fsync'), current_setting('synchronous_commit')`).Scan(&version, &fsync, &commit))
	l.report.note("PostgreSQL %s, with fsync %s and synchronous_commit %s.", strings.Fields(version)[0], fsync, commit)

	schema, address := "bench_"+strings.ToLower(rand.Text()), must(url.Parse(l.postgres))
	must(db.Exec("CREATE SCHEMA " + schema))
	l.cleanup(func() { _, _ = db.Exec("DROP SCHEMA " + schema + " CASCADE") }) // nothing can be done if it fails
	query := address.Query()
	query.Set("search_path", schema)
	query.Set("application_name", schema)
	address.RawQuery = query.Encode()

	r := l.newRegistry("--database", address.String())
	ours := r.sending("registry")
	ours.cpu = func() time.Duration { return r.cpu() + backendsCPU(db, schema) }
	l.compareWithDefault("SendMessage on PostgreSQL, with its CPU", ours, "SQLite")
}

// backendsCPU adds up the server's processes that work for one application.
func backendsCPU(db *sql.DB, application string) (total time.Duration) {
	backends := must(db.Query(`SELECT pid FROM pg_stat_activity WHERE application_name = $1`, application))
	defer backends.Close()
	for backends.Next() {
		var pid int
		check(backends.Scan(&pid))
		used, err := process.CPUTime(pid)
		if err != nil {
			check(fmt.Errorf("PostgreSQL must run on this machine, outside any container: %w", err))
		}
		total += used
	}
	check(backends.Err())
	return total
}
