package catalog

import (
	"context"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"a2aregistry/internal/printable"
	"a2aregistry/store"
)

// AuditEntry records who did what, when and why.
type AuditEntry struct {
	ID      int64             `json:"id"`
	At      time.Time         `json:"at"`
	Actor   string            `json:"actor" doc:"A caller, or (registry) for what the registry did by itself."`
	Action  string            `json:"action"`
	Subject string            `json:"subject"`
	Reason  string            `json:"reason"`
	Detail  map[string]string `json:"detail"`
}

// AuditQuery selects entries. Each field that is set must hold.
type AuditQuery struct {
	Actor, Subject string
	// Action is an action such as agent.block, or a noun such as agent.
	Action string
	// Since is inclusive and Until is not.
	Since, Until time.Time
	// Cursor is the Next of the page before.
	Cursor int64
	Limit  int
}

// AuditPage is part of the log, newest first.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	Next    int64        `json:"next,omitzero" doc:"The cursor of the next page."`
}

func (c *Catalog) auditEntries(ctx context.Context, q AuditQuery, oldestFirst bool) ([]AuditEntry, error) {
	rows, err := c.db.Read(ctx).AuditEntries(store.AuditFilter{
		Actor: q.Actor, Subject: q.Subject, Action: q.Action, Since: store.At(q.Since), Until: store.At(q.Until),
		Cursor: q.Cursor, Limit: q.Limit, OldestFirst: oldestFirst,
	})
	entries := make([]AuditEntry, len(rows))
	for i, row := range rows {
		entries[i] = AuditEntry{row.ID, row.At.Time(), row.Actor, row.Action, row.Subject, row.Reason, row.Detail}
	}
	return entries, err
}

// includeRefusals lets a reader see the refusals of the last second. If the
// disk is full they stay queued, and the log can still be read.
func (c *Catalog) includeRefusals(ctx context.Context) { _ = c.flushRefusals(ctx) }

// Audit returns a page of the audit log. It is for admins.
func (c *Catalog) Audit(ctx context.Context, query AuditQuery) (AuditPage, error) {
	c.includeRefusals(ctx)
	size := pageSize(query.Limit)
	query.Limit = size + 1
	entries, err := c.auditEntries(ctx, query, false)
	if len(entries) <= size {
		return AuditPage{Entries: entries}, err
	}
	return AuditPage{entries[:size], entries[size-1].ID}, err
}

// eachAuditPage visits every matching entry, oldest first, in bounded memory.
// It stops where an entry with a lower id might yet commit.
func (c *Catalog) eachAuditPage(ctx context.Context, query AuditQuery, visit func([]AuditEntry) error) error {
	c.includeRefusals(ctx)
	last, err := c.db.LastAuditID(ctx)
	if err != nil {
		return err
	}
	for query.Limit = MaxPageSize; ; {
		entries, err := c.auditEntries(ctx, query, true)
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(entry AuditEntry) bool { return entry.ID > last })
		if err := visit(entries); err != nil || len(entries) < query.Limit {
			return err
		}
		query.Cursor = entries[len(entries)-1].ID
	}
}

// ExportJSONLines writes every matching entry after the cursor, oldest first.
func (c *Catalog) ExportJSONLines(ctx context.Context, query AuditQuery, w io.Writer) error {
	return c.eachAuditPage(ctx, query, func(entries []AuditEntry) error {
		var lines strings.Builder
		for _, entry := range entries {
			line, err := encode(entry)
			if err != nil {
				return err
			}
			lines.WriteString(printable.JSON(line) + "\n")
		}
		_, err := io.WriteString(w, lines.String())
		return err
	})
}

// ExportCSV is [Catalog.ExportJSONLines] for a spreadsheet, in which no cell
// is run as a formula.
func (c *Catalog) ExportCSV(ctx context.Context, query AuditQuery, w io.Writer) error {
	// Without the byte order mark, Excel reads UTF-8 as a legacy code page.
	rows := [][]string{{"\ufeffid", "at", "actor", "action", "subject", "reason", "detail"}}
	out := csv.NewWriter(w)
	out.UseCRLF = true
	return c.eachAuditPage(ctx, query, func(entries []AuditEntry) error {
		for _, e := range entries {
			detail, err := encode(e.Detail)
			if err != nil {
				return err
			}
			rows = append(rows, []string{
				strconv.FormatInt(e.ID, 10), e.At.Format(time.RFC3339Nano),
				cell(e.Actor), cell(e.Action), cell(e.Subject), cell(e.Reason), cell(string(detail)),
			})
		}
		err := out.WriteAll(rows)
		rows = rows[:0]
		return err
	})
}

// formulaStart also looks after a semicolon, where a spreadsheet in many
// locales starts a new cell whatever the quotes say.
var formulaStart = regexp.MustCompile(`(^|;)([ "]*[=+\-@＝＋－＠])`)

func cell(text string) string { return formulaStart.ReplaceAllString(printable.Line(text), "$1'$2") }
