package rest

import (
	"context"
	"net/http"

	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/crawler"
	"a2aregistry/index"
)

// RegistryStatus says what a registry holds, and what it is busy with.
type RegistryStatus struct {
	Agents   int        `json:"agents" doc:"Active agents. A caller is told of those that it may see."`
	Skills   int        `json:"skills" doc:"Their skills."`
	Crawling int        `json:"crawling" doc:"Fetches under way or due. Only admins are told."`
	Indexing int        `json:"indexing" doc:"Skills that are not yet fully indexed. Only admins are told."`
	Semantic index.Mode `json:"semantic" enum:"off,loading,ready,failed" doc:"Whether search goes by meaning too. Keyword search works in every mode."`
	Model    string     `json:"model,omitempty"`
	Problem  string     `json:"problem,omitempty" doc:"Why the model failed to load. Only admins are told."`
}

// Status registers the route that reports on the registry.
func Status(api *API, agents *catalog.Catalog, crawls *crawler.Crawler, skills *index.Index) {
	handle(api, route{
		ID: "getStatus", Method: http.MethodGet, Path: "/v1/status", Tag: "Status",
		Summary: "Show what the registry holds and is busy with",
	}, func(ctx context.Context, caller auth.Caller, _ *none) (status RegistryStatus, err error) {
		// Work moves from the crawler to the index, so in this order none is missed.
		if caller.IsAdmin() {
			status.Crawling, err = crawls.Crawling(ctx)
		}
		indexed := skills.Status()
		status.Semantic = indexed.Semantic
		if !caller.IsAdmin() {
			status.Agents, status.Skills = agents.Count(caller)
			return status, nil
		}
		status.Agents, status.Skills = agents.Totals()
		status.Indexing, status.Model, status.Problem = indexed.Pending, indexed.Model, indexed.Error
		return status, err
	})
}
