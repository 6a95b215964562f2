package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"gorm.io/gorm"
)

// AuditFilter selects audit entries. Each field that is set must hold.
type AuditFilter struct {
	Actor, Subject string
	// Action is an action such as agent.block, or a noun such as agent.
	Action string
	// Since is inclusive and Until is not.
	Since, Until Millis
	// Cursor is the id of the last entry of the page before.
	Cursor      int64
	OldestFirst bool
	Limit       int
}

// AuditEntries returns a page of the log, by default the newest first.
func (q Queries) AuditEntries(f AuditFilter) ([]AuditEntry, error) {
	if f.Action == "" || strings.Contains(f.Action, ".") {
		return q.auditPage(f)
	}
	// No index orders a noun's entries by id, so merge a page of each action.
	var merged []AuditEntry
	for noun, action := f.Action+".", ""; ; {
		var next []string
		if err := q.orm.Model(&AuditEntry{}).Where("action > ?", action).Order("action").Limit(1).Pluck("action", &next).Error; err != nil {
			return nil, err
		}
		if len(next) == 0 {
			break
		}
		if action = next[0]; strings.HasPrefix(action, noun) {
			f.Action = action
			page, err := q.auditPage(f)
			if err != nil {
				return nil, err
			}
			merged = append(merged, page...)
		}
	}
	slices.SortFunc(merged, func(a, b AuditEntry) int { return cmp.Compare(a.ID, b.ID) })
	if !f.OldestFirst {
		slices.Reverse(merged)
	}
	return merged[:min(len(merged), f.Limit)], nil
}

func (q Queries) auditPage(f AuditFilter) ([]AuditEntry, error) {
	query := q.orm.Where(&AuditEntry{Actor: f.Actor, Action: f.Action, Subject: f.Subject}).Limit(f.Limit)
	if f.Since != 0 {
		query = query.Where("at >= ?", f.Since)
	}
	if f.Until != 0 {
		query = query.Where("at < ?", f.Until)
	}
	order, beyond := "id DESC", "id < ?"
	if f.OldestFirst {
		order, beyond = "id", "id > ?"
	}
	if f.Cursor != 0 {
		query = query.Where(beyond, f.Cursor)
	}
	var entries []AuditEntry
	err := query.Order(order).Find(&entries).Error
	return entries, err
}

// DeleteAuditEntries removes up to limit entries from before a moment, of one
// action unless that is empty, and returns how many it removed.
func (q Queries) DeleteAuditEntries(action string, before Millis, limit int) (int64, error) {
	old := q.orm.Model(&AuditEntry{}).Select("id").Where(&AuditEntry{Action: action}).Where("at < ?", before).Limit(limit)
	result := q.orm.Where("id IN (?)", old).Delete(&AuditEntry{})
	return result.RowsAffected, result.Error
}

// LastAuditID returns an id up to which every entry has committed or never will.
// PostgreSQL numbers entries as they are written, and they may commit out of order.
func (db *DB) LastAuditID(ctx context.Context) (last int64, err error) {
	read := func(q Queries) error {
		return q.orm.Raw("SELECT COALESCE(MAX(id), 0) FROM audit_entries").Scan(&last).Error
	}
	if !db.shared {
		err = read(db.Read(ctx))
		return last, err
	}
	err = db.Write(ctx, func(q Queries) error {
		// This waits for the transactions that have written an entry.
		if err := q.orm.Exec("LOCK TABLE audit_entries IN SHARE MODE").Error; err != nil {
			return err
		}
		return read(q)
	})
	return last, err
}

// skipAuditIDs numbers a copy's new entries from the time in milliseconds, which
// is past any id that the original gives out. An export that goes by id would
// otherwise take them for entries that it has.
func skipAuditIDs(orm *gorm.DB) error {
	const next = "SELECT MAX(id) FROM (SELECT MAX(id) AS id FROM audit_entries UNION SELECT CAST(? AS BIGINT)) AS ids"
	if isPostgres(orm) {
		return orm.Exec("SELECT setval(pg_get_serial_sequence('audit_entries', 'id'), ("+next+"))", Now()).Error
	}
	return orm.Exec("DELETE FROM sqlite_sequence WHERE name = 'audit_entries'; INSERT INTO sqlite_sequence VALUES ('audit_entries', ("+next+"))", Now()).Error
}
