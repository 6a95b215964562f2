package a2aproxy

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/credential"
	"a2aregistry/index"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/seal"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
	"a2aregistry/verify"
	"a2aregistry/wire"
)

// rig is a proxy on a real database, catalog, index and network.
type rig struct {
	*Proxy
	t        testing.TB
	database store.Config
	changes  []func(*Config)
	stop     func()
	// The contexts of three callers, of whom root is an admin.
	alice, bob, root context.Context
}

func newRig(t testing.TB, changes ...func(*Config)) *rig {
	return openRig(t, storetest.Config(t), changes)
}

func openRig(t testing.TB, database store.Config, changes []func(*Config)) *rig {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	db := storetest.OpenConfig(t, database)
	box := must(seal.New(strings.Repeat("secret", 6)))
	guard := outbound.New(outbound.Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	vault := must(credential.Open(ctx, db, box, guard, nil))
	ix := must(index.Open(index.Config{Dir: t.TempDir(), DB: db}))
	gate := must(catalog.Open(ctx, catalog.Config{DB: db, Index: ix, Credentials: vault}))
	cfg := Config{DB: db, Box: box, Catalog: gate, Vault: vault, Agents: upstream.New(guard), Webhooks: guard}
	for _, change := range changes {
		change(&cfg)
	}
	r := &rig{Proxy: must(New(ctx, cfg)), t: t, database: database, changes: changes}
	r.timing.lastPoll, r.timing.firstPausedPoll, r.timing.lastPausedPoll = 20*time.Millisecond, 10*time.Millisecond, 50*time.Millisecond
	r.timing.forgotten, r.timing.queue, r.timing.drain = 50*time.Millisecond, 10*time.Millisecond, 100*time.Millisecond
	var loops sync.WaitGroup
	loops.Go(func() { gate.Run(ctx) })
	loops.Go(func() { r.Run(ctx) })
	r.stop = sync.OnceFunc(func() {
		cancel()
		loops.Wait()
		guard.Close()
		_, _ = ix.Close(), db.Close()
	})
	t.Cleanup(r.stop)

	// The deadline only keeps a broken test from hanging.
	calls, endCalls := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(endCalls)
	r.alice = auth.WithCaller(calls, auth.Caller{ID: "alice", Role: auth.RoleCaller})
	r.bob = auth.WithCaller(calls, auth.Caller{ID: "bob", Role: auth.RoleCaller})
	r.root = auth.WithCaller(calls, auth.Caller{ID: "root", Role: auth.RoleAdmin})
	return r
}

// replica opens another proxy on the same database.
func (r *rig) replica() *rig { return openRig(r.t, r.database, r.changes) }

// crash stops the proxy without letting it record anything more.
func (r *rig) crash() {
	r.ledger.Close()
	r.stop()
}

func (r *rig) restart() *rig {
	r.crash()
	return r.replica()
}

// add registers and approves a new agent. Members replace those of its card,
// and "domain" is where it is registered.
func (r *rig) add(name, skill string, members map[string]any) *fakeAgent {
	r.t.Helper()
	a := newFakeAgent(r.t)
	document := map[string]any{
		"name": name, "description": skill, "version": "1", "domain": name + ".example",
		"supportedInterfaces": []any{map[string]any{"url": a.URL, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}},
		"defaultInputModes":   []string{"text/plain", "application/json"}, "defaultOutputModes": []string{"text/plain"},
		"skills": []any{map[string]any{"id": "main", "name": name, "description": skill}},
	}
	maps.Copy(document, members)
	domain := document["domain"].(string)
	raw := must(json.Marshal(document))
	parsed, _, err := card.Parse(raw)
	check(r.t, err)
	finding := catalog.Finding{
		DomainID: domain, Domain: domain, CardURL: "https://" + domain + "/" + name + ".json", First: true, Approver: "root",
		Raw: raw, Card: parsed, Result: verify.Card(raw, nil), Reach: outbound.Private,
	}
	check(r.t, r.cfg.Catalog.Observe(r.root, nil, finding))
	a.id = catalog.AgentID(finding.CardURL)
	return a
}

func streaming() map[string]any {
	return map[string]any{"capabilities": map[string]any{"streaming": true}}
}

// eachKind runs a test against an agent that must be polled and one that streams.
func eachKind(t *testing.T, test func(*testing.T, *rig, *fakeAgent)) {
	for name, members := range map[string]map[string]any{"polled": nil, "streaming": streaming()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			test(t, r, r.add("echo", "Repeat a message", members))
		})
	}
}

