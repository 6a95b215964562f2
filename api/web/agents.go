package web

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/url"
	"slices"

	"a2aregistry/a2aproxy"
	"a2aregistry/api/rest"
	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/policy"
	"a2aregistry/schema"
	"a2aregistry/verify"
)

// recentEntries is how much of the audit log an agent's page shows.
const recentEntries = 10

func agentPath(id string) string { return "/agents/" + url.PathEscape(id) }

// skillAnchor names a skill on its agent's page. Its own id can be any text.
func skillAnchor(id string) string { return fmt.Sprintf("skill-%08x", crc32.ChecksumIEEE([]byte(id))) }

func skillPath(agent *catalog.Agent, id string) string {
	path := agentPath(agent.ID)
	if at := slices.IndexFunc(agent.Card.Skills, func(skill card.Skill) bool { return skill.ID == id }); at >= pageSize {
		path += fmt.Sprint("?offset=", at-at%pageSize)
	}
	return path + "#" + skillAnchor(id)
}

func (s *Site) listAgents(v *visit) error {
	return s.render(v, "agents", s.config.Catalog.List(v.Caller, catalog.ListQuery{
		After: v.Get("cursor"), Limit: pageSize, State: policy.State(v.Get("state")), Domain: v.Get("domain"),
	}))
}

type agentPage struct {
	rest.Agent
	// Blocked says that an admin blocked it, and so can lift the block.
	Blocked   bool
	extended  []string
	Card      *card.Card
	PublicURL string
	// Callable says that this person may send the agent a message.
	Callable bool
	// SkillPage is one page of Skills. NextSkill starts the next, if it is not 0.
	SkillPage []card.Skill
	NextSkill int
	Health    *a2aproxy.Health
	History   catalog.History
}

// Unsigned reports whether a good signature leaves out some of a value. Where
// there is no good signature, the verdict says so once for the whole card.
func (p agentPage) Unsigned(pointer string) bool {
	return p.signed() && !verify.Result{Verdict: p.Verdict, Uncovered: p.Uncovered}.Covers(pointer)
}

func (p agentPage) signed() bool { return p.Verdict == verify.Verified || p.Verdict == verify.Partial }

// SchemaUnsigned is Unsigned for a schema that stands outside its skill: elsewhere
// in the card, or in a document whose digest the card does not give.
func (p agentPage) SchemaUnsigned(raw json.RawMessage, modes []string) bool {
	if slices.ContainsFunc(card.SchemaPointers(modes), p.Unsigned) {
		return true
	}
	return p.signed() && slices.ContainsFunc(schema.Documents(raw, p.CardURL), func(link string) bool { return p.Card.SchemaDigests[link] == "" })
}

// SkillUnsigned is Unsigned for a skill, which may come from another document.
func (p agentPage) SkillUnsigned(skill card.Skill) bool {
	return slices.Contains(p.extended, skill.ID) || p.Unsigned(skill.Pointer)
}

func (s *Site) showAgent(v *visit) error {
	ctx, agents := v.r.Context(), s.config.Catalog
	agent, err := agents.Inspect(v.Caller, v.id())
	if err != nil {
		return err
	}
	offset, err := v.number("offset")
	if err != nil {
		return err
	}
	p := agentPage{Agent: rest.AgentFor(v.Caller, agent, s.config.PublicURL), Card: agent.Card, PublicURL: s.config.PublicURL}
	p.Blocked, p.extended = agent.AdminBlocked(), agents.ExtendedSkills(agent.ID)
	if p.SkillPage = p.Skills[min(offset, len(p.Skills)):]; len(p.SkillPage) > pageSize {
		p.SkillPage, p.NextSkill = p.SkillPage[:pageSize], offset+pageSize
	}
	if v.SignedIn {
		_, err := agents.Agent(v.Caller, agent.ID)
		p.Callable = err == nil
		if health, err := s.config.Proxy.Health(v.Caller, agent.ID); err == nil {
			p.Health = &health
		}
	}
	if v.Caller.IsAdmin() {
		if p.Flags, err = agents.Flags(ctx, agent); err != nil {
			return err
		}
		if p.History, err = agents.History(ctx, agent.ID, 0, recentEntries); err != nil {
			return err
		}
	} else if p.History.Revisions, err = agents.Served(ctx, v.Caller, agent.ID); err != nil {
		return err
	}
	return s.render(v, "agent", p)
}

func (s *Site) downloadCard(v *visit) error {
	raw, err := s.config.Catalog.CardBytes(v.r.Context(), v.Caller, v.id(), v.Get("revision"))
	if err != nil {
		return err
	}
	return v.download("agent-card.json", raw)
}
