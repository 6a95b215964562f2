//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
)

func dryRun(ctx context.Context, r *replica, token, agent string) error {
	return client.New(r.URL, token).Post(ctx, "/v1/delegate", rest.DelegateRequest{Agent: agent, Text: "hello", DryRun: true}, nil)
}

// withdrawal is a change after which a caller may no longer use an agent.
type withdrawal struct {
	name   string
	status int
	make   func(ctx context.Context, admin *client.Client, caller, agent string) error
}

func withdrawals() []withdrawal {
	return []withdrawal{
		{"block", http.StatusNotFound, func(ctx context.Context, admin *client.Client, _, agent string) error {
			return admin.Post(ctx, "/v1/agents/"+agent+"/block", struct{}{}, nil)
		}},
		{"revocation", http.StatusUnauthorized, func(ctx context.Context, admin *client.Client, caller, _ string) error {
			return admin.Delete(ctx, "/v1/tokens/"+caller)
		}},
		{"policy", http.StatusNotFound, func(ctx context.Context, admin *client.Client, caller, _ string) error {
			text := fmt.Sprintf("mode: open\nrules:\n  - {name: withdrawn, effect: deny, callers: [%s]}\n", caller)
			return admin.Do(ctx, http.MethodPut, "/v1/policy", rest.PolicyText{Text: text}, nil)
		}},
	}
}

// allowedCaller returns a token with which every replica lets it call a new agent.
func (c *cluster) allowedCaller(t *testing.T, name string) (token, agent string) {
	token, agent = c.Token(t, name), c.Add(t, testkit.NewPublisher(t, "Echo", "Repeat a message").URL).ID
	for _, r := range c.replicas {
		testkit.Eventually(t, "the caller is allowed", func() bool { return dryRun(t.Context(), r, token, agent) == nil })
	}
	return token, agent
}

func TestAWithdrawalIsInForceAtEveryReplicaWhenItReturns(t *testing.T) {
	c := startCluster(t)
	for _, w := range withdrawals() {
		var slowest time.Duration
		for i := range 5 {
			caller := fmt.Sprint(w.name, i)
			token, agent := c.allowedCaller(t, caller)
			began := time.Now()
			testkit.Must(t, w.make(t.Context(), c.Admin, caller, agent))
			for _, r := range c.replicas {
				if status := statusOf(dryRun(t.Context(), r, token, agent)); status != w.status && status != http.StatusServiceUnavailable {
					t.Errorf("after a %s, a replica answered %d", w.name, status)
				}
			}
			slowest = max(slowest, time.Since(began))
		}
		t.Logf("the slowest %s was in force everywhere after %v", w.name, slowest.Round(time.Millisecond))
	}
}

func TestAReplicaThatSleptThroughAWithdrawalNeverServesWithoutIt(t *testing.T) {
	c := startCluster(t)
	sleeper := c.replicas[0]
	for _, w := range withdrawals() {
		token, agent := c.allowedCaller(t, w.name)
		sleeper.Signal(syscall.SIGSTOP)
		testkit.Must(t, w.make(t.Context(), c.replicas[1].Admin, w.name, agent))
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				status := http.StatusServiceUnavailable
				for status == http.StatusServiceUnavailable {
					status = statusOf(dryRun(t.Context(), sleeper, token, agent))
				}
				if status != w.status {
					t.Errorf("waking after a %s, the replica answered %d", w.name, status)
				}
			})
		}
		sleeper.Signal(syscall.SIGCONT)
		callers.Wait()
	}
}

func TestIndexesAgreeAfterAPauseACrashAndALostFolder(t *testing.T) {
	c := startCluster(t)
	writer, paused, crashed := c.replicas[0], c.replicas[1], c.replicas[2]
	add := func(name string) rest.Agent {
		return writer.Add(t, testkit.NewPublisher(t, name, "Translate into "+name).URL)
	}
	removed := add("French")
	add("German")
	paused.Signal(syscall.SIGSTOP)
	crashed.kill()
	add("Korean")
	testkit.Must(t, writer.Admin.Delete(t.Context(), client.Path("/v1/domains/%s", removed.DomainID)))
	paused.Signal(syscall.SIGCONT)
	crashed.start()

	var want json.RawMessage
	const search = "/v1/search?q=translate+into+korean"
	testkit.Must(t, writer.Admin.Get(t.Context(), search, &want))
	if text := string(want); !strings.Contains(text, "Korean") || !strings.Contains(text, "German") || strings.Contains(text, "French") {
		t.Fatalf("the replica that made the changes finds %s", want)
	}
	writer.kill()
	testkit.Must(t, os.RemoveAll(writer.data))
	writer.start()
	for _, r := range c.replicas {
		testkit.Eventually(t, "the hits and their scores are the same", func() bool {
			var got json.RawMessage
			return r.Admin.Get(t.Context(), search, &got) == nil && reflect.DeepEqual(got, want)
		})
	}
}

