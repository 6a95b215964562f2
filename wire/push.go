package wire

import "cmp"

// PushConfig is a webhook for one task, and the request to create it.
type PushConfig struct {
	Tenant         string
	ID             string
	TaskID         string
	URL            string
	Token          string
	Authentication *Authentication
	// Version is the version in which it was read, and so the one that the
	// webhook expects. It is not part of the JSON.
	Version Version
}

// Authentication is the Authorization header that a webhook wants.
type Authentication struct {
	Scheme      string
	Credentials string
}

// PushConfigRequest asks to get or delete a task's webhook. Only a 0.3 caller
// may leave ID empty, to get the task's first webhook.
type PushConfigRequest struct {
	Tenant string
	TaskID string
	ID     string
}

// ListPushConfigsRequest asks for a task's webhooks.
type ListPushConfigsRequest struct {
	Tenant    string
	TaskID    string
	PageSize  int
	PageToken string
}

// PushConfigList answers a ListPushConfigsRequest.
type PushConfigList struct {
	Configs       []PushConfig
	NextPageToken string
}

// Validate implements Request.
func (c *PushConfig) Validate() error {
	if c.URL == "" {
		return missing("url")
	}
	return cmp.Or(requireID("taskId", c.TaskID), checkIDs("id", c.ID))
}

// Validate implements Request.
func (r *PushConfigRequest) Validate() error {
	return cmp.Or(requireID("taskId", r.TaskID), checkIDs("id", r.ID))
}

// Validate implements Request.
func (r *ListPushConfigsRequest) Validate() error {
	if r.PageSize < 0 {
		return Errorf(InvalidParams, "pageSize must not be negative")
	}
	return requireID("taskId", r.TaskID)
}

func (c *PushConfig) decode(d *decoder) {
	c.Version = d.version
	for name := range d.members(nil) {
		switch string(name) {
		case "tenant":
			c.Tenant = d.string()
		case "id":
			c.ID = d.id()
		case "taskid":
			c.TaskID = d.id()
		case "url":
			c.URL = d.string()
		case "token":
			c.Token = d.string()
		case "authentication":
			c.Authentication = decodeOptional[Authentication](d)
		case "pushnotificationconfig", "config": // 0.3 and drafts of 1.0 nest the rest
			c.decode(d)
		}
	}
}

func (c *PushConfig) encode(e *encoder) {
	e.open()
	e.string("taskId", c.TaskID)
	if e.version.legacy() {
		c.encodeLegacy(e)
	} else {
		e.string("tenant", c.Tenant)
		c.encodeWebhook(e)
	}
	e.close(nil)
}

func (c *PushConfig) encodeLegacy(e *encoder) {
	e.name("pushNotificationConfig")
	e.open()
	c.encodeWebhook(e)
	e.close(nil)
}

func (c *PushConfig) encodeWebhook(e *encoder) {
	e.string("id", c.ID)
	e.required("url", c.URL)
	e.string("token", c.Token)
	if c.Authentication != nil {
		e.value("authentication", c.Authentication)
	}
}

func (a *Authentication) decode(d *decoder) {
	for name := range d.members(nil) {
		switch string(name) {
		case "scheme":
			a.Scheme = d.string()
		case "schemes":
			if schemes := d.strings(); len(schemes) > 0 {
				a.Scheme = schemes[0]
			}
		case "credentials":
			a.Credentials = d.string()
		}
	}
}

func (a *Authentication) encode(e *encoder) {
	e.open()
	if e.version.legacy() {
		e.strings("schemes", []string{a.Scheme})
	} else {
		e.required("scheme", a.Scheme)
	}
	e.string("credentials", a.Credentials)
	e.close(nil)
}

func (r *PushConfigRequest) decode(d *decoder) {
	for name := range d.members(nil) {
		switch string(name) {
		case "tenant":
			r.Tenant = d.string()
		case "taskid":
			r.TaskID = d.id()
		case "pushnotificationconfigid":
			r.ID = d.id()
		case "id":
			if d.version.legacy() {
				r.TaskID = d.id()
			} else {
				r.ID = d.id()
			}
		}
	}
}

func (r *PushConfigRequest) encode(e *encoder) {
	e.open()
	if e.version.legacy() {
		e.required("id", r.TaskID)
		e.string("pushNotificationConfigId", r.ID)
	} else {
		e.string("tenant", r.Tenant)
		e.required("taskId", r.TaskID)
		e.required("id", r.ID)
	}
	e.close(nil)
}

func (r *ListPushConfigsRequest) decode(d *decoder) {
	for name := range d.members(nil) {
		switch string(name) {
		case "tenant":
			r.Tenant = d.string()
		case "taskid", "id":
			r.TaskID = d.id()
		case "pagesize":
			r.PageSize = orZero(d.int())
		case "pagetoken":
			r.PageToken = d.string()
		}
	}
}

func (r *ListPushConfigsRequest) encode(e *encoder) {
	e.open()
	if e.version.legacy() {
		e.required("id", r.TaskID)
	} else {
		e.string("tenant", r.Tenant)
		e.required("taskId", r.TaskID)
		e.int("pageSize", &r.PageSize)
		e.string("pageToken", r.PageToken)
	}
	e.close(nil)
}

func (l *PushConfigList) decode(d *decoder) {
	if d.version.legacy() {
		l.Configs = decodeList[PushConfig](d)
		return
	}
	for name := range d.members(nil) {
		switch string(name) {
		case "configs":
			l.Configs = decodeList[PushConfig](d)
		case "nextpagetoken":
			l.NextPageToken = d.string()
		}
	}
}

func (l *PushConfigList) encode(e *encoder) {
	if e.version.legacy() {
		e.list(len(l.Configs), func(i int) { l.Configs[i].encode(e) })
		return
	}
	e.open()
	encodeList(e, "configs", l.Configs)
	e.string("nextPageToken", l.NextPageToken)
	e.close(nil)
}
