package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/index"
	"a2aregistry/policy"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
	"a2aregistry/verify"
)

func admin() auth.Caller { return auth.Caller{ID: "admin", Role: auth.RoleAdmin} }

func caller(id string, groups ...string) auth.Caller {
	return auth.Caller{ID: id, Role: auth.RoleCaller, Groups: groups}
}

// harness is a catalog on a real database and index, with a clock of its own.
type harness struct {
	*Catalog
	t        testing.TB
	database store.Config
	config   Config
	ahead    atomic.Int64
	stop     func()
}

func start(t testing.TB, cfg Config) *harness {
	t.Helper()
	return startOn(t, storetest.Config(t), cfg)
}

func startOn(t testing.TB, database store.Config, cfg Config) *harness {
	t.Helper()
	h := &harness{t: t, database: database, config: cfg}
	h.config.Now = func() time.Time { return time.Now().Add(time.Duration(h.ahead.Load())) }
	h.open()
	return h
}

func (h *harness) open() {
	h.t.Helper()
	db := storetest.OpenConfig(h.t, h.database)
	ix := must(index.Open(index.Config{Dir: filepath.Join(h.database.Dir, index.DirName)}))
	h.stop = sync.OnceFunc(func() { h.check(errors.Join(ix.Close(), db.Close())) })
	h.t.Cleanup(h.stop)
	h.config.DB, h.config.Index, h.config.DataDir = db, ix, h.database.Dir
	h.Catalog = must(Open(context.Background(), h.config))
}

func (h *harness) restart() {
	h.t.Helper()
	h.stop()
	h.open()
}

// run starts the background work, and returns the function that ends it.
func (h *harness) run() func() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { h.Run(ctx) })
	end := func() { cancel(); running.Wait() }
	h.t.Cleanup(end)
	return end
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (h *harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) eventually(what string, holds func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// observe stores findings, and returns the last one's agent.
func (h *harness) observe(findings ...Finding) *Agent {
	h.t.Helper()
	h.check(h.Observe(h.t.Context(), nil, findings...))
	a, _ := h.known(AgentID(findings[len(findings)-1].CardURL))
	return a
}

func (h *harness) apply(text string) {
	h.t.Helper()
	h.check(h.ApplyPolicy(h.t.Context(), "admin", []byte(text)))
}

func (h *harness) approve(id, revision string) *Agent {
	return must(h.Approve(h.t.Context(), id, policy.Ruling{Admin: "admin", Revision: revision}))
}

// found returns a search's hits as agent/skill, sorted.
func (h *harness) found(who auth.Caller, text string) string {
	var hits []string
	for _, hit := range must(h.Search(h.t.Context(), who, index.Query{Text: text, Limit: index.MaxLimit})).Hits {
		hits = append(hits, hit.Agent.ID+"/"+hit.Skill.ID)
	}
	slices.Sort(hits)
	return strings.Join(hits, " ")
}

func (h *harness) sees(who auth.Caller, id string) bool {
	_, err := h.Agent(who, id)
	return err == nil
}

// actions returns what the audit log holds, oldest first.
func (h *harness) actions(query AuditQuery) string {
	var actions []string
	for _, entry := range slices.Backward(must(h.Audit(h.t.Context(), query)).Entries) {
		actions = append(actions, entry.Action)
	}
	return strings.Join(actions, " ")
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// publisher serves one card, which a test edits between crawls.
type publisher struct {
	domain, path string
	card         map[string]any
	// signers sign the card, and keys are in the key set.
	signers, keys []*verify.Signer
}

// publish makes a signed card. Each skill is its id, a colon and its description.
func publish(domain, name string, skills ...string) *publisher {
	key := []*verify.Signer{must(verify.GenerateSigner())}
	p := &publisher{domain: domain, path: wellKnownCard, signers: key, keys: key}
	p.card = map[string]any{"name": name, "description": "An agent", "version": "1.0.0", "capabilities": map[string]any{"streaming": true}}
	return p.at("https://" + domain + "/rpc").offer(skills...)
}

func (p *publisher) set(member string, value any) *publisher {
	p.card[member] = value
	return p
}

func (p *publisher) at(endpoint string) *publisher {
	return p.set("supportedInterfaces", []any{map[string]any{"url": endpoint, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}})
}

func (p *publisher) offer(skills ...string) *publisher {
	var list []any
	for _, skill := range skills {
		id, description, _ := strings.Cut(skill, ":")
		list = append(list, map[string]any{"id": id, "name": id, "description": description, "tags": []string{id}})
	}
	return p.set("skills", list)
}

func (p *publisher) unsigned() *publisher {
	p.signers = nil
	return p
}

func (p *publisher) url() string { return "https://" + p.domain + p.path }

func (p *publisher) bytes() []byte {
	raw := must(json.Marshal(p.card))
	for _, signer := range p.signers {
		raw = must(signer.Sign(raw, ""))
	}
	return raw
}

func (p *publisher) crawl() Finding { return p.serving(p.bytes()) }

func (p *publisher) serving(raw []byte) Finding {
	f := Finding{DomainID: "id-" + p.domain, Domain: p.domain, CardURL: p.url(), First: true, Raw: raw, KeysComplete: true}
	for _, key := range p.keys {
		f.Keys = append(f.Keys, key.KeySet()...)
	}
	parsed, _, err := card.Parse(raw)
	f.Card, f.Result = must(parsed, err), verify.Card(raw, f.Keys)
	return f
}

// forged serves the signed card with some text replaced.
func (p *publisher) forged(old, replacement string) Finding {
	return p.serving([]byte(strings.Replace(string(p.bytes()), old, replacement, 1)))
}
