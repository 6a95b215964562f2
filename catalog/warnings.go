package catalog

import (
	"context"

	"a2aregistry/card"
	"a2aregistry/policy"
	"a2aregistry/schema"
)

// Warnings returns what the publisher of an agent's current card should fix.
// They can name any of its skills, so they are for admins.
func (c *Catalog) Warnings(ctx context.Context, a *Agent) ([]card.Warning, error) {
	return c.warnings(ctx, a.ID, a.record.Current)
}

// warnings are worked out on demand, since checking a schema compiles it.
func (c *Catalog) warnings(ctx context.Context, agentID string, rev *policy.Revision) ([]card.Warning, error) {
	v, err := c.version(ctx, agentID, rev)
	if err != nil {
		return nil, err
	}
	_, warnings, err := card.Parse(v.raw)
	if err != nil {
		warnings = []card.Warning{{Problem: err.Error(), Fix: "publish a card that this release can read"}}
	}
	return append(warnings, v.Card.SchemaWarnings(schema.Warnings)...), nil
}
