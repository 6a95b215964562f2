package main

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"a2aregistry/wire"
	"a2aregistry/wire/artifact"
)

// transcript prints a task as it unfolds: what the agent made on standard
// output, and what it says about its progress on standard error. A stream may
// repeat a task's snapshot, so it remembers what it has shown.
type transcript struct {
	app    *app
	parts  map[string][]wire.Part
	status wire.Status
	// artifact is the one whose text was printed last, and midLine says that its
	// last line is still open.
	artifact string
	midLine  bool
}

func (a *app) transcript() *transcript {
	return &transcript{app: a, parts: map[string][]wire.Part{}}
}

func (t *transcript) show(event wire.Event) {
	switch {
	case event.Task != nil:
		for _, artifact := range event.Task.Artifacts {
			t.showArtifact(artifact, false)
		}
		t.showStatus(event.Task.Status)
	case event.Status != nil:
		t.showStatus(event.Status.Status)
	case event.Artifact != nil:
		t.showArtifact(event.Artifact.Artifact, event.Artifact.Append)
	case event.Message != nil:
		for _, part := range event.Message.Parts {
			t.showPart(part)
			t.endLine()
		}
	}
}

func (t *transcript) showStatus(status wire.Status) {
	said := partsOf(status.Message)
	repeated := status.State == t.status.State && slices.EqualFunc(said, partsOf(t.status.Message), samePart)
	if t.status = status; repeated || status.State == wire.StateSubmitted && len(said) == 0 {
		return
	}
	t.endLine()
	t.artifact = ""
	t.app.notef("%s\n", prose(strings.TrimSpace("["+status.State.Short()+"] "+describeAll(said))))
}

func (t *transcript) showArtifact(artifact wire.Artifact, appended bool) {
	shown, fresh := t.parts[artifact.ID], artifact.Parts
	switch {
	case appended:
	case len(shown) <= len(fresh) && slices.EqualFunc(shown, fresh[:len(shown)], samePart):
		fresh = fresh[len(shown):]
	default:
		shown, t.artifact = nil, ""
	}
	if len(fresh) > 0 && (t.artifact == "" || t.artifact != artifact.ID) {
		t.endLine()
		t.app.notef("[artifact] %s\n", cmp.Or(artifact.Name, artifact.ID))
		t.artifact = artifact.ID
	}
	for _, part := range fresh {
		t.showPart(part)
	}
	t.parts[artifact.ID] = append(shown, fresh...)
}

func (t *transcript) showPart(part wire.Part) {
	if part.Kind == wire.KindText {
		if text := part.Text(); text != "" {
			t.app.printf("%s", prose(text))
			t.midLine = !strings.HasSuffix(text, "\n")
		}
		return
	}
	t.endLine()
	t.app.printf("%s\n", prose(describe(part)))
}

func (t *transcript) endLine() {
	if t.midLine {
		t.app.printf("\n")
		t.midLine = false
	}
}

// describe words a part. A link is shown and never fetched, since the agent
// chose it and this machine may reach what the agent cannot.
func describe(part wire.Part) string {
	switch part.Kind {
	case wire.KindText:
		return part.Text()
	case wire.KindData:
		return artifact.Indent(part.Content)
	case wire.KindURL:
		return "(link: " + part.URL() + ")"
	case wire.KindRaw:
		return "(file: " + cmp.Or(part.Filename, part.MediaType, "unnamed") + ")"
	}
	return "(a part of an unknown kind; --json shows it)"
}

func describeAll(parts []wire.Part) string {
	described := make([]string, len(parts))
	for i, part := range parts {
		described[i] = describe(part)
	}
	return strings.Join(described, " ")
}

func partsOf(message *wire.Message) []wire.Part {
	if message == nil {
		return nil
	}
	return message.Parts
}

func samePart(a, b wire.Part) bool { return a.Kind == b.Kind && bytes.Equal(a.Content, b.Content) }
