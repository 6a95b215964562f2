package card_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"a2aregistry/card"
	"a2aregistry/internal/jsontree"
)

// checkReading asserts what the rest of the registry relies on, for any input.
func checkReading(t *testing.T, raw []byte) (isCard bool) {
	t.Helper()
	c, warnings, err := card.Parse(raw)
	if err != nil {
		return false
	}
	doc, err := card.Decode(raw)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, card.Endpoints(doc), c.Endpoints)
	values := map[string]*jsontree.Node{}
	for queue := []*jsontree.Node{doc.Root}; len(queue) > 0; queue = append(queue[1:], queue[0].Children...) {
		values[queue[0].Pointer()] = queue[0]
	}
	for _, e := range c.Endpoints {
		if at := values[e.Pointer].Str(); !strings.Contains(strings.ReplaceAll(at, "\x00", "\uFFFD"), e.URL) {
			t.Errorf("the endpoint %q points to %q in %s", e.URL, at, raw)
		}
	}
	ids := map[string]bool{"": true}
	for _, skill := range c.Skills {
		if ids[skill.ID] || skill.Name == "" || values[skill.Pointer] == nil || strings.Contains(skill.ID+skill.Name+c.Name, "\x00") {
			t.Errorf("bad skill %+v from %s", skill, raw)
		}
		ids[skill.ID] = true
	}
	for _, w := range warnings {
		if w.Problem == "" || w.Fix == "" {
			t.Errorf("incomplete warning %+v", w)
		}
	}
	if _, err := json.Marshal(c); err != nil {
		t.Errorf("the model of %s cannot be stored: %v", raw, err)
	}
	return true
}

// muddle makes JSON out of the words of cards, with any of them in any place.
func muddle(depth int) *rapid.Generator[any] {
	words := rapid.SampledFrom(strings.Fields(`name id url URL skills tags examples type scheme schemes list flows scopes value $case
		supportedInterfaces supported_interfaces additionalInterfaces endpoints endpoint a2a protocol protocolVersion transport GRPC
		capabilities extensions uri params schemas mediaType schema provider inputSchema parameters defaultInputModes text/plain
		security securityRequirements securitySchemes authentication apiKey oauth2 mtlsSecurityScheme clientCredentials bearer
		https://example.com/a example.com:443 0.3.0 ` + card.MediaTypeSchemas))
	choices := []*rapid.Generator[any]{words.AsAny(), rapid.SampledFrom([]any{nil, true, 1.0, "", " ", "\x00"})}
	if depth > 0 {
		child := muddle(depth - 1)
		choices = append(choices, rapid.SliceOfN(child, 0, 3).AsAny(), rapid.MapOfN(words, child, 0, 8).AsAny())
	}
	return rapid.OneOf(choices...)
}

func TestAnythingWithANameAndSkillsIsACard(t *testing.T) {
	values := muddle(3)
	fields := strings.Fields("skills supportedInterfaces url endpoints capabilities provider security securitySchemes authentication defaultInputModes")
	for seed := range 300 {
		document := map[string]any{"name": "A"}
		for i, field := range fields {
			document[field] = values.Example(seed*len(fields) + i)
		}
		raw, err := json.Marshal(document)
		if err != nil {
			t.Fatal(err)
		}
		if !checkReading(t, raw) {
			t.Fatalf("refused %s", raw)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sound))
	f.Add([]byte(`{"name":"A","url":"http://a","skills":[{"parameters":[{"name":"p"}]}],"authentication":{"schemes":["bearer"]}}`))
	f.Add([]byte(`{"name":"A","endpoints":[{"url":"a:1","protocol":"grpc"}],"securitySchemes":{"s":{"type":"oauth2","flows":{"implicit":{"scopes":{"a":"b"}}}}},"security":[{"s":[]}]}`))
	f.Fuzz(func(t *testing.T, raw []byte) { checkReading(t, raw) })
}
