package store

import (
	"strings"
	"testing"

	"gorm.io/gorm"
)

func TestEachListingReadsOneIndexInOrder(t *testing.T) {
	db, err := Open(t.Context(), Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	q := db.Read(t.Context())
	for filter, want := range map[TaskFilter]string{
		{Caller: "c"}:                                  "tasks_caller (caller=?)",
		{Caller: "c", Since: 1}:                        "tasks_caller (caller=? AND updated_at>?)",
		{Caller: "c", State: "completed"}:              "tasks_caller (caller=?)",
		{Caller: "c", State: "failed"}:                 "tasks_caller_state (caller=? AND state=?)",
		{Caller: "c", State: "failed", AgentID: "a"}:   "tasks_caller_state (caller=? AND state=?)",
		{Caller: "c", AgentID: "a"}:                    "tasks_caller_agent (caller=? AND agent_id=?)",
		{Caller: "c", AgentID: "a", ContextID: "x"}:    "tasks_context_changed (caller=? AND context_id=?)",
		{Caller: "c", State: "failed", ContextID: "x"}: "tasks_context_changed (caller=? AND context_id=?)",
		{Since: 1}:               "(id>?)",
		{Since: 1, AgentID: "a"}: "tasks_agent (agent_id=? AND id>?)",
		{State: "failed"}:        "tasks_state (state=?)",
	} {
		statement := q.taskPages(filter, TaskCursor{}, 50)[0].Session(&gorm.Session{DryRun: true}).Find(&[]Task{}).Statement
		var plan []struct{ Detail string }
		if err := q.orm.Raw("EXPLAIN QUERY PLAN "+statement.SQL.String(), statement.Vars...).Scan(&plan).Error; err != nil {
			t.Fatal(err)
		}
		if len(plan) != 1 || !strings.HasSuffix(plan[0].Detail, want) {
			t.Errorf("%+v: the plan is %v, want %s", filter, plan, want)
		}
	}
}
