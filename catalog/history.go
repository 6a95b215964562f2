package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"a2aregistry/auth"
	"a2aregistry/policy"
	"a2aregistry/verify"
)

// ErrNoRevision is for a revision that the agent never had, or that is no longer kept.
var ErrNoRevision = errors.New("no such revision")

// HistoryEntry is one way in which the agent's card was served.
type HistoryEntry struct {
	Revision  string         `json:"revision"`
	FirstSeen time.Time      `json:"firstSeen"`
	Status    string         `json:"status" enum:"live,pending,held,rejected,replaced,withdrawn" doc:"A replaced card was live once; a withdrawn one never was."`
	Verdict   verify.Verdict `json:"verdict" enum:"verified,partial,unsigned,unverifiable,invalid"`
	Signers   []string       `json:"signers" doc:"Thumbprints of the keys that signed it."`

	facts   *policy.Revision
	wasLive bool
}

// History is an agent's past, newest first.
type History struct {
	Revisions []HistoryEntry `json:"revisions"`
	AuditPage
}

// History returns the stored revisions of an agent, and a page of its audit
// entries. It is for admins.
func (c *Catalog) History(ctx context.Context, id string, cursor int64, limit int) (History, error) {
	a, err := c.known(id)
	if err != nil {
		return History{}, err
	}
	var history History
	if history.Revisions, err = c.revisions(ctx, a); err != nil {
		return History{}, err
	}
	history.AuditPage, err = c.Audit(ctx, AuditQuery{Subject: id, Cursor: cursor, Limit: limit})
	return history, err
}

// Served returns the revisions of an agent that have been live, newest first.
// A caller may know of those, but not of what waits or was turned down.
func (c *Catalog) Served(ctx context.Context, caller auth.Caller, id string) ([]HistoryEntry, error) {
	a, err := c.Agent(caller, id)
	if err != nil {
		return nil, err
	}
	entries, err := c.revisions(ctx, a)
	for i := range entries {
		// An earlier card that is served again may be held or rejected now.
		if entries[i].wasLive && entries[i].Status != "live" {
			entries[i].Status = "replaced"
		}
	}
	return slices.DeleteFunc(entries, func(e HistoryEntry) bool { return e.Status != "live" && !e.wasLive }), err
}

func (c *Catalog) revisions(ctx context.Context, a *Agent) ([]HistoryEntry, error) {
	copies, err := c.db.Read(ctx).CardCopies(a.ID)
	if err != nil {
		return nil, err
	}
	entries := make([]HistoryEntry, len(copies))
	for i, stored := range copies {
		rev := new(policy.Revision)
		if err := decode(stored.Facts, rev); err != nil {
			return nil, fmt.Errorf("read a revision of agent %s: %w", a.ID, err)
		}
		entries[i] = HistoryEntry{rev.ID, stored.SeenAt.Time(), status(&a.record, rev, stored.Replaced), rev.Verdict, rev.Signers, rev, stored.Replaced}
	}
	return entries, nil
}

func status(r *policy.Record, rev *policy.Revision, wasLive bool) string {
	switch current := rev.Copy == r.Current.Copy; {
	case r.Rejects(rev):
		return "rejected"
	case current && r.Admitted:
		return "live"
	case current:
		return "pending"
	case r.Held != nil && rev.Copy == r.Held.Copy:
		return "held"
	case wasLive:
		return "replaced"
	}
	return "withdrawn"
}

// revision finds the current or else the latest copy of a revision. As with a
// commit, the start of its id will do if no other starts so.
func (c *Catalog) revision(ctx context.Context, a *Agent, id string) (*policy.Revision, error) {
	if id == a.Revision {
		return a.record.Current, nil
	}
	entries, err := c.revisions(ctx, a)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e HistoryEntry) bool { return !strings.HasPrefix(e.Revision, id) })
	switch {
	case len(entries) == 0:
		return nil, ErrNoRevision
	case slices.ContainsFunc(entries, func(e HistoryEntry) bool { return e.Revision != entries[0].Revision }):
		return nil, fmt.Errorf("%w: several start like this, so give more of the id", ErrNoRevision)
	case entries[0].Revision == a.Revision:
		return a.record.Current, nil
	}
	return entries[0].facts, nil
}

// Diff compares two stored revisions of an agent. It is for admins.
func (c *Catalog) Diff(ctx context.Context, id, from, to string) (Diff, error) {
	a, err := c.known(id)
	if err != nil {
		return Diff{}, err
	}
	var versions [2]*version
	for i, revision := range []string{from, to} {
		rev, err := c.revision(ctx, a, revision)
		if err != nil {
			return Diff{}, err
		}
		if versions[i], err = c.version(ctx, id, rev); err != nil {
			return Diff{}, err
		}
	}
	return compare(versions[0], versions[1]), nil
}
