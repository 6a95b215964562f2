// Package wire is the one form in which the registry holds A2A traffic. It has
// the shape of A2A 1.0, and is translated to and from other versions and
// protobuf only at the edges. It does no I/O.
//
// Whatever the registry does not act on (content, metadata, unknown fields)
// stays raw JSON, so that it passes unchanged and uncopied. Raw values and
// slices are shared between copies of a struct: replace them, never write
// into them.
package wire

import "encoding/json"

// Raw is one valid JSON value, or empty where there is none.
type Raw = json.RawMessage

// Member is an object member that A2A does not define.
type Member struct {
	Name  string
	Value Raw
}

// Role says who wrote a message.
type Role string

// The roles.
const (
	RoleUser  Role = "ROLE_USER"
	RoleAgent Role = "ROLE_AGENT"
)

// Message is one turn of a conversation.
type Message struct {
	ID               string
	ContextID        string
	TaskID           string
	Role             Role
	Parts            []Part
	Metadata         Raw
	Extensions       []string
	ReferenceTaskIDs []string
	Unknown          []Member
}

// Text joins the message's text parts, one to a line. A nil message has none.
func (m *Message) Text() string {
	if m == nil {
		return ""
	}
	return Text(m.Parts)
}

func (m *Message) decode(d *decoder) {
	for name := range d.members(&m.Unknown) {
		switch string(name) {
		case "messageid":
			m.ID = d.id()
		case "contextid":
			m.ContextID = d.id()
		case "taskid":
			m.TaskID = d.id()
		case "role":
			m.Role = parseRole(d.id())
		case "parts":
			m.Parts = decodeList[Part](d)
		case "metadata":
			m.Metadata = d.optional()
		case "extensions":
			m.Extensions = d.strings()
		case "referencetaskids":
			m.ReferenceTaskIDs = d.strings()
		case "kind":
			d.kind(&m.Unknown)
		}
	}
}

func (m *Message) encode(e *encoder) {
	e.open()
	e.kind("message")
	e.required("messageId", m.ID)
	e.string("contextId", m.ContextID)
	e.string("taskId", m.TaskID)
	e.string("role", m.Role.in(e.version))
	encodeList(e, "parts", m.Parts)
	e.raw("metadata", m.Metadata)
	e.strings("extensions", m.Extensions)
	e.strings("referenceTaskIds", m.ReferenceTaskIDs)
	e.closeTagged(m.Unknown)
}

func parseRole(name string) Role {
	switch enumName(name, "ROLE_") {
	case "USER", "1":
		return RoleUser
	case "AGENT", "ASSISTANT", "2":
		return RoleAgent
	case "", "UNSPECIFIED", "0":
		return ""
	}
	return Role(name)
}

func (r Role) in(v Version) string {
	switch {
	case !v.legacy():
		return string(r)
	case r == RoleUser:
		return "user"
	}
	return "agent"
}
