// Package inspect checks cards for their publishers, with no database: what
// the registry would read, its verdict, and what to fix.
package inspect

import (
	"context"

	"a2aregistry/card"
	"a2aregistry/crawler"
	"a2aregistry/internal/outbound"
	"a2aregistry/keys"
	"a2aregistry/schema"
	"a2aregistry/verify"
)

// anyLocation stands in for a card's address, so that a relative link counts as one.
const anyLocation = "https://card.invalid/"

// Report is the check of one card.
type Report struct {
	// CardURL is where the card was fetched from, if it was.
	CardURL string `json:"cardUrl,omitempty"`
	// Error says why a listed card could not be checked. Nothing below is then set.
	Error string `json:"error,omitempty"`
	verify.Result
	Agent    *card.Card     `json:"agent,omitempty"`
	Warnings []card.Warning `json:"warnings"`
}

// Document checks a card that is at hand against the given keys, which may be
// none. It uses no network, and fails for a document that is no card.
func Document(raw []byte, set verify.KeySet) (Report, error) {
	return check(raw, func() verify.Result { return verify.Card(raw, set) })
}

// Address checks every card of a domain, or the one at a URL, as a crawl would
// find them. A key set, if given, takes the place of the domain's. There is at
// least one report unless there is an error. See [crawler.Inspect] for most.
func Address(ctx context.Context, guard *outbound.Guard, reach outbound.Reach, typed string, set verify.KeySet, most int) ([]Report, error) {
	cards, err := crawler.Inspect(ctx, guard, reach, typed, most)
	if err != nil {
		return nil, err
	}
	reports := make([]Report, len(cards))
	for i, c := range cards {
		if set != nil {
			c.Keys = keys.Found{Set: set}
		}
		if c.Err == nil {
			reports[i], c.Err = check(c.Raw, func() verify.Result { return c.Keys.Verify(c.Raw) })
		}
		if c.Err != nil {
			reports[i].Error = c.Err.Error()
		}
		reports[i].CardURL = c.CardURL
	}
	return reports, nil
}

func check(raw []byte, judge func() verify.Result) (Report, error) {
	agent, warnings, err := card.Parse(raw)
	if err != nil {
		return Report{}, err
	}
	return Report{Result: judge(), Agent: agent, Warnings: append(warnings, agent.SchemaWarnings(schemaProblems)...)}, nil
}

// schemaProblems passes over a schema that links to other documents, which a
// check does not fetch.
func schemaProblems(raw []byte) []string {
	if len(schema.Links(raw, anyLocation)) > 0 {
		return nil
	}
	return schema.Warnings(raw)
}
