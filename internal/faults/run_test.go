//go:build linux

package faults

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"syscall"
	"testing"
	"time"

	"a2aregistry/internal/testkit"
	"a2aregistry/internal/testkit/workload"
)

var rounds = flag.Int("rounds", 1, "how often the fault run causes each fault")

// faultRun is a cluster under load.
type faultRun struct {
	*cluster
	t      *testing.T
	load   *workload.Load
	random *rand.Rand
}

func (f *faultRun) victim() *replica { return f.replicas[f.random.IntN(len(f.replicas))] }

func (f *faultRun) awaitNodes(n int64) {
	testkit.Eventually(f.t, "the replicas agree on who is alive", func() bool {
		time.Sleep(200 * time.Millisecond)
		return f.database.number("SELECT count(*) FROM nodes") == n
	})
}

func (f *faultRun) killReplica() {
	r := f.victim()
	r.kill()
	f.load.Await(5)
	r.start()
}

func (f *faultRun) killAllReplicas() {
	for _, r := range f.replicas {
		r.kill()
	}
	for _, r := range f.replicas {
		r.launch()
	}
}

// pauseReplica wakes a replica only after the others have taken over its work.
func (f *faultRun) pauseReplica() {
	f.awaitNodes(3)
	r := f.victim()
	r.Signal(syscall.SIGSTOP)
	f.awaitNodes(2)
	f.load.Await(5)
	r.Signal(syscall.SIGCONT)
}

func (f *faultRun) terminateReplica() {
	r := f.victim()
	r.terminate()
	r.start()
}

// restartDatabase is over before the replicas count themselves out of touch.
func (f *faultRun) restartDatabase() {
	f.database.stop(fastShutdown)
	f.database.start()
}

func (f *faultRun) crashDatabase() {
	f.database.stop(crash)
	for _, r := range f.replicas {
		testkit.Eventually(f.t, "the outage is noticed", func() bool { return statusOf(r.get("/readyz")) == http.StatusServiceUnavailable })
	}
	f.database.start()
}

func (f *faultRun) awaitSpoiled(requests int64) {
	goal := f.load.Agents.Spoiled() + requests
	testkit.Eventually(f.t, "the agents are called", func() bool { return f.load.Agents.Spoiled() >= goal || f.t.Failed() })
}

// hangAgents outlasts the users' patience, so they retry at other replicas.
func (f *faultRun) hangAgents() {
	defer f.load.Agents.Behave()
	f.load.Agents.Hang()
	f.awaitSpoiled(1)
	time.Sleep(3 * time.Second)
}

func (f *faultRun) killReplicaWhileAgentsHang() {
	defer f.load.Agents.Behave()
	f.load.Agents.Hang()
	f.awaitSpoiled(4)
	r := f.victim()
	r.kill()
	r.start()
}

func (f *faultRun) garbleAgents() {
	defer f.load.Agents.Behave()
	f.load.Agents.Garble()
	f.awaitSpoiled(40)
}

func TestFaultsUnderLoadLoseNothingAndRepeatNothing(t *testing.T) {
	f := &faultRun{cluster: startCluster(t), t: t, random: rand.New(rand.NewPCG(*seed, 0))}
	f.load = workload.Start(t, workload.Config{Admin: f.Admin, Caller: f.Caller(t, "team"), Users: 16, Seed: *seed, Pause: 20 * time.Millisecond})
	faults := []struct {
		name  string
		cause func()
	}{
		{"SIGKILL to a replica", f.killReplica},
		{"SIGKILL to all replicas", f.killAllReplicas},
		{"SIGSTOP to a replica", f.pauseReplica},
		{"SIGTERM to a replica", f.terminateReplica},
		{"PostgreSQL restarts", f.restartDatabase},
		{"PostgreSQL crashes", f.crashDatabase},
		{"agents hang", f.hangAgents},
		{"agents hang, and SIGKILL to a replica", f.killReplicaWhileAgentsHang},
		{"agents answer garbage", f.garbleAgents},
	}
	began := time.Now()
	for range *rounds {
		for _, i := range f.random.Perm(len(faults)) {
			if f.load.Await(40 + f.random.IntN(40)); t.Failed() {
				break
			}
			t.Logf("%5.1fs %s", time.Since(began).Seconds(), faults[i].name)
			faults[i].cause()
			f.awaitReady()
		}
	}
	f.load.Await(40)
	t.Logf("%5.1fs the users stop", time.Since(began).Seconds())
	report := f.load.Finish()
	t.Logf("%5.1fs %d faults: %+v", time.Since(began).Seconds(), *rounds*len(faults), report)
	if report.Retries == 0 || report.Answers == 0 || report.Streams == 0 || report.Webhooks == 0 {
		t.Error("some kind of work was never done")
	}
	// This covers the tasks that no caller has heard of, too.
	testkit.Eventually(t, "no task or webhook is left open", func() bool {
		return f.database.number(`SELECT (SELECT count(*) FROM tasks WHERE state IN ('sending', 'submitted', 'working'))
			+ (SELECT count(*) FROM webhooks WHERE state = 'active')`) == 0
	})
}
