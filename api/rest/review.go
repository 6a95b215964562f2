package rest

import (
	"cmp"
	"context"
	"net/http"

	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/policy"
)

const reviewTag = "Review"

// Remark is an admin's reason for a decision.
type Remark struct {
	Comment string `json:"comment,omitempty" maxLength:"1000" doc:"For the audit log."`
}

// Ruling names the revision that an admin approves or rejects.
type Ruling struct {
	Revision string `json:"revision" minLength:"1" doc:"The agent's revision or heldRevision."`
	Evidence string `json:"evidence,omitempty" doc:"From the review. With it, the ruling fails if the card has been signed anew since."`
	Remark
}

// Review registers the routes that list what waits for an admin.
func Review(api *API, agents *catalog.Catalog) {
	type listInput struct {
		Cursor string `query:"cursor" maxLength:"300"`
		Limit  int    `query:"limit" minimum:"1" maximum:"100" default:"20"`
	}
	handle(api, route{
		ID: "listReviews", Method: http.MethodGet, Path: "/v1/review", Tag: reviewTag, Admin: true,
		Summary: "List what is pending or held",
	}, func(ctx context.Context, _ auth.Caller, in *listInput) (catalog.ReviewPage, error) {
		return agents.Reviews(ctx, in.Cursor, in.Limit)
	})

	handle(api, route{
		ID: "getReview", Method: http.MethodGet, Path: "/v1/review/{id}", Tag: reviewTag, Admin: true,
		Summary: "Show what waits for one agent",
		Errors:  append(agentErrors(), statuses{{catalog.ErrNothingToReview, http.StatusNotFound}}...),
	}, func(ctx context.Context, _ auth.Caller, in *AgentPath) (catalog.Review, error) {
		return agents.Review(ctx, in.ID)
	})
}

func agentDecisions(api *API, agents *catalog.Catalog, publicURL string) {
	describe := func(a *catalog.Agent, err error) (Agent, error) {
		if err != nil {
			return Agent{}, err
		}
		return AgentOf(a, publicURL), nil
	}
	decision := func(verb, summary, description string) route {
		return route{
			ID: verb + "Agent", Method: http.MethodPost, Path: "/v1/agents/{id}/" + verb, Tag: reviewTag, Admin: true,
			Summary: summary, Description: description,
			Errors: append(agentErrors(), statuses{{policy.ErrRefused, http.StatusConflict}}...),
		}
	}

	type rulingInput struct {
		AgentPath
		Body Ruling
	}
	rule := func(r route, act func(context.Context, string, policy.Ruling) (*catalog.Agent, error)) {
		handle(api, r, func(ctx context.Context, caller auth.Caller, in *rulingInput) (Agent, error) {
			return describe(act(ctx, in.ID, policy.Ruling{Admin: caller.ID, Revision: in.Body.Revision, Evidence: in.Body.Evidence, Comment: in.Body.Comment}))
		})
	}
	rule(decision("approve", "Approve a revision", "It goes live, its keys are pinned, and a block is lifted. The policy still applies."), agents.Approve)
	rule(decision("reject", "Reject a revision", "It stays rejected when it is fetched again. A live revision keeps serving."), agents.Reject)

	type remarkInput struct {
		AgentPath
		Body *Remark
	}
	toggle := func(r route, act func(ctx context.Context, admin, id, comment string) (*catalog.Agent, error)) {
		handle(api, r, func(ctx context.Context, caller auth.Caller, in *remarkInput) (Agent, error) {
			return describe(act(ctx, caller.ID, in.ID, cmp.Or(in.Body, &Remark{}).Comment))
		})
	}
	toggle(decision("block", "Block an agent", "New messages stop at once. Its tasks can still be read and cancelled."), agents.Block)
	toggle(decision("unblock", "Lift an admin's block", "This approves nothing."), agents.Unblock)

	type settingsInput struct {
		AgentPath
		Body catalog.Settings
	}
	handle(api, route{
		ID: "configureAgent", Method: http.MethodPut, Path: "/v1/agents/{id}/settings", Tag: agentsTag, Admin: true,
		Summary: "Change how an agent is called", Errors: agentErrors(),
	}, func(ctx context.Context, caller auth.Caller, in *settingsInput) (Agent, error) {
		return describe(agents.Configure(ctx, caller.ID, in.ID, in.Body))
	})
}
