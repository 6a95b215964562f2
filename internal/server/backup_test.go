package server_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"a2aregistry/api/rest"
	"a2aregistry/credential"
	"a2aregistry/internal/client"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
	"a2aregistry/store"
	"a2aregistry/wire"
)

func quietly(string, int) {}

func delegate(t *testing.T, caller *client.Client, request map[string]any) *wire.Task {
	t.Helper()
	var reply rest.Delegation
	testkit.Must(t, caller.Post(t.Context(), "/v1/delegate", request, &reply))
	return reply.Task
}

func awaitState(t *testing.T, caller *client.Client, id string, want wire.State) {
	t.Helper()
	testkit.Eventually(t, "the task is "+string(want), func() bool {
		var reply rest.TaskReply
		testkit.Must(t, caller.Get(t.Context(), "/v1/tasks/"+id, &reply))
		return reply.Task.Status.State == want
	})
}

func withOwnSecret(c *server.Config) { c.Database, c.Secret = "", "" }

// keepBusy sends messages until the returned function is called.
func keepBusy(t *testing.T, caller *client.Client, agent string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	for range 4 {
		senders.Go(func() {
			for ctx.Err() == nil {
				if err := caller.Post(t.Context(), "/v1/delegate", map[string]any{"agent": agent, "text": "load"}, nil); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	return func() {
		cancel()
		senders.Wait()
	}
}

// With PostgreSQL configured, this moves from it, to it, and both.
func TestABackupTakenUnderLoadRestoresToAWorkingRegistry(t *testing.T) {
	usual := func(*server.Config) {}
	onSQLite := func(c *server.Config) { c.Database = "" }
	for name, move := range map[string][2]func(*server.Config){"alike": {usual, usual}, "from SQLite": {onSQLite, usual}, "to SQLite": {usual, onSQLite}} {
		t.Run(name, func(t *testing.T) {
			old, publisher := testkit.Start(t, move[0]), testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices")
			agent, token := old.Add(t, publisher.URL), old.Token(t, "alice")
			alice := client.New(old.URL, token)
			first := map[string]any{"agent": agent.ID, "text": "ask", "messageId": "first"}
			paused := delegate(t, alice, first)
			working := delegate(t, alice, map[string]any{"agent": agent.ID, "text": "slow", "returnImmediately": true})

			backup := filepath.Join(t.TempDir(), "backup.db")
			stop := keepBusy(t, alice, agent.ID)
			testkit.Eventually(t, "the load has begun", func() bool { return len(publisher.Received()) > 30 })
			_, err := server.Backup(t.Context(), old.Config, backup, quietly)
			stop()
			testkit.Must(t, err)
			old.Stop()
			delivered := len(publisher.Received())

			restored := testkit.Start(t, move[1], func(c *server.Config) { testkit.Must(t, server.Restore(t.Context(), *c, backup, quietly)) })
			alice = client.New(restored.URL, token)
			publisher.Release()
			awaitState(t, alice, working.ID, wire.StateCompleted)
			if again := delegate(t, alice, first); again.ID != paused.ID {
				t.Errorf("a retry made the task %s, not %s", again.ID, paused.ID)
			}
			delegate(t, alice, map[string]any{"taskId": paused.ID, "text": "this one"})
			awaitState(t, alice, paused.ID, wire.StateCompleted)
			delegate(t, restored.Caller(t, "bob"), map[string]any{"text": "reconcile supplier invoices"})
			restored.Stop()
			if sent := len(publisher.Received()) - delivered; sent != 2 {
				t.Errorf("the restored registry sent %d messages, want only the 2 new ones", sent)
			}
			if err := server.Restore(t.Context(), restored.Config, backup, quietly); !errors.Is(err, store.ErrOccupied) {
				t.Errorf("restoring over a registry: %v", err)
			}
		})
	}
}

func TestABackupHoldsNothingThatWasDeleted(t *testing.T) {
	r, backup := testkit.Start(t, withOwnSecret), filepath.Join(t.TempDir(), "backup.db")
	r.Stop()
	db, err := sql.Open("sqlite3", filepath.Join(r.Config.Data, store.FileName))
	testkit.Must(t, err)
	_, err = db.Exec(`INSERT INTO nodes (id, beats) VALUES ('a running node', 0);
		CREATE TABLE expired AS SELECT ? AS payload; DELETE FROM expired`, strings.Repeat("confidential ", 2000))
	testkit.Must(t, errors.Join(err, db.Close()))
	_, err = server.Backup(t.Context(), r.Config, backup, quietly)
	testkit.Must(t, err)
	content, err := os.ReadFile(backup)
	testkit.Must(t, err)
	if strings.Contains(string(content), "confidential") {
		t.Error("the backup has a deleted payload")
	}
	db, err = sql.Open("sqlite3", backup)
	testkit.Must(t, err)
	var nodes int
	testkit.Must(t, errors.Join(db.QueryRow("SELECT count(*) FROM nodes").Scan(&nodes), db.Close()))
	if left, _ := filepath.Glob(backup + "*"); nodes != 0 || len(left) != 2 {
		t.Errorf("the backup has %d nodes, and its files are %v", nodes, left)
	}
}

func TestABackupBringsTheSecretThatItNeeds(t *testing.T) {
	old, backup := testkit.Start(t, withOwnSecret), filepath.Join(t.TempDir(), "backup.db")
	secretPath, err := server.Backup(t.Context(), old.Config, backup, quietly)
	testkit.Must(t, err)
	if _, err := server.Backup(t.Context(), old.Config, backup, quietly); !errors.Is(err, store.ErrOccupied) {
		t.Errorf("backing up over a file: %v", err)
	}
	testkit.Start(t, withOwnSecret, func(c *server.Config) { testkit.Must(t, server.Restore(t.Context(), *c, backup, quietly)) })

	content, err := os.ReadFile(backup)
	testkit.Must(t, errors.Join(err, os.Remove(secretPath)))
	testkit.Must(t, errors.Join(os.WriteFile(backup+".cut", content[:len(content)/2], 0o600), os.WriteFile(backup+".txt", []byte("some notes, and no database"), 0o600)))
	for want, try := range map[string]struct{ path, secret string }{
		"sealing secret is needed": {backup, ""},
		"another REGISTRY_SECRET":  {backup, strings.Repeat("x", 32)},
		"malformed":                {backup + ".cut", ""},
		"not a database":           {backup + ".txt", ""},
		"no registry database":     {backup + ".missing", ""},
	} {
		target := server.Config{Data: t.TempDir(), Secret: try.secret}
		if err := server.Restore(t.Context(), target, try.path, quietly); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if left, _ := os.ReadDir(target.Data); len(left) > 0 {
			t.Errorf("%s: a refused restore left %v", want, left)
		}
	}
}

func TestNeitherBackupNorRestoreOverwritesAnotherSecret(t *testing.T) {
	r, dir := testkit.Start(t, withOwnSecret), t.TempDir()
	other := strings.Repeat("x", 32)
	testkit.Must(t, errors.Join(os.WriteFile(filepath.Join(dir, "a.db.secret"), []byte(other), 0o600), os.WriteFile(filepath.Join(dir, "secret"), []byte(other), 0o600)))
	if _, err := server.Backup(t.Context(), r.Config, filepath.Join(dir, "a.db"), quietly); !errors.Is(err, store.ErrOccupied) {
		t.Errorf("backing up: %v", err)
	}
	_, err := server.Backup(t.Context(), r.Config, filepath.Join(dir, "b.db"), quietly)
	testkit.Must(t, err)
	if err := server.Restore(t.Context(), server.Config{Data: dir}, filepath.Join(dir, "b.db"), quietly); !errors.Is(err, store.ErrOccupied) {
		t.Errorf("restoring: %v", err)
	}
}

func TestRotatingTheSecretKeepsEverySealedValue(t *testing.T) {
	heard := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { heard <- fmt.Sprint(r.Header) }))
	defer hook.Close()
	r, publisher := testkit.Start(t), testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices")
	agent := r.Add(t, publisher.URL)
	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/credentials", rest.NewCredential{Settings: credential.Settings{Agent: agent.ID, Kind: credential.Bearer}, Secret: "for-the-agent"}, nil))
	task := delegate(t, r.Admin, map[string]any{"agent": agent.ID, "text": "ask", "webhook": map[string]string{"url": hook.URL, "token": "for-the-hook"}})

	r.Config.Secret, r.Config.EarlierSecrets = strings.Repeat("n", 32), []string{r.Config.Secret}
	r.Restart(t)
	r.Config.EarlierSecrets = nil
	r.Restart(t)
	for len(heard) > 0 {
		<-heard
	}

	delegate(t, r.Admin, map[string]any{"taskId": task.ID, "text": "this one"})
	if got, _ := publisher.Received()[1].Params.Get("Authorization"); fmt.Sprint(got) != "[Bearer for-the-agent]" {
		t.Errorf("the agent got %q", got)
	}
	testkit.Eventually(t, "the webhook is called", func() bool { return len(heard) > 0 })
	if got := <-heard; !strings.Contains(got, "for-the-hook") {
		t.Errorf("the webhook got %s", got)
	}
}
