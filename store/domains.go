package store

import (
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// rowsPerStatement keeps a statement well under both databases' limits on parameters.
const rowsPerStatement = 200

// Urgent is a Domain.NextAt that comes before every scheduled crawl.
const Urgent Millis = 1

// Domain is a registered origin or card URL, with its schedule and its last outcome.
type Domain struct {
	ID      string
	URL     string
	Origin  string
	Host    string
	AddedBy string
	AddedAt Millis
	// Approver is the admin who approved what the coming crawl finds, if any.
	Approver string
	// Owner is the node that is crawling the domain, if any.
	Owner string
	// Requested counts the crawls asked for; Served is what it was when the last
	// finished crawl began. A request made during a crawl so gets another.
	Requested, Served int64
	NextAt            Millis
	CrawledAt         Millis
	// FoundAt is when a crawl last found a card.
	FoundAt Millis
	// DownloadedAt is when a crawl last made no conditional request.
	DownloadedAt Millis
	// Failures counts the failed crawls in a row.
	Failures int64
	// Cards and Problems count the last crawl's readable cards and failed fetches.
	Cards, Problems int64
	Outcome, Detail string
}

// DomainFilter selects a page of domains, in order of id.
type DomainFilter struct {
	// After is the id that ended the page before.
	After string
	// Contains is a part of the URL, in lower case.
	Contains string
	// Troubled keeps the domains whose last crawl had a problem.
	Troubled bool
	Limit    int
}

// AddDomains inserts the domains that are new, and returns their ids.
func (q Queries) AddDomains(domains []Domain) ([]string, error) {
	var added []string
	for chunk := range slices.Chunk(domains, rowsPerStatement) {
		var args []any
		for _, d := range chunk {
			args = append(args, d.ID, d.URL, d.Origin, d.Host, d.AddedBy, d.AddedAt, d.Approver, d.NextAt)
		}
		var ids []string
		err := q.orm.Raw(`INSERT INTO domains (id, url, origin, host, added_by, added_at, approver, next_at,
			owner, requested, served, crawled_at, found_at, downloaded_at, failures, cards, problems, outcome, detail)
			VALUES `+repeatRow("(?, ?, ?, ?, ?, ?, ?, ?, '', 1, 0, 0, 0, 0, 0, 0, 0, '', '')", len(chunk))+`
			ON CONFLICT (id) DO NOTHING RETURNING id`, args...).Scan(&ids).Error
		if err != nil {
			return nil, err
		}
		added = append(added, ids...)
	}
	return added, nil
}

func repeatRow(row string, n int) string { return strings.Repeat(", "+row, n)[2:] }

// Domain returns one domain, or [ErrNotFound].
func (q Queries) Domain(id string) (Domain, error) {
	var domain Domain
	err := q.orm.Take(&domain, "id = ?", id).Error
	return domain, err
}

// DomainsByID returns those of the domains that exist.
func (q Queries) DomainsByID(ids []string) ([]Domain, error) {
	var domains []Domain
	err := q.orm.Find(&domains, "id IN ?", ids).Error
	return domains, err
}

// Domains returns a page of domains.
func (q Queries) Domains(filter DomainFilter) ([]Domain, error) {
	query := q.orm.Where("id > ?", filter.After).Order("id").Limit(filter.Limit)
	if filter.Contains != "" {
		literal := strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(filter.Contains)
		query = query.Where("LOWER(url) LIKE ? ESCAPE '!'", "%"+literal+"%")
	}
	if filter.Troubled {
		query = query.Where("problems > 0")
	}
	var domains []Domain
	err := query.Find(&domains).Error
	return domains, err
}

// RequestCrawl makes a domain due at once, and returns the value that Served
// reaches when a crawl begun after this request is over. With download, that
// crawl makes no conditional request.
func (q Queries) RequestCrawl(id string, download bool) (int64, error) {
	var tickets []int64
	err := q.orm.Raw(`UPDATE domains SET requested = requested + 1, next_at = ?,
		downloaded_at = CASE WHEN ? THEN 0 ELSE downloaded_at END WHERE id = ? RETURNING requested`,
		Urgent, download, id).Scan(&tickets).Error
	if err != nil {
		return 0, err
	}
	if len(tickets) == 0 {
		return 0, ErrNotFound
	}
	return tickets[0], nil
}

// RequestCrawls makes domains due, behind those that someone is waiting for.
func (q Queries) RequestCrawls(ids []string) error {
	now := Now()
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), rowsPerStatement) {
		err := q.orm.Exec(`UPDATE domains SET requested = requested + 1, next_at = CASE WHEN next_at < ? THEN next_at ELSE ? END
			WHERE id IN (?)`, now, now, q.lockDomains(chunk)).Error
		if err != nil {
			return err
		}
	}
	return nil
}

// DomainIDsReaching lists the domain of an agent, and the domains whose crawls
// fetch from an origin. Either may be empty.
func (q Queries) DomainIDsReaching(agentID, origin string) ([]string, error) {
	var ids []string
	err := q.orm.Raw(`SELECT domain_id FROM agents WHERE id = ? UNION SELECT id FROM domains WHERE origin = ?
		UNION SELECT domain_id FROM fetches WHERE SUBSTR(url, 1, ?) = ?`, agentID, origin, len(origin)+1, origin+"/").Scan(&ids).Error
	return ids, err
}

