package sample

import (
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const (
	topicType    = "application/vnd.example.topic+json"
	findingsType = "application/vnd.example.findings+json"
	// The research agent writes this, and the writing agent reads it.
	findingsSchema = `{
		"type": "object", "required": ["topic", "findings"],
		"properties": {
			"topic": {"type": "string"},
			"findings": {"type": "array", "items": {"type": "string"}, "description": "One fact each"}}}`
)

type findings struct {
	Topic    string   `json:"topic"`
	Findings []string `json:"findings"`
}

// notebook is all that the research agent knows, by a word that calls it up.
var notebook = []struct {
	keyword string
	findings
}{
	{"sign", findings{"Signed agent cards", []string{
		"A card's signature is a JWS over its canonical JSON.",
		"It proves that the holder of a domain's key published the card.",
		"It says nothing of how well the agent does its work.",
	}}},
	{"task", findings{"The life of an A2A task", []string{
		"A task ends as completed, failed, canceled or rejected.",
		"It pauses when it needs input or authentication.",
		"Its results are artifacts, which may arrive in chunks.",
	}}},
	{"protocol", findings{"The A2A protocol", []string{
		"An agent describes its skills and endpoints in a card.",
		"The same operations run over JSON-RPC, HTTP+JSON and gRPC.",
		"A message is made of text, file and data parts.",
	}}},
}

func researchAgent() agent {
	return agent{work: research, card: a2a.AgentCard{
		Name:              "Researcher",
		Description:       "Researches a topic and returns its findings as data. A sample with a notebook of three topics.",
		Provider:          &a2a.AgentProvider{Org: "Sample Labs"},
		DefaultInputModes: []string{textType, jsonType, topicType}, DefaultOutputModes: []string{findingsType},
		Capabilities: a2a.AgentCapabilities{Streaming: true, Extensions: withSchemas(
			schema{topicType, []byte(`{
				"type": "object", "required": ["topic"], "additionalProperties": false,
				"properties": {"topic": {"type": "string", "description": "What to look into"}}}`)},
			schema{findingsType, []byte(findingsSchema)},
		)},
		Skills: []a2a.AgentSkill{{
			ID: "research", Name: "Research a topic",
			Description: "Looks up the facts about a topic, such as signed agent cards, A2A tasks or the A2A protocol.",
			Tags:        []string{"research", "facts"},
			Examples:    []string{"Research signed agent cards", "Find facts about the A2A protocol"},
		}},
	}}
}

func research(t *turn) {
	var asked findings
	t.data(&asked)
	request := strings.ToLower(asked.Topic + " " + t.text())
	var topics []string
	for _, page := range notebook {
		if strings.Contains(request, page.keyword) {
			t.status(a2a.TaskStateWorking, "Reading the notebook.")
			t.artifact("findings", dataPart(findingsType, page.findings))
			t.status(a2a.TaskStateCompleted, "The findings are ready.")
			return
		}
		topics = append(topics, page.Topic)
	}
	t.status(a2a.TaskStateInputRequired, "I have notes on these topics only. Which one will do? "+strings.Join(topics, "; "))
}
