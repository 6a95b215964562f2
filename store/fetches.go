package store

import "slices"

// Fetch is the latest outcome of fetching one URL for a domain. The row is
// written only when something in it changes.
type Fetch struct {
	DomainID string
	URL      string
	Kind     string
	Outcome  string
	Detail   string
	// Problem is false for a success, and for a miss that is to be expected.
	Problem bool
	// Since is when the outcome became what it is.
	Since Millis
	// Found says that the URL has given a readable document at some time.
	Found bool
	// MaxAge is the document's lifetime in seconds, or -1 if it stated none.
	MaxAge       int64
	ETag         string `gorm:"column:etag"`
	LastModified string
	// Body is kept only if it may have to stand in for a reply. Digest is its
	// hash, and is empty if there is none.
	Digest string
	Body   []byte
}

// Fetches returns all of a domain's fetches, with or without their bodies.
func (q Queries) Fetches(domainID string, bodies bool) ([]Fetch, error) {
	query := q.orm.Where("domain_id = ?", domainID)
	if !bodies {
		query = query.Omit("body")
	}
	var fetches []Fetch
	err := query.Find(&fetches).Error
	return fetches, err
}

// FetchPage returns some of a domain's fetches, problems first, without their bodies.
func (q Queries) FetchPage(domainID string, offset, limit int) ([]Fetch, error) {
	var fetches []Fetch
	err := q.orm.Omit("body").Where("domain_id = ?", domainID).Order("problem DESC, url, kind").Offset(offset).Limit(limit).Find(&fetches).Error
	return fetches, err
}

// FetchBody returns the body kept for a fetch, or nil.
func (q Queries) FetchBody(f Fetch) ([]byte, error) {
	var row struct{ Body []byte }
	err := q.orm.Raw("SELECT body FROM fetches WHERE domain_id = ? AND url = ? AND kind = ?", f.DomainID, f.URL, f.Kind).Scan(&row).Error
	return row.Body, err
}

// PutFetches inserts or replaces fetches, of which no two may have the same key.
func (q Queries) PutFetches(fetches []Fetch) error {
	for chunk := range slices.Chunk(fetches, rowsPerStatement) {
		args := make([]any, 0, 13*len(chunk))
		for _, f := range chunk {
			args = append(args, f.DomainID, f.URL, f.Kind, f.Outcome, f.Detail, f.Problem, f.Since, f.Found, f.MaxAge, f.ETag, f.LastModified, f.Digest, f.Body)
		}
		err := q.orm.Exec(`INSERT INTO fetches (domain_id, url, kind, outcome, detail, problem, since, found, max_age, etag, last_modified, digest, body)
			VALUES `+repeatRow("(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", len(chunk))+`
			ON CONFLICT (domain_id, url, kind) DO UPDATE SET outcome = excluded.outcome, detail = excluded.detail,
				problem = excluded.problem, since = excluded.since, found = excluded.found, max_age = excluded.max_age,
				etag = excluded.etag, last_modified = excluded.last_modified, digest = excluded.digest, body = excluded.body`, args...).Error
		if err != nil {
			return err
		}
	}
	return nil
}

// DeleteFetches deletes fetches by their keys.
func (q Queries) DeleteFetches(fetches []Fetch) error {
	for _, f := range fetches {
		if err := q.orm.Exec("DELETE FROM fetches WHERE domain_id = ? AND url = ? AND kind = ?", f.DomainID, f.URL, f.Kind).Error; err != nil {
			return err
		}
	}
	return nil
}
