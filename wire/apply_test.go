package wire

import (
	"fmt"
	"testing"
)

func TestATaskShowsWhatItsStreamShowed(t *testing.T) {
	var task Task
	for _, event := range []string{
		`{"task":{"id":"t","metadata":{"a":1},"status":{"state":"TASK_STATE_SUBMITTED"}}}`,
		`{"statusUpdate":{"status":{"state":"TASK_STATE_WORKING","message":{"messageId":"m","parts":[]}},"metadata":{"b":9007199254740993}}}`,
		`{"artifactUpdate":{"taskId":"t"}}`,
		`{"artifactUpdate":{"append":true,"artifact":{"artifactId":"a","name":"Menu","metadata":{"k":1,"l":1},"parts":[{"text":"1"}]}}}`,
		`{"artifactUpdate":{"artifact":{"artifactId":"b","parts":[{"text":"draft"}]}}}`,
		`{"artifactUpdate":{"append":true,"artifact":{"artifactId":"a","metadata":{"k":2},"extensions":["e"],"parts":[{"text":"2"}]}}}`,
		`{"artifactUpdate":{"artifact":{"artifactId":"b","parts":[{"text":"final"}]}}}`,
		`{"artifactUpdate":{"artifact":{"parts":[{"text":"no id"}]}}}`,
		`{"artifactUpdate":{"artifact":{"parts":[{"text":"none either"}]}}}`,
		`{"message":{"messageId":"m","parts":[]}}`,
		`{"statusUpdate":{"status":{"state":"TASK_STATE_COMPLETED"}}}`,
	} {
		task.Apply(*read[Event](t, V1, event))
	}
	sameJSON(t, Marshal(&task), `{"id":"t","metadata":{"a":1,"b":9007199254740993},"status":{"state":"TASK_STATE_COMPLETED"},
		"history":[{"messageId":"m","parts":[]}],
		"artifacts":[
			{"artifactId":"a","name":"Menu","metadata":{"k":2,"l":1},"extensions":["e"],"parts":[{"text":"1"},{"text":"2"}]},
			{"artifactId":"b","parts":[{"text":"final"}]},
			{"artifactId":"","parts":[{"text":"no id"}]},{"artifactId":"","parts":[{"text":"none either"}]}]}`)
}

func chunk(text string) Event {
	return Event{Artifact: &ArtifactUpdate{Append: true, Artifact: Artifact{ID: "a", Parts: []Part{TextPart(text)}}}}
}

func TestAClonedTaskGoesItsOwnWay(t *testing.T) {
	var task Task
	for _, text := range []string{"1", "2", "3"} {
		task.Apply(chunk(text))
	}
	clone := task.Clone()
	task.Apply(chunk("task"))
	clone.Apply(chunk("clone"))
	if a, b := Text(task.Artifacts[0].Parts), Text(clone.Artifacts[0].Parts); a != "1\n2\n3\ntask" || b != "1\n2\n3\nclone" {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestChunksFindTheirArtifactAmongMany(t *testing.T) {
	var task Task
	for i := range 6 * manyArtifacts {
		ev := chunk(fmt.Sprint(i))
		ev.Artifact.Artifact.ID = fmt.Sprint(i / 2 % (2 * manyArtifacts))
		task.Apply(ev)
	}
	if got := Text(task.Artifacts[1].Parts); len(task.Artifacts) != 2*manyArtifacts || got != "2\n3\n258\n259" {
		t.Errorf("the second of %d artifacts holds %q", len(task.Artifacts), got)
	}
}

func TestHistoryIsCutFromTheFront(t *testing.T) {
	task := &Task{History: []Message{{ID: "1"}, {ID: "2"}, {ID: "3"}}}
	if got := task.WithHistory(new(2)).History; len(got) != 2 || got[0].ID != "2" {
		t.Errorf("got %v", got)
	}
	if len(task.WithHistory(new(0)).History) != 0 || len(task.WithHistory(nil).History) != 3 {
		t.Error("0 must mean none, and nil all")
	}
}

func BenchmarkApplyChunks(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			ev := chunk("word ")
			for b.Loop() {
				var task Task
				for range n {
					task.Apply(ev)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/event")
		})
	}
}
