package rest

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/policy"
	"a2aregistry/verify"
)

// Agent is an agent as the caller may see it.
type Agent struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Version     string `json:"version,omitempty"`
	Domain      string `json:"domain"`
	CardURL     string `json:"cardUrl"`
	ProxyURL    string `json:"proxyUrl" doc:"Where to call the agent over A2A."`

	State         policy.State   `json:"state" enum:"active,pending,blocked"`
	Revision      string         `json:"revision" doc:"The live revision or, until one is admitted, the latest seen."`
	Verdict       verify.Verdict `json:"verdict" enum:"verified,partial,unsigned,unverifiable,invalid" doc:"The verdict on revision."`
	VerdictReason string         `json:"verdictReason"`
	Signers       []string       `json:"signers" doc:"Thumbprints of the domain's keys that signed the card."`
	Uncovered     []string       `json:"uncovered" doc:"JSON pointers to what the signature leaves out."`

	Provider        card.Provider         `json:"provider,omitzero"`
	Capabilities    card.Capabilities     `json:"capabilities"`
	Endpoints       []AgentEndpoint       `json:"endpoints"`
	SecuritySchemes []card.SecurityScheme `json:"securitySchemes"`
	Skills          []card.Skill          `json:"skills"`

	Reason       string            `json:"reason,omitempty" doc:"Why the agent is in its state. For admins, like the fields that follow."`
	HeldRevision string            `json:"heldRevision,omitempty" doc:"A change that waits for review."`
	DomainID     string            `json:"domainId,omitempty"`
	ApprovedBy   string            `json:"approvedBy,omitempty"`
	Pins         []string          `json:"pins,omitempty"`
	ConfirmedAt  time.Time         `json:"confirmedAt,omitzero" doc:"Roughly when an authentic card last listed the live endpoints."`
	ChangedAt    time.Time         `json:"changedAt,omitzero"`
	Settings     *catalog.Settings `json:"settings,omitempty"`
	Flags        []catalog.Flag    `json:"flags,omitempty" doc:"Given only when one agent is asked for, like warnings."`
	Warnings     []card.Warning    `json:"warnings,omitempty" doc:"The card's departures from the specification, and faults in its schemas."`
}

// AgentEndpoint is an address in an agent's card.
type AgentEndpoint struct {
	card.Endpoint
	Callable bool `json:"callable" doc:"False for one that neither a signature, an approval nor a rule vouches for."`
}

// AgentList is a page of agents.
type AgentList struct {
	Agents []Agent `json:"agents"`
	Total  int     `json:"total"`
	Next   string  `json:"next,omitempty" doc:"The cursor of the next page."`
}

// AgentOf describes an agent to an admin.
func AgentOf(a *catalog.Agent, publicURL string) Agent {
	described := agentForCaller(a, publicURL)
	described.Reason, described.HeldRevision, described.DomainID = a.Reason, a.HeldRevision(), a.DomainID
	described.ApprovedBy, described.Pins, described.Settings = a.Approver(), a.Pins(), &a.Settings
	described.ConfirmedAt, described.ChangedAt = a.Confirmed(), a.ChangedAt
	return described
}

// AgentFor describes an agent with as much as the caller's role may know.
func AgentFor(caller auth.Caller, a *catalog.Agent, publicURL string) Agent {
	if caller.IsAdmin() {
		return AgentOf(a, publicURL)
	}
	return agentForCaller(a, publicURL)
}

// ProxyURL returns where an agent is called through the registry.
func ProxyURL(publicURL, id string) string {
	return strings.TrimSuffix(publicURL, "/") + "/a2a/agents/" + id
}

func agentForCaller(a *catalog.Agent, publicURL string) Agent {
	described := Agent{
		ID: a.ID, Name: a.Card.Name, Description: a.Card.Description, Version: a.Card.Version,
		Domain: a.Domain, CardURL: a.CardURL, ProxyURL: ProxyURL(publicURL, a.ID),
		State: a.State, Revision: a.Revision, Verdict: a.Verdict,
		Provider: a.Card.Provider, Capabilities: a.Card.Capabilities, SecuritySchemes: a.Card.SecuritySchemes, Skills: a.Card.Skills,
	}
	described.VerdictReason, described.Signers, described.Uncovered = a.Signature()
	for _, endpoint := range a.Card.Endpoints {
		described.Endpoints = append(described.Endpoints, AgentEndpoint{endpoint, slices.Contains(a.Endpoints, endpoint)})
	}
	return described
}

