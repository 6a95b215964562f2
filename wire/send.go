package wire

import "cmp"

// SendRequest asks for SendMessage or SendStreamingMessage.
type SendRequest struct {
	Tenant   string
	Message  *Message
	Config   SendConfig
	Metadata Raw
	Unknown  []Member
}

// SendConfig says how a caller wants to be answered.
type SendConfig struct {
	AcceptedOutputModes []string
	Push                *PushConfig
	// HistoryLength is nil if the caller set no limit.
	HistoryLength     *int
	ReturnImmediately bool
	Unknown           []Member
}

// Validate reports the first thing that the request lacks.
func (r *SendRequest) Validate() error {
	switch m := r.Message; {
	case m == nil:
		return missing("message")
	case m.ID == "":
		return missing("message.messageId")
	case m.Role != RoleUser && m.Role != RoleAgent:
		return Errorf(InvalidParams, "message.role must be ROLE_USER or ROLE_AGENT")
	case len(m.Parts) == 0:
		return Errorf(InvalidParams, "message.parts needs at least one part")
	}
	for i, p := range r.Message.Parts {
		if p.Kind == "" && len(p.Unknown) == 0 {
			return Errorf(InvalidParams, "message.parts[%d] needs text, raw, url or data", i)
		}
	}
	if push := r.Config.Push; push != nil && push.URL == "" {
		return missing("configuration.taskPushNotificationConfig.url")
	}
	return cmp.Or(
		checkIDs("an id in message", r.Message.ID, r.Message.TaskID, r.Message.ContextID),
		checkIDs("an id in message.referenceTaskIds", r.Message.ReferenceTaskIDs...),
		checkHistoryLength(r.Config.HistoryLength),
	)
}

func (r *SendRequest) decode(d *decoder) {
	for name := range d.members(&r.Unknown) {
		switch string(name) {
		case "tenant":
			r.Tenant = d.string()
		case "message":
			r.Message = decodeOptional[Message](d)
		case "request", "id", "taskid", "contextid", "sessionid":
			// Early drafts had the message and its ids here. An agent that still
			// looks would take them unmapped, and reach another caller's task.
			d.raw()
		case "configuration":
			r.Config.decode(d)
		case "metadata":
			r.Metadata = d.optional()
		}
	}
}

func (r *SendRequest) encode(e *encoder) {
	e.open()
	e.string("tenant", r.Tenant)
	if r.Message != nil {
		e.value("message", r.Message)
	}
	if e.version.legacy() || !r.Config.isZero() {
		e.value("configuration", &r.Config)
	}
	e.raw("metadata", r.Metadata)
	e.close(r.Unknown)
}

func (c *SendConfig) isZero() bool {
	return len(c.AcceptedOutputModes) == 0 && c.Push == nil && c.HistoryLength == nil && !c.ReturnImmediately && len(c.Unknown) == 0
}

// decode knows each version's names in every version. Otherwise the other
// version's webhook would pass as an unknown member, straight to the agent.
func (c *SendConfig) decode(d *decoder) {
	for name := range d.members(&c.Unknown) {
		switch string(name) {
		case "acceptedoutputmodes":
			c.AcceptedOutputModes = d.strings()
		case "taskpushnotificationconfig", "pushnotificationconfig", "pushnotification":
			c.Push = decodeOptional[PushConfig](d)
		case "historylength":
			c.HistoryLength = d.int()
		case "returnimmediately":
			c.ReturnImmediately = d.bool()
		case "blocking":
			c.ReturnImmediately = !d.null() && !d.bool()
		}
	}
}

func (c *SendConfig) encode(e *encoder) {
	e.open()
	e.strings("acceptedOutputModes", c.AcceptedOutputModes)
	e.int("historyLength", c.HistoryLength)
	if !e.version.legacy() {
		e.flag("returnImmediately", c.ReturnImmediately)
		if c.Push != nil {
			e.value("taskPushNotificationConfig", c.Push)
		}
		e.close(c.Unknown)
		return
	}
	if len(c.AcceptedOutputModes) == 0 {
		e.raw("acceptedOutputModes", Raw("[]")) // 0.2 requires it
	}
	e.bool("blocking", !c.ReturnImmediately)
	if c.Push != nil {
		c.Push.encodeLegacy(e)
	}
	e.close(c.Unknown)
}
