package wire

import (
	"cmp"
	"strings"
	"time"
)

// MaxIDLength bounds an id that a caller chooses. Ids become database keys,
// and PostgreSQL cannot index a row much above 2,700 bytes.
const MaxIDLength = 512

// MaxPageSize is the largest page of tasks that A2A allows.
const MaxPageSize = 100

// Request is the parameters of an operation.
type Request interface {
	Value
	// Validate returns an *Error if the request breaks the specification.
	Validate() error
	tenant() *string
}

// TaskRequest asks for CancelTask or SubscribeToTask.
type TaskRequest struct {
	Tenant   string
	ID       string
	Metadata Raw
}

// GetTaskRequest asks for GetTask.
type GetTaskRequest struct {
	Tenant string
	ID     string
	// HistoryLength is nil if the caller set no limit.
	HistoryLength *int
}

// ListTasksRequest asks for ListTasks. A filter that is zero is not set.
type ListTasksRequest struct {
	Tenant               string
	ContextID            string
	State                State
	StatusTimestampAfter time.Time
	PageSize             *int
	PageToken            string
	HistoryLength        *int
	IncludeArtifacts     bool
}

// TaskList answers ListTasks.
type TaskList struct {
	Tasks         []Task
	NextPageToken string
	PageSize      int
	TotalSize     int
}

// CardRequest asks for GetExtendedAgentCard.
type CardRequest struct {
	Tenant string
}

// Document is a reply that passes as it is, such as a card.
type Document struct {
	JSON Raw
}

// Validate implements Request.
func (r *TaskRequest) Validate() error { return requireID("id", r.ID) }

// Validate implements Request.
func (r *GetTaskRequest) Validate() error {
	return cmp.Or(requireID("id", r.ID), checkHistoryLength(r.HistoryLength))
}

// Validate implements Request.
func (r *ListTasksRequest) Validate() error {
	if _, known := ParseState(string(r.State)); !known {
		return Errorf(InvalidParams, "status %.40q is not a task state such as %s", r.State, StateWorking)
	}
	if r.PageSize != nil && (*r.PageSize < 1 || *r.PageSize > MaxPageSize) {
		return Errorf(InvalidParams, "pageSize must be between 1 and %d", MaxPageSize)
	}
	return cmp.Or(checkIDs("contextId", r.ContextID), checkHistoryLength(r.HistoryLength))
}

// Validate implements Request.
func (*CardRequest) Validate() error { return nil }

func missing(field string) error { return Errorf(InvalidParams, "%s is required", field) }

func requireID(field, id string) error {
	if id == "" {
		return missing(field)
	}
	return checkIDs(field, id)
}

func checkIDs(field string, ids ...string) error {
	for _, id := range ids {
		if len(id) > MaxIDLength {
			return Errorf(InvalidParams, "%s is longer than the limit of %d bytes", field, MaxIDLength)
		}
		if strings.ContainsRune(id, 0) {
			return Errorf(InvalidParams, "%s holds a NUL character", field)
		}
	}
	return nil
}

func checkHistoryLength(length *int) error {
	if length != nil && *length < 0 {
		return Errorf(InvalidParams, "historyLength must not be negative")
	}
	return nil
}

func (r *TaskRequest) decode(d *decoder) {
	for name := range d.members(nil) {
		switch string(name) {
		case "tenant":
			r.Tenant = d.string()
		case "id", "taskid":
			r.ID = d.id()
		case "metadata":
			r.Metadata = d.optional()
		}
	}
}

func (r *TaskRequest) encode(e *encoder) {
	e.open()
	e.string("tenant", r.Tenant)
	e.required("id", r.ID)
	e.raw("metadata", r.Metadata)
	e.close(nil)
}

func (r *GetTaskRequest) decode(d *decoder) {
	for name := range d.members(nil) {
		switch string(name) {
		case "tenant":
			r.Tenant = d.string()
		case "id", "taskid":
			r.ID = d.id()
		case "historylength":
			r.HistoryLength = d.int()
		}
	}
}

func (r *GetTaskRequest) encode(e *encoder) {
	e.open()
	e.string("tenant", r.Tenant)
	e.required("id", r.ID)
	e.int("historyLength", r.HistoryLength)
	e.close(nil)
}

func (r *ListTasksRequest) decode(d *decoder) {
	for name := range d.members(nil) {
		switch string(name) {
		case "tenant":
			r.Tenant = d.string()
		case "contextid":
			r.ContextID = d.id()
		case "status":
			if r.State, _ = ParseState(d.id()); r.State == StateUnspecified {
				r.State = ""
			}
		case "statustimestampafter":
			var err error
			if text := d.string(); text != "" {
				r.StatusTimestampAfter, err = ParseTime(text)
			}
			if err != nil {
				d.invalid("is wrong: %v", err)
			}
		case "pagesize":
			r.PageSize = d.int()
		case "pagetoken":
			r.PageToken = d.string()
		case "historylength":
			r.HistoryLength = d.int()
		case "includeartifacts":
			r.IncludeArtifacts = d.bool()
		}
	}
}

func (r *ListTasksRequest) encode(e *encoder) {
	e.open()
	e.string("tenant", r.Tenant)
	e.string("contextId", r.ContextID)
	e.string("status", string(r.State))
	e.time("statusTimestampAfter", r.StatusTimestampAfter)
	e.int("pageSize", r.PageSize)
	e.string("pageToken", r.PageToken)
	e.int("historyLength", r.HistoryLength)
	e.flag("includeArtifacts", r.IncludeArtifacts)
	e.close(nil)
}

func (l *TaskList) decode(d *decoder) {
	for name := range d.members(nil) {
		switch string(name) {
		case "tasks":
			l.Tasks = decodeList[Task](d)
		case "nextpagetoken":
			l.NextPageToken = d.string()
		case "pagesize":
			l.PageSize = orZero(d.int())
		case "totalsize":
			l.TotalSize = orZero(d.int())
		}
	}
}

func (l *TaskList) encode(e *encoder) {
	e.open()
	encodeList(e, "tasks", l.Tasks)
	e.required("nextPageToken", l.NextPageToken)
	e.int("pageSize", &l.PageSize)
	e.int("totalSize", &l.TotalSize)
	e.close(nil)
}

func (r *CardRequest) decode(d *decoder) {
	for name := range d.members(nil) {
		if string(name) == "tenant" {
			r.Tenant = d.string()
		}
	}
}

func (r *CardRequest) encode(e *encoder) {
	e.open()
	e.string("tenant", r.Tenant)
	e.close(nil)
}

func (doc *Document) decode(d *decoder) { doc.JSON = d.raw() }

// encode writes an empty document as each version writes an empty reply.
func (doc *Document) encode(e *encoder) {
	switch {
	case len(doc.JSON) > 0:
		e.write(doc.JSON)
	case e.version.legacy():
		e.write([]byte("null"))
	default:
		e.write([]byte("{}"))
	}
}

func orZero(n *int) int {
	if n == nil {
		return 0
	}
	return *n
}