func say(text string, changes ...func(*wire.SendRequest)) *wire.SendRequest {
	request := &wire.SendRequest{Message: &wire.Message{ID: uuid.NewString(), Role: wire.RoleUser, Parts: []wire.Part{wire.TextPart(text)}}}
	for _, change := range changes {
		change(request)
	}
	return request
}

func atOnce(r *wire.SendRequest) { r.Config.ReturnImmediately = true }

func to(task *wire.Task) func(*wire.SendRequest) {
	return func(r *wire.SendRequest) { r.Message.TaskID = task.ID }
}

func in(contextID string) func(*wire.SendRequest) {
	return func(r *wire.SendRequest) { r.Message.ContextID = contextID }
}

// task sends a message and returns the task, which must be in the given state.
func (r *rig) task(caller context.Context, a *fakeAgent, request *wire.SendRequest, want wire.State) *wire.Task {
	r.t.Helper()
	event, err := r.SendMessage(caller, a.call(), request)
	check(r.t, err)
	if event.Task == nil || want != "" && event.Task.Status.State != want {
		r.t.Fatalf("got %s, want a task that is %s", wire.Marshal(&event), want)
	}
	return event.Task
}

// working starts a slow task of alice's, and waits until it is recorded as working.
func (r *rig) working(a *fakeAgent, changes ...func(*wire.SendRequest)) *wire.Task {
	r.t.Helper()
	return r.await(r.task(r.alice, a, say("slow", append(changes, atOnce)...), "").ID, wire.StateWorking)
}

// await waits until a task of alice's is in a state.
func (r *rig) await(id string, want wire.State) (task *wire.Task) {
	r.t.Helper()
	eventually(r.t, "the task is "+want.Short(), func() bool {
		task = must(r.GetTask(r.alice, &wire.Call{}, &wire.GetTaskRequest{ID: id}))
		return task.Status.State == want
	})
	return task
}

// drain reads a stream to its end.
func drain(stream wire.Stream) (all []wire.Event, failure error) {
	for events, err := range stream {
		all, failure = append(all, events...), err
	}
	return all, failure
}

// listen reads a stream in the background, and returns once it has begun.
func listen(stream wire.Stream) (wait func() ([]wire.Event, error)) {
	begun, done := make(chan struct{}), make(chan struct{})
	begin := sync.OnceFunc(func() { close(begun) })
	var all []wire.Event
	var failure error
	go func() {
		defer close(done)
		for events, err := range stream {
			all, failure = append(all, events...), err
			begin()
		}
	}()
	<-begun
	return func() ([]wire.Event, error) {
		<-done
		return all, failure
	}
}

// story puts events in a few words each.
func story(events []wire.Event) string {
	var words []string
	for _, event := range events {
		switch {
		case event.Task != nil:
			words = append(words, "task:"+event.State().Short())
		case event.Status != nil:
			words = append(words, event.State().Short())
		case event.Artifact != nil:
			words = append(words, "+"+strings.ReplaceAll(wire.Text(event.Artifact.Artifact.Parts), "\n", ","))
		default:
			words = append(words, "message:"+event.Message.Text())
		}
	}
	return strings.Join(words, " ")
}

func artifactText(task *wire.Task) string {
	var texts []string
	for _, artifact := range task.Artifacts {
		texts = append(texts, strings.ReplaceAll(wire.Text(artifact.Parts), "\n", ","))
	}
	return strings.Join(texts, ";")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text, words string) {
	t.Helper()
	if !strings.Contains(text, words) {
		t.Fatalf("%q lacks %q", text, words)
	}
}

func wantError(t testing.TB, err error, code wire.Code, words string) {
	t.Helper()
	equal(t, fmt.Sprintf("the code of %q", err), wire.CodeOf(err), code)
	contains(t, err.Error(), words)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}
