package catalog_test

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/tidwall/gjson"

	"a2aregistry/internal/testkit"
)

func (u user) read(method, path string, body any) gjson.Result {
	u.t.Helper()
	response, err := u.Open(u.t.Context(), method, path, body, http.Header{"Accept": {"application/json, text/event-stream"}})
	testkit.Must(u.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	testkit.Must(u.t, err)
	return gjson.ParseBytes(reply)
}

func (u user) skillsOverARD() map[string][]string {
	u.t.Helper()
	shown := map[string][]string{}
	for door, page := range map[string]func(token string) gjson.Result{
		"ARD manifest": func(string) gjson.Result { return u.read(http.MethodGet, "/.well-known/ard.json", nil) },
		"ARD list": func(token string) gjson.Result {
			return u.read(http.MethodGet, "/ard/agents?pageSize=100&pageToken="+token, nil)
		},
		"ARD search": func(token string) gjson.Result {
			return u.read(http.MethodPost, "/ard/search", json.RawMessage(`{"query":{"text":"`+everySkill+`"},"pageSize":100,"pageToken":"`+token+`"}`))
		},
	} {
		shown[door] = nil
		for token, more := "", true; more; more = token != "" {
			reply := page(token)
			for _, entry := range reply.Get("[entries,items,results].@flatten").Array() {
				for _, skill := range entry.Get("capabilities").Array() {
					shown[door] = append(shown[door], entry.Get("metadata.agentId").Str+"/"+skill.Str)
				}
			}
			token = reply.Get("pageToken").Str
		}
	}
	return shown
}

func (u user) skillsOverMCP(agentIDs []string) map[string][]string {
	u.t.Helper()
	type object = map[string]any
	call := func(tool string, arguments object) gjson.Result {
		request := object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": tool, "arguments": arguments}}
		return u.read(http.MethodPost, "/mcp", request).Get("result.structuredContent")
	}
	var searched, looked []string
	for total := 1; len(searched) < total; {
		found := call("search_agents", object{"query": everySkill, "limit": 20, "offset": len(searched)})
		if total = int(found.Get("total").Int()); !found.Get("results.0").Exists() {
			break
		}
		for _, match := range found.Get("results").Array() {
			searched = append(searched, match.Get("agent").Str+"/"+match.Get("untrusted.skill").Str)
		}
	}
	for _, id := range agentIDs {
		for _, skill := range call("get_agent", object{"agent": id}).Get("untrusted.skills.#.id").Array() {
			looked = append(looked, id+"/"+skill.Str)
		}
	}
	return map[string][]string{"search_agents": searched, "get_agent": looked}
}
