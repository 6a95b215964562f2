package web

import (
	"fmt"
	"net/url"
	"strings"

	"a2aregistry/catalog"
	"a2aregistry/internal/domainlist"
	"a2aregistry/store"
)

// maxAdded is as many as the REST API takes in one request.
const maxAdded = 1000

func domainPath(id string) string { return "/admin/domains/" + url.PathEscape(id) }

type domainRow struct{ store.Domain }

// Crawling reports whether a crawl is under way or due.
func (d domainRow) Crawling() bool { return d.NextAt <= store.Now() }

type domainList struct {
	Domains []domainRow
	Next    string
	// Crawling says that some row is about to change.
	Crawling bool
	// Added counts the lines of the form that were registered, and Refused says
	// why each of the others was not.
	Added   int
	Refused []string
}

func (s *Site) listDomains(v *visit) error { return s.showDomains(v, domainList{}) }

func (s *Site) showDomains(v *visit, list domainList) error {
	rows, err := s.config.Crawler.Domains(v.r.Context(), store.DomainFilter{
		After: v.Get("cursor"), Contains: strings.ToLower(v.Get("q")), Troubled: v.Get("problems") != "", Limit: pageSize + 1,
	})
	if err != nil {
		return err
	}
	if len(rows) > pageSize {
		rows, list.Next = rows[:pageSize], rows[pageSize-1].ID
	}
	for _, row := range rows {
		list.Domains = append(list.Domains, domainRow{row})
		list.Crawling = list.Crawling || domainRow{row}.Crawling()
	}
	return s.render(v, "domains", list)
}

func (s *Site) addDomains(v *visit) error {
	var list domainList
	var typed, refused []string
	refuse := func(text, why string) { refused, list.Refused = append(refused, text), append(list.Refused, why) }

	rows, err := domainlist.Read(strings.NewReader(v.Get("domains")), "")
	if err == nil && len(rows) > maxAdded {
		err = fmt.Errorf("it is over the limit of %d domains; use registry add --file", maxAdded)
	}
	if err != nil {
		v.Problem = told(invalid("the list cannot be used: %v", err))
		return s.showDomains(v, list)
	}
	for _, row := range rows {
		if row.Problem != "" {
			refuse(row.Text, row.Text+": "+row.Problem)
		} else {
			typed = append(typed, row.Text)
		}
	}
	added, err := s.config.Crawler.Add(v.r.Context(), v.Caller.ID, v.Get("approve") != "", typed...)
	if err != nil {
		return err
	}
	for i, one := range added {
		if one.Err != nil {
			refuse(typed[i], one.Err.Error())
		} else {
			list.Added++
		}
	}
	if list.Added == 1 && len(refused) == 0 {
		return v.redirect(domainPath(added[0].DomainID))
	}
	v.Form.Set("domains", strings.Join(refused, "\n")) // what is left to put right
	return s.showDomains(v, list)
}

type domainPage struct {
	domainRow
	catalog.Page
	Fetches   []store.Fetch
	NextFetch int
}

func (s *Site) showDomain(v *visit) error {
	offset, err := v.number("offset")
	if err != nil {
		return err
	}
	var p domainPage
	if p.Domain, err = s.config.Crawler.Domain(v.r.Context(), v.id()); err != nil {
		return err
	}
	if p.Fetches, err = s.config.Crawler.Fetches(v.r.Context(), p.ID, offset, pageSize+1); err != nil {
		return err
	}
	if len(p.Fetches) > pageSize {
		p.Fetches, p.NextFetch = p.Fetches[:pageSize], offset+pageSize
	}
	p.Page = s.config.Catalog.List(v.Caller, catalog.ListQuery{DomainID: p.ID, Limit: pageSize})
	return s.render(v, "domain", p)
}

func (s *Site) refreshDomain(v *visit) error {
	if _, err := s.config.Crawler.Refresh(v.r.Context(), v.id(), false); err != nil {
		return err
	}
	return v.redirect(domainPath(v.id()))
}

func (s *Site) removeDomain(v *visit) error {
	if err := s.config.Crawler.Remove(v.r.Context(), v.Caller.ID, v.id(), v.comment()); err != nil {
		return err
	}
	return v.done("/admin/domains", "remove")
}
