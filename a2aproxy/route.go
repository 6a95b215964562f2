package a2aproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"a2aregistry/catalog"
	"a2aregistry/index"
	"a2aregistry/store"
	"a2aregistry/wire"
)

const (
	// shortlist is how many skills are ranked at first, and shown to a caller.
	shortlist = 10
	// longlist is how many are ranked if all of those fit the text and none the parts.
	longlist = 100
)

// Candidate is a skill that routing considered.
type Candidate struct {
	Agent      AgentRef `json:"agent"`
	Skill      SkillRef `json:"skill"`
	Confidence float64  `json:"confidence"`
	Reason     string   `json:"reason" doc:"Why it matched."`
	PassedOver string   `json:"passedOver,omitempty" doc:"Why the message would not go to it."`
}

// NoFitError says that no agent fits a request, so nothing was sent.
type NoFitError struct {
	// Candidates are the nearest skills, each with why it was passed over.
	Candidates []Candidate
	public     *wire.Error
}

func (e *NoFitError) Error() string { return e.public.Message }

func (e *NoFitError) Unwrap() error { return e.public }

// choice is an agent that a message may go to.
type choice struct {
	agent *catalog.Agent
	// skill is nil unless a search chose the agent.
	skill      *SkillRef
	reason     string
	confidence float64
}

func (c *choice) delegation() *Delegation {
	return &Delegation{Agent: refOf(c.agent), Skill: c.skill, Reason: c.reason, Confidence: c.confidence}
}

func (c *choice) skillID() string {
	if c.skill == nil {
		return ""
	}
	return c.skill.ID
}

// route is where a message may go.
type route struct {
	// choices has one or more agents, the best first.
	choices []choice
	// task is the one that the message continues, if any.
	task       *store.Task
	candidates []Candidate
}

// route goes by the message's task, else the named agent, else its context,
// and only then by a search: an answer must not be routed by its words.
func (p *Proxy) route(ctx context.Context, o *order, request *Request) (route, error) {
	message := o.request.Message
	if message.TaskID != "" {
		task, err := p.ownTask(ctx, o.caller, o.call.Agent, message.TaskID)
		if err != nil {
			return route{}, err
		}
		fixed, err := p.routeTo(o, task.AgentID, "The message continues a task at this agent.")
		if err != nil {
			return route{}, errWithdrawn(task.AgentID)
		}
		fixed.task = task
		return fixed, nil
	}
	if o.call.Agent != "" {
		return p.routeTo(o, o.call.Agent, "The request named this agent.")
	}
	if message.ContextID != "" && !request.searches() {
		agentID, _, err := p.cfg.DB.Read(ctx).LatestInContext(o.caller.ID, message.ContextID, store.OpenerOf(message.ContextID), "")
		if err == nil {
			return p.routeTo(o, agentID, "The message continues a context with this agent.")
		}
		if !errors.Is(err, store.ErrNotFound) {
			return route{}, err
		}
	}
	return p.search(ctx, o, request)
}

func (p *Proxy) routeTo(o *order, agentID, reason string) (route, error) {
	agent, err := p.cfg.Catalog.Agent(o.caller, agentID)
	if err != nil {
		p.cfg.Catalog.Refuse(o.caller, agentID, "send")
		return route{}, errNoAgent(agentID)
	}
	return route{choices: []choice{{agent: agent, reason: reason}}}, nil
}

func (p *Proxy) search(ctx context.Context, o *order, request *Request) (route, error) {
	// The caller's own words say what to do with any artifacts that it passes on.
	text := cmp.Or(request.Query, leadingText(request.Send.Message.Parts), leadingText(o.request.Message.Parts))
	query := index.Query{Text: text, Filter: request.Filter, AllowNoSchema: text != "", Limit: shortlist}
	if at := slices.IndexFunc(o.request.Message.Parts, func(part wire.Part) bool { return part.Kind == wire.KindData }); at >= 0 {
		query.Payload = o.request.Message.Parts[at].Content
	}
	if text == "" && query.Payload == nil {
		return route{}, wire.Errorf(wire.InvalidParams, "the message has no text or data to choose an agent by; add a text part, give a query, or name the agent")
	}
	threshold := index.DefaultThreshold
	if request.MinConfidence != nil {
		threshold = *request.MinConfidence
	}
	for {
		found, err := p.cfg.Catalog.Search(ctx, o.caller, query)
		if errors.Is(err, index.ErrQuery) {
			return route{}, wire.Errorf(wire.InvalidParams, "%v", err)
		}
		if err != nil {
			return route{}, err
		}
		ranked := p.rank(o, found.Hits, threshold)
		switch {
		case len(ranked.choices) > 0:
			return ranked, nil
		case len(found.Hits) == shortlist && query.Limit == shortlist && found.Hits[shortlist-1].Confidence >= threshold:
			query.Limit = longlist
		default:
			return route{}, p.noFit(o, ranked.candidates, found.Refusals, threshold)
		}
	}
}

