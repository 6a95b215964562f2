//go:build linux

package faults

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
)

// smallDisk mounts a file system that lasts as long as the test.
func smallDisk(t *testing.T) string {
	folder := t.TempDir()
	if err := unix.Mount("tmpfs", folder, "tmpfs", 0, "size=24m"); err != nil {
		t.Skipf("a disk to fill takes the right to mount: %v", err)
	}
	t.Cleanup(func() { testkit.Must(t, unix.Unmount(folder, unix.MNT_DETACH)) })
	return folder
}

// fill takes all the room there is, and returns a function that gives it back.
func fill(t *testing.T, disk string) (free func()) {
	file := must(os.OpenFile(filepath.Join(disk, "filler"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer file.Close()
	_, _ = io.Copy(file, spaces{}) // it ends when there is no room
	return func() { testkit.Must(t, os.Remove(file.Name())) }
}

func (r *replica) finds(word string) bool {
	var found struct{ Results []any }
	return r.Admin.Get(r.t.Context(), "/v1/search?q="+word, &found) == nil && len(found.Results) > 0
}

func TestAFullDiskRefusesNewWorkAndEverythingRecovers(t *testing.T) {
	disk := smallDisk(t)
	r := newReplica(t)
	r.data = filepath.Join(disk, "data")
	r.start()
	ctx, publisher := t.Context(), testkit.NewPublisher(t, "Echo", "Repeat a message")
	agent, caller := r.Add(t, publisher.URL), r.Caller(t, "team")
	var open rest.Delegation
	testkit.Must(t, r.Admin.Post(ctx, "/v1/delegate", rest.DelegateRequest{Agent: agent.ID, Text: "slow", ReturnImmediately: true}, &open))

	// This domain's card arrives only once the disk is full.
	late, full := testkit.NewPublisher(t, "Zebra", "Count stripes"), make(chan struct{})
	testkit.Must(t, r.Admin.Post(ctx, "/v1/domains", map[string]string{"domain": serve(t, func(w http.ResponseWriter, request *http.Request) {
		select {
		case <-full:
		case <-ctx.Done():
		}
		late.Config.Handler.ServeHTTP(w, request)
	})}, nil))
	// Writes succeed until SQLite's log has used up the room that it has.
	var free func()
	testkit.Eventually(t, "writes fail", func() bool {
		free = fill(t, disk)
		return r.Admin.Post(ctx, "/v1/tokens", auth.Grant{Name: "filler"}, nil) != nil
	})
	close(full)
	publisher.Release()

	message := rest.DelegateRequest{Agent: agent.ID, Text: strings.Repeat("hello ", 20_000), MessageID: "once"}
	for path, body := range map[string]any{
		"/v1/delegate": message, "/v1/tokens": auth.Grant{Name: "late"}, "/v1/domains": map[string]string{"domain": serve(t, http.NotFound)},
		"/v1/agents/" + agent.ID + "/block": struct{}{},
	} {
		wantRefusal(t, r.Admin.Post(ctx, path, body, nil), http.StatusServiceUnavailable, "disk is full")
	}
	wantRefusal(t, caller.Post(ctx, "/v1/delegate", rest.DelegateRequest{Agent: "missing", Text: "hello"}, nil), http.StatusNotFound, "no agent")
	for _, path := range []string{"/readyz", "/v1/tasks/" + open.Task.ID, "/v1/audit", "/v1/search?q=repeat", client.Path("/v1/domains/%s", agent.DomainID)} {
		testkit.Must(t, r.get(path))
	}
	before := must(r.Usage()).CPUSeconds
	time.Sleep(2 * time.Second)
	if cpu := must(r.Usage()).CPUSeconds - before; cpu > 0.5 || len(publisher.Received()) != 1 {
		t.Errorf("with no room, the registry spent %.2f s of CPU waiting, and the agent got %d messages", cpu, len(publisher.Received()))
	}

	free()
	testkit.Eventually(t, "the refused message is taken", func() bool { return r.Admin.Post(ctx, "/v1/delegate", message, nil) == nil })
	testkit.Eventually(t, "the crawl is stored and indexed", func() bool { return r.finds("stripes") })
	testkit.Eventually(t, "the open task is complete", func() bool {
		var record rest.TaskReply
		return r.Admin.Get(ctx, "/v1/tasks/"+open.Task.ID, &record) == nil && record.Task.Status.State.Terminal() && len(record.Task.Artifacts) == 1
	})
	var audit struct{ Entries []any }
	if testkit.Must(t, r.Admin.Get(ctx, "/v1/audit?action=call.refuse&actor=team", &audit)); len(audit.Entries) != 1 || len(publisher.Received()) != 2 {
		t.Errorf("%d refusals are on record, and the agent got %d messages", len(audit.Entries), len(publisher.Received()))
	}
	r.terminate()
}

// On PostgreSQL a replica's disk holds only its index, so that alone can fail.
func TestAReplicaWhoseIndexHasNoRoomStillSearchesAndRecovers(t *testing.T) {
	disk := smallDisk(t)
	r := newReplica(t, "--database", startPostgres(t).URL)
	r.data = filepath.Join(disk, "data")
	r.start()
	free := fill(t, disk)
	for i := range 3 {
		r.Add(t, testkit.NewPublisher(t, fmt.Sprint("Zebra ", i), "Count stripes").URL)
	}
	if !r.finds("stripes") {
		t.Error("what was added on a full disk cannot be found")
	}
	before := must(r.Usage()).CPUSeconds
	time.Sleep(2 * time.Second)
	if cpu := must(r.Usage()).CPUSeconds - before; cpu > 0.5 {
		t.Errorf("with no room, the registry spent %.2f s of CPU waiting", cpu)
	}
	free()
	r.Add(t, testkit.NewPublisher(t, "Leopard", "Count spots").URL)
	r.terminate()
	r.start()
	if !r.finds("stripes") || !r.finds("spots") {
		t.Error("skills are missing after a restart")
	}
}