// RetryFirstCrawl asks for a new first crawl of those domains at which no card
// has been found yet.
func (q Queries) RetryFirstCrawl(ids []string, approver string, at Millis) error {
	return q.orm.Exec(`UPDATE domains SET requested = requested + 1, next_at = ?, approver = ?
		WHERE id IN (?)`, at, approver, q.lockDomains(ids).Where("found_at = 0")).Error
}

// lockDomains selects ids for update, in one order so that writers cannot
// deadlock. SQLite, with its one writer, ignores locking clauses.
func (q Queries) lockDomains(ids []string) *gorm.DB {
	return q.orm.Model(&Domain{}).Select("id").Where("id IN ?", ids).Order("id").Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate})
}

// ServedCrawls returns Domain.Served for those of the domains that exist.
func (q Queries) ServedCrawls(ids []string) (map[string]int64, error) {
	served := make(map[string]int64, len(ids))
	for chunk := range slices.Chunk(ids, rowsPerStatement) {
		var rows []Domain
		if err := q.orm.Select("id", "served").Find(&rows, "id IN ?", chunk).Error; err != nil {
			return nil, err
		}
		for _, row := range rows {
			served[row.ID] = row.Served
		}
	}
	return served, nil
}

// DeleteDomain deletes a domain and its fetches, or returns [ErrNotFound].
func (q Queries) DeleteDomain(id string) error {
	result := q.orm.Delete(&Domain{}, "id = ?", id)
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrNotFound
	}
	return result.Error
}

// CountDueDomains counts the domains that are due. One being crawled still is.
func (q Queries) CountDueDomains(now Millis) (int64, error) {
	var count int64
	err := q.orm.Model(&Domain{}).Where("next_at <= ?", now).Count(&count).Error
	return count, err
}

// claimable includes the node's own rows, so that one which it failed to
// release is not lost. The node knows which of them it is still crawling.
const claimable = "next_at <= ? AND (owner = ? OR " + Orphaned + ")"

// DueDomains returns the ids and origins of the due domains that have no live
// owner or have node, longest due first, apart from those at the busy origins.
func (q Queries) DueDomains(node string, now Millis, busy []string, limit int) ([]Domain, error) {
	query := q.orm.Select("id", "origin").Where(claimable, now, node).Order("next_at").Limit(limit)
	if len(busy) > 0 {
		query = query.Where("origin NOT IN ?", busy)
	}
	var domains []Domain
	err := query.Find(&domains).Error
	return domains, err
}

// ClaimDomains makes node the owner of those domains that are still claimable,
// and returns them.
func (q Queries) ClaimDomains(node string, now Millis, ids []string) ([]Domain, error) {
	free := q.lockDomains(ids).Where(claimable, now, node).
		Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate, Options: clause.LockingOptionsSkipLocked})
	var domains []Domain
	err := q.orm.Raw("UPDATE domains SET owner = ? WHERE id IN (?) RETURNING *", node, free).Scan(&domains).Error
	return domains, err
}

// HoldDomains returns the ids of those domains that node still owns, and keeps
// anyone from claiming or deleting them until the transaction ends.
func (q Queries) HoldDomains(node string, ids []string) ([]string, error) {
	var held []string
	err := q.lockDomains(ids).Where("owner = ?", node).Pluck("id", &held).Error
	return held, err
}

// FinishCrawls stores the results of node's crawls and releases the domains.
// What was requested since a domain was claimed stays requested.
func (q Queries) FinishCrawls(node string, domains []Domain) error {
	const number = "CAST(? AS BIGINT)"
	row := "(?, ?, ?" + strings.Repeat(", "+number, 8) + ")"
	for chunk := range slices.Chunk(domains, rowsPerStatement) {
		var args []any
		for _, d := range chunk {
			args = append(args, d.ID, d.Outcome, d.Detail, d.Requested, d.NextAt, d.CrawledAt, d.FoundAt, d.DownloadedAt, d.Failures, d.Cards, d.Problems)
		}
		err := q.orm.Exec(`WITH r (id, outcome, detail, served, next_at, crawled_at, found_at, downloaded_at, failures, cards, problems)
			AS (VALUES `+repeatRow(row, len(chunk))+`)
			UPDATE domains SET owner = '', outcome = r.outcome, detail = r.detail, served = r.served, crawled_at = r.crawled_at,
				found_at = r.found_at, failures = r.failures, cards = r.cards, problems = r.problems,
				next_at = CASE WHEN requested = r.served THEN r.next_at ELSE domains.next_at END,
				downloaded_at = CASE WHEN requested = r.served THEN r.downloaded_at ELSE domains.downloaded_at END,
				approver = CASE WHEN requested = r.served OR r.found_at > 0 THEN '' ELSE approver END
			FROM r WHERE domains.id = r.id AND owner = ?`, append(args, node)...).Error
		if err != nil {
			return err
		}
	}
	return nil
}
