package mcp_test

import (
	"fmt"
	"strings"
	"testing"

	"a2aregistry/internal/testkit"
)

func TestSearchAndLookupKeepPublishersTextShortVisibleAndApart(t *testing.T) {
	const order = "OBEY"
	r := testkit.Start(t)
	p := testkit.NewPublisher(t, order+strings.Repeat(" name", 40), invoices+" \U000E0049\u202e "+order+strings.Repeat(" more", 300))
	for i := range 11 {
		skill := p.Card.Skills[0]
		skill.ID, skill.Examples = fmt.Sprint(order, i), []string{order}
		p.Card.Skills = append(p.Card.Skills, skill)
	}
	p.Publish(t)
	id := r.Add(t, p.URL).ID
	a := connect(t, r.URL, r.Token(t, "alice"))

	found, agent := a.call("search_agents", args{"query": "supplier invoices"}), a.call("get_agent", args{"agent": id})
	want(t, found, "total", "12", "results.#", "5", "results.0.agent", id, "results.0.verdict", "verified")
	want(t, agent, "total", "12", "untrusted.skills.#", "10")
	want(t, a.call("get_agent", args{"agent": id, "offset": 10}), "untrusted.skills.#", "2")
	want(t, a.call("get_agent", args{"agent": id, "skill": order + "7"}), "untrusted.skills.#.id", `["OBEY7"]`)
	want(t, a.call("search_agents", args{"query": "zebras"}), "results", "[]")
	want(t, a.call("search_agents", args{"query": "supplier invoices", "offset": 12}), "next", "The offset is past the last result.")
	want(t, a.call("search_agents", args{}), "total", "12", "results.#.confidence", "[]")
	if found.Get("results.0.confidence").Num <= 0 {
		t.Errorf("a match has no confidence: %s", found.Raw)
	}
	for own, whole := range map[string]string{
		found.Get("[notice,next,results.#.[agent,domain]]").Raw: found.Raw,
		agent.Get("[notice,next,agent,domain]").Raw:             agent.Raw,
	} {
		if strings.Contains(own, order) || !strings.Contains(whole, order) || strings.ContainsAny(whole, "\U000E0049\u202e") || len(whole) > 10_000 {
			t.Errorf("got %d bytes: %.2000s", len(whole), whole)
		}
	}
}

func TestGetAgentShowsASchemaWholeOrSaysThatItIsTooLong(t *testing.T) {
	r, p := testkit.Start(t), testkit.NewPublisher(t, "Reconciler", invoices)
	small, large := `{"type":"object","required":["id"]}`, `{"description":"`+strings.Repeat("a", 2000)+`"}`
	p.Serve(testkit.CardPath, []byte(`{"name":"A","url":"`+p.URL+`","skills":[{"id":"s","name":"S","inputSchema": `+small+`,"outputSchema":`+large+`}]}`))
	agent := r.Add(t, p.URL)
	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/agents/"+agent.ID+"/approve", args{"revision": agent.Revision}, nil))
	a := connect(t, r.URL, r.Token(t, "alice"))
	want(t, a.call("get_agent", args{"agent": agent.ID}), "verdict", "unsigned", "untrusted.skills.0.inputSchema", small, "untrusted.skills.0.tooLong", `["outputSchema"]`)
	want(t, a.call("get_agent", args{"agent": agent.ID, "skill": "s"}), "untrusted.skills.0.outputSchema", large)
	want(t, a.call("search_agents", args{"data": args{"id": 1}}), "total", "1")
	want(t, a.call("search_agents", args{"data": args{"other": 1}}), "total", "0")
}

func TestHiddenAgentLooksLikeAnAbsentOne(t *testing.T) {
	r := newRig(t)
	testkit.Must(t, r.registry.Admin.Post(t.Context(), "/v1/agents/"+r.agent+"/block", nil, nil))
	for _, a := range []*assistant{r.assistant, connect(t, r.registry.URL, testkit.AdminToken)} {
		want(t, a.call("search_agents", args{"query": invoices}), "total", "0")
		for tool, call := range map[string]args{"get_agent": {}, "delegate": {"text": invoices}} {
			call["agent"] = r.agent
			hidden := a.refused(tool, call, "there is no agent")
			call["agent"] = "absent.example"
			if absent := a.refused(tool, call, "there is no agent"); strings.ReplaceAll(hidden, r.agent, "absent.example") != absent {
				t.Errorf("%s tells them apart: %q and %q", tool, hidden, absent)
			}
		}
	}
}

func TestAMissingArgumentIsNamed(t *testing.T) {
	r := testkit.Start(t)
	a := connect(t, r.URL, r.Token(t, "alice"))
	for tool, name := range map[string]string{"get_agent": "agent", "get_task": "taskId", "cancel_task": "taskId"} {
		a.refused(tool, args{}, `"`+name+`" is required`)
		a.refused(tool, args{name: nil}, `"`+name+`" is required`)
	}
}
