package rest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/crawler"
	"a2aregistry/store"
)

const domainsTag = "Domains"

// Domain is a registered origin or card URL, and how its last crawl went.
type Domain struct {
	ID          string         `json:"id"`
	URL         string         `json:"url" doc:"The origin, or the URL of the one card."`
	SingleCard  bool           `json:"singleCard"`
	Crawling    bool           `json:"crawling" doc:"A crawl is under way or due."`
	Outcome     string         `json:"outcome,omitempty" doc:"ok if the last crawl found a card, and otherwise the class of its failure."`
	Error       string         `json:"error,omitempty" doc:"Why the last crawl found no card."`
	Problems    int64          `json:"problems" doc:"How many of the last crawl's fetches failed."`
	Failures    int64          `json:"failures" doc:"How many crawls in a row found no card."`
	States      map[string]int `json:"states" doc:"How many of its agents are in each state."`
	AddedBy     string         `json:"addedBy"`
	AddedAt     time.Time      `json:"addedAt"`
	CrawledAt   time.Time      `json:"crawledAt,omitzero"`
	NextCrawlAt time.Time      `json:"nextCrawlAt,omitzero"`
}

// DomainDetail is a domain with its agents, in every state.
type DomainDetail struct {
	Domain
	New    bool    `json:"new,omitempty" doc:"This request registered it."`
	Agents []Agent `json:"agents" doc:"One with another domainId was found there first, and is not removed with this domain."`
}

// DomainList is a page of domains.
type DomainList struct {
	Domains []Domain `json:"domains"`
	Next    string   `json:"next,omitempty" doc:"Pass it as after to get the next page."`
}

// DomainImport asks for many domains to be registered.
type DomainImport struct {
	Domains []string `json:"domains" minItems:"1" maxItems:"1000"`
	Approve bool     `json:"approve,omitempty" doc:"Approve the agents that each first crawl finds."`
}

// ImportedDomain is what became of one item of a DomainImport.
type ImportedDomain struct {
	New    bool    `json:"new"`
	Domain *Domain `json:"domain,omitempty"`
	Error  string  `json:"error,omitempty" doc:"Why it was not registered."`
}

// ImportedDomains answers a DomainImport, item for item.
type ImportedDomains struct {
	Results []ImportedDomain `json:"results"`
}

// Fetch is the outcome of one fetch in a domain's last crawl.
type Fetch struct {
	URL     string    `json:"url"`
	Kind    string    `json:"kind" enum:"card,catalog,keys,schema,extended-card"`
	Outcome string    `json:"outcome"`
	Detail  string    `json:"detail,omitempty"`
	Problem bool      `json:"problem" doc:"False for a success, and for a miss that is to be expected."`
	Since   time.Time `json:"since" doc:"When the outcome became what it is."`
}

// FetchList is a page of fetches.
type FetchList struct {
	Fetches []Fetch `json:"fetches"`
}

// domainRoutes serves /v1/domains.
type domainRoutes struct {
	crawler   *crawler.Crawler
	catalog   *catalog.Catalog
	publicURL string
}

// Domains registers the routes that manage what is crawled.
func Domains(api *API, crawl *crawler.Crawler, cat *catalog.Catalog, publicURL string) {
	d := domainRoutes{crawl, cat, publicURL}
	admin := func(id, method, path, summary, description string) route {
		return route{
			ID: id, Method: method, Path: "/v1/domains" + path, Tag: domainsTag, Admin: true, Summary: summary, Description: description,
			Errors: statuses{
				{crawler.ErrBadTarget, http.StatusUnprocessableEntity},
				{crawler.ErrNoSuchDomain, http.StatusNotFound},
				{crawler.ErrStopped, http.StatusServiceUnavailable},
			},
		}
	}
	handle(api, admin("addDomain", http.MethodPost, "", "Register a domain or a card's URL",
		"Adding one again changes nothing, except that it is crawled anew if it has never had a card."), d.add)
	many := admin("importDomains", http.MethodPost, "", "Register many domains", "One that is refused costs no other.")
	many.Path = "/v1/imports" // under /v1/domains it would also be a domain's id
	handle(api, many, d.addMany)
	handle(api, admin("listDomains", http.MethodGet, "", "List domains", ""), d.list)
	handle(api, admin("getDomain", http.MethodGet, "/{id}", "Show a domain and its agents", ""), d.get)
	handle(api, admin("listFetches", http.MethodGet, "/{id}/fetches", "List the fetches of the last crawl", "Problems come first."), d.fetches)
	handle(api, admin("refreshDomain", http.MethodPost, "/{id}/refresh", "Crawl a domain now", "The domain is always asked again for its cards and keys."), d.refresh)
	handle(api, admin("removeDomain", http.MethodDelete, "/{id}", "Remove a domain, its agents and their credentials", ""), d.remove)
}

func (d domainRoutes) add(ctx context.Context, caller auth.Caller, in *struct {
	Wait bool `query:"wait" doc:"Answer once the crawl is over and its agents can be found."`
	Body struct {
		Domain  string `json:"domain" doc:"A domain, or the URL of one card." example:"acme.example"`
		Approve bool   `json:"approve,omitempty" doc:"Approve the agents that the first crawl finds."`
	}
}) (DomainDetail, error) {
	added, err := d.crawler.Add(ctx, caller.ID, in.Body.Approve, in.Body.Domain)
	if err != nil {
		return DomainDetail{}, err
	}
	if added[0].Err != nil {
		return DomainDetail{}, added[0].Err
	}
	detail, err := d.detail(ctx, added[0].Ticket, in.Wait)
	detail.New = added[0].New
	return detail, err
}

