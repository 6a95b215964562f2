package crawler

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/policy"
	"a2aregistry/store"
)

// extendedTimeout is the time limit of any other card.
const extendedTimeout = 20 * time.Second

// extendable reports whether a finding's card offers an extended one that the
// registry has a credential for.
func (c *crawl) extendable(finding catalog.Finding) bool {
	if finding.Card == nil || !finding.Card.Capabilities.ExtendedCard || c.config.Extended == nil || c.config.Vault == nil {
		return false
	}
	agent := cmp.Or(c.agents[finding.CardURL], &catalog.Agent{ID: catalog.AgentID(finding.CardURL), CardURL: finding.CardURL, Card: finding.Card})
	for _, endpoint := range slices.Concat(agent.Endpoints, finding.Card.Endpoints) {
		if c.grantFor(agent, endpoint).Key() != "" {
			return true
		}
	}
	c.survey.journal.record(fetchKey{KindExtended, finding.CardURL}, failedFetch(noLogin(finding.CardURL), false))
	return false
}

func (c *crawl) grantFor(agent *catalog.Agent, endpoint card.Endpoint) credential.Grant {
	return c.config.Vault.ForCrawl(credential.Target{AgentID: agent.ID, Card: agent.Card, CardURL: agent.CardURL, URL: endpoint.URL})
}

func noLogin(cardURL string) *Failure {
	return fail(Skipped, cardURL, "the extended card needs a login; store one with `registry credential add`")
}

// extend fetches the extended cards, and hands their findings in again with them.
func (c *crawl) extend(ctx, fetching context.Context) {
	var workers errgroup.Group
	workers.SetLimit(requestsPerOrigin)
	for _, finding := range c.extended {
		workers.Go(func() error {
			row := store.Fetch{Outcome: string(OK), MaxAge: noMaxAge}
			if failure := c.fetchExtended(fetching, &finding); failure != nil {
				row = failedFetch(failure, failure.Outcome != Skipped)
			} else {
				c.hand(ctx, finding)
			}
			c.survey.journal.record(fetchKey{KindExtended, finding.CardURL}, row)
			return nil
		})
	}
	_ = workers.Wait() // The workers journal their own failures.
}

// fetchExtended asks the live revision's endpoints, never the fetched card's:
// a credential goes only where the policy admitted.
func (c *crawl) fetchExtended(ctx context.Context, finding *catalog.Finding) *Failure {
	agent, err := c.config.Catalog.Admitted(catalog.AgentID(finding.CardURL))
	if err != nil || agent.State != policy.Active || agent.DomainID != c.domain.ID {
		return fail(Skipped, finding.CardURL, "the extended card is asked for once the agent is active")
	}
	var first *Failure
	for _, endpoint := range agent.Endpoints {
		grant := c.grantFor(agent, endpoint)
		if grant.Key() == "" {
			continue
		}
		failure := c.askExtended(ctx, finding, endpoint, agent.Reach, grant)
		if failure == nil {
			return nil
		}
		first = cmp.Or(first, failure)
	}
	return cmp.Or(first, noLogin(finding.CardURL))
}

func (c *crawl) askExtended(ctx context.Context, finding *catalog.Finding, endpoint card.Endpoint, reach outbound.Reach, grant credential.Grant) *Failure {
	origin := endpoint.URL // A gRPC address may be no URL.
	if u, err := url.Parse(origin); err == nil && u.Host != "" {
		origin = outbound.Origin(u)
	}
	leave, err := c.origins.enter(ctx, origin)
	if err != nil {
		return outOfTime(finding.CardURL)
	}
	asking, cancel := context.WithTimeout(ctx, extendedTimeout)
	raw, err := c.config.Extended(asking, endpoint, reach, grant)
	cancel()
	leave()
	if outbound.NotSent(err) || errors.Is(err, context.DeadlineExceeded) {
		return networkFailure(finding.CardURL, err)
	}
	if err != nil {
		return fail(BadStatus, finding.CardURL, "the agent did not send its extended card: "+err.Error())
	}
	extended, _, err := card.Parse(raw)
	if err != nil {
		return failureOf(finding.CardURL, err)
	}
	location, _ := url.Parse(finding.CardURL) // It has been fetched.
	c.survey.bundleSchemas(ctx, extended, finding.CardURL, &document{location: location, reach: reach, login: grant.Key()})
	finding.Extended, finding.Credential = extended, grant.Key()
	return nil
}
