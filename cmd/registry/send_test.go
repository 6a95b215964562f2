package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"a2aregistry/api/rest"
	"a2aregistry/internal/testkit"
	"a2aregistry/wire"
)

// withEchoAgent starts a registry with one agent, and returns a caller's variables.
func withEchoAgent(t *testing.T) (*testkit.Registry, *testkit.Publisher, map[string]string) {
	registry, publisher := testkit.Start(t), testkit.NewPublisher(t, "Ledger", "reconcile supplier invoices")
	registry.Add(t, publisher.URL)
	return registry, publisher, map[string]string{"REGISTRY_SERVER": registry.URL, "REGISTRY_TOKEN": registry.Token(t, "alice")}
}

// liveRun is a command that runs while the test talks to it, as a person would.
type liveRun struct {
	screen    *io.PipeReader
	seen      strings.Builder
	code      chan int
	interrupt context.CancelFunc
}

func startCLI(t *testing.T, env map[string]string, stdin io.Reader, args ...string) *liveRun {
	screen, out := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	run := &liveRun{screen: screen, code: make(chan int, 1), interrupt: interrupt}
	a := &app{stdin: stdin, stdout: out, stderr: out, interactive: true, getenv: func(name string) string { return env[name] }}
	go func() {
		defer out.Close()
		run.code <- a.run(ctx, args)
	}()
	t.Cleanup(func() { screen.Close() })
	return run
}

func (r *liveRun) await(t *testing.T, words string) {
	t.Helper()
	for !strings.Contains(r.seen.String(), words) {
		if _, err := io.CopyN(&r.seen, r.screen, 1); err != nil {
			t.Fatalf("it ended without %q:\n%s", words, r.seen.String())
		}
	}
}

func (r *liveRun) wait() outcome {
	_, _ = io.Copy(&r.seen, r.screen)
	return outcome{code: <-r.code, stdout: r.seen.String()}
}

func latestTask(t *testing.T, env map[string]string) string {
	t.Helper()
	var page rest.TaskPage
	testkit.Must(t, json.Unmarshal([]byte(runCLI(t, env, "", "tasks", "--json").want(t, 0).stdout), &page))
	return page.Tasks[0].ID
}

func TestSendPrintsTheResultAloneOnStandardOutput(t *testing.T) {
	_, _, env := withEchoAgent(t)
	got := runCLI(t, env, "\ufeffreconcile supplier invoices\x1b[2J", "send", "-").want(t, 0, "[Ledger]", "[completed]")
	if got.stdout != "reconcile supplier invoices\\x1b[2J\n" {
		t.Errorf("printed %q", got.stdout)
	}
}

func TestFilesAndDataTravelBothWaysUnchanged(t *testing.T) {
	_, publisher, env := withEchoAgent(t)
	const binary = "\x00\xff\xfe%PDF\r\n"
	attachment, output := filepath.Join(t.TempDir(), "3월 송장.pdf"), filepath.Join(t.TempDir(), "new", "folder")
	testkit.Must(t, os.WriteFile(attachment, []byte(binary), 0o600))
	args := []string{"send", "--agent", "", "--file", attachment, "--payload", "-", "--message-id", "once"}
	args[2] = strings.Fields(runCLI(t, env, "", "__complete", "send", "--agent", "").stdout)[0]

	runCLI(t, env, `{"n":1}`, args...).want(t, 0, "(file: 3월 송장.pdf)", "registry tasks save")
	runCLI(t, env, `{"n":1}`, append(args, "--output", output)...).want(t, 0, "Saved")
	runCLI(t, env, "", "tasks", "save", latestTask(t, env), "-o", output).want(t, 0)
	if files := filesIn(t, output); files["3월_송장.pdf"] != binary || files["3월_송장-2.pdf"] != binary || files["artifact.json"] != "{\n  \"n\": 1\n}\n" {
		t.Errorf("saved %q", files)
	}
	if received := publisher.Received(); len(received) != 1 || received[0].Message.Parts[1].MediaType != "application/pdf" {
		t.Errorf("the agent received %+v", received)
	}
}

