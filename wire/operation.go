package wire

// Operation is one of the eleven operations, by its 1.0 method name.
type Operation string

// The operations.
const (
	SendMessage          Operation = "SendMessage"
	SendStreamingMessage Operation = "SendStreamingMessage"
	GetTask              Operation = "GetTask"
	ListTasks            Operation = "ListTasks"
	CancelTask           Operation = "CancelTask"
	SubscribeToTask      Operation = "SubscribeToTask"
	CreatePushConfig     Operation = "CreateTaskPushNotificationConfig"
	GetPushConfig        Operation = "GetTaskPushNotificationConfig"
	ListPushConfigs      Operation = "ListTaskPushNotificationConfigs"
	DeletePushConfig     Operation = "DeleteTaskPushNotificationConfig"
	GetExtendedCard      Operation = "GetExtendedAgentCard"
)

var legacyMethods = map[Operation]string{
	SendMessage:          "message/send",
	SendStreamingMessage: "message/stream",
	GetTask:              "tasks/get",
	ListTasks:            "tasks/list",
	CancelTask:           "tasks/cancel",
	SubscribeToTask:      "tasks/resubscribe",
	CreatePushConfig:     "tasks/pushNotificationConfig/set",
	GetPushConfig:        "tasks/pushNotificationConfig/get",
	ListPushConfigs:      "tasks/pushNotificationConfig/list",
	DeletePushConfig:     "tasks/pushNotificationConfig/delete",
	GetExtendedCard:      "agent/getAuthenticatedExtendedCard",
}

// ParseMethod returns the operation that a JSON-RPC method names, or "", and
// the version that has that name for it.
func ParseMethod(method string) (Operation, Version) {
	if _, ok := legacyMethods[Operation(method)]; ok {
		return Operation(method), V1
	}
	for op, name := range legacyMethods {
		if name == method {
			return op, V03
		}
	}
	return "", V1
}

// Method returns this version's JSON-RPC name for an operation.
func (v Version) Method(op Operation) string {
	if v.legacy() {
		return legacyMethods[op]
	}
	return string(op)
}

// Streams reports whether the operation is answered with a stream.
func (op Operation) Streams() bool { return op == SendStreamingMessage || op == SubscribeToTask }

// NewRequest returns empty parameters of the type that the operation takes.
func (op Operation) NewRequest() Request {
	switch op {
	case SendMessage, SendStreamingMessage:
		return new(SendRequest)
	case GetTask:
		return new(GetTaskRequest)
	case ListTasks:
		return new(ListTasksRequest)
	case CancelTask, SubscribeToTask:
		return new(TaskRequest)
	case CreatePushConfig:
		return new(PushConfig)
	case GetPushConfig, DeletePushConfig:
		return new(PushConfigRequest)
	case ListPushConfigs:
		return new(ListPushConfigsRequest)
	}
	return new(CardRequest)
}

// Tenant returns the field in which a request names its tenant.
func Tenant(request Request) *string { return request.tenant() }

func (r *SendRequest) tenant() *string            { return &r.Tenant }
func (r *GetTaskRequest) tenant() *string         { return &r.Tenant }
func (r *ListTasksRequest) tenant() *string       { return &r.Tenant }
func (r *TaskRequest) tenant() *string            { return &r.Tenant }
func (c *PushConfig) tenant() *string             { return &c.Tenant }
func (r *PushConfigRequest) tenant() *string      { return &r.Tenant }
func (r *ListPushConfigsRequest) tenant() *string { return &r.Tenant }
func (r *CardRequest) tenant() *string            { return &r.Tenant }
