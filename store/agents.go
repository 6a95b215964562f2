package store

import (
	"slices"

	"gorm.io/gorm/clause"
)

// TopicAgents changes with any agent, and TopicPolicy with the policy.
const (
	TopicAgents Topic = "agents"
	TopicPolicy Topic = "policy"
)

// agentBatch keeps a statement far below both databases' limits on parameters.
const agentBatch = 500

// Agent is a card URL and what the catalog remembers about it.
type Agent struct {
	ID string
	// Version is that of [TopicAgents] when the row was last written.
	Version int64
	// Removed marks a tombstone, from which other replicas learn of a removal.
	Removed          bool
	CardURL          string
	DomainID, Domain string
	Blocking         bool
	// State and Awaits are the standing that the audit log last told of, and
	// ChangedAt is when it last told of anything.
	State, Awaits string
	ChangedAt     Millis
	FoundAt       Millis
	// NameKey is equal for names that look alike, and empty until admission.
	NameKey string
	Record  []byte
	// Model repeats that of the current copy, so that a start reads one table.
	Model []byte
}

// CardCopy is a card as it was fetched once.
type CardCopy struct {
	ID       int64
	AgentID  string
	Name     string
	SeenAt   Millis
	Revision string
	// Replaced says that the copy was live, and another took its place.
	Replaced bool
	Facts    []byte
	Model    []byte
	Raw      []byte
}

// Agents returns those of the agents that have a row, tombstones included.
func (q Queries) Agents(ids []string) ([]Agent, error) {
	var all []Agent
	for batch := range slices.Chunk(ids, agentBatch) {
		var rows []Agent
		if err := q.orm.Where("id IN ?", batch).Find(&rows).Error; err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// AgentIDsInDomain lists a domain's agents.
func (q Queries) AgentIDsInDomain(domainID string) ([]string, error) {
	var ids []string
	err := q.orm.Model(&Agent{}).Where("domain_id = ? AND NOT removed", domainID).Pluck("id", &ids).Error
	return ids, err
}

// AgentIDsNamed lists agents of other domains that have the name key.
func (q Queries) AgentIDsNamed(nameKey, exceptDomain string, limit int) ([]string, error) {
	var ids []string
	err := q.orm.Model(&Agent{}).Where("name_key = ? AND domain <> ?", nameKey, exceptDomain).Limit(limit).Pluck("id", &ids).Error
	return ids, err
}

// AgentsSince visits the agents written after a version, all as of one moment.
// It scans without GORM's reflection because a start reads every row.
func (q Queries) AgentsSince(version int64, visit func(Agent)) error {
	query := q.orm.Table("agents").Select("id, version, removed, card_url, domain_id, domain, blocking, state, awaits, found_at, changed_at, record, model")
	if version > 0 {
		query = query.Where("version > ?", version)
	}
	rows, err := query.Rows()
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var a Agent
		err := rows.Scan(&a.ID, &a.Version, &a.Removed, &a.CardURL, &a.DomainID, &a.Domain, &a.Blocking,
			&a.State, &a.Awaits, (*int64)(&a.FoundAt), (*int64)(&a.ChangedAt), &a.Record, &a.Model)
		if err != nil {
			return err
		}
		visit(a)
	}
	return rows.Err()
}

// PutAgents adds or replaces agents.
func (q Queries) PutAgents(agents []Agent) error {
	if len(agents) == 0 {
		return nil
	}
	return q.orm.Clauses(clause.OnConflict{UpdateAll: true}).CreateInBatches(agents, agentBatch).Error
}

// PutCardCopies stores the copies that are not stored yet.
func (q Queries) PutCardCopies(copies []CardCopy) error {
	if len(copies) == 0 {
		return nil
	}
	return q.orm.Clauses(clause.OnConflict{DoNothing: true}).CreateInBatches(copies, agentBatch).Error
}

// CardCopy returns one copy, or [ErrNotFound].
func (q Queries) CardCopy(agentID, name string) (CardCopy, error) {
	var row CardCopy
	err := q.orm.Take(&row, "agent_id = ? AND name = ?", agentID, name).Error
	return row, err
}

// CardCopies lists an agent's copies, newest first, without model and bytes.
func (q Queries) CardCopies(agentID string) ([]CardCopy, error) {
	var rows []CardCopy
	err := q.orm.Omit("model", "raw").Where("agent_id = ?", agentID).Order("id DESC").Find(&rows).Error
	return rows, err
}

// MarkCardCopyReplaced records that a copy is live no more.
func (q Queries) MarkCardCopyReplaced(agentID, name string) error {
	return q.orm.Model(&CardCopy{}).Where("agent_id = ? AND name = ?", agentID, name).Update("replaced", true).Error
}

// DeleteCardCopies deletes the named copies of an agent.
func (q Queries) DeleteCardCopies(agentID string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return q.orm.Where("agent_id = ? AND name IN ?", agentID, names).Delete(&CardCopy{}).Error
}

// DeleteCardCopiesInDomain deletes every copy of a domain's agents.
func (q Queries) DeleteCardCopiesInDomain(domainID string) error {
	return q.orm.Where("agent_id IN (SELECT id FROM agents WHERE domain_id = ?)", domainID).Delete(&CardCopy{}).Error
}

// ReviewNoticesSent returns the last audit entry that the review webhook was
// told of, and whether node is the one to send more or may claim to be.
func (q Queries) ReviewNoticesSent(node string) (until int64, mine bool, err error) {
	var found []int64
	err = q.orm.Table("review_notices").Where("owner = ? OR "+Orphaned, node).Pluck("sent_until", &found).Error
	if len(found) == 0 {
		return 0, false, err
	}
	return found[0], true, err
}

// AdvanceReviewNotices claims the review webhook for node and moves its
// position. It reports false if another live node has it, or has moved it.
func (q Queries) AdvanceReviewNotices(node string, from, until int64) (bool, error) {
	result := q.orm.Exec("UPDATE review_notices SET owner = ?, sent_until = ? WHERE sent_until = ? AND (owner = ? OR "+Orphaned+")", node, until, from, node)
	return result.RowsAffected > 0, result.Error
}
