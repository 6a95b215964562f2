package ard_test

import (
	"flag"
	"fmt"
	"testing"

	"a2aregistry/internal/testkit"
)

var skills = flag.Int("skills", 1000, "how many skills BenchmarkDoors registers, ten to an agent")

// BenchmarkDoors times each way to read the catalog over ARD and MCP, through HTTP.
func BenchmarkDoors(b *testing.B) {
	r := testkit.Start(b)
	publishMany(b, r, *skills/10, 10)
	c := caller{b, r.URL, r.Token(b, "alice")}
	page := c.ask("/ard/agents?pageSize=50", "")
	const tool = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`
	for _, test := range [][3]string{
		{"list", "/ard/agents?pageToken=" + page.Get("pageToken").Str},
		{"list-filtered-ordered", "/ard/agents?filter=displayName%3Dagent&orderBy=name+DESC"},
		{"lookup", "/ard/agents/" + page.Get("items.0.identifier").Str},
		{"manifest", "/.well-known/ard.json"},
		{"search", "/ard/search", `{"query":{"text":"invoices on topic7"}}`},
		{"search-filtered", "/ard/search", `{"query":{"text":"invoices","filter":{"tags":["topic7","topic8"]}}}`},
		{"explore", "/ard/explore", `{"resultType":{"facets":[{"field":"tags"}]}}`},
		{"search_agents", "/mcp", fmt.Sprintf(tool, "search_agents", `{"query":"invoices on topic7"}`)},
		{"search_agents-listing", "/mcp", fmt.Sprintf(tool, "search_agents", `{}`)},
		{"get_agent", "/mcp", fmt.Sprintf(tool, "get_agent", `{"agent":`+page.Get("items.0.metadata.agentId").Raw+`}`)},
	} {
		b.Run(test[0], func(b *testing.B) {
			c := caller{b, c.url, c.token}
			c.ask(test[1], test[2]) // a list is selected once for each change to the catalog
			for b.Loop() {
				c.ask(test[1], test[2])
			}
		})
	}
}
