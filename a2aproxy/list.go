package a2aproxy

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"a2aregistry/store"
	"a2aregistry/wire"
)

const (
	// DefaultPageSize is the one that A2A prescribes.
	DefaultPageSize = 50
	// maxCounted caps totalSize, so that a page costs the same however many
	// tasks there are.
	maxCounted = 10_000
	// maxListedSize ends a page of whole tasks early, to bound its memory.
	maxListedSize = 32 << 20
)

// TaskQuery selects tasks. A field that is zero selects all.
type TaskQuery struct {
	// Caller and All let an admin see past their own tasks.
	Caller string
	All    bool
	Agent  string
	// Context is one of the caller's, so it does not go with All.
	Context string
	// State is a [Summary.State], or any other spelling of an A2A state.
	State string
	// Since is the earliest last change.
	Since  time.Time
	Cursor string
	Limit  int
}

// List returns a page of summaries, and the cursor of the next or "". One
// caller's tasks come by their last change and all callers' by their start.
func (p *Proxy) List(ctx context.Context, query TaskQuery) ([]Summary, string, error) {
	caller, err := callerOf(ctx)
	if err != nil {
		return nil, "", err
	}
	if (query.All || query.Caller != "" && query.Caller != caller.ID) && !caller.IsAdmin() {
		return nil, "", wire.Errorf(wire.Forbidden, "only an admin may list other callers' tasks")
	}
	if !query.All {
		query.Caller = cmp.Or(query.Caller, caller.ID)
	}
	tasks, more, err := p.page(ctx, query)
	if err != nil {
		return nil, "", err
	}
	summaries := make([]Summary, len(tasks))
	for i := range tasks {
		summaries[i] = summaryOf(&tasks[i])
	}
	if !more {
		return summaries, "", nil
	}
	return summaries, cursorAfter(&tasks[len(tasks)-1]), nil
}

func (q *TaskQuery) filter() (store.TaskFilter, error) {
	filter := store.TaskFilter{Caller: q.Caller, AgentID: q.Agent, ContextID: q.Context, Opener: store.OpenerOf(q.Context), State: q.State, Since: store.At(q.Since)}
	if q.Context != "" && q.Caller == "" {
		return filter, wire.Errorf(wire.InvalidParams, "a context belongs to one caller; name the caller too")
	}
	if text := q.Caller + q.Agent + q.Context; text != "" && !storable(text) {
		return filter, wire.Errorf(wire.InvalidParams, "a filter is too long, or is not text")
	}
	if q.State != "" && q.State != store.TaskReplied && q.State != store.TaskRefused {
		state, known := wire.ParseState(q.State)
		if !known {
			return filter, wire.Errorf(wire.InvalidParams, "%.40q is not a state such as working, input-required or completed", q.State)
		}
		filter.State = state.Short()
	}
	return filter, nil
}

func (p *Proxy) page(ctx context.Context, query TaskQuery) (tasks []store.Task, more bool, err error) {
	filter, err := query.filter()
	if err != nil {
		return nil, false, err
	}
	cursor, err := parseCursor(query.Cursor)
	if err != nil {
		return nil, false, err
	}
	limit := min(cmp.Or(max(query.Limit, 0), DefaultPageSize), MaxPageSize)
	tasks, err = p.cfg.DB.Read(ctx).Tasks(filter, cursor, limit+1)
	return tasks[:min(len(tasks), limit)], len(tasks) > limit, err
}

func cursorAfter(task *store.Task) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s", task.UpdatedAt, task.ID))
}

func parseCursor(text string) (store.TaskCursor, error) {
	if text == "" {
		return store.TaskCursor{}, nil
	}
	decoded, _ := base64.RawURLEncoding.DecodeString(text) // what cannot be decoded fails below
	at, id, _ := strings.Cut(string(decoded), " ")
	millis, err := strconv.ParseInt(at, 10, 64)
	if err != nil || len(id) != store.TaskIDLength || !storable(id) {
		return store.TaskCursor{}, wire.Errorf(wire.InvalidParams, "the page token is not one that an earlier page gave")
	}
	return store.TaskCursor{UpdatedAt: store.Millis(millis), ID: id}, nil
}

// ListTasks returns the caller's tasks, at one agent if the call names one.
func (p *Proxy) ListTasks(ctx context.Context, call *wire.Call, request *wire.ListTasksRequest) (*wire.TaskList, error) {
	caller, err := callerOf(ctx)
	if err != nil {
		return nil, err
	}
	query := TaskQuery{
		Caller: caller.ID, Agent: call.Agent, Context: request.ContextID, State: string(request.State),
		Since: request.StatusTimestampAfter, Cursor: request.PageToken, Limit: DefaultPageSize,
	}
	if request.PageSize != nil {
		query.Limit = *request.PageSize
	}
	rows, more, err := p.page(ctx, query)
	if err != nil {
		return nil, err
	}
	list := &wire.TaskList{PageSize: query.Limit, TotalSize: len(rows)}
	if more || query.Cursor != "" {
		filter, _ := query.filter() // page has checked it
		if list.TotalSize, err = p.cfg.DB.Read(ctx).CountTasks(filter, maxCounted); err != nil {
			return nil, err
		}
	}
	var size int64
	for i := range rows {
		if size += rows[i].Size; i > 0 && size > maxListedSize {
			rows, more = rows[:i], true
			break
		}
		task, err := p.GetTask(ctx, call, &wire.GetTaskRequest{ID: rows[i].ID, HistoryLength: request.HistoryLength})
		if wire.CodeOf(err) == wire.TaskNotFound {
			continue // it expired just now
		}
		if err != nil {
			return nil, err
		}
		if !request.IncludeArtifacts {
			task.Artifacts = nil
		}
		list.Tasks = append(list.Tasks, *task)
	}
	if more {
		list.NextPageToken = cursorAfter(&rows[len(rows)-1])
	}
	return list, nil
}
