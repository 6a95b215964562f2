package catalog

import (
	"context"
	"slices"

	"a2aregistry/card"
)

// model adds to the card the skills that only the extended card has. It also
// reports whether an extended card has been fetched, now or before.
func (f *Finding) model(earlier *model) (m model, extended bool) {
	var skills []card.Skill
	m = model{Card: f.Card, Login: f.Login}
	switch {
	case !f.Card.Capabilities.ExtendedCard:
		return m, false
	case f.Extended != nil:
		skills, m.Credential = f.Extended.Skills, f.Credential
	case earlier != nil:
		skills, m.Credential = earlier.extendedSkills(), earlier.Credential
	default:
		return m, false
	}
	public := skillIDs(f.Card.Skills)
	skills = slices.DeleteFunc(slices.Clone(skills), func(s card.Skill) bool { return slices.Contains(public, s.ID) })
	merged := *f.Card
	merged.Skills = slices.Concat(f.Card.Skills, skills)
	m.Card, m.Extended = &merged, len(skills)
	return m, true
}

// lastExtended returns the card with the extended skills that were fetched
// last, for a finding that came without them. Those may be held: to assume the
// live ones would clear the hold, only for the next fetch to open it again.
func (c *Catalog) lastExtended(ctx context.Context, f *Finding, known *Agent) (*model, error) {
	if known == nil || f.Card == nil || f.Extended != nil || !f.Card.Capabilities.ExtendedCard {
		return nil, nil
	}
	live, held := known.record.Current, known.record.Held
	if held != nil && held.Extended != "" && held.Extended != live.Extended {
		v, err := c.version(ctx, known.ID, held)
		if err != nil {
			return nil, err
		}
		return &v.model, nil
	}
	if live.Extended == "" {
		return nil, nil
	}
	return &model{Card: known.Card, Extended: known.extended, Credential: known.credential}, nil
}

// ExtendedSkills returns the ids of the skills that came from an agent's
// extended card, which the signature on its public card says nothing about.
// It follows no caller's policy, so it only marks skills that are shown anyway.
func (c *Catalog) ExtendedSkills(id string) []string {
	a, err := c.known(id)
	if err != nil {
		return nil
	}
	return skillIDs(a.Card.Skills[len(a.Card.Skills)-a.extended:])
}
