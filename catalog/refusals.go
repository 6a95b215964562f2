package catalog

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"a2aregistry/auth"
	"a2aregistry/internal/printable"
	"a2aregistry/store"
)

// Between two writes, equal refusals share an entry, and those past these
// limits are only counted. So a caller in a loop cannot fill the disk or crowd
// out another caller's entries.
const (
	maxRefusalsPerCaller = 10
	maxRefusals          = 1000
	// A caller chooses the id that it asks for. No real one is this long.
	maxRefusedID = 300
	// After this many entries, a caller's refusals gather for longer between
	// writes. A loop then adds a few megabytes a day, and not half a gigabyte.
	refusalBurst, refusalPace = 500, 10 * time.Second
)

type refusalKey struct{ caller, subject, operation string }

type refusal struct {
	at     store.Millis
	reason string
	count  int
}

type refusals struct {
	mu       sync.Mutex
	pending  map[refusalKey]*refusal
	byCaller map[string]int
	// writing makes a reader of the log wait for a write that is under way.
	writing sync.Mutex
	// allowances, which writing guards, has those who were refused of late.
	allowances map[string]*rate.Limiter
}

// Refuse records in the audit log that the caller was refused an operation,
// such as SendMessage, on an agent. The entry has the real reason, which the
// caller is not told. It does no I/O; the entry is written within a second,
// or two minutes for a caller who is refused without end.
func (c *Catalog) Refuse(caller auth.Caller, agentID, operation string) {
	c.refuse(caller, agentID, operation, func() string { return c.whyRefused(caller, agentID) })
}

// RefuseBecause is [Catalog.Refuse] for a refusal that is not the gate's.
func (c *Catalog) RefuseBecause(caller auth.Caller, subject, operation, reason string) {
	c.refuse(caller, subject, operation, func() string { return reason })
}

func (c *Catalog) refuse(caller auth.Caller, subject, operation string, why func() string) {
	r := &c.refusals
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil {
		r.pending, r.byCaller = map[refusalKey]*refusal{}, map[string]int{}
	}
	key := refusalKey{caller.ID, printable.Line(subject[:min(len(subject), maxRefusedID)]), operation}
	switch {
	case r.pending[key] != nil:
	case len(r.pending) >= maxRefusals:
		key = refusalKey{caller: store.ActorRegistry}
	case r.byCaller[caller.ID] >= maxRefusalsPerCaller:
		key = refusalKey{caller: caller.ID}
	}
	if r.pending[key] == nil {
		reason := "further refused calls, too many to list"
		if key.operation != "" {
			reason = printable.Text(why())
		}
		r.pending[key] = &refusal{at: store.At(c.now()), reason: reason}
		r.byCaller[key.caller]++
	}
	r.pending[key].count++
}

func (c *Catalog) whyRefused(caller auth.Caller, agentID string) string {
	explanation, err := c.Explain(caller, agentID)
	switch {
	case err != nil:
		return err.Error()
	case explanation.Allowed:
		return "the agent was closed to the caller, and has been opened since"
	}
	return explanation.Reason
}

// due returns the callers whose allowance covers what they have waiting, and
// charges them for it.
func (r *refusals) due(now time.Time) map[string]bool {
	if r.allowances == nil {
		r.allowances = map[string]*rate.Limiter{}
	}
	maps.DeleteFunc(r.allowances, func(_ string, left *rate.Limiter) bool { return left.TokensAt(now) >= refusalBurst })
	due := map[string]bool{}
	for caller, entries := range r.byCaller {
		if r.allowances[caller] == nil {
			r.allowances[caller] = rate.NewLimiter(rate.Every(refusalPace), refusalBurst)
		}
		due[caller] = r.allowances[caller].AllowN(now, entries)
	}
	return due
}

// flushRefusals writes all that are waiting, and paceRefusals those that are due.
func (c *Catalog) flushRefusals(ctx context.Context) error { return c.writeRefusals(ctx, true) }

func (c *Catalog) paceRefusals(ctx context.Context) error { return c.writeRefusals(ctx, false) }

func (c *Catalog) writeRefusals(ctx context.Context, all bool) error {
	r := &c.refusals
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	due := r.due(c.now())
	written := make(map[refusalKey]int, len(r.pending))
	var entries []store.AuditEntry
	for key, refused := range r.pending {
		if !all && !due[key.caller] {
			continue
		}
		written[key] = refused.count
		entries = append(entries, store.AuditEntry{
			At: refused.at, Actor: key.caller, Action: actionRefuse, Subject: key.subject, Reason: refused.reason,
			Detail: map[string]string{"operation": key.operation, "count": strconv.Itoa(refused.count)},
		})
	}
	r.mu.Unlock()
	if len(entries) == 0 {
		return nil
	}
	if err := c.db.Write(ctx, func(q store.Queries) error { return q.Audit(entries...) }); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.byCaller)
	for key, refused := range r.pending {
		if refused.count -= written[key]; refused.count == 0 {
			delete(r.pending, key)
		} else {
			r.byCaller[key.caller]++
		}
	}
	return nil
}
