package rest

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/internal/problem"
	"a2aregistry/policy"
)

// PolicyText is the content of a policy file.
type PolicyText struct {
	Text string `json:"text" doc:"The policy file, in YAML."`
}

// Policy registers the routes that show, try and load the policy.
func Policy(api *API, agents *catalog.Catalog, tokens *auth.Tokens) {
	const (
		tag = "Policy"
		// Quotes and line ends double when YAML is carried in a JSON string.
		maxBody = 2*policy.MaxBytes + 1024
	)
	type textInput struct{ Body PolicyText }

	handle(api, route{
		ID: "getPolicy", Method: http.MethodGet, Path: "/v1/policy", Tag: tag, Admin: true,
		Summary: "Show the policy in force",
	}, func(context.Context, auth.Caller, *none) (catalog.PolicyStatus, error) {
		return agents.Policy(), nil
	})

	handle(api, route{
		ID: "applyPolicy", Method: http.MethodPut, Path: "/v1/policy", Tag: tag, Admin: true, MaxBodyBytes: maxBody,
		Summary: "Put a policy in force", Description: "For a server that was started without --policy.",
		Errors: statuses{{catalog.ErrPolicyFromFile, http.StatusConflict}},
	}, func(ctx context.Context, caller auth.Caller, in *textInput) (catalog.PolicyStatus, error) {
		err := agents.ApplyPolicy(ctx, caller.ID, []byte(in.Body.Text))
		return agents.Policy(), policyProblem(err)
	})

	handle(api, route{
		ID: "reloadPolicy", Method: http.MethodPost, Path: "/v1/policy/reload", Tag: tag, Admin: true,
		Summary: "Read the policy file now", Description: "If it has mistakes, the last good policy stays in force.",
		Errors: statuses{{catalog.ErrNoPolicyFile, http.StatusConflict}},
	}, func(ctx context.Context, caller auth.Caller, _ *none) (catalog.PolicyStatus, error) {
		err := agents.ReloadPolicy(ctx, caller.ID)
		return agents.Policy(), policyProblem(err)
	})

	handle(api, route{
		ID: "checkPolicy", Method: http.MethodPost, Path: "/v1/policy/check", Tag: tag, Admin: true, MaxBodyBytes: maxBody,
		Summary: "Show who would gain or lose what under a policy", Description: "Nothing changes.",
	}, func(ctx context.Context, _ auth.Caller, in *textInput) (catalog.Impact, error) {
		callers, err := tokenHolders(ctx, tokens)
		if err != nil {
			return catalog.Impact{}, err
		}
		impact, err := agents.WhatIf(ctx, []byte(in.Body.Text), callers)
		return impact, policyProblem(err)
	})

	type explainInput struct {
		Agent  string   `query:"agent" required:"true"`
		Caller string   `query:"caller" doc:"A caller's id. Leave it out to ask about groups alone."`
		Groups []string `query:"group,explode" doc:"The caller's groups. The default is those of its newest token."`
	}
	handle(api, route{
		ID: "explainPolicy", Method: http.MethodGet, Path: "/v1/policy/explain", Tag: tag, Admin: true,
		Summary: "Say which rule decides for a caller and an agent", Errors: agentErrors(),
	}, func(ctx context.Context, _ auth.Caller, in *explainInput) (catalog.Explanation, error) {
		holders, err := tokenHolders(ctx, tokens)
		if err != nil {
			return catalog.Explanation{}, err
		}
		caller := auth.Caller{ID: in.Caller, Role: auth.RoleCaller, Groups: in.Groups}
		if at := slices.IndexFunc(holders, func(c auth.Caller) bool { return c.ID == in.Caller }); at >= 0 && len(in.Groups) == 0 {
			caller = holders[at]
		}
		return agents.Explain(caller, in.Agent)
	})

	handleRaw(api, route{
		ID: "getPolicySchema", Method: http.MethodGet, Path: "/v1/policy/schema", Tag: tag,
		Summary: "Get the JSON Schema of a policy file", Produces: map[string]any{"application/json": map[string]any{}},
	}, func(_ context.Context, _ auth.Caller, _ *none, w http.ResponseWriter) error {
		w.Header().Set("Content-Type", "application/json")
		_, err := w.Write(policy.Schema())
		return err
	})
}

// tokenHolders returns whom each valid token signs in as, the newest first.
func tokenHolders(ctx context.Context, tokens *auth.Tokens) ([]auth.Caller, error) {
	all, err := tokens.List(ctx)
	slices.SortStableFunc(all, func(a, b auth.Token) int { return b.CreatedAt.Compare(a.CreatedAt) })
	var callers []auth.Caller
	for _, token := range all {
		if token.Valid(time.Now()) {
			callers = append(callers, auth.Caller{ID: token.Name, Role: token.Role, Groups: token.Groups})
		}
	}
	return callers, err
}

// policyProblem tells the author of a policy about its mistakes.
func policyProblem(err error) error {
	mistakes, ok := errors.AsType[policy.Problems](err)
	if !ok {
		return err
	}
	refusal := problem.New(http.StatusUnprocessableEntity, "the policy has mistakes, and the one in force stays:\n%v", mistakes)
	refusal.Data = map[string]any{"problems": mistakes}
	return refusal
}
