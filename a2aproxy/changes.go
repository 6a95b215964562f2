package a2aproxy

import (
	"bytes"
	"slices"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/wire"
)

// changes returns the entries that bring a recorded task up to what its agent
// now shows. This is how polling becomes a stream. Nothing recorded is removed,
// and the status comes last, since it may end the log.
func changes(known, now *wire.Task) []ledger.Entry {
	var entries []ledger.Entry
	details := wire.Task{History: newMessages(known.History, now.History), Metadata: known.Metadata, Unknown: known.Unknown}
	changed := len(details.History) > 0
	if len(now.Metadata) > 0 && !sameJSON(known.Metadata, now.Metadata) {
		details.Metadata, changed = now.Metadata, true
	}
	if len(now.Unknown) > 0 && !sameMembers(known.Unknown, now.Unknown) {
		details.Unknown, changed = now.Unknown, true
	}

	before, distinct := earlierArtifacts(known.Artifacts, now.Artifacts)
	for i := range now.Artifacts {
		if change := artifactChange(before[i], &now.Artifacts[i], now.Status.State); change != nil {
			change.TaskID, change.ContextID = now.ID, now.ContextID
			entries = append(entries, update(wire.Event{Artifact: change}))
		}
	}
	if !distinct && len(entries) > 0 {
		details.Artifacts, changed = now.Artifacts, true
	}
	if changed {
		entries = append(entries, ledger.Entry{Kind: ledger.Details, Event: wire.Event{Task: &details}})
	}
	if !sameStatus(&known.Status, &now.Status) {
		entries = append(entries, update(wire.Event{Status: &wire.StatusUpdate{TaskID: now.ID, ContextID: now.ContextID, Status: now.Status}}))
	}
	return entries
}

// earlierArtifacts finds each artifact's recorded form, if any: by id if the
// ids are distinct, as they should be, and else by position.
func earlierArtifacts(known, now []wire.Artifact) (before []*wire.Artifact, distinct bool) {
	before = make([]*wire.Artifact, len(now))
	at := make(map[string]int, len(now))
	for i := range now {
		if now[i].ID != "" {
			at[now[i].ID] = i
		}
	}
	distinct = len(at) == len(now)
	for i := range known {
		if j, found := at[known[i].ID]; distinct && found {
			before[j] = &known[i]
		} else if !distinct && i < len(now) {
			before[i] = &known[i]
		}
	}
	return before, distinct
}

// artifactChange returns nil if there is none.
func artifactChange(known, now *wire.Artifact, state wire.State) *wire.ArtifactUpdate {
	change := &wire.ArtifactUpdate{Artifact: *now, LastChunk: state.Terminal()}
	if known == nil {
		return change
	}
	shared := min(len(known.Parts), len(now.Parts))
	if !sameParts(known.Parts[:shared], now.Parts[:shared]) {
		return change
	}
	switch {
	case len(now.Parts) > shared:
		change.Artifact.Parts, change.Append = now.Parts[shared:], true
		return change
	case len(known.Parts) > shared && !state.Settled():
		return nil // the agent's store is behind its stream
	case len(known.Parts) > shared, known.Name != now.Name && now.Name != "", known.Description != now.Description && now.Description != "",
		len(now.Metadata) > 0 && !sameJSON(known.Metadata, now.Metadata):
		return change
	}
	return nil
}

// newMessages returns the messages of a history that are not yet recorded.
func newMessages(known, now []wire.Message) []wire.Message {
	if len(now) == 0 {
		return nil
	}
	type name struct {
		id   string
		role wire.Role
	}
	// Counting copes with agents that give many messages one id, or none.
	recorded := make(map[name]int, len(known))
	for i := range known {
		recorded[name{known[i].ID, known[i].Role}]++
	}
	var added []wire.Message
	for _, message := range now {
		key := name{message.ID, message.Role}
		if recorded[key]--; recorded[key] < 0 {
			added = append(added, message)
		}
	}
	return added
}

// sameStatus ignores the time and the message's id, which some agents make up
// anew for every poll.
func sameStatus(a, b *wire.Status) bool {
	if a.State != b.State || (a.Message == nil) != (b.Message == nil) {
		return false
	}
	return a.Message == nil || sameParts(a.Message.Parts, b.Message.Parts) && sameJSON(a.Message.Metadata, b.Message.Metadata)
}

func sameParts(a, b []wire.Part) bool {
	return slices.EqualFunc(a, b, func(a, b wire.Part) bool {
		return a.Kind == b.Kind && a.Filename == b.Filename && a.MediaType == b.MediaType &&
			sameJSON(a.Content, b.Content) && sameJSON(a.Metadata, b.Metadata) && sameMembers(a.Unknown, b.Unknown)
	})
}

func sameMembers(a, b []wire.Member) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(a wire.Member) bool {
		return !slices.ContainsFunc(b, func(b wire.Member) bool { return a.Name == b.Name && sameJSON(a.Value, b.Value) })
	})
}

func sameJSON(a, b wire.Raw) bool {
	return bytes.Equal(a, b) || bytes.Equal(canonical(a), canonical(b))
}
