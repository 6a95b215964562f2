package store

import (
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// Urgent is a Domain.NextAt that comes before every scheduled crawl.
const Urgent Millis = 1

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
