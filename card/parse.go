package card

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"a2aregistry/internal/jsontree"
)

const (
	// MaxBytes is fifty times the largest card seen in the wild, which leaves
	// room for inline schemas on hundreds of skills.
	MaxBytes = 1 << 20
	// MaxSkills is far above the few dozen that real cards list.
	MaxSkills = 2000
	// MaxEndpoints allows every binding in every version at a dozen addresses.
	MaxEndpoints = 100
	// MaxModes bounds a list that each skill may inherit.
	MaxModes = 100
	// maxModeBytes bounds that list's text. The longest registered media types have under 100 bytes.
	maxModeBytes = 8 << 10
	// maxWarnings is more than anyone reads before fixing some and checking again.
	maxWarnings = 200
)

// ErrNotCard is wrapped by the error for a document that is no Agent Card.
var ErrNotCard = errors.New("not an Agent Card")

// Parse reads a card of any dialect. It gets past what it can, with a warning
// for each departure from the specification. It fails only for a document that
// is no card or is past a limit.
func Parse(raw []byte) (*Card, []Warning, error) {
	doc, err := Decode(raw)
	if err != nil {
		return nil, nil, err
	}
	var r reader
	r.document(raw, doc)
	c := r.card(r.unwrap(doc.Root))
	if r.err != nil {
		return nil, nil, r.err
	}
	if r.unlisted > 0 {
		r.warnings = append(r.warnings, Warning{
			Problem: fmt.Sprintf("%d more warnings are not listed", r.unlisted),
			Fix:     "fix the ones above and check again",
		})
	}
	return c, r.warnings, nil
}

// Decode parses a card's JSON object within the limits, without interpreting it.
func Decode(raw []byte) (*jsontree.Document, error) {
	if len(raw) > MaxBytes {
		return nil, fmt.Errorf("the card is larger than the limit of %d MiB; link large schemas instead of inlining them", MaxBytes>>20)
	}
	doc, err := jsontree.Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotCard, err)
	}
	if doc.Root.Kind != jsontree.Object {
		return nil, fmt.Errorf("%w: the JSON is %s, and a card is one object", ErrNotCard, doc.Root.Kind)
	}
	return doc, nil
}

// Endpoints returns the endpoints that Parse finds in a decoded card.
func Endpoints(doc *jsontree.Document) []Endpoint {
	r := reader{quiet: true}
	return r.endpoints(r.unwrap(doc.Root))
}

// document warns of what other programs would read differently, or not at all.
func (r *reader) document(raw []byte, doc *jsontree.Document) {
	if bytes.IndexByte(raw, 0) >= 0 {
		r.warn(nil, "the file is UTF-16, which A2A clients do not read", "save it as UTF-8")
	}
	if doc.Duplicate != "" {
		r.warnings = append(r.warnings, Warning{doc.Duplicate, "this name occurs twice in its object, and the last copy was read", "remove one copy"})
	}
	for _, n := range doc.Inexact {
		r.warn(n, "this integer does not fit a double, so clients round it and a signature misses its last digits", "write it as a string")
	}
}

// unwrap returns the card inside an envelope, such as Sigstore's.
func (r *reader) unwrap(root *node) *node {
	inner := root.Get("agentCard")
	if !inner.Is(jsontree.Object) || !lookup(root, "name").Blank() {
		return root
	}
	r.warn(inner, "the card is nested in an envelope, where A2A clients do not look", "serve the card itself")
	return inner
}

func (r *reader) card(root *node) *Card {
	c := &Card{Name: r.name(root), Endpoints: r.endpoints(root)}
	if err := recognise(root, c); err != nil {
		r.fail(err)
		return nil
	}
	c.Description = r.text(r.required(root, "description", "say what the agent does"))
	c.Version = r.text(r.required(root, "version", `give the agent's own version, such as "1.0.0"`))
	c.Provider = r.provider(r.field(root, "provider"))
	c.DocumentationURL = r.link(r.field(root, "documentationUrl"))
	c.IconURL = r.link(r.field(root, "iconUrl"))
	c.Capabilities = r.capabilities(root)
	r.security(root, c)
	c.InputModes = r.modes(r.required(root, "defaultInputModes", `list media types, such as ["text/plain"]`))
	c.OutputModes = r.modes(r.required(root, "defaultOutputModes", `list media types, such as ["text/plain"]`))
	c.Skills = r.skills(root, c)
	return c
}

func (r *reader) name(root *node) string {
	if name := r.text(r.field(root, "name")); name != "" {
		return name
	}
	for _, n := range []*node{lookup(root, "displayName"), lookup(root, "agentName"), lookup(root, "identity").Get("name")} {
		if name := clean(n.Str()); name != "" {
			r.warn(n, "the agent's name is not where clients look for it", `put it in a top-level "name"`)
			return name
		}
	}
	return ""
}

// recognise says what a document is instead, unless it has a name and
// something that only an agent would have.
func recognise(root *node, c *Card) error {
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return lookup(root, name) != nil })
	}
	describesAgent := len(c.Endpoints) > 0 || has("skills", "supportedInterfaces", "capabilities", "defaultInputModes")
	var found string
	switch {
	case c.Name != "" && describesAgent:
		return nil
	case describesAgent:
		found = `it has no "name"; give the agent one`
	case has("keys"):
		found = "it is a key set (JWKS)"
	case has("entries"):
		found = "it is a catalog of cards; name its domain, or the URL of one card"
	case has("openapi", "swagger"):
		found = "it is an OpenAPI description"
	case strings.Contains(root.Get("type").Str(), "8004"):
		found = "it is an ERC-8004 registration; use the URL of the A2A card that it lists"
	case len(root.Children) == 0:
		found = "it is an empty JSON object"
	default:
		found = fmt.Sprintf(`it is a JSON object with %s, and a card needs "name" and "skills"`, firstNames(root))
	}
	return fmt.Errorf("%w: %s", ErrNotCard, found)
}

func firstNames(object *node) string {
	const shown = 5
	var names []string
	for _, member := range object.Children[:min(shown, len(object.Children))] {
		names = append(names, quote(member.Name))
	}
	if len(object.Children) > shown {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

func (r *reader) provider(n *node) Provider {
	if n.Is(jsontree.String) {
		r.warn(n, "the provider is a string", `write {"organization": …, "url": …}`)
		return Provider{Organization: r.text(n)}
	}
	if !r.expect(n, jsontree.Object) {
		return Provider{}
	}
	return Provider{
		Organization: r.text(r.required(n, "organization", "name the organisation behind the agent", "name")),
		URL:          r.link(r.required(n, "url", "give the organisation's website")),
	}
}
