//go:build unix

package a2aproxy_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"a2aregistry/api/rest"
	"a2aregistry/internal/problem"
	"a2aregistry/internal/testkit"
	"a2aregistry/internal/testkit/workload"
	"a2aregistry/wire"
)

var kills = flag.Int("kills", 0, "how often to kill the registry; 0 means 12 on SQLite, and 2 on PostgreSQL, where a takeover takes seconds")

func TestKillsAtRandomMomentsLoseNothingAndRepeatNothing(t *testing.T) {
	registry := startChild(t, role{Registry: testkit.Config(t)})
	times := *kills
	if times == 0 {
		times = map[bool]int{true: 12, false: 2}[registry.role.Registry.Database == ""]
	}
	load := workload.Start(t, workload.Config{Admin: registry.admin(), Caller: registry.admin(), Users: 16, Seed: 1})
	random := rand.New(rand.NewPCG(2, 3))
	// It goes on until a kill has cut a stream.
	var done int
	for ; done < times || load.Resumed() == 0 && done < times+30; done++ {
		load.Await(5 + random.IntN(30))
		time.Sleep(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
		registry.kill()
		registry.start()
	}
	report := load.Finish()
	if report.Resumed == 0 {
		t.Error("no kill cut a stream, so resuming went untested")
	}
	t.Logf("%d kills: %+v", done, report)
}

func TestAFullDiskRefusesNewWorkAndRecovers(t *testing.T) {
	registry := startChild(t, role{Registry: testkit.Config(t)})
	if registry.role.Registry.Database != "" {
		t.Skip("the disk that this test can fill is SQLite's")
	}
	publisher := testkit.NewPublisher(t, "Echo", "Repeat a message")
	admin := registry.admin()
	agent := (&testkit.Registry{Admin: admin}).Add(t, publisher.URL).ID
	var before, after rest.Delegation
	testkit.Must(t, admin.Post(t.Context(), "/v1/delegate", rest.DelegateRequest{Agent: agent, Text: "slow", ReturnImmediately: true}, &before))

	registry.tell("limit files to 1")
	publisher.Release() // so that there is something that cannot be recorded
	request := rest.DelegateRequest{Agent: agent, Text: "hello", MessageID: "once"}
	for range 3 {
		refusal, _ := errors.AsType[*problem.Problem](admin.Post(t.Context(), "/v1/delegate", request, &after))
		if refusal == nil || refusal.Status != http.StatusServiceUnavailable || !strings.Contains(refusal.Detail, "disk is full") {
			t.Fatalf("got %v, want a 503 that names the disk", refusal)
		}
	}
	var record rest.TaskReply
	testkit.Must(t, admin.Get(t.Context(), "/v1/tasks/"+before.Task.ID, &record))
	if n := len(publisher.Received()); n != 1 || record.Task.Status.State.Terminal() {
		t.Fatalf("with no room, the agent got %d messages and the task became %s", n, record.Task.Status.State)
	}

	registry.tell(fmt.Sprint("limit files to ", uint64(math.MaxUint64)))
	testkit.Eventually(t, "new work is taken", func() bool { return admin.Post(t.Context(), "/v1/delegate", request, &after) == nil })
	testkit.Eventually(t, "the earlier task is complete", func() bool {
		testkit.Must(t, admin.Get(t.Context(), "/v1/tasks/"+before.Task.ID, &record))
		return record.Task.Status.State == wire.StateCompleted && len(record.Task.Artifacts) == 1
	})
	if n := len(publisher.Received()); n != 2 || after.Task.Status.State != wire.StateCompleted {
		t.Fatalf("the agent got %d messages, and the refused one became %s", n, after.Task.Status.State)
	}
}
