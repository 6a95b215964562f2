package wire

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"
)

// Apply folds an event into the task, so that the task shows what a stream of
// those events showed. Its cost does not grow with the events already applied.
// The event is left alone; the task's lists are changed in place, so hand
// other goroutines a Clone.
func (t *Task) Apply(ev Event) {
	switch {
	case ev.Task != nil:
		*t = *ev.Task.Clone()
	case ev.Message != nil:
		t.Remember(ev.Message)
	case ev.Status != nil:
		t.Remember(t.Status.Message)
		t.Status = ev.Status.Status
		t.Metadata = merge(t.Metadata, ev.Status.Metadata)
	case ev.Artifact != nil:
		t.applyArtifact(ev.Artifact)
	}
}

// recentHistory is how far back Remember looks for a message. An agent repeats
// only its latest ones, and a full search would make long streams quadratic.
const recentHistory = 16

// Remember adds a message to the history unless it is nil or was just added.
func (t *Task) Remember(m *Message) {
	if m == nil {
		return
	}
	recent := t.History[max(0, len(t.History)-recentHistory):]
	if m.ID == "" || !slices.ContainsFunc(recent, func(old Message) bool { return old.ID == m.ID && old.Role == m.Role }) {
		t.History = append(t.History, *m)
	}
}

func (t *Task) applyArtifact(u *ArtifactUpdate) {
	chunk := u.Artifact
	if chunk.ID == "" && len(chunk.Parts) == 0 {
		return
	}
	chunk.Parts = slices.Clip(chunk.Parts)
	switch at := t.findArtifact(chunk.ID); {
	// Real agents set append on a first chunk too. Artifacts without an id
	// are not the same artifact, so one never replaces another.
	case at < 0, chunk.ID == "" && !u.Append:
		t.Artifacts = append(t.Artifacts, chunk)
	case !u.Append:
		t.Artifacts[at] = chunk
	default:
		a := &t.Artifacts[at]
		a.Parts = append(a.Parts, chunk.Parts...)
		a.Name = cmp.Or(chunk.Name, a.Name)
		a.Description = cmp.Or(chunk.Description, a.Description)
		a.Metadata = merge(a.Metadata, chunk.Metadata)
		a.Unknown = mergeMembers(a.Unknown, chunk.Unknown)
		for _, uri := range chunk.Extensions {
			if !slices.Contains(a.Extensions, uri) {
				a.Extensions = append(slices.Clip(a.Extensions), uri)
			}
		}
	}
}

// manyArtifacts is where a map starts to beat a search. Some agents give every
// chunk of a stream an id of its own.
const manyArtifacts = 64

type artifactIndex struct {
	byID map[string]int
	// covered is how many artifacts are in byID.
	covered int
}

// findArtifact returns the position of the last artifact with an id, or -1.
func (t *Task) findArtifact(id string) int {
	if len(t.Artifacts) < manyArtifacts {
		at := len(t.Artifacts) - 1
		for at >= 0 && t.Artifacts[at].ID != id {
			at--
		}
		return at
	}
	if t.positions == nil || t.positions.covered > len(t.Artifacts) {
		t.positions = &artifactIndex{byID: map[string]int{}}
	}
	index := t.positions
	for ; index.covered < len(t.Artifacts); index.covered++ {
		index.byID[t.Artifacts[index.covered].ID] = index.covered
	}
	if at, ok := index.byID[id]; ok {
		return at
	}
	return -1
}

// Clone returns a copy that Apply on either task leaves alone. Payloads are
// shared, not copied.
func (t *Task) Clone() *Task {
	c := *t
	c.positions = nil
	c.History = slices.Clone(t.History)
	c.Artifacts = slices.Clone(t.Artifacts)
	for i := range c.Artifacts {
		c.Artifacts[i].Parts = slices.Clip(c.Artifacts[i].Parts)
	}
	return &c
}

// WithHistory returns the task with at most its latest length messages. A nil
// length means all of them.
func (t *Task) WithHistory(length *int) *Task {
	if length == nil || *length >= len(t.History) {
		return t
	}
	c := *t
	c.History = t.History[len(t.History)-max(*length, 0):]
	return &c
}

// merge returns the members of two objects, the newer winning.
func merge(older, newer Raw) Raw {
	if len(newer) == 0 {
		return older
	}
	if !isObject(older) || !isObject(newer) {
		return newer
	}
	return objectOf(mergeMembers(membersOf(older), membersOf(newer)))
}

func mergeMembers(older, newer []Member) []Member {
	if len(newer) == 0 {
		return older
	}
	replaced := make(map[string]bool, len(newer))
	for _, m := range newer {
		replaced[m.Name] = true
	}
	kept := slices.DeleteFunc(slices.Clone(older), func(m Member) bool { return replaced[m.Name] })
	return append(kept, newer...)
}

func membersOf(object Raw) []Member {
	var members []Member
	for name, value := range gjson.ParseBytes(object).ForEach {
		members = append(members, Member{name.Str, Raw(value.Raw)})
	}
	return members
}
