package sample

import (
	"cmp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const (
	markdownType = "text/markdown"
	// A briefing is short, and each point is a chunk that takes its time.
	maxPoints = 20
)

func writerAgent() agent {
	return agent{work: write, card: a2a.AgentCard{
		Name:              "Writer",
		Description:       "Writes a short briefing from findings or notes. A sample that only lays out what it is given.",
		Provider:          &a2a.AgentProvider{Org: "Sample Press"},
		DefaultInputModes: []string{textType, markdownType, jsonType, findingsType}, DefaultOutputModes: []string{markdownType},
		Capabilities: a2a.AgentCapabilities{Streaming: true, Extensions: withSchemas(schema{findingsType, []byte(findingsSchema)})},
		Skills: []a2a.AgentSkill{{
			ID: "write-briefing", Name: "Write a briefing",
			Description: "Turns findings, notes or an attached text file into a briefing document in Markdown.",
			Tags:        []string{"writing", "summary", "report"},
			Examples:    []string{"Write a briefing from these findings", "Turn my notes into a report"},
		}},
	}}
}

func write(t *turn) {
	var notes findings
	if !t.data(&notes) {
		for line := range strings.Lines(t.text()) {
			if line = strings.TrimSpace(line); line != "" {
				notes.Findings = append(notes.Findings, line)
			}
		}
		if t.StoredTask == nil && len(notes.Findings) > 0 {
			notes.Findings = notes.Findings[1:] // the first line is the request itself
		}
	}
	switch {
	case len(notes.Findings) == 0:
		t.status(a2a.TaskStateInputRequired, "What should the briefing say?")
		return
	case len(notes.Findings) > maxPoints:
		t.status(a2a.TaskStateRejected, "That is too much for a briefing.")
		return
	}
	t.status(a2a.TaskStateWorking, "Writing.")
	chunks := []*a2a.Part{a2a.NewTextPart("# " + cmp.Or(notes.Topic, "Briefing") + "\n\n")}
	for _, finding := range notes.Findings {
		chunks = append(chunks, a2a.NewTextPart("- "+finding+"\n"))
	}
	for _, chunk := range chunks {
		chunk.MediaType = markdownType
	}
	t.artifact("briefing.md", chunks...)
	t.status(a2a.TaskStateCompleted, "The briefing is ready.")
}
