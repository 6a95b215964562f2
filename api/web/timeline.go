package web

import (
	"cmp"
	"strings"
	"time"

	"a2aregistry/a2aproxy"
	"a2aregistry/wire"
)

// step is one line of a task's timeline.
type step struct {
	At    time.Time
	Title string
	// State is set for a change of state.
	State string
	// FromCaller marks what the caller sent.
	FromCaller bool
	Message    *wire.Message
	Error      string
	// Chunks counts the pieces in which an artifact arrived.
	Chunks   int
	artifact string
}

// timeline words a task's steps. The chunks of an artifact make one line.
func timeline(steps []a2aproxy.Step) (lines []step) {
	for _, s := range steps {
		line, event := step{At: s.At}, cmp.Or(s.Event, &wire.Event{})
		switch {
		case s.Error != "":
			line.Title, line.Error = "The message was refused", s.Error
		case s.Kind == "request":
			line.Title, line.FromCaller, line.Message = "Message sent", true, event.Message
		case event.Message != nil:
			line.Title, line.Message = "The agent said", event.Message
		case event.Task != nil:
			line.State, line.Message = event.State().Short(), event.Task.Status.Message
		case event.Status != nil:
			line.State, line.Message = event.State().Short(), event.Status.Status.Message
		case event.Artifact != nil:
			made := &event.Artifact.Artifact
			if last := len(lines) - 1; last >= 0 && lines[last].Chunks > 0 && lines[last].artifact == made.ID {
				lines[last].Chunks++
				continue
			}
			line.Title, line.Chunks, line.artifact = strings.TrimSuffix("Result: "+made.Name, ": "), 1, made.ID
		default:
			line.Title = "An event of a kind that A2A does not define"
		}
		lines = append(lines, line)
	}
	return lines
}
