package mcp

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"a2aregistry/card"
	"a2aregistry/index"
	"a2aregistry/verify"
	"a2aregistry/wire"
)

// A result should take a few thousand tokens of a model's context at most,
// whatever a publisher wrote.
const (
	defaultMatches = 5
	maxMatches     = 20
	skillsPerPage  = 10
	maxNameBytes   = 120
	maxBriefBytes  = 400
	maxListed      = 5
	// A skill that is asked for by its id gets this many times the room.
	maxSchemaBytes, closeUp = 1000, 12
)

type searchInput struct {
	Query       string   `json:"query,omitempty" jsonschema:"What you need done, in plain words. Without it, all skills that pass the filters are listed."`
	Tags        []string `json:"tags,omitempty" jsonschema:"Tags that a skill must all have."`
	Domains     []string `json:"domains,omitempty" jsonschema:"Only agents of these publishers."`
	InputModes  []string `json:"inputModes,omitempty" jsonschema:"Media types, one of which a skill must take."`
	OutputModes []string `json:"outputModes,omitempty" jsonschema:"Media types, one of which a skill must produce."`
	Data        object   `json:"data,omitzero" jsonschema:"Only skills whose input schema accepts this."`
	Limit       int      `json:"limit,omitempty" jsonschema:"From 1 to 20; 5 by default."`
	Offset      int      `json:"offset,omitempty" jsonschema:"How many results to skip."`
}

type searchResult struct {
	Notice  string  `json:"notice"`
	Total   int     `json:"total"`
	Results []match `json:"results"`
	Next    string  `json:"next"`
}

type match struct {
	Agent      string         `json:"agent"`
	Domain     string         `json:"domain"`
	Verdict    verify.Verdict `json:"verdict" jsonschema:"Only verified means that the domain signed the agent's card."`
	Confidence *float64       `json:"confidence,omitempty" jsonschema:"The estimated chance that the skill fits the query or data, from 0 to 1."`
	Untrusted  matchText      `json:"untrusted"`
}

type matchText struct {
	Name        string `json:"name"`
	Skill       string `json:"skill"`
	SkillName   string `json:"skillName,omitempty"`
	Description string `json:"description,omitempty"`
}

func (d *door) searchAgents(ctx context.Context, c *call, in *searchInput) (searchResult, error) {
	if in.Limit < 0 || in.Limit > maxMatches {
		return searchResult{}, refuse("limit must be from 1 to %d; use offset for more", maxMatches)
	}
	found, err := d.Catalog.Search(ctx, c.caller, index.Query{
		Text: in.Query, Payload: given(in.Data), Limit: cmp.Or(in.Limit, defaultMatches), Offset: in.Offset,
		Filter: index.Filter{Tags: in.Tags, Domains: in.Domains, InputModes: in.InputModes, OutputModes: in.OutputModes},
	})
	result := searchResult{Notice: notice, Total: found.Total, Next: "Pass an agent to delegate, or to get_agent for its examples and schemas."}
	for _, hit := range found.Hits {
		var confidence *float64 // in a plain listing, 0 would read as a verdict on the skill
		if strings.TrimSpace(in.Query) != "" || given(in.Data) != nil {
			confidence = new(hundredths(hit.Confidence))
		}
		result.Results = append(result.Results, match{
			Agent: hit.AgentID, Domain: hit.Agent.Domain, Verdict: hit.Agent.Verdict, Confidence: confidence,
			Untrusted: matchText{
				Name: name(hit.Card.Name), Skill: name(hit.Skill.ID), SkillName: name(hit.Skill.Name),
				Description: brief(cmp.Or(hit.Skill.Description, hit.Card.Description), maxBriefBytes),
			},
		})
	}
	switch shown := in.Offset + len(found.Hits); {
	case len(found.Hits) == 0 && found.Total > 0:
		result.Next = "The offset is past the last result."
	case len(found.Hits) == 0:
		result.Next = "Nothing that you may use matches. Try other words or fewer filters."
	case shown < found.Total:
		result.Next += fmt.Sprintf(" For more, search again with offset %d.", shown)
	}
	return result, err
}