func (d domainRoutes) addMany(ctx context.Context, caller auth.Caller, in *struct {
	Wait bool `query:"wait" doc:"Answer once every crawl is over."`
	Body DomainImport
}) (reply ImportedDomains, err error) {
	added, err := d.crawler.Add(ctx, caller.ID, in.Body.Approve, in.Body.Domains...)
	if err != nil {
		return reply, err
	}
	var tickets []crawler.Ticket
	for _, one := range added {
		if in.Wait && one.Err == nil {
			tickets = append(tickets, one.Ticket)
		}
	}
	if err := d.crawler.Wait(ctx, tickets...); err != nil {
		return reply, err
	}
	for _, one := range added {
		var row store.Domain
		if err = one.Err; err == nil {
			row, err = d.crawler.Domain(ctx, one.DomainID)
		}
		switch {
		case err == nil:
			reply.Results = append(reply.Results, ImportedDomain{New: one.New, Domain: new(d.summary(row))})
		case one.Err != nil || errors.Is(err, crawler.ErrNoSuchDomain):
			reply.Results = append(reply.Results, ImportedDomain{Error: err.Error()})
		default:
			return reply, err
		}
	}
	return reply, nil
}

func (d domainRoutes) list(ctx context.Context, _ auth.Caller, in *struct {
	After    string `query:"after" doc:"The next of the page before."`
	Limit    int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
	Contains string `query:"q" maxLength:"2000" doc:"Only those with this in their URL."`
	Problems bool   `query:"problems" doc:"Only those whose last crawl had a problem."`
}) (list DomainList, err error) {
	rows, err := d.crawler.Domains(ctx, store.DomainFilter{After: in.After, Limit: in.Limit + 1, Contains: strings.ToLower(in.Contains), Troubled: in.Problems})
	if len(rows) > in.Limit {
		rows, list.Next = rows[:in.Limit], rows[in.Limit-1].ID
	}
	for _, row := range rows {
		list.Domains = append(list.Domains, d.summary(row))
	}
	return list, err
}

func (d domainRoutes) get(ctx context.Context, _ auth.Caller, in *struct {
	ID string `path:"id"`
}) (DomainDetail, error) {
	return d.detail(ctx, crawler.Ticket{DomainID: in.ID}, false)
}

func (d domainRoutes) fetches(ctx context.Context, _ auth.Caller, in *struct {
	ID     string `path:"id"`
	Offset int    `query:"offset" minimum:"0" maximum:"1000000"`
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}) (list FetchList, err error) {
	rows, err := d.crawler.Fetches(ctx, in.ID, in.Offset, in.Limit)
	for _, f := range rows {
		list.Fetches = append(list.Fetches, Fetch{URL: f.URL, Kind: f.Kind, Outcome: f.Outcome, Detail: f.Detail, Problem: f.Problem, Since: f.Since.Time()})
	}
	return list, err
}

func (d domainRoutes) refresh(ctx context.Context, _ auth.Caller, in *struct {
	ID    string `path:"id"`
	Wait  bool   `query:"wait" doc:"Answer once the crawl is over and its agents can be found."`
	Force bool   `query:"force" doc:"Download everything, without If-None-Match or If-Modified-Since."`
}) (DomainDetail, error) {
	ticket, err := d.crawler.Refresh(ctx, in.ID, in.Force)
	if err != nil {
		return DomainDetail{}, err
	}
	return d.detail(ctx, ticket, in.Wait)
}

func (d domainRoutes) remove(ctx context.Context, caller auth.Caller, in *struct {
	ID     string `path:"id"`
	Reason string `query:"reason" maxLength:"1000" doc:"For the audit log."`
}) (none, error) {
	return none{}, d.crawler.Remove(ctx, caller.ID, in.ID, in.Reason)
}

func (d domainRoutes) detail(ctx context.Context, ticket crawler.Ticket, wait bool) (DomainDetail, error) {
	if wait {
		if err := d.crawler.Wait(ctx, ticket); err != nil {
			return DomainDetail{}, err
		}
	}
	row, err := d.crawler.Domain(ctx, ticket.DomainID)
	if err != nil {
		return DomainDetail{}, err
	}
	detail := DomainDetail{Domain: d.summary(row)}
	agents, err := d.crawler.Agents(ctx, row)
	for _, agent := range agents {
		detail.Agents = append(detail.Agents, AgentOf(agent, d.publicURL))
	}
	return detail, err
}

func (d domainRoutes) summary(row store.Domain) Domain {
	domain := Domain{
		ID: row.ID, URL: row.URL, SingleCard: row.URL != row.Origin, Crawling: row.NextAt <= store.Now(),
		Outcome: row.Outcome, Error: row.Detail, Problems: row.Problems, Failures: row.Failures, States: map[string]int{},
		AddedBy: row.AddedBy, AddedAt: row.AddedAt.Time(), CrawledAt: row.CrawledAt.Time(),
	}
	if !domain.Crawling {
		domain.NextCrawlAt = row.NextAt.Time()
	}
	for _, agent := range d.catalog.InDomain(row.ID) {
		domain.States[string(agent.State)]++
	}
	return domain
}
