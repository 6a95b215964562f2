package catalog

// AdminBlocked reports whether an admin blocked the agent, and so can lift the block.
func (a *Agent) AdminBlocked() bool { return a.record.Block != nil }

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
