package wire

import (
	"cmp"
	"time"
)

// Task is a unit of work and all that it has produced.
type Task struct {
	ID        string
	ContextID string
	Status    Status
	Artifacts []Artifact
	History   []Message
	Metadata  Raw
	Unknown   []Member

	// positions finds an artifact by its id, once there are many. Apply keeps it.
	positions *artifactIndex
}

// Status is a task's state, and what the agent said on entering it.
type Status struct {
	State     State
	Message   *Message
	Timestamp time.Time
	Unknown   []Member
}

// Artifact is a result of a task.
type Artifact struct {
	ID          string
	Name        string
	Description string
	Parts       []Part
	Metadata    Raw
	Extensions  []string
	Unknown     []Member
}

func (t *Task) decode(d *decoder) {
	for name := range d.members(&t.Unknown) {
		switch string(name) {
		case "id":
			t.ID = d.id()
		case "contextid":
			t.ContextID = d.id()
		case "status":
			t.Status.decode(d)
		case "artifacts":
			t.Artifacts = decodeList[Artifact](d)
		case "history":
			t.History = decodeList[Message](d)
		case "metadata":
			t.Metadata = d.optional()
		case "kind":
			d.kind(&t.Unknown)
		}
	}
}

func (t *Task) encode(e *encoder) {
	e.open()
	e.kind("task")
	e.required("id", t.ID)
	e.contextID(t.ContextID)
	e.value("status", &t.Status)
	if len(t.Artifacts) > 0 {
		encodeList(e, "artifacts", t.Artifacts)
	}
	if len(t.History) > 0 {
		encodeList(e, "history", t.History)
	}
	e.raw("metadata", t.Metadata)
	e.closeTagged(t.Unknown)
}

func (s *Status) decode(d *decoder) {
	if d.peek() == '"' { // hand-written agents give the state alone
		s.State, _ = ParseState(d.string())
		return
	}
	for name := range d.members(&s.Unknown) {
		switch string(name) {
		case "state":
			s.State, _ = ParseState(d.id())
		case "message":
			s.Message = decodeOptional[Message](d)
		case "timestamp":
			// A time that cannot be read is not worth losing the task for.
			s.Timestamp, _ = ParseTime(unquote(d.raw()))
		}
	}
}

func (s *Status) encode(e *encoder) {
	e.open()
	if e.version.legacy() {
		e.required("state", s.State.Short())
	} else {
		e.required("state", string(cmp.Or(s.State, StateUnspecified)))
	}
	if s.Message != nil {
		e.value("message", s.Message)
	}
	e.time("timestamp", s.Timestamp)
	e.close(s.Unknown)
}

func (a *Artifact) decode(d *decoder) {
	for name := range d.members(&a.Unknown) {
		switch string(name) {
		case "artifactid":
			a.ID = d.id()
		case "name":
			a.Name = d.string()
		case "description":
			a.Description = d.string()
		case "parts":
			a.Parts = decodeList[Part](d)
		case "metadata":
			a.Metadata = d.optional()
		case "extensions":
			a.Extensions = d.strings()
		}
	}
}

func (a *Artifact) encode(e *encoder) {
	e.open()
	e.required("artifactId", a.ID)
	e.string("name", a.Name)
	e.string("description", a.Description)
	encodeList(e, "parts", a.Parts)
	e.raw("metadata", a.Metadata)
	e.strings("extensions", a.Extensions)
	e.close(a.Unknown)
}
