package web_test

import (
	"flag"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"

	"a2aregistry/internal/testkit"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

var (
	storedSkills = flag.Int("skills", 1000, "how many skills BenchmarkPages registers")
	storedTasks  = flag.Int("tasks", 10_000, "how many finished tasks BenchmarkPages stores")
)

// BenchmarkPages times each page. Run it at two sizes to see what grows.
func BenchmarkPages(b *testing.B) {
	const skillsPerAgent = 10
	r := testkit.Start(b)
	addApproved(b, r, publishCatalog(b, *storedSkills/skillsPerAgent, skillsPerAgent).URL)
	agent := r.Add(b, testkit.NewPublisher(b, "Echo", "Echoes").URL)
	pending := r.Add(b, publishCatalog(b, 30, 1).URL)
	r.Stop()
	storeTasks(b, r, agent.ID)
	r.Restart(b)
	admin := signedIn(b, r, testkit.AdminToken)
	task := admin.post("/try", "agent", agent.ID, "text", "hello", "message", "1").url.Path
	admin.await(task, "Download")
	var largest string
	for _, link := range strings.Split(admin.get("/admin/domains").html, `href="/admin/domains/`)[1:] {
		if id, _, _ := strings.Cut(link, `"`); id != agent.DomainID && id != pending.DomainID {
			largest = id
		}
	}
	for _, page := range [][2]string{
		{"search", "/?q=topic7"}, {"browse", "/"}, {"agents", "/agents"}, {"agent", "/agents/" + agent.ID}, {"try", "/try"},
		{"tasks", "/tasks"}, {"all-tasks", "/tasks?all=on"}, {"own-failed-tasks", "/tasks?state=failed"}, {"task", task},
		{"domains", "/admin/domains"}, {"domain", "/admin/domains/" + largest}, {"reviews", "/admin/review"},
		{"review", "/admin/review/" + pending.ID}, {"audit", "/admin/audit"}, {"reference", "/reference"},
	} {
		b.Run(page[0], func(b *testing.B) {
			admin.t = b
			admin.get(page[1]) // the first visit fills caches
			for b.Loop() {
				admin.get(page[1]).want(http.StatusOK)
			}
		})
	}
}

func storeTasks(b *testing.B, r *testkit.Registry, agentID string) {
	const batch = 20_000
	db := storetest.OpenConfig(b, store.Config{Dir: r.Config.Data, URL: r.Config.Database})
	defer db.Close()
	writer, err := db.TaskWriter(b.Context())
	testkit.Must(b, err)
	for left := *storedTasks; left > 0; left -= batch {
		testkit.Must(b, writer.Write(func(tx *store.TaskTx) error {
			for range min(left, batch) {
				id := uuid.Must(uuid.NewV7())
				task := store.Task{ID: id.String(), RetryKey: id[:], Caller: "admin", AgentID: agentID}
				if _, err := tx.InsertTask(&task); err != nil {
					return err
				}
				if _, err := tx.AdvanceTask(task.ID, 0, &store.TaskProgress{State: "completed", UpdatedAt: store.Now()}, []byte("{}")); err != nil {
					return err
				}
			}
			return nil
		}))
	}
}
