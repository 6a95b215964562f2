package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"a2aregistry/api/rest"
	"a2aregistry/index"
	"a2aregistry/internal/client"
)

// maxPayloadBytes is the size of request that the search route takes.
const maxPayloadBytes = 1 << 20

func (a *app) searchCommand() *cobra.Command {
	var request rest.SearchRequest
	var payload, task string
	command := &cobra.Command{
		Use:   "search [WORDS...]",
		Short: "Find skills by meaning, filter or schema",
		Long:  "Find skills by meaning, filter or schema. Without words it lists the skills that pass the filters. It exits with 4 when nothing matches.",
		Example: `  registry search reconcile supplier invoices
  registry search --tag finance --input-field customer_id:string
  registry search --payload order.json
  registry search --after acme.com/summarise write a report`,
		Args: cobra.ArbitraryArgs,
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) (err error) {
			request.Text = strings.Join(args, " ")
			if request.Payload, err = a.readPayload(payload); err != nil {
				return err
			}
			if request.Artifact, err = lastArtifact(ctx, c, task); err != nil {
				return err
			}
			var found rest.SearchResults
			if err := c.Post(ctx, "/v1/search", request, &found); err != nil {
				return err
			}
			if err := a.print(found, func() { a.printResults(request, found) }); err != nil || found.Total > 0 {
				return err
			}
			return exit(exitNotFound, nil)
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	defineFilterFlags(command, &request.Filter)
	flags.StringVar(&payload, "payload", "", "only skills that accept the JSON in this `FILE`, or - for standard input")
	flags.StringVar(&request.After, "after", "", "only skills that can take the output of this `AGENT/SKILL`")
	flags.StringVar(&task, "task", "", "only skills that can take the last artifact of the task with this `ID`")
	flags.BoolVar(&request.OnePerAgent, "one-per-agent", false, "show only the best skill of each agent")
	flags.BoolVar(&request.Facets, "facets", false, "count the commonest filter values among the matches")
	flags.IntVar(&request.Limit, "limit", index.DefaultLimit, "show at most `N` skills")
	flags.IntVar(&request.Offset, "offset", 0, "skip the first `N` skills")
	command.MarkFlagsMutuallyExclusive("payload", "after", "task")
	return command
}

// defineFilterFlags adds the flags that narrow a search. Each can be repeated.
func defineFilterFlags(command *cobra.Command, filter *index.Filter) {
	flags := command.Flags()
	flags.StringArrayVar(&filter.Tags, "tag", nil, "only skills with this `TAG`")
	flags.StringArrayVar(&filter.InputModes, "input-mode", nil, "only skills that take this media `TYPE`, such as image/*")
	flags.StringArrayVar(&filter.OutputModes, "output-mode", nil, "only skills that produce this media `TYPE`")
	flags.StringArrayVar(&filter.InputFields, "input-field", nil, "only skills whose input has this `FIELD`: name, a.path or path:type")
	flags.StringArrayVar(&filter.OutputFields, "output-field", nil, "only skills whose output has this `FIELD`")
	flags.StringArrayVar(&filter.Capabilities, "capability", nil, "only agents with this `CAPABILITY`")
	flags.StringArrayVar(&filter.SecuritySchemes, "security-scheme", nil, "only agents with this `KIND` of security")
	flags.StringArrayVar(&filter.Providers, "provider", nil, "only agents of this `ORGANISATION`")
	flags.StringArrayVar(&filter.Domains, "domain", nil, "only agents of this `DOMAIN`")
	completeFlag(command, "capability", oneOf("streaming", "pushNotifications", "extendedAgentCard"))
	completeFlag(command, "security-scheme", oneOf("none", "apiKey", "http", "bearer", "basic", "oauth2", "openIdConnect", "mutualTLS"))
}

// readPayload returns the JSON in a file, and nil for no file.
func (a *app) readPayload(path string) (json.RawMessage, error) {
	if path == "" {
		return nil, nil
	}
	raw, err := a.readText(path, maxPayloadBytes)
	if err != nil {
		return nil, fmt.Errorf("read the payload: %w", err)
	}
	if len(raw) > maxPayloadBytes {
		return nil, errors.New("the payload is over the limit of 1 MiB; search with a smaller one of the same shape")
	}
	var payload json.RawMessage
	if err := json.Unmarshal(raw, &payload); err != nil {
		return nil, fmt.Errorf("the payload is not JSON: %w", err)
	}
	return payload, nil
}

// lastArtifact returns what a task produced last, and nil for no task.
func lastArtifact(ctx context.Context, c *client.Client, id string) (json.RawMessage, error) {
	if id == "" {
		return nil, nil
	}
	var reply struct {
		Task struct {
			Artifacts []json.RawMessage `json:"artifacts"`
		} `json:"task"`
	}
	if err := c.Get(ctx, client.Path("/v1/tasks/%s", id), &reply); err != nil {
		return nil, err
	}
	if len(reply.Task.Artifacts) == 0 {
		return nil, fmt.Errorf("the task %s has no artifact", id)
	}
	return reply.Task.Artifacts[len(reply.Task.Artifacts)-1], nil
}

func (a *app) printResults(request rest.SearchRequest, found rest.SearchResults) {
	if found.Total == 0 {
		a.notef("No skill matches.\n")
		for _, refusal := range found.Refusals {
			a.notef("  %s/%s: %s\n", refusal.AgentID, refusal.SkillID, refusal.Reason)
		}
		return
	}
	var rows [][]string
	for _, result := range found.Results {
		confidence, about := "-", result.Skill.Description
		if result.Score > 0 {
			confidence, about = fmt.Sprintf("%.0f%%", 100*result.Confidence), result.Why.Summary
		}
		rows = append(rows, []string{result.Agent.ID, result.Skill.ID, confidence, about})
	}
	a.table([]string{"AGENT", "SKILL", "CONFIDENCE", "ABOUT"}, rows)
	if next := request.Offset + len(found.Results); next < found.Total {
		a.notef("%d of %d. Add --offset %d for more.\n", len(found.Results), found.Total, next)
	}
	for _, kind := range slices.Sorted(maps.Keys(found.Facets)) {
		var values []string
		for _, value := range found.Facets[kind] {
			values = append(values, fmt.Sprintf("%s (%d)", value.Value, value.Count))
		}
		a.printf("\n%s: %s\n", kind, strings.Join(values, ", "))
	}
}
