package store

import (
	"cmp"
	"slices"

	"gorm.io/gorm"
)

// TaskFilter selects tasks. A field that is zero selects all.
type TaskFilter struct {
	Caller  string
	AgentID string
	// ContextID needs Caller. Opener is the task that may have begun the context.
	ContextID, Opener string
	// State, when empty, leaves out the messages that opened no task.
	State string
	Since Millis
}

// TaskCursor is the last task of the page before.
type TaskCursor struct {
	UpdatedAt Millis
	ID        string
}

// Tasks returns a page without content. One caller's tasks come by their last
// change and all callers' by their start, the latest first.
func (q Queries) Tasks(filter TaskFilter, cursor TaskCursor, limit int) ([]Task, error) {
	var page []Task
	for _, query := range q.taskPages(filter, cursor, limit) {
		if len(page) == limit && filter.Caller == "" {
			break // the next query's tasks all come after these
		}
		var tasks []Task
		if err := query.Find(&tasks).Error; err != nil {
			return nil, err
		}
		page = append(page, tasks...)
	}
	if filter.Opener != "" {
		slices.SortFunc(page, func(a, b Task) int { return cmp.Or(cmp.Compare(b.UpdatedAt, a.UpdatedAt), cmp.Compare(b.ID, a.ID)) })
	}
	return page[:min(len(page), limit)], nil
}

func (q Queries) taskPages(filter TaskFilter, cursor TaskCursor, limit int) []*gorm.DB {
	queries := q.filterTasks(filter)
	for i, query := range queries {
		switch {
		case filter.Caller != "" && cursor.ID != "":
			query = query.Where("(updated_at, id) < (?, ?)", cursor.UpdatedAt, cursor.ID)
		case cursor.ID != "":
			query = query.Where("id < ?", cursor.ID)
		}
		if filter.Caller != "" {
			query = query.Order("updated_at DESC")
		}
		queries[i] = query.Select(taskSummary).Order("id DESC").Limit(limit)
	}
	return queries
}

// CountTasks counts what a filter selects, but no further than most.
func (q Queries) CountTasks(filter TaskFilter, most int) (int, error) {
	var total int
	for _, query := range q.filterTasks(filter) {
		var count int64
		if err := q.orm.Table("(?) AS counted", query.Select("1").Limit(most)).Count(&count).Error; err != nil {
			return 0, err
		}
		total += int(count)
	}
	return min(total, most), nil
}

// filterTasks returns queries that each read an index, and no task twice.
func (q Queries) filterTasks(f TaskFilter) []*gorm.DB {
	switch {
	case f.ContextID != "":
		queries := []*gorm.DB{q.tasksWhere(f).Where("context_id = ? AND context_id <> ''", f.ContextID)}
		if f.Opener != "" { // whose row does not name the context
			queries = append(queries, q.tasksWhere(f).Where("id = ? AND context_id = ''", f.Opener))
		}
		return queries
	case f.Caller == "" && f.Since != 0 && f.State != TaskReplied && f.State != TaskRefused:
		// All that began since then has changed since. The few that began earlier
		// are found without reading every older task.
		first := FirstTaskID(f.Since)
		return []*gorm.DB{q.tasksWhere(f).Where("id >= ?", first), q.tasksWhere(f).Where("id IN ("+changedSince+")", f.Since, first)}
	}
	return []*gorm.DB{q.tasksWhere(f)}
}

// realTask leaves out the messages that opened no task, in the indexes' words.
const realTask = "state <> 'sending' AND state <> 'replied' AND state <> 'refused'"

// changedSince selects the tasks that changed since a time and come before an id.
// It steps from caller to caller, since the index by time begins with the caller.
const changedSince = `WITH RECURSIVE callers (name) AS (
		SELECT MIN(caller) FROM tasks WHERE ` + realTask + `
		UNION ALL SELECT (SELECT MIN(caller) FROM tasks WHERE ` + realTask + ` AND caller > name) FROM callers WHERE name IS NOT NULL)
	SELECT id FROM callers CROSS JOIN tasks WHERE ` + realTask + ` AND caller = name AND updated_at >= ? AND id || '' < ?`

// tasksWhere spells each condition so as to choose an index: SQLite uses a
// partial one only if its terms are repeated, and none for a column in an
// expression. A context is the narrowest, then a state other than completed.
func (q Queries) tasksWhere(f TaskFilter) *gorm.DB {
	query := q.orm.Table("tasks")
	rare := f.State != "" && f.State != "completed"
	switch {
	case f.State == "":
		query = query.Where(realTask)
	case !rare:
		query = query.Where(realTask + " AND state = 'completed'")
	case f.ContextID != "":
		query = query.Where("state || '' = ?", f.State)
	default:
		query = query.Where("state = ? AND state <> 'completed' AND state <> 'sending'", f.State)
	}
	agent := "agent_id"
	if f.ContextID != "" || rare && f.Caller != "" {
		agent = "agent_id || ''"
	}
	if f.AgentID != "" {
		query = query.Where(agent+" = ?", f.AgentID)
	}
	if f.Caller != "" {
		query = query.Where("caller = ?", f.Caller)
	}
	if f.Since != 0 {
		query = query.Where("updated_at >= ?", f.Since)
	}
	return query
}
