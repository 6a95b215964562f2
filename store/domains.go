package store

import (
	"slices"
	"strings"
)

// rowsPerStatement keeps a statement well under both databases' limits on parameters.
const rowsPerStatement = 200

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

// DomainIDsReaching lists the domain of an agent, and the domains whose crawls
// fetch from an origin. Either may be empty.
func (q Queries) DomainIDsReaching(agentID, origin string) ([]string, error) {
	var ids []string
	err := q.orm.Raw(`SELECT domain_id FROM agents WHERE id = ? UNION SELECT id FROM domains WHERE origin = ?
		UNION SELECT domain_id FROM fetches WHERE SUBSTR(url, 1, ?) = ?`, agentID, origin, len(origin)+1, origin+"/").Scan(&ids).Error
	return ids, err
}

// DeleteDomain deletes a domain and its fetches, or returns [ErrNotFound].
func (q Queries) DeleteDomain(id string) error {
	result := q.orm.Delete(&Domain{}, "id = ?", id)
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrNotFound
	}
	return result.Error
}
