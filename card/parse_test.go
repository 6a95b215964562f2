package card_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/sjson"

	"a2aregistry/card"
)

// sound is a 1.0 card with nothing to warn of.
const sound = `{
	"name": "Tides", "description": "Water levels.", "version": "1.0.0",
	"provider": {"organization": "Harbour", "url": "https://example.com"},
	"supportedInterfaces": [{"url": "https://example.com/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "t"}],
	"capabilities": {"streaming": true},
	"defaultInputModes": ["text/plain"], "defaultOutputModes": ["application/json"],
	"skills": [{"id": "level", "name": "Level", "description": "Reads a gauge.", "tags": ["tide"], "examples": ["Dover"]}]
}`

// edited returns the sound card with each path set to the JSON after it, or removed for "".
func edited(t *testing.T, edits ...string) string {
	t.Helper()
	text := sound
	for edit := range slices.Chunk(edits, 2) {
		var err error
		if edit[1] == "" {
			text, err = sjson.Delete(text, edit[0])
		} else {
			text, err = sjson.SetRaw(text, edit[0], edit[1])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return text
}

// parse also fails unless there is a warning at each of the pointers.
func parse(t *testing.T, text string, warnedAt ...string) *card.Card {
	t.Helper()
	c, warnings, err := card.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, pointer := range warnedAt {
		if !slices.ContainsFunc(warnings, func(w card.Warning) bool { return w.Pointer == pointer }) {
			t.Errorf("no warning at %q among %v", pointer, warnings)
		}
	}
	return c
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestASoundCardIsReadWithoutWarnings(t *testing.T) {
	c, warnings, err := card.Parse([]byte("\uFEFF" + sound))
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	in, out := []string{"text/plain"}, []string{"application/json"}
	equal(t, c, &card.Card{
		Name: "Tides", Description: "Water levels.", Version: "1.0.0",
		Provider:     card.Provider{Organization: "Harbour", URL: "https://example.com"},
		Capabilities: card.Capabilities{Streaming: true},
		Endpoints:    []card.Endpoint{{URL: "https://example.com/a2a", Binding: card.JSONRPC, Version: "1.0", Tenant: "t", Pointer: "/supportedInterfaces/0/url"}},
		InputModes:   in, OutputModes: out,
		Skills: []card.Skill{{
			ID: "level", Name: "Level", Description: "Reads a gauge.", Tags: []string{"tide"}, Examples: []string{"Dover"},
			InputModes: in, OutputModes: out, Pointer: "/skills/0",
		}},
	})
}

func TestADepartureIsReadAsMeantAndWarnedOf(t *testing.T) {
	want := parse(t, sound)
	for name, edits := range map[string][]string{
		"/default_input_modes":    {"defaultInputModes", "", "default_input_modes", `["text/plain"]`},
		"/Name":                   {"Name", `"Other"`},
		"/display_name":           {"name", "", "display_name", `" Tides "`},
		"/defaultInputModes/0":    {"defaultInputModes", `["text", "text/plain"]`},
		"/defaultOutputModes":     {"defaultOutputModes", `"json"`},
		"/capabilities/streaming": {"capabilities", `{"streaming": "True", "push_notifications": "False"}`},
		"/capabilities":           {"capabilities", `["Streaming", "forecasts", {"name": "pushNotifications", "enabled": false}]`},
		"/capabilities/forecasts": {"capabilities.forecasts", "true"},
		"/provider/name":          {"provider.organization", "", "provider.name", `"Harbour"`},
		"/iconUrl":                {"iconUrl", `"javascript:alert(1)"`},
		"/documentationUrl":       {"documentationUrl", "null"},
		"/security":               {"security", `{"audited": "yearly"}`},
		"/skills/0/id":            {"skills.0.id", ""},
		"/skills/0/tags":          {"skills.0.tags", `"tide"`},
		"/skills/1":               {"skills.1", `{"name": ""}`},
		"/metadata/id":            {"metadata.id", "9007199254740993"},

		"/supportedInterfaces/0/protocolBinding": {"supportedInterfaces.0.protocolBinding", `"json-rpc"`},
		"/supportedInterfaces/0/protocolVersion": {"supportedInterfaces.0.protocolVersion", "1.0"},
	} {
		t.Run(name, func(t *testing.T) { equal(t, parse(t, edited(t, edits...), name), want) })
	}
	t.Run("a name twice", func(t *testing.T) { equal(t, parse(t, `{"name": "First",`+sound[1:], "/name"), want) })
}

func TestEndpointsAreReadFromEveryDialect(t *testing.T) {
	const url = `"https://example.com/a"`
	for name, test := range map[string]struct{ fields, want, warning string }{
		"0.3": {
			`"url": ` + url + `, "protocolVersion": "0.3.0", "additionalInterfaces": [{"url": ` + url + `, "transport": "JSONRPC"}, {"url": "example.com:443", "transport": "GRPC"}]`,
			"JSONRPC 0.3 /url, GRPC 0.3 /additionalInterfaces/1/url", "/version",
		},
		"0.2 in snake case":  {`"url": ` + url + `, "protocol_version": "0.2.6", "preferred_transport": "REST"`, "HTTP+JSON 0.2 /url", "/preferred_transport"},
		"0.1":                {`"url": ` + url + `, "authentication": {"schemes": ["none"]}`, "JSONRPC 0.1 /url", "/authentication"},
		"no version":         {`"url": ` + url, "JSONRPC 0.3 /url", "/protocolVersion"},
		"1.0 in name only":   {`"url": ` + url + `, "protocolVersion": "1.0"`, "JSONRPC 0.3 /url", "/protocolVersion"},
		"both generations":   {`"url": ` + url + `, "supportedInterfaces": [{"url": ` + url + `, "transport": "GRPC"}]`, "GRPC 1.0 /supportedInterfaces/0/url, JSONRPC 0.3 /url", "/supportedInterfaces/0/transport"},
		"another binding":    {`"url": ` + url + `, "preferredTransport": "stdio"`, "stdio 0.3 /url", "/preferredTransport"},
		"a list":             {`"endpoints": [{"url": ` + url + `, "protocol": "mcp"}, {"url": ` + url + `, "protocol": "jsonrpc"}]`, "JSONRPC 0.3 /endpoints/1/url", "/endpoints"},
		"a map":              {`"endpoints": {"health": ` + url + `, "rest": ` + url + `, "a2a": ` + url + `}`, "JSONRPC 0.3 /endpoints/a2a", "/endpoints"},
		"a string":           {`"endpoint": ` + url, "JSONRPC 0.3 /endpoint", "/endpoint"},
		"an ERC-8004 link":   {`"endpoints": [{"name": "A2A", "endpoint": "https://example.com/agent-card.json"}]`, "", "/supportedInterfaces"},
		"a relative path":    {`"url": "/a2a"`, "", "/url"},
		"a local address":    {`"url": "https://0.0.0.0:8000"`, "JSONRPC 0.3 /url", "/url"},
		"a placeholder":      {`"url": "https://${HOST}/a2a"`, "JSONRPC 0.3 /url", "/url"},
		"the card's address": {`"url": "https://example.com/.well-known/agent.json"`, "JSONRPC 0.3 /url", "/url"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, e := range parse(t, `{"name": "A", "skills": ["x"], `+test.fields+`}`, test.warning).Endpoints {
				got = append(got, fmt.Sprint(e.Binding, " ", e.Version, " ", e.Pointer))
			}
			equal(t, strings.Join(got, ", "), test.want)
		})
	}
}

func TestACardInAnEnvelopeKeepsPointersIntoTheWholeDocument(t *testing.T) {
	c := parse(t, `{"agentCard": `+sound+`, "attestations": {}}`, "/agentCard")
	equal(t, c.Endpoints[0].Pointer, "/agentCard/supportedInterfaces/0/url")
}

func TestEverySkillGetsAnIDOfItsOwn(t *testing.T) {
	for skills, want := range map[string]string{
		`["Find Boats", {"id": "find-boats"}, {"id": "find-boats"}, {"description": "?"}, "점심 주문"]`: "find-boats-2 find-boats find-boats-3 skill 점심-주문",
		`{"level": {"name": "Water level"}, "wind": {"name": "Wind"}}`:                              "level wind",
		`{"name": "Water level"}`: "water-level",
	} {
		var ids []string
		for _, skill := range parse(t, edited(t, "skills", skills)).Skills {
			ids = append(ids, skill.ID)
		}
		equal(t, strings.Join(ids, " "), want)
	}
}

func TestWhatIsNoCardIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		`<html>Not found</html>`:              "HTML",
		`[` + sound + `]`:                     "a list",
		`{}`:                                  "empty JSON object",
		`{"keys": []}`:                        "key set",
		`{"entries": []}`:                     "catalog",
		`{"name": "app", "version": "1.0.0"}`: `"name", "version"`,
		`{"skills": []}`:                      `no "name"`,
		`{"name": "A", "type": "https://eips.ethereum.org/EIPS/eip-8004#registration-v1"}`: "ERC-8004",
	} {
		if _, _, err := card.Parse([]byte(text)); !errors.Is(err, card.ErrNotCard) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func TestEachLimitIsReachableAndNamedOncePassed(t *testing.T) {
	list := func(brackets, item string) func(int) string {
		return func(count int) string {
			items := make([]string, count)
			for i := range items {
				items[i] = fmt.Sprintf(item, i)
			}
			return brackets[:1] + strings.Join(items, ",") + brackets[1:]
		}
	}
	for path, test := range map[string]struct {
		limit int
		value func(int) string
	}{
		"skills":              {card.MaxSkills, list("[]", `"skill %d"`)},
		"supportedInterfaces": {card.MaxEndpoints, list("[]", `{"url": "https://example.com/%d"}`)},
		"defaultInputModes":   {card.MaxModes, list("[]", `"text/x%d"`)},
		"securitySchemes":     {card.MaxSchemes, list("{}", `"s%d": {"type": "mutualTLS"}`)},
	} {
		parse(t, edited(t, path, test.value(test.limit)))
		_, _, err := card.Parse([]byte(edited(t, path, test.value(test.limit+1))))
		if err == nil || !strings.Contains(err.Error(), fmt.Sprint("limit is ", test.limit)) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	if _, _, err := card.Parse([]byte(edited(t, "defaultInputModes.0", `"text/`+strings.Repeat("x", 8<<10)+`"`))); err == nil || !strings.Contains(err.Error(), "limit is 8192") {
		t.Errorf("a mode that every skill would inherit: got %v", err)
	}
	full := sound + strings.Repeat(" ", card.MaxBytes-len(sound))
	parse(t, full)
	if _, _, err := card.Parse([]byte(full + " ")); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("got %v", err)
	}
}
