package main

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"a2aregistry/api/rest"
	"a2aregistry/crawler"
	"a2aregistry/internal/client"
)

// shownPerDomain is how many of a domain's agents or fetches fit on a screen.
const shownPerDomain = 30

func (a *app) domainsCommand() *cobra.Command {
	return listing("domains", "domain", "List, show, refresh and remove registered domains", a.domainsListCommand,
		a.domainsShowCommand(), a.domainsRefreshCommand(), a.domainsRemoveCommand())
}

// domainPath locates a domain given by its id, or as it was typed to add.
func domainPath(typed string) string {
	if target, err := crawler.ParseTarget(typed); err == nil {
		typed = target.ID()
	}
	return client.Path("/v1/domains/%s", typed)
}

func completeDomains(ctx context.Context, c *client.Client) (ids []string, err error) {
	var list rest.DomainList
	err = c.Get(ctx, "/v1/domains?limit=1000", &list)
	for _, domain := range list.Domains {
		ids = append(ids, domain.ID+"\t"+domain.URL)
	}
	return ids, err
}

func (a *app) domainsListCommand() *cobra.Command {
	var contains string
	var problems bool
	command := &cobra.Command{
		Use:   "list",
		Short: "List domains, and how their last crawls went",
		Args:  needs(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
			var all rest.DomainList
			query := url.Values{"limit": {"1000"}, "q": {contains}, "problems": {strconv.FormatBool(problems)}}
			for more := true; more; {
				var page rest.DomainList
				if err := c.Get(ctx, client.Query("/v1/domains", query), &page); err != nil {
					return err
				}
				all.Domains, more = append(all.Domains, page.Domains...), page.Next != ""
				query.Set("after", page.Next)
			}
			return a.print(all, func() {
				if len(all.Domains) == 0 {
					a.notef("No domains to show. Register one with: registry add DOMAIN\n")
					return
				}
				var rows [][]string
				for _, domain := range all.Domains {
					rows = append(rows, []string{domain.URL, when(domain.CrawledAt, "never"), when(domain.NextCrawlAt, "now"), domainSummary(domain)})
				}
				a.table([]string{"DOMAIN", "CRAWLED", "NEXT", "RESULT"}, rows)
			})
		}),
	}
	command.Flags().StringVar(&contains, "match", "", "only those with `TEXT` in their URL")
	command.Flags().BoolVar(&problems, "problems", false, "only those whose last crawl had a problem")
	return command
}

// domainSummary says in a line how a domain stands.
func domainSummary(domain rest.Domain) string {
	var parts []string
	if len(domain.States) > 0 {
		parts = append(parts, tally(domain.States))
	}
	switch {
	case domain.Crawling:
		parts = append(parts, "crawling")
	case domain.Error != "":
		parts = append(parts, domain.Error)
	case domain.Problems > 0:
		parts = append(parts, count(int(domain.Problems), "problem"))
	case len(parts) == 0:
		parts = append(parts, "its cards were first found through another domain")
	}
	return strings.Join(parts, "; ")
}

func (a *app) domainsShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show DOMAIN",
		Short:             "Show a domain's agents, and each fetch of its last crawl",
		Args:              needs("DOMAIN"),
		ValidArgsFunction: a.completeWith(completeDomains),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			var shown struct {
				rest.DomainDetail
				rest.FetchList
			}
			if err := c.Get(ctx, domainPath(args[0]), &shown.DomainDetail); err != nil {
				return err
			}
			for more := true; more; {
				const pageSize = 1000
				var page rest.FetchList
				query := url.Values{"limit": {strconv.Itoa(pageSize)}, "offset": {strconv.Itoa(len(shown.Fetches))}}
				if err := c.Get(ctx, client.Query(domainPath(args[0])+"/fetches", query), &page); err != nil {
					return err
				}
				shown.Fetches, more = append(shown.Fetches, page.Fetches...), a.json && len(page.Fetches) == pageSize
			}
			return a.print(shown, func() {
				a.table(nil, [][]string{
					{"Id", shown.ID}, {"Added", when(shown.AddedAt, "") + " by " + shown.AddedBy},
					{"Crawled", when(shown.CrawledAt, "never")}, {"Next", when(shown.NextCrawlAt, "now")},
				})
				a.printf("\n")
				a.printDomain(shown.DomainDetail)
				a.printFetches(shown.Fetches)
			})
		}),
	}
}

