package web

import (
	"encoding/json"
	"errors"
	"io"
	"net/url"

	"github.com/google/uuid"

	"a2aregistry/a2aproxy"
	"a2aregistry/catalog"
	"a2aregistry/wire"
)

// maxExamples is how many of a card's examples are offered as a first message.
const maxExamples = 4

type tryPage struct {
	// Agent is nil when the registry is to choose.
	Agent    *catalog.Agent
	Examples []string
	// MessageID makes a form that is sent twice one message.
	MessageID string
	// Outcome is the route of a dry run, or the answer of an agent that opened no task.
	Outcome    *a2aproxy.Delegation
	Candidates []a2aproxy.Candidate
}

func taskPath(id string) string { return "/tasks/" + url.PathEscape(id) }

func (s *Site) tryForm(v *visit) error { return s.showTry(v, tryPage{}) }

func (s *Site) showTry(v *visit, p tryPage) (err error) {
	if id := v.Get("agent"); id != "" {
		if p.Agent, err = s.config.Catalog.Agent(v.Caller, id); err != nil {
			return err
		}
		for _, skill := range p.Agent.Card.Skills {
			p.Examples = append(p.Examples, skill.Examples[:min(len(skill.Examples), maxExamples-len(p.Examples))]...)
		}
	}
	p.MessageID = uuid.NewString()
	return s.render(v, "try", p)
}

func (s *Site) try(v *visit) (err error) {
	send := s.config.Proxy.Delegate
	if v.Form.Has("preview") {
		send = s.config.Proxy.DryRun
	}
	var p tryPage
	request, err := v.request("")
	if err == nil {
		p.Outcome, err = send(v.r.Context(), &wire.Call{Agent: v.Get("agent"), Version: wire.V1}, request)
	}
	if noFit, ok := errors.AsType[*a2aproxy.NoFitError](err); ok {
		p.Candidates = noFit.Candidates
	}
	switch {
	case err != nil:
		if err := v.explain(err); err != nil {
			return err
		}
		p.Outcome = nil
	case p.Outcome.Task != nil:
		return v.redirect(taskPath(p.Outcome.Task.ID))
	case p.Outcome.Message != nil:
		// The form is left ready for the next turn of the conversation.
		v.Form = url.Values{"agent": {p.Outcome.Agent.ID}, "context": {p.Outcome.Message.ContextID}}
	default:
		p.Candidates = p.Outcome.Candidates
	}
	return s.showTry(v, p)
}

// request reads the message in a form. The page of its task shows the rest, so
// it waits for the agent's first reply only.
func (v *visit) request(taskID string) (*a2aproxy.Request, error) {
	message := &wire.Message{ID: v.Get("message"), Role: wire.RoleUser, TaskID: taskID, ContextID: v.Get("context")}
	if text := v.Get("text"); text != "" {
		message.Parts = append(message.Parts, wire.TextPart(text))
	}
	if text := v.Get("data"); text != "" {
		var data json.RawMessage
		if err := json.Unmarshal([]byte(text), &data); err != nil {
			return nil, invalid("the data is not JSON: %v", err)
		}
		message.Parts = append(message.Parts, wire.DataPart(data))
	}
	if file, header, err := v.r.FormFile("file"); err == nil {
		defer file.Close()
		content, err := io.ReadAll(file)
		if err != nil {
			return nil, err
		}
		message.Parts = append(message.Parts, wire.FilePart(header.Filename, header.Header.Get("Content-Type"), content))
	}
	if len(message.Parts) == 0 {
		return nil, invalid("there is nothing to send; write a message, or add data or a file")
	}
	return &a2aproxy.Request{Send: wire.SendRequest{Message: message, Config: wire.SendConfig{ReturnImmediately: true}}}, nil
}
