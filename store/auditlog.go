package store

import "strings"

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
	query := q.orm.Where(&AuditEntry{Actor: f.Actor, Subject: f.Subject}).Limit(f.Limit)
	if strings.Contains(f.Action, ".") {
		query = query.Where("action = ?", f.Action)
	} else if f.Action != "" {
		query = query.Where("substr(action, 1, ?) = ?", len(f.Action)+1, f.Action+".")
	}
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
