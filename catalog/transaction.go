package catalog

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"a2aregistry/internal/printable"
	"a2aregistry/policy"
	"a2aregistry/store"
)

// The actions that the catalog audits, besides those of [policy.Event].
const (
	actionState      = "agent.state"
	actionSettings   = "agent.settings"
	actionRemove     = "agent.remove"
	actionReviewOpen = "review.open"
	actionPolicyLoad = "policy.load"
	actionPolicyFail = "policy.fail"
	actionRefuse     = "call.refuse"
)

const (
	// writeBatch is the most agents in one transaction. It holds SQLite's one
	// writer, which tasks share, for about a tenth of a second.
	writeBatch = 1000
	// maxCopies bounds the history of a card that changes at every fetch.
	maxCopies = 50
)

// Fence runs first in a change's transaction, which its error aborts. It may be nil.
type Fence = func(store.Queries) error

// summary is a standing in short: the state, and the evidence under review.
type summary struct{ state, awaits string }

func summarize(standing policy.Standing) summary {
	if standing.Awaits == nil {
		return summary{state: string(standing.State)}
	}
	return summary{string(standing.State), standing.Awaits.Evidence()}
}

// transaction changes agents while every other writer of agents waits.
type transaction struct {
	q       store.Queries
	policy  *policy.Policy
	now     time.Time
	version int64
	drafts  map[string]*draft
	order   []*draft
}

// draft is an agent being changed.
type draft struct {
	row, stored store.Agent
	record      policy.Record
	// current names the copy whose model is in the row, which wasLive or not.
	current string
	wasLive bool
	// shown is what every caller knew of the revision in the row.
	shown   string
	copies  []store.CardCopy
	entries []store.AuditEntry
}

// write loads the agents, runs change, and stores what it changed.
func (c *Catalog) write(ctx context.Context, fence Fence, ids []string, change func(*transaction) error) error {
	return c.db.Write(ctx, func(q store.Queries) (err error) {
		if fence != nil {
			if err := fence(q); err != nil {
				return err
			}
		}
		tx := &transaction{q: q, now: c.now(), drafts: map[string]*draft{}}
		if tx.version, err = q.Bump(store.TopicAgents); err != nil {
			return err
		}
		loaded, err := c.policyAt(q)
		if err != nil {
			return err
		}
		tx.policy = loaded.Policy
		if err := tx.load(ids); err != nil {
			return err
		}
		if err := change(tx); err != nil {
			return err
		}
		return tx.store()
	})
}

// now is the time as it reads back from the database.
func (c *Catalog) now() time.Time { return store.At(c.cfg.Now()).Time() }

func (tx *transaction) load(ids []string) error {
	rows, err := tx.q.Agents(ids)
	if err != nil {
		return err
	}
	for _, row := range rows {
		d := tx.add(row)
		if err := decode(row.Record, &d.record); err != nil {
			return fmt.Errorf("read agent %s: %w", row.ID, err)
		}
		if d.exists() {
			d.current, d.wasLive = d.record.Current.Copy, d.record.Admitted
			d.shown = shown(&d.record)
		}
	}
	return nil
}

func (tx *transaction) add(row store.Agent) *draft {
	d := &draft{row: row, stored: row}
	tx.drafts[row.ID] = d
	tx.order = append(tx.order, d)
	return d
}

// exists is false for no draft and for a tombstone.
func (d *draft) exists() bool { return d != nil && d.record.Current != nil }

func (tx *transaction) terms(d *draft) policy.Terms {
	return tx.policy.Terms(policy.Source{AgentID: d.row.ID, Domain: d.row.Domain, CardURL: d.row.CardURL})
}

func (d *draft) audit(actor, action, reason string, detail map[string]string) {
	// A reason may quote a card, and PostgreSQL stores no NUL.
	d.entries = append(d.entries, store.AuditEntry{Actor: actor, Action: action, Subject: d.row.ID, Reason: printable.Text(reason), Detail: detail})
}

func (d *draft) note(actor string, events ...policy.Event) {
	for _, event := range events {
		detail := map[string]string{}
		if rev := event.Revision; rev != nil {
			detail["revision"], detail["verdict"] = rev.ID, string(rev.Verdict)
			if d.record.Replays(rev) {
				detail["flag"] = string(FlagReplay)
			}
		}
		if len(event.Keys) > 0 {
			detail["keys"] = strings.Join(event.Keys, " ")
		}
		if event.Action == policy.ActionDiscover {
			detail["cardUrl"] = d.row.CardURL
		}
		d.audit(actor, event.Action, event.Reason, detail)
	}
}

