package web

import (
	"net/http"
	"time"

	"a2aregistry/catalog"
)

func (v *visit) auditQuery() (query catalog.AuditQuery, err error) {
	query = catalog.AuditQuery{Actor: v.Get("actor"), Action: v.Get("action"), Subject: v.Get("subject")}
	if query.Since, err = v.day("since", 0); err != nil {
		return query, err
	}
	query.Until, err = v.day("until", 1) // the day named is included
	return query, err
}

// day reads a date in UTC, if there is one, and adds some days to it.
func (v *visit) day(name string, later int) (time.Time, error) {
	if v.Get(name) == "" {
		return time.Time{}, nil
	}
	day, err := time.Parse(time.DateOnly, v.Get(name))
	if err != nil {
		return day, invalid("a date is written like 2027-01-31")
	}
	return day.AddDate(0, 0, later), nil
}

func (s *Site) showAudit(v *visit) error {
	query, err := v.auditQuery()
	if err != nil {
		return err
	}
	cursor, err := v.number("cursor")
	if err != nil {
		return err
	}
	query.Cursor, query.Limit = int64(cursor), pageSize
	entries, err := s.config.Catalog.Audit(v.r.Context(), query)
	if err != nil {
		return err
	}
	return s.render(v, "audit", entries)
}

func (s *Site) exportAudit(v *visit) error {
	query, err := v.auditQuery()
	if err != nil {
		return err
	}
	attach(v.w, "audit.csv")
	if err := s.config.Catalog.ExportCSV(v.r.Context(), query, v.w); err != nil {
		s.config.Log.WarnContext(v.r.Context(), "an export of the audit log broke off", "error", err)
		panic(http.ErrAbortHandler) // so that half a log cannot pass for the whole
	}
	return nil
}