func (a *app) printFetches(fetches []rest.Fetch) {
	for i, fetch := range fetches {
		if i == shownPerDomain {
			a.notef("\nThere are more fetches; --json has them all.\n")
			return
		}
		if i == 0 {
			a.printf("\n")
		}
		a.printf("%-13s %-8s %s\n", fetch.Outcome, fetch.Kind, fetch.URL)
		if fetch.Detail != "" && (fetch.Problem || fetch.Outcome != string(crawler.NotFound)) {
			a.printf("%13s since %s: %s\n", "", when(fetch.Since, ""), fetch.Detail)
		}
	}
}

func (a *app) printDomain(domain rest.DomainDetail) {
	a.printf("%s: %s\n", domain.URL, domainSummary(domain.Domain))
	var rows [][]string
	for _, agent := range domain.Agents[:min(len(domain.Agents), shownPerDomain)] {
		state := stateOf(agent)
		if agent.DomainID != domain.ID {
			state += ", belongs to " + agent.DomainID
		}
		rows = append(rows, []string{agent.ID, state, string(agent.Verdict), agent.Name})
	}
	if len(rows) > 0 {
		a.table([]string{"AGENT", "STATE", "VERDICT", "NAME"}, rows)
	}
	if len(rows) < len(domain.Agents) {
		a.notef("And %d more; --json has them all.\n", len(domain.Agents)-len(rows))
	}
}

// printCrawled shows a crawl's result, and fails if it found no card.
func (a *app) printCrawled(domain rest.DomainDetail) error {
	failed := domain.Error != "" && !domain.Crawling
	err := a.print(domain, func() {
		a.printDomain(domain)
		switch {
		case failed:
			a.notef("It stays registered, and is tried again at %s.\n", when(domain.NextCrawlAt, ""))
		case domain.Problems > 0 && !domain.Crawling:
			a.notef("See the problems with: registry domains show %s\n", domain.ID)
		}
		if domain.States["pending"] > 0 {
			a.notef("Pending agents wait for your decision: registry review\n")
		}
	})
	if err == nil && failed {
		return exit(exitFailed, nil)
	}
	return err
}

func (a *app) domainsRefreshCommand() *cobra.Command {
	var force, noWait bool
	command := &cobra.Command{
		Use:               "refresh DOMAIN",
		Short:             "Crawl a domain now",
		Args:              needs("DOMAIN"),
		ValidArgsFunction: a.completeWith(completeDomains),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			var domain rest.DomainDetail
			query := url.Values{"wait": {strconv.FormatBool(!noWait)}, "force": {strconv.FormatBool(force)}}
			progress := a.progress("Crawling %s", args[0])
			err := c.Post(ctx, client.Query(domainPath(args[0])+"/refresh", query), nil, &domain)
			progress.stop()
			if err != nil {
				return err
			}
			return a.printCrawled(domain)
		}),
	}
	command.Flags().BoolVar(&force, "force", false, "download everything, even what the domain says is unchanged")
	command.Flags().BoolVar(&noWait, "no-wait", false, "return without waiting for the crawl")
	return command
}

func (a *app) domainsRemoveCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use:               "remove DOMAIN",
		Short:             "Remove a domain, its agents and their credentials",
		Args:              needs("DOMAIN"),
		ValidArgsFunction: a.completeWith(completeDomains),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			if err := c.Delete(ctx, client.Query(domainPath(args[0]), url.Values{"reason": {reason}})); err != nil {
				return err
			}
			return a.print(map[string]string{"removed": args[0]}, func() { a.printf("Removed %s, its agents and their credentials.\n", args[0]) })
		}),
	}
	command.Flags().StringVar(&reason, "reason", "", "`TEXT` for the audit log")
	return command
}
