package wire

import "bytes"

// These methods let encoding/json, and so the REST and MCP doors, read and
// write the 1.0 form. They copy their input, which encoding/json may reuse.

// MarshalJSON implements json.Marshaler.
func (m Message) MarshalJSON() ([]byte, error) { return Marshal(&m), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (m *Message) UnmarshalJSON(data []byte) error {
	*m = Message{}
	return Unmarshal(bytes.Clone(data), m)
}

// MarshalJSON implements json.Marshaler.
func (p Part) MarshalJSON() ([]byte, error) { return Marshal(&p), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (p *Part) UnmarshalJSON(data []byte) error {
	*p = Part{}
	return Unmarshal(bytes.Clone(data), p)
}

// MarshalJSON implements json.Marshaler.
func (t Task) MarshalJSON() ([]byte, error) { return Marshal(&t), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Task) UnmarshalJSON(data []byte) error {
	*t = Task{}
	return Unmarshal(bytes.Clone(data), t)
}

// MarshalJSON implements json.Marshaler.
func (s Status) MarshalJSON() ([]byte, error) { return Marshal(&s), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Status) UnmarshalJSON(data []byte) error {
	*s = Status{}
	return Unmarshal(bytes.Clone(data), s)
}

// MarshalJSON implements json.Marshaler.
func (a Artifact) MarshalJSON() ([]byte, error) { return Marshal(&a), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (a *Artifact) UnmarshalJSON(data []byte) error {
	*a = Artifact{}
	return Unmarshal(bytes.Clone(data), a)
}

// MarshalJSON implements json.Marshaler.
func (ev Event) MarshalJSON() ([]byte, error) { return Marshal(&ev), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (ev *Event) UnmarshalJSON(data []byte) error {
	*ev = Event{}
	return Unmarshal(bytes.Clone(data), ev)
}
