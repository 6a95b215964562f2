package catalog

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"a2aregistry/store"
)

func (h *harness) record(entries ...store.AuditEntry) {
	h.t.Helper()
	h.check(h.db.Write(h.t.Context(), func(q store.Queries) error { return q.Audit(entries...) }))
}

func TestAuditFilters(t *testing.T) {
	h := start(t, Config{})
	h.record(
		store.AuditEntry{At: 1000, Actor: "ann", Action: "agent.block", Subject: "a"},
		store.AuditEntry{At: 2000, Actor: "bob", Action: "agent.unblock", Subject: "b"},
		store.AuditEntry{At: 3000, Actor: "ann", Action: "agents.other", Subject: "b"},
	)
	for want, query := range map[string]AuditQuery{
		"agent.block agents.other":   {Actor: "ann"},
		"agent.block agent.unblock":  {Action: "agent"},
		"agent.block":                {Action: "agent.block"},
		"agent.unblock agents.other": {Subject: "b"},
		"agent.unblock":              {Since: time.UnixMilli(2000), Until: time.UnixMilli(3000)},
		"agents.other":               {Limit: 1},
		"":                           {Action: "%"},
	} {
		same(t, fmt.Sprintf("%+v", query), h.actions(query), want)
	}
	next := must(h.Audit(t.Context(), AuditQuery{Limit: 2})).Next
	same(t, "the second page", h.actions(AuditQuery{Cursor: next}), "agent.block")
}

func TestExportHasEveryEntryOnceOldestFirst(t *testing.T) {
	h := start(t, Config{})
	entries := make([]store.AuditEntry, 2*MaxPageSize+1)
	for i := range entries {
		entries[i] = store.AuditEntry{Actor: "ann", Action: "a.b", Subject: strconv.Itoa(i), Reason: "two\nlines"}
	}
	h.record(entries...)
	var out strings.Builder
	h.check(h.ExportJSONLines(t.Context(), AuditQuery{}, &out))
	lines := strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
	same(t, "lines", len(lines), len(entries))
	for i, line := range lines {
		var entry AuditEntry
		if err := decode([]byte(line), &entry); err != nil || entry.Subject != strconv.Itoa(i) || entry.Reason != "two\nlines" {
			t.Fatalf("line %d is %s: %v", i, line, err)
		}
	}
}

func TestNoCellOfTheCSVIsAFormula(t *testing.T) {
	h := start(t, Config{})
	hostile := []string{`=HYPERLINK("x")`, "+1", "-1", "@SUM(1)", "\t=1", "\r=1", " =1", "＝1", "a;=1", `a;"=1`, "a\n=1", "점심, \"ok\""}
	for _, text := range hostile {
		h.record(store.AuditEntry{Actor: text, Action: "a.b", Subject: text, Reason: text, Detail: map[string]string{"k": text}})
	}
	var out strings.Builder
	h.check(h.ExportCSV(t.Context(), AuditQuery{}, &out))
	table := must(csv.NewReader(strings.NewReader(out.String())).ReadAll())
	same(t, "rows", len(table), len(hostile)+1)
	same(t, "header", strings.Join(table[0], ","), "\ufeffid,at,actor,action,subject,reason,detail")
	same(t, "ordinary text", table[len(hostile)][5], "점심, \"ok\"")
	if found := regexp.MustCompile(`[,;\r\n][\s"]*[=+@＝-].*`).FindString(out.String()); found != "" {
		t.Errorf("a spreadsheet would run %q", found)
	}
}

func TestRefusalsAreAuditedWithTheRealReasonAndBounded(t *testing.T) {
	h := start(t, Config{})
	h.observe(publish("acme.com", "A", "a:a").crawl())
	h.apply(denyAnn)
	for i := range 5000 {
		h.Refuse(caller("loop"), strconv.Itoa(i)+"\x00"+strings.Repeat("é", 1000), "SendMessage")
	}
	h.Refuse(caller("ann"), "acme.com", "SendMessage")
	h.Refuse(caller("ann"), "acme.com", "SendMessage")

	ann := must(h.Audit(t.Context(), AuditQuery{Actor: "ann"})).Entries
	if len(ann) != 1 || ann[0].Reason != "the rule on line 3 denies it" || ann[0].Detail["count"] != "2" {
		t.Errorf("ann's entries: %+v", ann)
	}
	loop, counted := must(h.Audit(t.Context(), AuditQuery{Actor: "loop"})).Entries, 0
	for _, entry := range loop {
		counted += must(strconv.Atoi(entry.Detail["count"]))
	}
	same(t, "entries of the loop", len(loop), maxRefusalsPerCaller+1)
	same(t, "calls counted", counted, 5000)
}
