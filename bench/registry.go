//go:build linux

package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/internal/client"
	"a2aregistry/internal/datadir"
)

const (
	adminToken = "admin-token-of-the-benchmark"
	// callerName is who makes the measured calls: no admin, and under the policy.
	callerName = "orchestrator"
	allowList  = "mode: allow-list\nrules:\n  - {effect: allow, verdicts: verified, groups: staff}\n"
)

// registry is a running `registry serve`.
type registry struct {
	*server
	lab        *lab
	data       string
	flags, env []string
	admin      *client.Client
	// token is the caller's. plain and streaming are the ids of the agent's two cards.
	token, plain, streaming string
}

// newRegistry starts a registry that knows the agent and the caller.
func (l *lab) newRegistry(flags ...string) *registry {
	r := &registry{lab: l, data: l.folder(), flags: flags}
	r.start()
	r.furnish()
	return r
}

// command returns the binary with no settings from the user's environment.
func (r *registry) command(args ...string) *exec.Cmd {
	command := exec.Command(r.lab.binary, append([]string{"--data", r.data}, args...)...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "REGISTRY_") {
			command.Env = append(command.Env, variable)
		}
	}
	command.Env = append(command.Env, "REGISTRY_ADMIN_TOKEN="+adminToken, "REGISTRY_SECRET="+adminToken+adminToken)
	command.Env = append(command.Env, r.env...)
	return command
}

// start returns once the registry serves. Its limits are raised, not turned off,
// so their upkeep is measured too.
func (r *registry) start() {
	check(datadir.Address.Remove(r.data))
	r.server = r.lab.start(r.command(append([]string{
		"serve", "--listen", "127.0.0.1:0", "--allow-network", "127.0.0.0/8", "--embedding", "off",
		"--rate-limit", "1000000", "--max-caller-requests", "16384",
	}, r.flags...)...))
	r.await("it served", 5*time.Millisecond, func() bool {
		r.url, _ = datadir.Address.Read(r.data) // it is not there until the registry listens
		r.admin = client.New(r.url, adminToken)
		return r.url != "" && r.admin.Get(context.Background(), "/readyz", nil) == nil
	})
}

func (r *registry) shutDown() { check(r.explain(r.Stop(syscall.SIGTERM))) }

func (r *registry) furnish() {
	r.applyPolicy(allowList)
	var token rest.NewToken
	r.ask("POST /v1/tokens", auth.Grant{Name: callerName, Groups: []string{"staff"}}, &token)
	r.token = token.Secret
	r.plain, r.streaming = r.add(r.lab.agent.url+"/plain/card.json").ID, r.add(r.lab.agent.url+"/streaming/card.json").ID
}

// ask makes a request, given as "METHOD /path", as the admin.
func (r *registry) ask(request string, body, reply any) {
	method, path, _ := strings.Cut(request, " ")
	check(r.explain(r.admin.Do(context.Background(), method, path, body, reply)))
}

func (r *registry) applyPolicy(text string) {
	r.ask("PUT /v1/policy", rest.PolicyText{Text: text}, nil)
}

// add registers the URL of one card.
func (r *registry) add(url string) rest.Agent {
	var added rest.DomainDetail
	r.ask("POST /v1/domains?wait=true", map[string]string{"domain": url}, &added)
	expect(len(added.Agents) == 1, "%s has no agent: %s", url, added.Error)
	return added.Agents[0]
}

// caughtUp waits until nothing is left to crawl or index.
func (r *registry) caughtUp() (status rest.RegistryStatus) {
	r.await("all was crawled and indexed", 50*time.Millisecond, func() bool {
		r.ask("GET /v1/status", nil, &status)
		expect(status.Problem == "", "the model failed to load: %s", status.Problem)
		return status.Crawling == 0 && status.Indexing == 0 && status.Semantic != "loading"
	})
	return status
}
