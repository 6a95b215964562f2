package a2aproxy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"a2aregistry/store"
	"a2aregistry/wire"
)

// digest hashes values that hold no NUL, under the registry's salt.
func (p *Proxy) digest(values ...string) [sha256.Size]byte {
	text := append(make([]byte, 0, 256), p.salt...)
	for _, value := range values {
		text = append(append(text, 0), value...)
	}
	return sha256.Sum256(text)
}

// markPrefix begins what the registry adds to a messageId.
const markPrefix = "-via-"

// mark returns the ending of a caller's message ids at agents. Callers share
// the registry's identity there, and must not share a message id.
func (p *Proxy) mark(caller string) string {
	sum := p.digest("message", caller)
	return markPrefix + hex.EncodeToString(sum[:8])
}

// agentContext returns what an agent calls a caller's context.
func (p *Proxy) agentContext(ctx context.Context, caller, agentID, contextID string) (string, error) {
	if contextID == "" {
		return "", nil
	}
	_, known, err := p.cfg.DB.Read(ctx).LatestInContext(caller, contextID, store.OpenerOf(contextID), agentID)
	if known != "" || err != nil && !errors.Is(err, store.ErrNotFound) {
		return known, err
	}
	// Some agents insist on a UUID.
	sum := p.digest("context", caller, agentID, contextID)
	return uuid.Must(uuid.NewRandomFromReader(strings.NewReader(string(sum[:])))).String(), nil
}

// maxReferences bounds the lookups that one message causes.
const maxReferences = 100

// outward returns a caller's message under the ids that the agent knows.
func (p *Proxy) outward(ctx context.Context, task *store.Task, message *wire.Message) (*wire.Message, error) {
	if err := p.checkID(ctx, task); errors.Is(err, errReused) {
		return nil, p.disown(ctx, task)
	} else if err != nil {
		return nil, err
	}
	out := *message
	out.ID, out.TaskID, out.ContextID = message.ID+p.mark(task.Caller), task.AgentTaskID, task.AgentContextID
	if len(message.ReferenceTaskIDs) == 0 {
		return &out, nil
	}
	if len(message.ReferenceTaskIDs) > maxReferences {
		return nil, wire.Errorf(wire.InvalidParams, "message.referenceTaskIds is over the limit of %d tasks", maxReferences)
	}
	referenced, err := p.cfg.DB.Read(ctx).TaskSummaries(message.ReferenceTaskIDs)
	if err != nil {
		return nil, err
	}
	out.ReferenceTaskIDs = nil
	for _, id := range message.ReferenceTaskIDs {
		at := slices.IndexFunc(referenced, func(t store.Task) bool { return t.ID == id && t.Caller == task.Caller && isTask(&t) })
		switch {
		case at < 0:
			return nil, errNoTask(id)
		case referenced[at].AgentID != task.AgentID:
			return nil, errOtherAgent(wire.InvalidParams, &referenced[at])
		case referenced[at].AgentTaskID == "":
			return nil, wire.Errorf(wire.InvalidParams, "task %s cannot be referred to, because the agent never gave it an id", id)
		}
		if err := p.checkID(ctx, &referenced[at]); errors.Is(err, errReused) {
			return nil, wire.Errorf(wire.InvalidParams, "task %s cannot be referred to, because the agent no longer knows it", id)
		} else if err != nil {
			return nil, err
		}
		out.ReferenceTaskIDs = append(out.ReferenceTaskIDs, referenced[at].AgentTaskID)
	}
	return &out, nil
}

// addRefs notes the tasks that a message refers to, for when the agent echoes it.
func addRefs(task *store.Task, message *wire.Message) {
	if len(message.ReferenceTaskIDs) > 0 {
		refs := append(strings.Fields(task.Refs), message.ReferenceTaskIDs...)
		slices.Sort(refs)
		task.Refs = strings.Join(slices.Compact(refs), " ")
	}
}

// learnIDs notes what the agent calls a task and its context.
func learnIDs(task *store.Task, reply *wire.Event) {
	taskID, contextID := reply.IDs()
	if reply.Message == nil && storable(taskID) {
		task.AgentTaskID = taskID
	}
	if storable(contextID) {
		task.AgentContextID = contextID
	}
}

// maxAgentID is above any id that is not itself a payload.
const maxAgentID = 8 << 10

func storable(id string) bool {
	return id != "" && len(id) <= maxAgentID && utf8.ValidString(id) && !strings.ContainsRune(id, 0)
}

// renamer puts the registry's ids on what an agent says about one task.
type renamer struct {
	proxy           *Proxy
	task            *store.Task
	contextID, mark string
	// related maps the agent's ids of the caller's other tasks, once needed.
	related map[string]string
}

func (p *Proxy) renamer(task *store.Task) renamer {
	return renamer{proxy: p, task: task, contextID: task.Context(), mark: p.mark(task.Caller)}
}

// inward changes an event in place.
func (r *renamer) inward(event *wire.Event) {
	event.ID = ""
	event.SetIDs(r.task.ID, r.contextID)
	switch {
	case event.Task != nil:
		r.message(event.Task.Status.Message)
		for i := range event.Task.History {
			r.message(&event.Task.History[i])
		}
	case event.Status != nil:
		r.message(event.Status.Status.Message)
	default:
		r.message(event.Message)
	}
}

func (r *renamer) message(m *wire.Message) {
	if m == nil {
		return
	}
	m.ID = strings.TrimSuffix(m.ID, r.mark)
	if m.ContextID != "" {
		m.ContextID = r.contextID
	}
	m.TaskID = r.taskID(m.TaskID)
	for i, id := range m.ReferenceTaskIDs {
		m.ReferenceTaskIDs[i] = r.taskID(id)
	}
	m.ReferenceTaskIDs = slices.DeleteFunc(m.ReferenceTaskIDs, func(id string) bool { return id == "" })
}

// taskID returns "" for a task that is not the caller's.
func (r *renamer) taskID(agentTaskID string) string {
	switch agentTaskID {
	case "":
		return ""
	case r.task.AgentTaskID:
		return r.task.ID
	}
	if r.related == nil {
		r.loadRelated()
	}
	return r.related[agentTaskID]
}

func (r *renamer) loadRelated() {
	read := r.proxy.cfg.DB.Read(r.proxy.life)
	referenced, err := read.TaskSummaries(strings.Fields(r.task.Refs))
	if err != nil {
		return
	}
	filter := store.TaskFilter{Caller: r.task.Caller, AgentID: r.task.AgentID, ContextID: r.contextID, Opener: store.OpenerOf(r.contextID)}
	siblings, err := read.Tasks(filter, store.TaskCursor{}, maxReferences)
	if err != nil {
		return
	}
	r.related = map[string]string{}
	for _, task := range slices.Concat(siblings, referenced) {
		r.related[task.AgentTaskID] = task.ID
	}
}
