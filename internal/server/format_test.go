package server_test

import (
	"encoding/json"
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"a2aregistry/api/rest"
	"a2aregistry/credential"
	"a2aregistry/internal/period"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
)

const formats = "testdata/formats"

var saveFormat = flag.String("save-format", "", "save a small database of this version in "+formats+", under this `NAME`")

func saveSample(t *testing.T, path string) {
	t.Helper()
	r := testkit.Start(t)
	agent := r.Add(t, testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices").URL)
	r.Token(t, "alice")
	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/credentials", rest.NewCredential{Settings: credential.Settings{Agent: agent.ID, Kind: credential.Bearer}, Secret: "for-the-agent"}, nil))
	task := delegate(t, r.Admin, map[string]any{"agent": agent.ID, "text": "ask"})
	delegate(t, r.Admin, map[string]any{"taskId": task.ID, "text": "this one"})
	r.Stop()
	_, err := server.Backup(t.Context(), r.Config, path, quietly)
	testkit.Must(t, err)
}

func TestADatabaseOfEachEarlierFormatStillOpens(t *testing.T) {
	if *saveFormat != "" {
		saveSample(t, filepath.Join(formats, *saveFormat+".db"))
	}
	paths, err := filepath.Glob(formats + "/*.db")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no databases in %s: %v", formats, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			r := testkit.Start(t, func(c *server.Config) {
				// Its publisher's port may be anyone's by now, and its task is old.
				c.AllowNetworks, c.TaskRetention = nil, 50000*period.Day
				testkit.Must(t, server.Restore(t.Context(), *c, path, quietly))
			})
			var tasks struct{ Tasks []struct{ ID string } }
			testkit.Must(t, r.Admin.Get(t.Context(), "/v1/tasks", &tasks))
			if len(tasks.Tasks) != 1 {
				t.Fatalf("got the tasks %v", tasks)
			}
			for route, want := range map[string]string{
				"/v1/agents": "Reconciler", "/v1/domains": "127.0.0.1", "/v1/tokens": "alice", "/v1/credentials": "bearer", "/v1/audit": "agent.discover",
				"/v1/tasks/" + tasks.Tasks[0].ID: "TASK_STATE_COMPLETED", "/v1/tasks/" + tasks.Tasks[0].ID + "/events": "this one",
			} {
				var reply json.RawMessage
				testkit.Must(t, r.Admin.Get(t.Context(), route, &reply))
				if !strings.Contains(string(reply), want) {
					t.Errorf("%s lacks %q: %s", route, want, reply)
				}
			}
			if report := diagnose(t, r, r.Config); strings.Contains(report, "FAIL") {
				t.Error(report)
			}
		})
	}
}
