// Package workload keeps a registry busy while a test breaks it, and then checks
// what callers and webhooks were told against the agents and the task logs.
package workload

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
)

// Config describes a load.
type Config struct {
	// Admin registers the agents, and Caller does the work.
	Admin, Caller *client.Client
	Users         int
	// Seed decides what each user does, in what order.
	Seed uint64
	// Pause is a user's rest between jobs.
	Pause time.Duration
	// CheckAsItGoes has each job checked at once and then forgotten, so that a
	// run can outlast the retention of tasks.
	CheckAsItGoes bool
}

// Load is a number of users at work.
type Load struct {
	// Agents can be told to misbehave.
	Agents *Agents

	t       testing.TB
	hooks   *receiver
	users   []*user
	jobs    atomic.Int64
	resumed atomic.Int64
	enough  atomic.Bool
	working sync.WaitGroup
}

// Start registers an agent that streams and one that must be polled, and sets
// users to work on them until [Load.Finish].
func Start(t testing.TB, cfg Config) *Load {
	t.Helper()
	l := &Load{t: t, Agents: NewAgents(t, cfg.Admin), hooks: newReceiver(t)}
	t.Cleanup(l.stop)
	for i := range cfg.Users {
		u := &user{Client: cfg.Caller, load: l, ctx: t.Context(), random: rand.New(rand.NewPCG(cfg.Seed, uint64(i)))}
		l.users = append(l.users, u)
		l.working.Go(func() { l.work(t.Context(), u, cfg) })
	}
	return l
}

func (l *Load) work(ctx context.Context, u *user, cfg Config) {
	for ; !l.enough.Load(); l.jobs.Add(1) {
		err := u.work()
		if err == nil && cfg.CheckAsItGoes {
			err = u.check()
		}
		if err != nil {
			if l.enough.Store(true); ctx.Err() == nil {
				l.t.Error(err)
			}
		}
		time.Sleep(cfg.Pause)
	}
}

// Await returns once so many more jobs are done.
func (l *Load) Await(jobs int) {
	l.t.Helper()
	goal := l.jobs.Load() + int64(jobs)
	testkit.Eventually(l.t, "work goes on", func() bool { return l.jobs.Load() >= goal || l.enough.Load() })
}

// Resumed counts the attempts so far to resume a stream.
func (l *Load) Resumed() int { return int(l.resumed.Load()) }

func (l *Load) stop() {
	l.enough.Store(true)
	l.working.Wait()
}

// Finish stops the users, waits for every task to end, and fails the test for
// each broken promise.
func (l *Load) Finish() Report {
	l.t.Helper()
	l.stop()
	for _, u := range l.users {
		l.working.Go(func() {
			if err := u.check(); err != nil {
				l.t.Error(err)
			}
		})
	}
	l.working.Wait()
	total := Report{Resumed: l.Resumed()}
	for _, u := range l.users {
		total.add(u.report)
	}
	if total.Messages, total.DeliveredTwice = l.Agents.Received(); total.DeliveredTwice > 0 {
		l.t.Errorf("%d messages reached an agent twice", total.DeliveredTwice)
	}
	return total
}