// leadingText returns as much of the text parts as a search can take.
func leadingText(parts []wire.Part) string {
	var text strings.Builder
	for i := range parts {
		if parts[i].Kind == wire.KindText && text.Len() < 4*index.MaxQueryLength {
			text.WriteString(index.Clip(parts[i].Text()) + "\n")
		}
	}
	return index.Clip(strings.TrimSpace(text.String()))
}

// rank keeps the hits that are confident enough and can take the message, one
// for each agent. Those that are down come last, since they may be back.
func (p *Proxy) rank(o *order, hits []catalog.Hit, threshold float64) route {
	var ranked route
	var down []choice
	var skipped string
	var doubted bool
	for _, hit := range hits {
		candidate := Candidate{Agent: refOf(hit.Agent), Skill: SkillRef{hit.Skill.ID, hit.Skill.Name}, Confidence: hit.Confidence, Reason: hit.Why.Summary}
		c := choice{agent: hit.Agent, skill: new(candidate.Skill), reason: hit.Why.Summary + skipped, confidence: hit.Confidence}
		listed := func(other choice) bool { return other.agent.ID == hit.AgentID }
		switch {
		case hit.Confidence < threshold:
			candidate.PassedOver, doubted = fmt.Sprintf("its confidence is below the threshold of %.2f", threshold), true
		case doubted:
			candidate.PassedOver = "a better match is below the threshold"
		default:
			candidate.PassedOver = unfit(o, hit.Agent, hit.Skill)
		}
		switch {
		case candidate.PassedOver != "", slices.ContainsFunc(ranked.choices, listed), slices.ContainsFunc(down, listed):
		case p.agents.down(hit.AgentID):
			candidate.PassedOver, down = "it is down", append(down, c)
		default:
			ranked.choices = append(ranked.choices, c)
		}
		if candidate.PassedOver != "" && len(ranked.choices) == 0 && skipped == "" {
			skipped = fmt.Sprintf(" %s ranked higher, but %s.", hit.AgentID, candidate.PassedOver)
		}
		if len(ranked.candidates) < shortlist {
			ranked.candidates = append(ranked.candidates, candidate)
		}
	}
	ranked.choices = append(ranked.choices, down...)
	return ranked
}

func (p *Proxy) noFit(o *order, candidates []Candidate, refusals []index.Refusal, threshold float64) error {
	why := "no skill that you may use matches it"
	if len(candidates) > 0 {
		why = fmt.Sprintf("the nearest is %s (%.2f), but %s", candidates[0].Agent.ID, candidates[0].Confidence, candidates[0].PassedOver)
	}
	fitsText := len(candidates) > 0 && candidates[0].Confidence >= threshold
	for i, refusal := range refusals {
		agent, err := p.cfg.Catalog.Agent(o.caller, refusal.AgentID)
		if err != nil {
			continue
		}
		candidate := Candidate{Agent: refOf(agent), Skill: skillOf(agent, refusal.SkillID), PassedOver: "its input schema refuses the data: " + refusal.Reason}
		if i == 0 && !fitsText {
			why = fmt.Sprintf("the nearest is %s, but %s", agent.ID, candidate.PassedOver)
		}
		candidates = append(candidates, candidate)
	}
	return &NoFitError{Candidates: candidates, public: wire.Errorf(wire.NotFound, "no agent fits the request, so nothing was sent: %s", why)}
}
