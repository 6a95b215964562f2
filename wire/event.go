package wire

import (
	"iter"

	"github.com/tidwall/gjson"
)

// Event is the reply to a message, or one item of a stream. Exactly one of its
// pointers is set, unless it is of a kind that A2A does not define.
type Event struct {
	// ID lets a stream resume after this event. It travels beside the JSON.
	ID       string
	Task     *Task
	Message  *Message
	Status   *StatusUpdate
	Artifact *ArtifactUpdate
	Unknown  []Member
}

// Stream yields events in order, as many at a time as are ready. An error is
// its last item.
type Stream = iter.Seq2[[]Event, error]

// StatusUpdate says that a task's status changed.
type StatusUpdate struct {
	TaskID    string
	ContextID string
	Status    Status
	Metadata  Raw
	Unknown   []Member
}

// ArtifactUpdate carries an artifact or a chunk of one.
type ArtifactUpdate struct {
	TaskID    string
	ContextID string
	Artifact  Artifact
	Append    bool
	LastChunk bool
	Metadata  Raw
	Unknown   []Member
}

// Empty reports whether the event is of no kind that A2A defines.
func (ev *Event) Empty() bool {
	return ev.Task == nil && ev.Message == nil && ev.Status == nil && ev.Artifact == nil
}

// IDs returns the task and the context that the event is about.
func (ev *Event) IDs() (taskID, contextID string) {
	switch {
	case ev.Task != nil:
		return ev.Task.ID, ev.Task.ContextID
	case ev.Message != nil:
		return ev.Message.TaskID, ev.Message.ContextID
	case ev.Status != nil:
		return ev.Status.TaskID, ev.Status.ContextID
	case ev.Artifact != nil:
		return ev.Artifact.TaskID, ev.Artifact.ContextID
	}
	return "", ""
}

// SetIDs names the task and the context of a task or an update. A message is left
// alone, as it may be about neither.
func (ev *Event) SetIDs(taskID, contextID string) {
	switch {
	case ev.Task != nil:
		ev.Task.ID, ev.Task.ContextID = taskID, contextID
	case ev.Status != nil:
		ev.Status.TaskID, ev.Status.ContextID = taskID, contextID
	case ev.Artifact != nil:
		ev.Artifact.TaskID, ev.Artifact.ContextID = taskID, contextID
	}
}

// State returns the state that the event reports, or "" if it reports none.
func (ev *Event) State() State {
	switch {
	case ev.Task != nil:
		return ev.Task.Status.State
	case ev.Status != nil:
		return ev.Status.Status.State
	}
	return ""
}

func (ev *Event) decode(d *decoder) {
	whole := d.ahead()
	if d.version.legacy() && ev.decodeBare(d, whole) {
		return
	}
	for name := range d.members(&ev.Unknown) {
		if !ev.Empty() || d.peek() != '{' {
			continue
		}
		switch string(name) {
		case "task":
			ev.Task = decodeOptional[Task](d)
		case "message":
			ev.Message = decodeOptional[Message](d)
		case "statusupdate":
			ev.Status = decodeOptional[StatusUpdate](d)
		case "artifactupdate":
			ev.Artifact = decodeOptional[ArtifactUpdate](d)
		}
	}
	// What is left of these is a null for a kind that the event is not.
	ev.Unknown = without(ev.Unknown, "task", "message", "statusUpdate", "artifactUpdate", "status_update", "artifact_update")
	if ev.Empty() && d.err == nil {
		// Some agents declare 1.0 and still answer as 0.3 did.
		again := V03.newDecoder(whole)
		defer again.release()
		if ev.decodeBare(again, whole) {
			ev.Unknown, d.err = nil, again.err
		}
	}
}

// decodeBare reads an event as 0.3 writes it, with no object around it. It
// reads nothing if the next value is no such event.
func (ev *Event) decodeBare(d *decoder, ahead []byte) bool {
	switch bareKind(ahead) {
	case "task":
		ev.Task = decodeOptional[Task](d)
	case "message":
		ev.Message = decodeOptional[Message](d)
	case "status-update":
		ev.Status = decodeOptional[StatusUpdate](d)
	case "artifact-update":
		ev.Artifact = decodeOptional[ArtifactUpdate](d)
	default:
		return false
	}
	return true
}

// bareKind tells the kind of the object at the start of data, by its shape if
// the agent left the tag out.
func bareKind(data []byte) string {
	if !isObject(data) {
		return ""
	}
	has := func(name string) bool { return gjson.GetBytes(data, name).Exists() }
	switch kind := gjson.GetBytes(data, "kind").Str; {
	case kind == "task", kind == "message", kind == "status-update", kind == "artifact-update":
		return kind
	case has("artifact"):
		return "artifact-update"
	case has("parts"):
		return "message"
	case has("status") && has("id"):
		return "task"
	case has("status") && (has("taskId") || has("task_id")):
		return "status-update"
	}
	return ""
}

func (ev *Event) encode(e *encoder) {
	var name string
	var payload Value
	switch {
	case ev.Task != nil:
		name, payload = "task", ev.Task
	case ev.Message != nil:
		name, payload = "message", ev.Message
	case ev.Status != nil:
		name, payload = "statusUpdate", ev.Status
	case ev.Artifact != nil:
		name, payload = "artifactUpdate", ev.Artifact
	}
	if payload != nil && e.version.legacy() {
		payload.encode(e)
		return
	}
	e.open()
	if payload != nil {
		e.value(name, payload)
	}
	e.close(ev.Unknown)
}

func (u *StatusUpdate) decode(d *decoder) {
	for name := range d.members(&u.Unknown) {
		switch string(name) {
		case "taskid":
			u.TaskID = d.id()
		case "contextid":
			u.ContextID = d.id()
		case "status":
			u.Status.decode(d)
		case "metadata":
			u.Metadata = d.optional()
		case "kind":
			d.kind(&u.Unknown)
		case "final": // follows from the state
			d.raw()
		}
	}
}

func (u *StatusUpdate) encode(e *encoder) {
	e.open()
	e.kind("status-update")
	e.required("taskId", u.TaskID)
	e.required("contextId", u.ContextID)
	e.value("status", &u.Status)
	if e.version.legacy() {
		e.bool("final", u.Status.State.Settled())
	}
	e.raw("metadata", u.Metadata)
	e.closeTagged(u.Unknown)
}

func (u *ArtifactUpdate) decode(d *decoder) {
	for name := range d.members(&u.Unknown) {
		switch string(name) {
		case "taskid":
			u.TaskID = d.id()
		case "contextid":
			u.ContextID = d.id()
		case "artifact":
			u.Artifact.decode(d)
		case "append":
			u.Append = d.bool()
		case "lastchunk":
			u.LastChunk = d.bool()
		case "metadata":
			u.Metadata = d.optional()
		case "kind":
			d.kind(&u.Unknown)
		}
	}
}

func (u *ArtifactUpdate) encode(e *encoder) {
	e.open()
	e.kind("artifact-update")
	e.required("taskId", u.TaskID)
	e.required("contextId", u.ContextID)
	e.value("artifact", &u.Artifact)
	e.flag("append", u.Append)
	e.flag("lastChunk", u.LastChunk)
	e.raw("metadata", u.Metadata)
	e.closeTagged(u.Unknown)
}