func TestAScriptIsToldOfAPauseAndAnswersItLater(t *testing.T) {
	_, _, env := withEchoAgent(t)
	runCLI(t, env, "never read\n", "send", "reconcile supplier invoices and ask").want(t, exitPaused, "Which one?", "send --task")
	id := latestTask(t, env)
	runCLI(t, env, "", "tasks", "watch", id).want(t, exitPaused, "Which one?")
	runCLI(t, env, "", "tasks", "--state", "input-required", "--since", "1h").want(t, 0, id)

	var done rest.Delegation
	testkit.Must(t, json.Unmarshal([]byte(runCLI(t, env, "", "send", "--task", id, "March", "--json").want(t, 0).stdout), &done))
	if done.Agent.Name != "Ledger" || done.Task.ID != id || wire.Text(done.Task.Artifacts[0].Parts) != "March" {
		t.Errorf("got %+v", done)
	}
	runCLI(t, env, "", "tasks", "show", id).want(t, 0, "completed", "March")
	runCLI(t, env, "", "tasks", "history", id).want(t, 0, "request", "Which one?", "artifact")
	runCLI(t, env, "", "tasks", "webhooks", id).want(t, 0, "DELIVERED")
}

func TestAPersonIsAskedAtEachPauseAndMayLeaveItOpen(t *testing.T) {
	_, publisher, env := withEchoAgent(t)
	got := startCLI(t, env, strings.NewReader("ask again\n\n"), "send", "reconcile supplier invoices and ask").wait().want(t, exitPaused)
	if strings.Count(got.stdout, "Which one?") != 2 {
		t.Errorf("showed\n%s", got.stdout)
	}
	startCLI(t, env, strings.NewReader("March\n"), "tasks", "watch", latestTask(t, env)).wait().want(t, 0, "March", "[completed]")
	if received := publisher.Received(); len(received) != 3 {
		t.Errorf("the agent received %d messages", len(received))
	}
}

func TestSendFollowsItsTaskAcrossARestartOfTheRegistry(t *testing.T) {
	registry, publisher, env := withEchoAgent(t)
	run := startCLI(t, env, strings.NewReader(""), "send", "reconcile supplier invoices slow")
	run.await(t, "[working]\n")
	registry.Restart(t)
	publisher.Release()
	got := run.wait().want(t, 0, "[completed]")
	if strings.Count(got.stdout, "reconcile supplier invoices slow\n") != 1 || len(publisher.Received()) != 1 {
		t.Errorf("the agent received %d messages, and it showed\n%s", len(publisher.Received()), got.stdout)
	}
}

func TestInterruptingLeavesTheTaskToBeCancelled(t *testing.T) {
	_, _, env := withEchoAgent(t)
	run := startCLI(t, env, strings.NewReader(""), "send", "reconcile supplier invoices slow")
	run.await(t, "[working]\n")
	run.interrupt()
	id := latestTask(t, env)
	run.wait().want(t, exitInterrupted, "registry tasks watch "+id)
	runCLI(t, env, "", "tasks", "cancel", id).want(t, 0, "is canceled")
	runCLI(t, env, "", "tasks", "watch", id).want(t, exitFailed, "[canceled]")
}

func TestSendWithoutWaitingPrintsTheTasksID(t *testing.T) {
	_, _, env := withEchoAgent(t)
	if got := runCLI(t, env, "", "send", "--no-wait", "reconcile supplier invoices slow").want(t, 0); got.stdout != latestTask(t, env)+"\n" {
		t.Errorf("printed %q", got.stdout)
	}
}

func TestNothingIsSentWhenItShouldNotBe(t *testing.T) {
	_, publisher, env := withEchoAgent(t)
	huge := filepath.Join(t.TempDir(), "huge.bin")
	testkit.Must(t, os.WriteFile(huge, nil, 0o600))
	testkit.Must(t, os.Truncate(huge, 1<<32))
	const text = "reconcile supplier invoices"
	runCLI(t, env, "", "send", "--dry-run", text).want(t, 0, "CONFIDENCE")
	runCLI(t, env, "", "send", "--dry-run", "paint a fence").want(t, exitNotFound)
	runCLI(t, env, "", "send", "paint my supplier a fence", "--min-confidence", "1").want(t, exitNotFound, "CONFIDENCE")
	runCLI(t, env, "", "send", " ").want(t, exitUsage, "nothing to send")
	runCLI(t, env, "caf\xe9", "send", "-").want(t, exitFailed, "not UTF-8")
	runCLI(t, env, "", "send", text, "--file", "no-such-file").want(t, exitFailed, "attach no-such-file")
	runCLI(t, env, "", "send", text, "--file", huge).want(t, exitFailed, "at most 24 MiB")
	runCLI(t, env, "", "send", text, "--output", huge).want(t, exitFailed, "not a directory")
	runCLI(t, env, "", "tasks", "show", "../tokens").want(t, exitNotFound)
	if received := publisher.Received(); len(received) != 0 {
		t.Errorf("the agent received %+v", received)
	}
}
