package wire

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strconv"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// FromProto reads a value from its protobuf message. Messages with payloads are
// read directly, since going through ProtoJSON copies a file many times.
func FromProto(from proto.Message, into Value) error {
	switch m := from.(type) {
	case *a2apb.SendMessageRequest:
		r := into.(*SendRequest)
		r.Tenant, r.Message, r.Metadata = m.GetTenant(), readMessage(m.GetMessage()), readStruct(m.GetMetadata())
		if m.GetConfiguration() != nil {
			return FromProto(m.GetConfiguration(), &r.Config)
		}
	case *a2apb.SendMessageResponse:
		*into.(*Event) = Event{Task: readTask(m.GetTask()), Message: readMessage(m.GetMessage())}
	case *a2apb.StreamResponse:
		*into.(*Event) = readEvent(m)
	case *a2apb.Task:
		*into.(*Task) = *readTask(m)
	default:
		data, err := protojson.Marshal(from)
		if err != nil {
			return Errorf(InvalidParams, "the message has no JSON form: %v", err)
		}
		return Unmarshal(data, into)
	}
	return nil
}

func readEvent(m *a2apb.StreamResponse) Event {
	ev := Event{Task: readTask(m.GetTask()), Message: readMessage(m.GetMessage())}
	if u := m.GetStatusUpdate(); u != nil {
		ev.Status = &StatusUpdate{
			TaskID: u.GetTaskId(), ContextID: u.GetContextId(), Status: readStatus(u.GetStatus()), Metadata: readStruct(u.GetMetadata()),
		}
	}
	if u := m.GetArtifactUpdate(); u != nil {
		ev.Artifact = &ArtifactUpdate{
			TaskID: u.GetTaskId(), ContextID: u.GetContextId(), Artifact: readArtifact(u.GetArtifact()),
			Append: u.GetAppend(), LastChunk: u.GetLastChunk(), Metadata: readStruct(u.GetMetadata()),
		}
	}
	return ev
}

func readTask(m *a2apb.Task) *Task {
	if m == nil {
		return nil
	}
	t := &Task{ID: m.GetId(), ContextID: m.GetContextId(), Status: readStatus(m.GetStatus()), Metadata: readStruct(m.GetMetadata())}
	for _, a := range m.GetArtifacts() {
		t.Artifacts = append(t.Artifacts, readArtifact(a))
	}
	for _, message := range m.GetHistory() {
		t.History = append(t.History, *readMessage(message))
	}
	return t
}

func readStatus(m *a2apb.TaskStatus) Status {
	s := Status{State: State(m.GetState().String()), Message: readMessage(m.GetMessage())}
	if m.GetTimestamp().IsValid() {
		s.Timestamp = m.GetTimestamp().AsTime()
	}
	return s
}

func readMessage(m *a2apb.Message) *Message {
	if m == nil {
		return nil
	}
	return &Message{
		ID: m.GetMessageId(), ContextID: m.GetContextId(), TaskID: m.GetTaskId(), Role: parseRole(m.GetRole().String()),
		Parts: readParts(m.GetParts()), Metadata: readStruct(m.GetMetadata()), Extensions: m.GetExtensions(), ReferenceTaskIDs: m.GetReferenceTaskIds(),
	}
}

func readArtifact(m *a2apb.Artifact) Artifact {
	return Artifact{
		ID: m.GetArtifactId(), Name: m.GetName(), Description: m.GetDescription(),
		Parts: readParts(m.GetParts()), Metadata: readStruct(m.GetMetadata()), Extensions: m.GetExtensions(),
	}
}

func readParts(list []*a2apb.Part) []Part {
	parts := make([]Part, len(list))
	for i, m := range list {
		p := &parts[i]
		switch content := m.GetContent().(type) {
		case *a2apb.Part_Text:
			*p = TextPart(content.Text)
		case *a2apb.Part_Raw:
			*p = FilePart("", "", content.Raw)
		case *a2apb.Part_Url:
			*p = URLPart("", "", content.Url)
		case *a2apb.Part_Data:
			*p = DataPart(appendValue(nil, content.Data))
		}
		p.Filename, p.MediaType, p.Metadata = m.GetFilename(), m.GetMediaType(), readStruct(m.GetMetadata())
	}
	return parts
}

func readStruct(m *structpb.Struct) Raw {
	if m == nil {
		return nil
	}
	return appendValue(nil, structpb.NewStructValue(m))
}

// appendValue writes members in order of name, so that equal values are equal bytes.
func appendValue(dst []byte, value *structpb.Value) []byte {
	switch v := value.GetKind().(type) {
	case *structpb.Value_StructValue:
		dst = append(dst, '{')
		for _, name := range slices.Sorted(maps.Keys(v.StructValue.GetFields())) {
			dst = append(appendValue(append(quote(dst, name), ':'), v.StructValue.GetFields()[name]), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), '}')
	case *structpb.Value_ListValue:
		dst = append(dst, '[')
		for _, element := range v.ListValue.GetValues() {
			dst = append(appendValue(dst, element), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), ']')
	case *structpb.Value_StringValue:
		return quote(dst, v.StringValue)
	case *structpb.Value_BoolValue:
		return strconv.AppendBool(dst, v.BoolValue)
	case *structpb.Value_NumberValue:
		if n := v.NumberValue; math.IsNaN(n) || math.IsInf(n, 0) {
			return quote(dst, value.AsInterface().(string)) // as ProtoJSON spells them
		}
		return jsontext.AppendFloat(dst, v.NumberValue, 64)
	}
	return append(dst, "null"...)
}
