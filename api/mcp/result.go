package mcp

import (
	"fmt"
	"slices"

	"a2aregistry/a2aproxy"
	"a2aregistry/internal/printable"
	"a2aregistry/wire"
)

// maxSaidBytes holds a long question or explanation. A longer one is paged as output.
const maxSaidBytes = 2000

type taskResult struct {
	Notice     string   `json:"notice"`
	State      string   `json:"state" jsonschema:"An A2A state such as working, input-required, completed or failed; or replied, if the agent answered without a task."`
	TaskID     string   `json:"taskId,omitempty"`
	ContextID  string   `json:"contextId,omitempty"`
	Agent      string   `json:"agent"`
	Confidence float64  `json:"confidence,omitzero" jsonschema:"The estimated chance that the chosen skill fits."`
	Next       string   `json:"next,omitempty" jsonschema:"What to do now."`
	NextOffset int      `json:"nextOffset,omitzero" jsonschema:"Where the output goes on, if it was cut."`
	Untrusted  taskText `json:"untrusted"`
}

type taskText struct {
	Name     string  `json:"name,omitempty" jsonschema:"The agent's name."`
	Skill    string  `json:"skill,omitempty"`
	Question string  `json:"question,omitempty" jsonschema:"What a paused task needs."`
	Message  string  `json:"message,omitempty" jsonschema:"What the agent last said."`
	Output   []piece `json:"output,omitempty"`
}

// resultOf shows a task, or the message that an agent gave in place of one.
func resultOf(c *call, agent a2aproxy.AgentRef, task *wire.Task, message *wire.Message, offset int) taskResult {
	result := taskResult{Notice: notice, State: "replied", Agent: agent.ID, Untrusted: taskText{Name: name(agent.Name)}}
	said := &result.Untrusted.Message
	var artifacts []wire.Artifact
	switch {
	case task != nil:
		result.State, result.TaskID, result.ContextID, result.Next = task.Status.State.Short(), task.ID, task.ContextID, advice(task.Status.State)
		artifacts, message = task.Artifacts, lastWord(task)
		if task.Status.State.Paused() {
			said = &result.Untrusted.Question
		}
	case message != nil:
		result.ContextID = message.ContextID
	default:
		result.State = "refused"
	}
	text := textOf(message)
	if message != nil && (len(text) > maxSaidBytes || slices.ContainsFunc(message.Parts, func(p wire.Part) bool { return p.Kind != wire.KindText })) {
		artifacts = append(slices.Clip(artifacts), wire.Artifact{Parts: message.Parts})
	}
	if offset == 0 {
		*said = printable.Clip(text, maxSaidBytes)
	}
	p := page{skip: offset, room: maxOutputBytes}
	p.fill(artifacts)
	result.Untrusted.Output, c.images = p.pieces, p.images
	if p.cut {
		result.NextOffset = p.position
		result.Next = fmt.Sprintf("There is more output: call get_task with offset %d. %s", p.position, result.Next)
	}
	return result
}

// lastWord returns the status message or, if a task ended with neither that
// nor an artifact, the answer that some agents leave in its history.
func lastWord(task *wire.Task) *wire.Message {
	if last := len(task.History) - 1; task.Status.Message == nil && len(task.Artifacts) == 0 &&
		task.Status.State.Settled() && last >= 0 && task.History[last].Role == wire.RoleAgent {
		return &task.History[last]
	}
	return task.Status.Message
}

func textOf(message *wire.Message) string {
	if message == nil {
		return ""
	}
	return wire.Text(message.Parts)
}

func advice(state wire.State) string {
	switch {
	case state == wire.StateInputRequired:
		return "The agent asks a question. Ask the user if you do not know, then call delegate with this taskId and the answer."
	case state == wire.StateAuthRequired:
		return "The agent needs authorization. Show the user its request, and send no secret yourself. Then call get_task, or delegate with this taskId."
	case state.Terminal():
		return ""
	}
	return "The task goes on. Call get_task with this taskId to wait for it; do not delegate it again."
}