func TestACrawlIsTakenOverFromADeadReplica(t *testing.T) {
	c := startCluster(t)
	c.replicas[1].terminate()
	c.replicas[2].terminate()
	publisher := testkit.NewPublisher(t, "Echo", "Repeat a message")
	var asked atomic.Bool
	site := publisher.Config.Handler
	front := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !asked.Swap(true) {
			<-r.Context().Done()
		}
		site.ServeHTTP(w, r)
	})
	testkit.Must(t, c.replicas[0].Admin.Post(t.Context(), "/v1/domains", map[string]string{"domain": front + testkit.CardPath}, nil))
	testkit.Eventually(t, "the crawl is under way", asked.Load)
	c.replicas[0].kill()
	c.replicas[1].start()
	testkit.Eventually(t, "the agent is found", func() bool { return c.replicas[1].metric("registry_agents") == 1 })
}

func TestAReplicaWithoutItsDatabaseRefusesCallsAndRecovers(t *testing.T) {
	c := startCluster(t)
	publisher := testkit.NewPublisher(t, "Echo", "Repeat a message")
	request := rest.DelegateRequest{Agent: c.Add(t, publisher.URL).ID, Text: "hello"}
	c.database.stop(crash)
	// These come before the replicas count themselves out of touch.
	wantRefusal(t, c.Admin.Post(t.Context(), "/v1/delegate", request, nil), http.StatusServiceUnavailable, "database")
	wantRefusal(t, c.Admin.Get(t.Context(), "/v1/tasks", nil), http.StatusServiceUnavailable, "database")
	wantRefusal(t, c.Admin.Post(t.Context(), "/v1/tokens", map[string]string{"name": "late"}, nil), http.StatusServiceUnavailable, "database")
	for _, r := range c.replicas {
		testkit.Eventually(t, "it is not ready", func() bool { return r.get("/readyz") != nil })
		wantRefusal(t, r.get("/v1/search?q=repeat"), http.StatusServiceUnavailable, "database")
		testkit.Must(t, r.get("/healthz"))
	}
	if n := len(publisher.Received()); n != 0 {
		t.Errorf("%d messages were sent without a record", n)
	}
	c.database.start()
	for _, r := range c.replicas {
		testkit.Eventually(t, "it works again", func() bool { return r.Admin.Post(t.Context(), "/v1/delegate", request, nil) == nil })
	}
}

func TestReplicasThatStartTogetherMigrateOnceAndShareTheSigningKey(t *testing.T) {
	c := startCluster(t)
	files := must(filepath.Glob("../../store/migrations/*.sql"))
	if n := c.database.number("SELECT count(*) FROM migrations"); n != int64(len(files)) {
		t.Errorf("%d migrations are recorded, of %d", n, len(files))
	}
	if n := c.database.number("SELECT count(*) FROM tokens"); n != 1 {
		t.Errorf("there are %d admin tokens", n)
	}
	sets := map[string]bool{}
	for _, r := range c.replicas {
		var keys json.RawMessage
		testkit.Must(t, r.Admin.Get(t.Context(), testkit.KeysPath, &keys))
		sets[string(keys)] = true
	}
	if len(sets) != 1 {
		t.Errorf("the replicas publish different keys: %v", sets)
	}
}

func TestSIGTERMHandsAnOpenTaskAndItsStreamToAnotherReplica(t *testing.T) {
	c := startCluster(t)
	publisher := testkit.NewPublisher(t, "Echo", "Repeat a message")
	request := rest.DelegateRequest{Agent: c.Add(t, publisher.URL).ID, Text: "slow", Stream: true}
	leaving := c.replicas[0]
	var stopping sync.WaitGroup
	var last, end client.Event
	for event, err := range leaving.Admin.Events(t.Context(), http.MethodPost, "/v1/delegate", request, "") {
		if testkit.Must(t, err); strings.Contains(event.Data, "TASK_STATE_WORKING") {
			last = event
			stopping.Go(leaving.terminate)
		}
		end = event
	}
	if stopping.Wait(); end.Type != "error" || !strings.Contains(end.Data, "shutting down") {
		t.Errorf("the stream ended with %+v, which does not say to resume it", end)
	}
	// A replica that had only died would still be listed.
	if n := c.database.number("SELECT count(*) FROM nodes"); n != 2 {
		t.Errorf("%d replicas are listed after one has left", n)
	}
	publisher.Release()
	testkit.Eventually(t, "the task is followed to its end, with no caller connected", func() bool {
		return c.database.number("SELECT count(*) FROM tasks WHERE state = 'completed'") == 1
	})
	var page rest.TaskPage
	testkit.Must(t, c.replicas[1].Admin.Get(t.Context(), "/v1/tasks", &page))
	var resumed string
	for event, err := range c.replicas[1].Admin.Events(t.Context(), http.MethodGet, "/v1/tasks/"+page.Tasks[0].ID+"/stream", nil, last.LastEventID) {
		testkit.Must(t, err)
		resumed += event.Data
	}
	if !strings.Contains(resumed, "artifactUpdate") || !strings.Contains(resumed, "TASK_STATE_COMPLETED") || len(publisher.Received()) != 1 {
		t.Errorf("after %d messages, the stream went on with %s", len(publisher.Received()), resumed)
	}
}