// copy returns a stored card, or one that this transaction will store.
func (tx *transaction) copy(d *draft, name string) (store.CardCopy, error) {
	if at := slices.IndexFunc(d.copies, func(c store.CardCopy) bool { return c.Name == name }); at >= 0 {
		return d.copies[at], nil
	}
	return tx.q.CardCopy(d.row.ID, name)
}

func (tx *transaction) store() error {
	var (
		rows    []store.Agent
		copies  []store.CardCopy
		entries []store.AuditEntry
	)
	for _, d := range tx.order {
		changed, err := tx.finish(d)
		if err != nil {
			return fmt.Errorf("store agent %s: %w", d.row.ID, err)
		}
		if changed {
			rows, copies, entries = append(rows, d.row), append(copies, d.copies...), append(entries, d.entries...)
		}
	}
	for i := range entries {
		entries[i].At = store.At(tx.now)
	}
	if err := tx.q.PutAgents(rows); err != nil {
		return err
	}
	if err := tx.q.PutCardCopies(copies); err != nil {
		return err
	}
	return tx.q.Audit(entries...)
}

// finish completes a draft's row, and reports whether it must be written.
func (tx *transaction) finish(d *draft) (changed bool, err error) {
	if d.exists() && shown(&d.record) != d.shown {
		d.record.Updated = tx.now
	}
	if d.row.Record, err = encode(d.record); err != nil {
		return false, err
	}
	if d.exists() {
		d.auditStanding(tx.terms(d).Standing(&d.record))
		if err := tx.fillModel(d); err != nil {
			return false, err
		}
		if d.wasLive && d.current != d.record.Current.Copy {
			if err := tx.q.MarkCardCopyReplaced(d.row.ID, d.current); err != nil {
				return false, err
			}
		}
		if err := tx.pruneCopies(d); err != nil {
			return false, err
		}
	}
	if len(d.entries) > 0 {
		d.row.ChangedAt = store.At(tx.now)
	}
	d.row.Version = tx.version
	return len(d.entries) > 0 || d.row.Awaits != d.stored.Awaits || !bytes.Equal(d.row.Record, d.stored.Record), nil
}

// shown sums up what any caller who sees an agent knows of its live revision.
// That leaves out the extended card, whose skills only some callers see.
func shown(record *policy.Record) string {
	if !record.Admitted {
		return ""
	}
	public := *record.Current
	public.Extended = ""
	return public.Evidence()
}

func (d *draft) auditStanding(standing policy.Standing) {
	now := summarize(standing)
	if d.row.State != "" && d.row.State != now.state {
		d.audit(store.ActorRegistry, actionState, standing.Reason, map[string]string{"from": d.row.State, "to": now.state})
	}
	if now.awaits != "" && now.awaits != d.row.Awaits {
		d.audit(store.ActorRegistry, actionReviewOpen, standing.AwaitsReason, map[string]string{"revision": standing.Awaits.ID})
	}
	d.row.State, d.row.Awaits = now.state, now.awaits
}

// fillModel copies the current card into the row.
func (tx *transaction) fillModel(d *draft) error {
	if d.current != d.record.Current.Copy {
		current, err := tx.copy(d, d.record.Current.Copy)
		if err != nil {
			return err
		}
		d.row.Model, d.row.NameKey = current.Model, ""
	}
	if d.record.Admitted && d.row.NameKey == "" {
		var m struct {
			Card struct {
				Name string `json:"name"`
			} `json:"card"`
		}
		if err := decode(d.row.Model, &m); err != nil {
			return err
		}
		d.row.NameKey = nameKey(m.Card.Name)
	}
	return nil
}

// pruneCopies makes room for a new copy. Those that were never live go first,
// so that a flood of forged cards cannot push out the real history.
func (tx *transaction) pruneCopies(d *draft) error {
	if len(d.copies) == 0 || d.current == "" {
		return nil
	}
	stored, err := tx.q.CardCopies(d.row.ID)
	if err != nil || len(stored) < maxCopies {
		return err
	}
	var once, never []string
	for _, c := range slices.Backward(stored) {
		switch {
		case c.Name == d.record.Current.Copy || d.record.Held != nil && c.Name == d.record.Held.Copy:
		case c.Replaced:
			once = append(once, c.Name)
		default:
			never = append(never, c.Name)
		}
	}
	return tx.q.DeleteCardCopies(d.row.ID, slices.Concat(never, once)[:len(stored)-maxCopies+1])
}