type agentInput struct {
	Agent  string `json:"agent" jsonschema:"The agent's id, from search_agents."`
	Skill  string `json:"skill,omitempty" jsonschema:"A skill's id, to see that skill alone and at greater length."`
	Offset int    `json:"offset,omitempty" jsonschema:"How many skills to skip."`
}

type agentResult struct {
	Notice    string         `json:"notice"`
	Agent     string         `json:"agent"`
	Domain    string         `json:"domain"`
	Verdict   verify.Verdict `json:"verdict"`
	Total     int            `json:"total" jsonschema:"How many skills it has."`
	Next      string         `json:"next"`
	Untrusted agentText      `json:"untrusted"`
}

type agentText struct {
	Name        string      `json:"name"`
	Description string      `json:"description,omitempty"`
	Provider    string      `json:"provider,omitempty"`
	Version     string      `json:"version,omitempty"`
	Skills      []skillText `json:"skills"`
}

type skillText struct {
	ID           string   `json:"id"`
	Name         string   `json:"name,omitempty"`
	Description  string   `json:"description,omitempty"`
	Tags         []string `json:"tags,omitempty"`
	Examples     []string `json:"examples,omitempty"`
	InputModes   []string `json:"inputModes,omitempty"`
	OutputModes  []string `json:"outputModes,omitempty"`
	InputSchema  value    `json:"inputSchema,omitzero"`
	OutputSchema value    `json:"outputSchema,omitzero"`
	TooLong      []string `json:"tooLong,omitempty" jsonschema:"The schemas that were left out. Naming the skill gives them more room."`
}

func (d *door) getAgent(_ context.Context, c *call, in *agentInput) (agentResult, error) {
	a, err := d.Catalog.Agent(c.caller, in.Agent)
	if err != nil {
		return agentResult{}, refuse("there is no agent %.100q that you may use; search_agents finds them", in.Agent)
	}
	skills := a.Card.Skills
	result := agentResult{
		Notice: notice, Agent: a.ID, Domain: a.Domain, Verdict: a.Verdict, Total: len(skills), Next: "To use it, pass the agent to delegate.",
		Untrusted: agentText{
			Name: name(a.Card.Name), Description: brief(a.Card.Description, maxSaidBytes),
			Provider: name(a.Card.Provider.Organization), Version: name(a.Card.Version),
		},
	}
	if len(a.Endpoints) == 0 {
		result.Next = "It has no endpoint that may be called."
	}
	if in.Skill != "" {
		for i := range skills {
			// The model knows a long or odd id only as it was shown.
			if skills[i].ID == in.Skill || name(skills[i].ID) == in.Skill {
				result.Untrusted.Skills = []skillText{describe(&skills[i], closeUp)}
				return result, nil
			}
		}
		return result, refuse("agent %s has no skill %.100q; leave it out to list them", a.ID, in.Skill)
	}
	start := min(max(in.Offset, 0), len(skills))
	end := min(start+skillsPerPage, len(skills))
	for i := start; i < end; i++ {
		result.Untrusted.Skills = append(result.Untrusted.Skills, describe(&skills[i], 1))
	}
	if end < len(skills) {
		result.Next += fmt.Sprintf(" For more skills, call get_agent with offset %d.", end)
	}
	return result, nil
}

// describe shows a skill in some multiple of the usual room.
func describe(skill *card.Skill, room int) skillText {
	text := skillText{
		ID: name(skill.ID), Name: name(skill.Name), Description: brief(skill.Description, room*maxBriefBytes),
		Tags: few(skill.Tags, maxNameBytes), Examples: few(skill.Examples, room*maxNameBytes),
		InputModes: few(skill.InputModes, maxNameBytes), OutputModes: few(skill.OutputModes, maxNameBytes),
	}
	// Part of a schema would mislead, so it is whole or absent.
	fit := func(field string, schema wire.Raw) value {
		if compact := compacted(schema); len(compact) <= room*maxSchemaBytes {
			return visible(compact)
		}
		text.TooLong = append(text.TooLong, field)
		return nil
	}
	text.InputSchema, text.OutputSchema = fit("inputSchema", skill.InputSchema), fit("outputSchema", skill.OutputSchema)
	return text
}