const agentsTag = "Agents"

// AgentPath is the part of an input that names an agent.
type AgentPath struct {
	ID string `path:"id" doc:"The agent's id."`
}

func agentErrors() statuses {
	return statuses{{catalog.ErrNotFound, http.StatusNotFound}, {catalog.ErrNoRevision, http.StatusNotFound}}
}

// Agents registers the routes that show agents and decide on them.
func Agents(api *API, agents *catalog.Catalog, publicURL string) {
	type listInput struct {
		State  policy.State `query:"state" enum:"active,pending,blocked"`
		Domain string       `query:"domain" maxLength:"300" doc:"A registered host, such as acme.com."`
		Cursor string       `query:"cursor" maxLength:"300"`
		Limit  int          `query:"limit" minimum:"1" maximum:"1000" default:"50"`
	}
	handle(api, route{
		ID: "listAgents", Method: http.MethodGet, Path: "/v1/agents", Tag: agentsTag,
		Summary: "List agents", Description: "A caller gets the agents that the policy lets it use. An admin gets all.",
	}, func(_ context.Context, caller auth.Caller, in *listInput) (AgentList, error) {
		page := agents.List(caller, catalog.ListQuery{After: in.Cursor, Limit: in.Limit, State: in.State, Domain: in.Domain})
		list := AgentList{Total: page.Total, Next: page.Next}
		for _, a := range page.Agents {
			list.Agents = append(list.Agents, AgentFor(caller, a, publicURL))
		}
		return list, nil
	})

	handle(api, route{
		ID: "getAgent", Method: http.MethodGet, Path: "/v1/agents/{id}", Tag: agentsTag,
		Summary: "Show an agent", Errors: agentErrors(),
	}, func(ctx context.Context, caller auth.Caller, in *AgentPath) (Agent, error) {
		a, err := agents.Inspect(caller, in.ID)
		if err != nil {
			return Agent{}, err
		}
		described := AgentFor(caller, a, publicURL)
		if !caller.IsAdmin() {
			return described, nil
		}
		if described.Flags, err = agents.Flags(ctx, a); err != nil {
			return Agent{}, err
		}
		described.Warnings, err = agents.Warnings(ctx, a)
		return described, err
	})

	type cardInput struct {
		AgentPath
		Revision string `query:"revision" doc:"For admins: a held or earlier revision."`
	}
	handleRaw(api, route{
		ID: "getAgentCard", Method: http.MethodGet, Path: "/v1/agents/{id}/card", Tag: agentsTag,
		Summary: "Get the publisher's card", Description: "The bytes are as they were fetched, so the publisher's signature still verifies.",
		Errors: agentErrors(), Produces: map[string]any{"application/json": map[string]any{}},
	}, func(ctx context.Context, caller auth.Caller, in *cardInput, w http.ResponseWriter) error {
		raw, err := agents.CardBytes(ctx, caller, in.ID, in.Revision)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		_, err = w.Write(raw)
		return err
	})

	agentHistory(api, agents)
	agentDecisions(api, agents, publicURL)
}

func agentHistory(api *API, agents *catalog.Catalog) {
	type historyInput struct {
		AgentPath
		AuditPaging
	}
	handle(api, route{
		ID: "getAgentHistory", Method: http.MethodGet, Path: "/v1/agents/{id}/history", Tag: agentsTag, Admin: true,
		Summary: "Show an agent's revisions and what happened to them", Errors: agentErrors(),
	}, func(ctx context.Context, _ auth.Caller, in *historyInput) (catalog.History, error) {
		return agents.History(ctx, in.ID, in.Cursor, in.Limit)
	})

	type diffInput struct {
		AgentPath
		From string `query:"from" required:"true"`
		To   string `query:"to" required:"true"`
	}
	handle(api, route{
		ID: "diffAgent", Method: http.MethodGet, Path: "/v1/agents/{id}/diff", Tag: agentsTag, Admin: true,
		Summary: "Compare two revisions", Errors: agentErrors(),
	}, func(ctx context.Context, _ auth.Caller, in *diffInput) (catalog.Diff, error) {
		return agents.Diff(ctx, in.ID, in.From, in.To)
	})
}
