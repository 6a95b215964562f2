package mcp

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"a2aregistry/a2aproxy"
	"a2aregistry/wire"
)

func TestPagesOfAnyOutputAreBoundedAndAddUpToIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task, whole := &wire.Task{Status: wire.Status{State: wire.StateCompleted}}, ""
		for i := range rapid.IntRange(0, 4).Draw(t, "artifacts") {
			artifact := wire.Artifact{ID: strconv.Itoa(i)}
			for range rapid.IntRange(0, 6).Draw(t, "parts") {
				text := strings.Repeat(rapid.SampledFrom([]string{"a", "é", "世", "😀"}).Draw(t, "letter"), rapid.SampledFrom([]int{0, 1, 3970, 7900, 15_899, 20_000}).Draw(t, "length"))
				part := wire.TextPart(text)
				if rapid.Bool().Draw(t, "data") {
					text = `"` + text + `"`
					part = wire.DataPart(wire.Raw(text))
				}
				artifact.Parts, whole = append(artifact.Parts, part), whole+text
			}
			task.Artifacts = append(task.Artifacts, artifact)
		}
		var read strings.Builder
		for offset := 0; ; {
			result := resultOf(&call{}, a2aproxy.AgentRef{}, task, nil, offset)
			before := read.Len()
			for _, piece := range result.Untrusted.Output {
				read.WriteString(piece.Text + string(piece.Data))
			}
			if read.Len()-before > maxOutputBytes || result.NextOffset != 0 && result.NextOffset <= offset {
				t.Fatalf("the page from %d to %d has %d bytes", offset, result.NextOffset, read.Len()-before)
			}
			if offset = result.NextOffset; offset == 0 {
				break
			}
		}
		if read.String() != whole {
			t.Fatalf("read %d bytes of %d", read.Len(), len(whole))
		}
	})
}

func TestAnswerIsFoundWhereverTheAgentPutIt(t *testing.T) {
	says := func(parts ...wire.Part) *wire.Message { return &wire.Message{Role: wire.RoleAgent, Parts: parts} }
	done, answer, png := wire.Status{State: wire.StateCompleted}, says(wire.TextPart("42")), []byte("\x89PNG\x00")
	for name, test := range map[string]struct {
		task    *wire.Task
		message *wire.Message
		want    string
		images  int
	}{
		"a bare message": {nil, answer, `{"message":"42"}`, 0},
		"the status":     {&wire.Task{Status: wire.Status{State: wire.StateFailed, Message: answer}}, nil, `{"message":"42"}`, 0},
		"the history":    {&wire.Task{Status: done, History: []wire.Message{*answer}}, nil, `{"message":"42"}`, 0},
		"a sign-in":      {&wire.Task{Status: wire.Status{State: wire.StateAuthRequired, Message: answer}}, nil, `{"question":"42"}`, 0},
		"chunks": {
			&wire.Task{Status: done, Artifacts: []wire.Artifact{{ID: "a", Parts: []wire.Part{wire.TextPart("4"), wire.TextPart("2")}}}},
			nil, `{"output":[{"artifactId":"a","text":"42"}]}`, 0,
		},
		"files": {
			nil, says(wire.FilePart("", "image/png", png), wire.FilePart("a.bin", "", png), wire.URLPart("", "", "https://a.example/f")),
			`{"output":[{"mediaType":"image/png","bytes":5},{"filename":"a.bin","bytes":5},{"url":"https://a.example/f"}]}`, 1,
		},
		"data that is empty": {nil, says(wire.DataPart(wire.Raw(`[ ]`))), `{"output":[{"data":[]}]}`, 0},
	} {
		c := &call{}
		got, err := marshal(resultOf(c, a2aproxy.AgentRef{}, test.task, test.message, 0).Untrusted)
		if err != nil || string(got) != test.want || len(c.images) != test.images {
			t.Errorf("%s: got %s, %d images, %v; want %s", name, got, len(c.images), err, test.want)
		}
	}
}

func TestProgressIsRepeatedThroughASilenceUntilStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard []string
		p := startProgress(func(step int, message string) { heard = append(heard, strconv.Itoa(step)+" "+message) })
		time.Sleep(progressInterval + time.Second)
		task := &wire.Task{ID: "t", Status: wire.Status{State: wire.StateWorking}}
		p.report(task)
		p.report(task)
		time.Sleep(progressInterval + time.Second)
		p.stop()
		time.Sleep(time.Hour)
		if got := strings.Join(heard, " "); got != "1 Waiting for the agent. 2 Task t is working. 3 Task t is working." {
			t.Errorf("heard %q", got)
		}
	})
}
