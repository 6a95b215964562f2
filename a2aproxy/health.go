package a2aproxy

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/auth"
	"a2aregistry/credential"
)

const (
	// maxPolls is how many of one agent's tasks are read at a time.
	maxPolls = 32
	// maxWorking bounds one agent's working tasks, each of which costs a socket or
	// polls. It is twice the open streams that one process is sized for.
	maxWorking = 20_000
	// recentSends is enough for a 95th percentile, and forgets an incident soon.
	recentSends = 100
	// An agent is down after this many failures in a row, as one may be a blip.
	downAfter = 3
	// downFor is how long routing passes over such an agent before trying it again.
	downFor = 30 * time.Second
)

// The values of [Health.Status].
const (
	HealthUnknown = "unknown"
	HealthUp      = "up"
	HealthDown    = "down"
)

// Health is what one process has seen of an agent in real traffic since it began.
type Health struct {
	Status        string    `json:"status" enum:"unknown,up,down" doc:"An agent that answers is up, even if it answers 401."`
	Messages      int64     `json:"messages" doc:"Messages forwarded, or tried."`
	Failures      int64     `json:"failures" doc:"Those that got an error or no reply."`
	SuccessRate   float64   `json:"successRate" doc:"The share of the last 100 messages that got a task or a message."`
	MedianMillis  float64   `json:"medianMillis" doc:"Time to the first reply, over the successes among them."`
	P95Millis     float64   `json:"p95Millis"`
	Waiting       int       `json:"waiting" doc:"Messages that now await a first reply."`
	Working       int64     `json:"working" doc:"Tasks that it is working on, of those that this process follows."`
	LastAnswerAt  time.Time `json:"lastAnswerAt,omitzero"`
	LastFailureAt time.Time `json:"lastFailureAt,omitzero" doc:"When it last could not be reached."`
	LastFailure   string    `json:"lastFailure,omitempty"`
}

// Health returns an agent's health, if the caller may see the agent.
func (p *Proxy) Health(caller auth.Caller, agentID string) (Health, error) {
	_, err := p.cfg.Catalog.Agent(caller, agentID)
	if err != nil && caller.IsAdmin() {
		_, err = p.cfg.Catalog.Admitted(agentID)
	}
	if err != nil {
		return Health{}, errNoAgent(agentID)
	}
	if state, seen := p.agents.byID.Load(agentID); seen {
		return state.(*agentState).health(), nil
	}
	return Health{Status: HealthUnknown}, nil
}

// AllHealth returns the health of every agent that has had traffic, for operators.
func (p *Proxy) AllHealth() map[string]Health {
	all := map[string]Health{}
	for id, state := range p.agents.byID.Range {
		all[id.(string)] = state.(*agentState).health()
	}
	return all
}

// agents holds a state for each agent that has had traffic.
type agents struct {
	concurrency int
	byID        sync.Map
}

func (a *agents) state(id string) *agentState {
	state, seen := a.byID.Load(id)
	if !seen {
		state, _ = a.byID.LoadOrStore(id, &agentState{sends: make(chan struct{}, a.concurrency), polls: make(chan struct{}, maxPolls)})
	}
	return state.(*agentState)
}

// down reports whether routing should pass over an agent.
func (a *agents) down(id string) bool {
	loaded, seen := a.byID.Load(id)
	if !seen {
		return false
	}
	state := loaded.(*agentState)
	state.mu.Lock()
	defer state.mu.Unlock()
	return state.inARow >= downAfter && time.Since(state.seen.LastFailureAt) < downFor
}

// agentState bounds and measures the traffic to one agent.
type agentState struct {
	// Each request under way holds a place in one of these.
	sends, polls chan struct{}
	working      atomic.Int64

	mu     sync.Mutex
	seen   Health
	inARow int
	// recent holds times to the first reply, and a negative one for a failure.
	recent [recentSends]time.Duration
}

// acquire reports whether it got a place in time.
func acquire(ctx context.Context, places chan struct{}, limit time.Duration) bool {
	select {
	case places <- struct{}{}:
		return true
	default:
	}
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return false
}

func (s *agentState) observeSend(took time.Duration, err error) {
	s.observe(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		took = -1
		s.seen.Failures++
	}
	s.recent[s.seen.Messages%recentSends] = took
	s.seen.Messages++
}

// observe notes whether a request found the agent alive.
func (s *agentState) observe(err error) {
	if _, ours := errors.AsType[*credential.TokenError](err); ours {
		return
	}
	alive := err == nil || upstream.OutcomeOf(err) == upstream.Refused && told(err).Status <= http.StatusInternalServerError
	s.mu.Lock()
	defer s.mu.Unlock()
	if alive {
		s.inARow, s.seen.LastAnswerAt = 0, time.Now()
		return
	}
	s.inARow++
	// An agent's own words may be about one caller's message, and all can read these.
	s.seen.LastFailureAt, s.seen.LastFailure = time.Now(), "the agent gave no usable reply"
	if upstream.OutcomeOf(err) == upstream.NotSent {
		s.seen.LastFailure = told(err).Message
	}
}

func (s *agentState) health() Health {
	s.mu.Lock()
	health, inARow := s.seen, s.inARow
	recent := slices.Clone(s.recent[:min(health.Messages, recentSends)])
	s.mu.Unlock()

	health.Waiting, health.Working = len(s.sends), s.working.Load()
	switch {
	case inARow >= downAfter:
		health.Status = HealthDown
	case health.LastAnswerAt.IsZero():
		health.Status = HealthUnknown
	default:
		health.Status = HealthUp
	}
	total := len(recent)
	if recent = slices.DeleteFunc(recent, func(took time.Duration) bool { return took < 0 }); len(recent) > 0 {
		slices.Sort(recent)
		health.SuccessRate = float64(len(recent)) / float64(total)
		health.MedianMillis = float64(recent[len(recent)/2].Microseconds()) / 1000
		health.P95Millis = float64(recent[len(recent)*95/100].Microseconds()) / 1000
	}
	return health
}
