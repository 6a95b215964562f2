package proxycard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"a2aregistry/a2aproxy/internal/redact"
	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/internal/outbound"
	"a2aregistry/wire"
)

// own describes the registry. It is public, so it names no agent.
func (c *Cards) own() *document {
	modes := []string{"text/plain", "application/json", "*/*"}
	return &document{
		Name:        "Agent registry",
		Description: "Passes each new message to the best agent that the caller may use, and tracks the task to its end.",
		Version:     cmp.Or(c.version, "unknown"),
		InputModes:  modes,
		OutputModes: modes,
		Skills: []skill{{
			ID:          "delegate",
			Name:        "Delegate",
			Description: "Say what you need done. If no agent fits, nothing is sent and the error says so.",
			Tags:        []string{"delegation", "routing"},
		}},
	}
}

// describe takes from an agent's card what it can do, and nothing of where it
// is or how to authenticate there. Where the publisher left out a field that
// SDKs insist on, it puts the nearest thing.
func describe(agent *catalog.Agent) *document {
	from, hide := agent.Card, newHider(agent)
	doc := &document{
		Name:             hide.text(from.Name),
		Description:      hide.text(cmp.Or(from.Description, from.Name)),
		Version:          hide.text(cmp.Or(from.Version, "unknown")),
		DocumentationURL: hide.link(from.DocumentationURL),
		IconURL:          hide.link(from.IconURL),
		InputModes:       orElse(from.InputModes, "text/plain"),
		OutputModes:      orElse(from.OutputModes, "text/plain"),
	}
	if link := hide.link(from.Provider.URL); link != "" && from.Provider.Organization != "" {
		doc.Provider = card.Provider{Organization: hide.text(from.Provider.Organization), URL: link}
	}
	for _, e := range from.Capabilities.Extensions {
		// The URI stays whatever host it has: it is the name that turns the extension on.
		e.Description, e.Params = hide.text(e.Description), hide.object(e.Params)
		doc.Capabilities.Extensions = append(doc.Capabilities.Extensions, e)
	}
	for _, s := range orElse(from.Skills, card.Skill{ID: "general", Name: from.Name, Description: from.Description}) {
		doc.Skills = append(doc.Skills, skill{
			ID:           hide.text(s.ID),
			Name:         hide.text(cmp.Or(s.Name, s.ID)),
			Description:  hide.text(cmp.Or(s.Description, s.Name, s.ID)),
			Tags:         hide.texts(orElse(s.Tags, s.ID)),
			Examples:     hide.texts(s.Examples),
			InputModes:   unlessDefault(s.InputModes, from.InputModes),
			OutputModes:  unlessDefault(s.OutputModes, from.OutputModes),
			InputSchema:  hide.object(s.InputSchema),
			OutputSchema: hide.object(s.OutputSchema),
		})
	}
	return doc
}

func orElse[T any](list []T, only T) []T {
	if len(list) == 0 {
		return []T{only}
	}
	return list
}

func unlessDefault(modes, defaults []string) []string {
	if slices.Equal(modes, defaults) {
		return nil
	}
	return modes
}

// hider holds the hosts of an agent on a private network. It is empty for a
// public agent, whose text is public too.
type hider []string

func newHider(agent *catalog.Agent) hider {
	if agent.Reach != outbound.Private {
		return nil
	}
	hosts := hider{redact.Host(agent.CardURL), redact.Host(agent.Domain)}
	for _, e := range agent.Card.Endpoints {
		hosts = append(hosts, redact.Host(e.URL))
	}
	return hosts
}

func (h hider) text(text string) string {
	if h == nil {
		return text
	}
	return redact.Text(text, h...)
}

func (h hider) texts(texts []string) []string {
	hidden := make([]string, len(texts))
	for i, text := range texts {
		hidden[i] = h.text(text)
	}
	return hidden
}

// link returns a web link that callers can follow, or "".
func (h hider) link(link string) string {
	if web := strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "http://"); !web || redact.Text(link, h...) != link {
		return ""
	}
	return link
}

// object writes a JSON object afresh, so that it repeats no name, which would
// make the card ambiguous. Anything else is left out.
func (h hider) object(raw wire.Raw) wire.Raw {
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&object) != nil || len(object) == 0 {
		return nil
	}
	fresh, _ := json.Marshal(object) // what was decoded encodes
	return wire.Raw(h.text(string(fresh)))
}
