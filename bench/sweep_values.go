//go:build linux

package main

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"a2aregistry/bench/corpus"
)

// pick makes a request through a door, and returns one value of the JSON reply.
func (s *subject) pick(door, request, body, value string) string {
	method, path, _ := strings.Cut(request, " ")
	found := gjson.GetBytes(must(s.doors[door].fetch(method, path, body, "")), value).String()
	expect(found != "", "the reply to %s has no %s", request, value)
	return found
}

func (s *subject) newTask(text string) string {
	return s.pick("caller", http.MethodPost+" /v1/delegate", delegation(s.plain, text), "task.id")
}

// lastingValues are those that every probe may share.
func (s *subject) lastingValues(origin string) map[string]string {
	dir, card := s.lab.folder(), corpus.Card("agent", "https://agent.example/rpc", false, corpus.Skills(s.lab.seed, 0, crawledSkills))
	agent := s.add(origin) // it is known, so nothing is fetched
	values := map[string]string{
		"agent": agent.ID, "revision": agent.Revision, "domain": agent.DomainID, "plain": s.plain,
		"identifier": s.pick("caller", "GET /ard/agents", "", "items.0.identifier"),
		"task":       s.newTask("finish"), "word": corpus.CommonWord(), "hook": s.lab.agent.url + "/hook",
		"card": url.QueryEscape(string(card)), "dir": dir,
		"cardFile": filepath.Join(dir, "card.json"), "keyFile": filepath.Join(dir, "key.pem"), "keySetFile": filepath.Join(dir, "jwks.json"),
	}
	check(os.WriteFile(values["cardFile"], card, 0o600))
	run(s.command("keygen", "--key", values["keyFile"], "--jwks", values["keySetFile"]))
	return values
}

// freshValues returns the values for one call. Each is made when it is first asked for.
func (s *subject) freshValues() func(name string) string {
	made := map[string]string{"unique": strings.ToLower(rand.Text())}
	var value func(string) string
	makers := map[string]func() string{
		"request": s.lab.request,
		"query":   func() string { return url.QueryEscape(s.lab.request()) },
		"file":    func() string { return filepath.Join(value("dir"), value("unique")) },
		"paused":  func() string { return s.newTask("pause") },
		"token":   func() string { return s.pick("admin", "POST /v1/tokens", `{"name":"`+value("unique")+`"}`, "id") },
		"credential": func() string {
			return s.pick("admin", "POST /v1/credentials", os.Expand(`{"name":"${unique}","domain":"${unique}.example","kind":"bearer","secret":"x"}`, value), "name")
		},
		"newCard":         func() string { return s.lab.agent.url + "/" + value("unique") + "/card.json" },
		"newDomain":       func() string { return s.add(value("newCard")).DomainID },
		"newAgent":        func() string { return s.add(value("newCard")).ID },
		"blocked":         func() string { return s.pick("admin", "POST /v1/agents/"+value("newAgent")+"/block", "", "id") },
		"afterChange":     func() string { value("newAgent"); return "" },
		"pending":         func() string { return s.add(s.lab.agent.url + "/unsigned-" + value("unique") + "/card.json").ID },
		"pendingRevision": func() string { return s.pick("admin", "GET /v1/review/"+value("pending"), "", "revision") },
		"pendingEvidence": func() string { return s.pick("admin", "GET /v1/review/"+value("pending"), "", "evidence") },
	}
	value = func(name string) string {
		if lasting, ok := s.values[name]; ok {
			return lasting
		}
		if _, ok := made[name]; !ok {
			expect(makers[name] != nil, "no value is called %s", name)
			made[name] = makers[name]()
		}
		return made[name]
	}
	return value
}
