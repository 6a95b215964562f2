//go:build linux

package main

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"a2aregistry/internal/testkit/process"
)

// gateway is a Python program in a virtual environment. It gets none of the
// user's variables, and a home of its own.
type gateway struct {
	venv, home, host, port string
	env                    []string
}

func (l *lab) gateway(venv string, env ...string) gateway {
	g := gateway{venv: must(filepath.Abs(venv)), home: l.folder()}
	var err error
	g.host, g.port, err = net.SplitHostPort(must(process.FreeAddress()))
	check(err)
	g.env = append([]string{"HOME=" + g.home, "PATH=/usr/bin:/bin", "DO_NOT_TRACK=1", "HF_HUB_OFFLINE=1", "OTEL_SDK_DISABLED=true"}, env...)
	return g
}

func (g gateway) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(g.venv, "bin", program), args...)
	command.Dir, command.Env = g.home, g.env
	return command
}

// python returns the last word that the interpreter prints.
func (g gateway) python(args ...string) string {
	words := strings.Fields(string(must(g.command("python", args...).Output())))
	return words[len(words)-1]
}

func (g gateway) version(distribution string) string {
	return g.python("-c", "import importlib.metadata, sys; print(importlib.metadata.version(sys.argv[1]))", distribution)
}

// serve starts one worker on loopback, and waits until it answers at a path.
func (l *lab) serve(g gateway, health, program string, args ...string) *server {
	s := l.start(g.command(program, append(args, "--host", g.host, "--port", g.port)...))
	s.url = "http://" + net.JoinHostPort(g.host, g.port)
	probe := l.caller(s.url, "none")
	s.await("it served", 100*time.Millisecond, func() bool {
		_, err := probe.fetch(http.MethodGet, health, "", "")
		return err == nil
	})
	return s
}

func (l *lab) compareGateway(name string, s *server, to *caller) {
	// More callers than these only queue, and ContextForge's database then times out.
	const callers = 8
	r := l.newRegistry()
	ours := calling("registry", r.server, callers, r.proxyOf(r.plain).posting(l.sendMessage, completed))
	theirs := calling(name, s, callers, to.posting(l.sendMessage, completed))
	theirs.slowness = 20
	l.race(l.sends/3, ours, theirs)
	l.report.compareCPU(fmt.Sprint("Tracked SendMessage, ", callers, " at a time"), ours, theirs, 0.1)
}

func (l *lab) compareLiteLLM() {
	if l.litellm == "" {
		l.report.note("LiteLLM was not measured: give -litellm.")
		return
	}
	key := "sk-" + rand.Text()
	// Without the LOCAL variables it downloads each of these files.
	g := l.gateway(l.litellm, "LITELLM_MASTER_KEY="+key, "LITELLM_MODE=PRODUCTION", "LITELLM_LOG=ERROR",
		"LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True", "LITELLM_LOCAL_BLOG_POSTS=True",
		"LITELLM_LOCAL_AUTOROUTER_PRESETS=True", "LITELLM_LOCAL_POLICY_TEMPLATES=True")
	config := fmt.Appendf(nil, "agents:\n  - agent_name: plain\n    agent_card_params: {name: plain, protocolVersion: '1.0', url: '%s/plain'}\n", l.agent.url)
	check(os.WriteFile(filepath.Join(g.home, "config.yaml"), config, 0o600))
	s := l.serve(g, "/health/liveliness", "litellm", "--config", "config.yaml", "--num_workers", "1")
	l.compareGateway("LiteLLM "+g.version("litellm"), s, l.caller(s.url+"/a2a/plain", key))
}

func (l *lab) compareContextForge() {
	if l.contextForge == "" {
		l.report.note("ContextForge was not measured: give -contextforge.")
		return
	}
	secret := func() string { return rand.Text() + strings.ToLower(rand.Text()) + "!7" }
	// Its rate limiter would look for Redis, and its catalog would probe public servers.
	g := l.gateway(l.contextForge, "DATABASE_URL=sqlite:///gateway.db", "CACHE_TYPE=memory", "REDIS_URL=",
		"RATE_LIMITING_ENABLED=false", "RATE_LIMITING_REDIS_ENABLED=false",
		"MCPGATEWAY_CATALOG_ENABLED=false", "MCPGATEWAY_CATALOG_AUTO_HEALTH_CHECK=false", "LLMCHAT_ENABLED=false",
		"OTEL_ENABLE_OBSERVABILITY=false", "CPEX_CONTROL_TELEMETRY_ENABLED=false", "SSRF_ALLOW_LOCALHOST=true",
		"JWT_SECRET_KEY="+secret(), "AUTH_ENCRYPTION_SECRET="+secret(), "PLATFORM_ADMIN_PASSWORD="+secret(),
		"BASIC_AUTH_PASSWORD="+secret(), "DEFAULT_USER_PASSWORD="+secret())
	s := l.serve(g, "/health", "uvicorn", "mcpgateway.main:app", "--no-access-log")
	token := g.python("-m", "mcpgateway.utils.create_jwt_token", "--username", "admin@example.com", "--admin", "--exp", "60")
	to := l.caller(s.url+"/v1/a2a", token)
	_, err := to.fetch(http.MethodPost, "", fmt.Sprintf(`{"agent":{"name":"plain","endpoint_url":"%s/rpc","agent_type":"jsonrpc"}}`, l.agent.url), `"plain"`)
	check(s.explain(err))
	to.url += "/plain/jsonrpc"
	l.compareGateway("ContextForge "+g.version("mcp-contextforge-gateway"), s, to)
}
