package wire

import (
	"strings"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// GRPCService is the full name of A2A's gRPC service.
const GRPCService = "lf.a2a.v1.A2AService"

// ProtoRequest returns an empty protobuf message for the operation's request.
func (op Operation) ProtoRequest() proto.Message { return newProto(op.protoMethod().Input()) }

// ProtoReply returns an empty protobuf message for the operation's reply.
func (op Operation) ProtoReply() proto.Message { return newProto(op.protoMethod().Output()) }

func (op Operation) protoMethod() protoreflect.MethodDescriptor {
	return a2apb.File_a2av1_proto.Services().Get(0).Methods().ByName(protoreflect.Name(op))
}

func newProto(descriptor protoreflect.MessageDescriptor) proto.Message {
	kind, _ := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName()) // a2apb registers them all
	return kind.New().Interface()
}

// ToProto fills in the protobuf message for a value. Unknown members are left
// out, since protobuf has no place for them.
func ToProto(from Value, into proto.Message) error {
	var c converter
	switch to := into.(type) {
	case *a2apb.SendMessageRequest:
		r := from.(*SendRequest)
		to.Tenant, to.Message, to.Metadata = r.Tenant, c.message(r.Message), protoStruct(r.Metadata)
		if !r.Config.isZero() {
			to.Configuration = new(a2apb.SendMessageConfiguration)
			c.plain(&r.Config, to.Configuration)
		}
	case *a2apb.CancelTaskRequest:
		r := from.(*TaskRequest)
		to.Tenant, to.Id, to.Metadata = r.Tenant, r.ID, protoStruct(r.Metadata)
	case *a2apb.SendMessageResponse:
		if ev := from.(*Event); ev.Task != nil {
			to.Payload = &a2apb.SendMessageResponse_Task{Task: c.task(ev.Task, new(a2apb.Task))}
		} else {
			to.Payload = &a2apb.SendMessageResponse_Message{Message: c.message(ev.Message)}
		}
	case *a2apb.StreamResponse:
		c.event(from.(*Event), to)
	case *a2apb.Task:
		c.task(from.(*Task), to)
	case *a2apb.ListTasksResponse:
		l := from.(*TaskList)
		to.NextPageToken, to.PageSize, to.TotalSize = l.NextPageToken, int32(l.PageSize), int32(l.TotalSize)
		for i := range l.Tasks {
			to.Tasks = append(to.Tasks, c.task(&l.Tasks[i], new(a2apb.Task)))
		}
	default:
		c.plain(from, into)
	}
	return c.err
}

// converter builds the messages that hold payloads. ProtoJSON would do it too,
// but it rounds large integers and refuses text that is not quite Unicode.
type converter struct {
	err error
}

// plain converts a value that holds no payload.
func (c *converter) plain(from Value, into proto.Message) {
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(Marshal(from), into); err != nil {
		c.err = Errorf(InvalidParams, "gRPC cannot carry this: %v", err)
	}
}

func (c *converter) event(ev *Event, to *a2apb.StreamResponse) {
	switch {
	case ev.Task != nil:
		to.Payload = &a2apb.StreamResponse_Task{Task: c.task(ev.Task, new(a2apb.Task))}
	case ev.Message != nil:
		to.Payload = &a2apb.StreamResponse_Message{Message: c.message(ev.Message)}
	case ev.Status != nil:
		u := ev.Status
		to.Payload = &a2apb.StreamResponse_StatusUpdate{StatusUpdate: &a2apb.TaskStatusUpdateEvent{
			TaskId: u.TaskID, ContextId: u.ContextID, Status: c.status(&u.Status), Metadata: protoStruct(u.Metadata),
		}}
	case ev.Artifact != nil:
		u := ev.Artifact
		to.Payload = &a2apb.StreamResponse_ArtifactUpdate{ArtifactUpdate: &a2apb.TaskArtifactUpdateEvent{
			TaskId: u.TaskID, ContextId: u.ContextID, Artifact: c.artifact(&u.Artifact),
			Append: u.Append, LastChunk: u.LastChunk, Metadata: protoStruct(u.Metadata),
		}}
	}
}

func (c *converter) task(t *Task, to *a2apb.Task) *a2apb.Task {
	to.Id, to.ContextId, to.Status, to.Metadata = t.ID, t.ContextID, c.status(&t.Status), protoStruct(t.Metadata)
	for i := range t.Artifacts {
		to.Artifacts = append(to.Artifacts, c.artifact(&t.Artifacts[i]))
	}
	for i := range t.History {
		to.History = append(to.History, c.message(&t.History[i]))
	}
	return to
}

func (c *converter) status(s *Status) *a2apb.TaskStatus {
	to := &a2apb.TaskStatus{State: a2apb.TaskState(a2apb.TaskState_value[string(s.State)]), Message: c.message(s.Message)}
	if !s.Timestamp.IsZero() {
		to.Timestamp = timestamppb.New(s.Timestamp)
	}
	return to
}

func (c *converter) message(m *Message) *a2apb.Message {
	if m == nil {
		return nil
	}
	return &a2apb.Message{
		MessageId: m.ID, ContextId: m.ContextID, TaskId: m.TaskID, Role: a2apb.Role(a2apb.Role_value[string(m.Role)]),
		Parts: c.parts(m.Parts), Metadata: protoStruct(m.Metadata), Extensions: m.Extensions, ReferenceTaskIds: m.ReferenceTaskIDs,
	}
}

func (c *converter) artifact(a *Artifact) *a2apb.Artifact {
	return &a2apb.Artifact{
		ArtifactId: a.ID, Name: a.Name, Description: a.Description,
		Parts: c.parts(a.Parts), Metadata: protoStruct(a.Metadata), Extensions: a.Extensions,
	}
}

func (c *converter) parts(parts []Part) []*a2apb.Part {
	list := make([]*a2apb.Part, len(parts))
	for i := range parts {
		p := &parts[i]
		to := &a2apb.Part{Filename: p.Filename, MediaType: p.MediaType, Metadata: protoStruct(p.Metadata)}
		switch p.Kind {
		case KindText:
			to.Content = &a2apb.Part_Text{Text: p.Text()}
		case KindURL:
			to.Content = &a2apb.Part_Url{Url: p.URL()}
		case KindData:
			to.Content = &a2apb.Part_Data{Data: protoValue(p.Content)}
		case KindRaw:
			content, err := p.Bytes()
			if err != nil {
				c.err = Errorf(InvalidParams, "gRPC cannot carry this: %v", err)
			}
			to.Content = &a2apb.Part_Raw{Raw: content}
		default: // a kind that protobuf lacks travels whole, as data
			to.Content = &a2apb.Part_Data{Data: protoValue(Marshal(&Part{Unknown: p.Unknown}))}
		}
		list[i] = to
	}
	return list
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
