//go:build linux

package main

import (
	_ "embed"
	"fmt"
	"log"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

//go:embed sweep.txt
var probes string

const (
	// probeTime is spent on one probe, unless its first calls take longer.
	probeTime = 150 * time.Millisecond
	// Tables differ a hundredfold or more, so work that grows with one is past both of these.
	growthFactor = 3
	growthTime   = time.Millisecond
)

// subject is a registry that the sweep visits.
type subject struct {
	*registry
	doors  map[string]*caller
	values map[string]string
}

func (l *lab) newSubject(skills, tasks int) *subject {
	r := l.withCatalog(skills, "--allow-webhook-network", "127.0.0.0/8")
	r.applyPolicy("mode: open\n") // so that an unsigned card waits for review
	r.storeTasks(tasks)
	r.settle()
	s := &subject{registry: r, doors: map[string]*caller{
		"caller": r.caller(""), "admin": l.caller(r.url, adminToken), "a2a": r.proxyOf(r.plain), "tool": r.caller("/mcp"),
		"page": r.signIn(r.token), "adminpage": r.signIn(adminToken),
	}}
	s.values = s.lastingValues(l.shelf[skills].origins[0])
	return s
}

// signIn returns a browser with a session.
func (r *registry) signIn(token string) *caller {
	browser := r.caller("")
	browser.client.Jar = must(cookiejar.New(nil))
	browser.header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Sec-Fetch-Site": {"same-origin"}}
	must(browser.fetch(http.MethodPost, "/sign-in", url.Values{"token": {token}}.Encode(), ""))
	must(browser.fetch(http.MethodGet, "/tasks", "", "</html>"))
	return browser
}

func (l *lab) sweep() {
	small, large := l.newSubject(l.fewSkills, l.tasks/1000), l.newSubject(l.manySkills, l.tasks)
	l.report.note("The sweep's small registry has %s skills and %s tasks, and its large one %s and %s.",
		count(l.fewSkills), count(l.tasks/1000), count(l.manySkills), count(l.tasks))
	failed := 0
	for line := range strings.Lines(probes) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, "unswept") {
			continue
		}
		if err := attempt(func() { l.probe(line, small, large) }); err != nil {
			log.Printf("%s: %v", line, err)
			failed++
		}
	}
	expect(failed == 0, "%d probes failed", failed)
	small.checkAllOperationsAreListed()
}

// probe times one line on both registries, in turns.
func (l *lab) probe(line string, small, large *subject) {
	line, readsAll := strings.CutPrefix(line, "*")
	little, much := small.visit(line), large.visit(line)
	for began := time.Now(); len(much.times) < l.probes; {
		little.take(1)
		much.take(1)
		if spent := time.Since(began); spent > 10*probeTime || spent > probeTime && len(much.times) >= 5 {
			break
		}
	}
	before, after := little.percentile(50), much.percentile(50)
	result := "flat"
	if after > growthFactor*before && after > before+growthTime {
		if result = "**grows**"; readsAll {
			result = "reads all"
		}
	}
	cells := []string{"`" + line + "`", duration(before), duration(after), duration(much.percentile(100)), rounded(float64(after) / float64(before)), result}
	log.Print(strings.Join(cells, " | "))
	l.report.sweep = append(l.report.sweep, cells)
}

// visit is a contender for one line. What a call needs is made before its clock starts.
func (s *subject) visit(line string) *contender {
	var door, rest string
	c := calling(line, s.server, 1, func() error { return s.call(door, rest) })
	c.prepare = func() {
		values := s.freshValues()
		door, rest, _ = strings.Cut(os.Expand(line, values), " ")
	}
	return c
}

func (s *subject) call(door, line string) error {
	first, rest, _ := strings.Cut(line, " ")
	method := http.MethodPost
	var path, body, want string
	switch door {
	case "cli":
		return s.runCommand(s.token, line)
	case "admincli":
		return s.runCommand(adminToken, line)
	case "a2a":
		body, want = jsonRPC(first, rest), `"result"`
	case "tool":
		body, want = toolCall(first, rest), `"structuredContent"`
	default:
		method = first
		path, body, _ = strings.Cut(rest, " ")
	}
	_, err := s.doors[door].fetch(method, path, body, want)
	return err
}

func (s *subject) runCommand(token, line string) error {
	command := s.command(strings.Fields(line)...)
	command.Env = append(command.Env, "REGISTRY_TOKEN="+token)
	return attempt(func() { run(command) })
}

// checkAllOperationsAreListed keeps the sweep in step with the REST API.
func (s *subject) checkAllOperationsAreListed() {
	description := must(s.doors["caller"].fetch(http.MethodGet, "/openapi.json", "", `"paths"`))
	parameter := regexp.MustCompile(`\{\w+\}`)
	var missing []string
	for path, operations := range gjson.GetBytes(description, "paths").Map() {
		for method := range operations.Map() {
			operation := fmt.Sprint(strings.ToUpper(method), " ", path)
			if !regexp.MustCompile(parameter.ReplaceAllLiteralString(operation, `\$\{\w+\}`) + `[?\s]`).MatchString(probes) {
				missing = append(missing, operation)
			}
		}
	}
	expect(len(missing) == 0, "sweep.txt lacks %s", strings.Join(missing, ", "))
}
