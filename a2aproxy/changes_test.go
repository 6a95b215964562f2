package a2aproxy

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/wire"
)

// However an agent changes a task between polls, the log must come to show the
// same, and polling the same again must add nothing.
func TestChangesBringTheLogUpToAnySnapshot(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	part := func() wire.Part { return wire.TextPart(strconv.Itoa(random.IntN(1000))) }
	for round := range 300 {
		ids := [][]string{{"a", "b", "c", "d"}, {"", "", "", ""}, {"a", "a", "b", "a"}}[round%3]
		agent := &wire.Task{ID: "t", Status: wire.Status{State: wire.StateWorking}}
		view := &ledger.View{Task: *agent.Clone()}
		for step := range 12 {
			agent = agent.Clone()
			for range 1 + random.IntN(3) {
				switch n := len(agent.Artifacts); random.IntN(6) {
				case 0:
					if n < len(ids) {
						agent.Artifacts = append(agent.Artifacts, wire.Artifact{ID: ids[n], Parts: []wire.Part{part()}})
					}
				case 1:
					if n > 0 {
						artifact := &agent.Artifacts[random.IntN(n)]
						artifact.Parts = append(artifact.Parts, part())
					}
				case 2:
					if n > 0 {
						agent.Artifacts[random.IntN(n)].Parts = []wire.Part{wire.TextPart("rewritten " + strconv.Itoa(step))}
					}
				case 3:
					agent.History = append(agent.History, wire.Message{ID: ids[random.IntN(len(ids))], Parts: []wire.Part{part()}})
				case 4:
					agent.Metadata = wire.Raw(`{"step":` + strconv.Itoa(step) + `}`)
				}
			}
			if step == 11 {
				agent.Status.State = wire.StateCompleted
			}
			for _, entry := range changes(&view.Task, agent) {
				view.Apply(&entry)
			}
			equal(t, "task", string(wire.Marshal(&view.Task)), string(wire.Marshal(agent)))
			equal(t, "entries from a second poll", len(changes(&view.Task, agent)), 0)
		}
	}
}

func TestAnotherSpellingOrANewTimeIsNoChange(t *testing.T) {
	task := func(data, messageID string, at time.Time) *wire.Task {
		parts := []wire.Part{wire.DataPart(wire.Raw(data))}
		return &wire.Task{
			Status:    wire.Status{State: wire.StateWorking, Timestamp: at, Message: &wire.Message{ID: messageID, Parts: parts}},
			Artifacts: []wire.Artifact{{ID: "a", Parts: parts}},
		}
	}
	equal(t, "entries", len(changes(task(`{"a":"é","b":2}`, "1", time.Unix(1, 0)), task(`{"b": 2, "a": "\u00e9"}`, "2", time.Unix(2, 0)))), 0)
}
