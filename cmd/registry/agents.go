package main

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"a2aregistry/api/rest"
	"a2aregistry/catalog"
	"a2aregistry/internal/client"
	"a2aregistry/policy"
)

// shortRevision is enough of an id to tell one agent's revisions apart by eye.
func shortRevision(id string) string { return id[:min(len(id), 12)] }

func (a *app) agentsCommand() *cobra.Command {
	command := a.agentsListCommand()
	command.Use, command.Aliases, command.Short = "agents", []string{"agent"}, "List, show and block agents"
	command.AddCommand(a.agentsListCommand())
	for _, onAgent := range []*cobra.Command{
		a.agentsShowCommand(), a.agentsCardCommand(), a.agentsHistoryCommand(), a.agentsDiffCommand(), a.agentsSetCommand(),
		a.agentsBlockCommand("block", "Take an agent out of service until an admin says otherwise"),
		a.agentsBlockCommand("unblock", "Lift an admin's block, without approving anything"),
	} {
		onAgent.ValidArgsFunction = a.completeAgents()
		command.AddCommand(onAgent)
	}
	return command
}

func (a *app) completeAgents() cobra.CompletionFunc {
	return a.completeWith(func(ctx context.Context, c *client.Client) (ids []string, err error) {
		var list rest.AgentList
		err = c.Get(ctx, "/v1/agents?limit="+strconv.Itoa(catalog.MaxPageSize), &list)
		for _, agent := range list.Agents {
			ids = append(ids, agent.ID+"\t"+agent.Name)
		}
		return ids, err
	})
}

func (a *app) agentsListCommand() *cobra.Command {
	var state, domain string
	var limit int
	command := &cobra.Command{
		Use:   "list",
		Short: "List the agents that you may use; for an admin, all of them",
		Args:  needs(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
			var list rest.AgentList
			err := eachPage(limit, catalog.MaxPageSize, func(cursor, size string) (int, string, error) {
				var page rest.AgentList
				err := c.Get(ctx, client.Query("/v1/agents", url.Values{"state": {state}, "domain": {domain}, "cursor": {cursor}, "limit": {size}}), &page)
				list = rest.AgentList{Agents: append(list.Agents, page.Agents...), Total: page.Total, Next: page.Next}
				return len(page.Agents), page.Next, err
			})
			if err != nil {
				return err
			}
			return a.print(list, func() { a.printAgentList(list) })
		}),
	}
	command.Flags().StringVar(&state, "state", "", "only agents in this `STATE`: active, pending or blocked")
	command.Flags().StringVar(&domain, "domain", "", "only agents of this `DOMAIN`")
	command.Flags().IntVar(&limit, "limit", 100, "list at most `N`; 0 is all")
	completeFlag(command, "state", oneOf(string(policy.Active), string(policy.Pending), string(policy.Blocked)))
	return command
}

// eachPage fetches pages until there are limit items, or all if limit is 0.
func eachPage(limit, maxSize int, fetch func(cursor, size string) (items int, next string, err error)) error {
	if limit < 0 {
		return usagef("--limit cannot be negative")
	}
	for cursor, have := "", 0; limit == 0 || have < limit; {
		size := maxSize
		if limit > 0 {
			size = min(size, limit-have)
		}
		items, next, err := fetch(cursor, strconv.Itoa(size))
		if err != nil || next == "" {
			return err
		}
		cursor, have = next, have+items
	}
	return nil
}

func (a *app) noteMore(shown, total int) {
	if shown < total {
		a.notef("Showing %d of %d. Use --limit 0 for all.\n", shown, total)
	}
}

func (a *app) printAgentList(list rest.AgentList) {
	if len(list.Agents) == 0 {
		a.notef("No agents. An admin adds some with: registry add DOMAIN\n")
		return
	}
	var rows [][]string
	for _, agent := range list.Agents {
		state := string(agent.State)
		if agent.HeldRevision != "" {
			state += ", change held"
		}
		rows = append(rows, []string{agent.ID, state, string(agent.Verdict), strconv.Itoa(len(agent.Skills)), agent.Name})
	}
	a.table([]string{"ID", "STATE", "VERDICT", "SKILLS", "NAME"}, rows)
	a.noteMore(len(rows), list.Total)
}

func (a *app) agentsShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Show an agent",
		Args:  needs("ID"),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			var agent rest.Agent
			if err := c.Get(ctx, client.Path("/v1/agents/%s", args[0]), &agent); err != nil {
				return err
			}
			return a.print(agent, func() { a.printAgentDetails(agent) })
		}),
	}
}

func (a *app) printAgentDetails(agent rest.Agent) {
	fact := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				a.printf("%-12s %s\n", label, value)
			}
		}
	}
	fact("Agent", agent.ID)
	fact("Name", agent.Name)
	fact("Description", agent.Description)
	fact("State", withReason(string(agent.State), agent.Reason))
	fact("Verdict", withReason(string(agent.Verdict), agent.VerdictReason))
	fact("Signed by", agent.Signers...)
	fact("Not signed", agent.Uncovered...)
	fact("Pinned key", agent.Pins...)
	fact("Revision", agent.Revision)
	fact("Approved by", agent.ApprovedBy)
	fact("Held", agent.HeldRevision)
	fact("Card", agent.CardURL)
	fact("Call at", agent.ProxyURL)
	for _, endpoint := range agent.Endpoints {
		about := endpoint.URL + " (" + string(endpoint.Binding) + " " + endpoint.Version
		if !endpoint.Callable {
			about += ", not called"
		}
		fact("Endpoint", about+")")
	}
	for _, scheme := range agent.SecuritySchemes {
		fact("Security", scheme.Name+" ("+string(scheme.Kind)+")")
	}
	if agent.Settings != nil && agent.Settings.Blocking {
		fact("Setting", "every message is sent as a blocking call")
	}
	for _, skill := range agent.Skills {
		fact("Skill", withReason(skill.ID, skill.Description))
	}
	for _, flag := range agent.Flags {
		fact("Flag", flag.Message)
	}
	for _, warning := range agent.Warnings {
		fact("Warning", warning.String())
	}
}

func withReason(fact, reason string) string {
	if reason == "" {
		return fact
	}
	return fact + ": " + reason
}

func (a *app) agentsCardCommand() *cobra.Command {
	var revision string
	command := &cobra.Command{
		Use:   "card ID",
		Short: "Print the card as its publisher served it",
		Args:  needs("ID"),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			reply, err := c.Open(ctx, http.MethodGet, client.Query(client.Path("/v1/agents/%s/card", args[0]), url.Values{"revision": {revision}}), nil, nil)
			if err != nil {
				return err
			}
			defer reply.Body.Close()
			if !isTerminal(a.stdout) {
				_, err = io.Copy(a.stdout, reply.Body)
				return err
			}
			raw, err := io.ReadAll(reply.Body)
			a.printf("%s\n", prose(raw))
			return err
		}),
	}
	command.Flags().StringVar(&revision, "revision", "", "a held or earlier `REVISION`")
	return command
}

func (a *app) agentsHistoryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "history ID",
		Short: "Show an agent's revisions and what happened to them",
		Args:  needs("ID"),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			var history catalog.History
			if err := c.Get(ctx, client.Path("/v1/agents/%s/history", args[0]), &history); err != nil {
				return err
			}
			return a.print(history, func() {
				var rows [][]string
				for _, entry := range history.Revisions {
					rows = append(rows, []string{shortRevision(entry.Revision), when(entry.FirstSeen, ""), entry.Status, string(entry.Verdict), strings.Join(entry.Signers, " ")})
				}
				a.table([]string{"REVISION", "FIRST SEEN", "STATUS", "VERDICT", "SIGNED BY"}, rows)
				a.printf("\n")
				a.printAudit(history.Entries)
				if history.Next != 0 {
					a.notef("For older entries: registry audit --subject %s --limit 0\n", args[0])
				}
			})
		}),
	}
}

func (a *app) agentsDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff ID FROM TO",
		Short: "Compare two revisions from an agent's history",
		Args:  needs("ID", "FROM", "TO"),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			var diff catalog.Diff
			if err := c.Get(ctx, client.Query(client.Path("/v1/agents/%s/diff", args[0]), url.Values{"from": {args[1]}, "to": {args[2]}}), &diff); err != nil {
				return err
			}
			return a.print(diff, func() { a.printDiff(diff) })
		}),
	}
}

// decideOn sends an admin's decision about an agent, and says where it now stands.
func (a *app) decideOn(ctx context.Context, c *client.Client, method, id, verb string, body any) error {
	var agent rest.Agent
	if err := c.Do(ctx, method, client.Path("/v1/agents/%s/%s", id, verb), body, &agent); err != nil {
		return err
	}
	return a.print(agent, func() {
		a.printf("%s is %s at revision %s: %s\n", agent.ID, agent.State, shortRevision(agent.Revision), agent.Reason)
	})
}

func (a *app) agentsBlockCommand(verb, short string) *cobra.Command {
	var remark rest.Remark
	command := &cobra.Command{
		Use:   verb + " ID",
		Short: short,
		Args:  needs("ID"),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			return a.decideOn(ctx, c, http.MethodPost, args[0], verb, remark)
		}),
	}
	command.Flags().StringVarP(&remark.Comment, "comment", "m", "", "`TEXT` for the audit log")
	return command
}

func (a *app) agentsSetCommand() *cobra.Command {
	var settings catalog.Settings
	command := &cobra.Command{
		Use:     "set ID",
		Short:   "Change how an agent is called",
		Example: "  registry agents set acme.com --blocking\n  registry agents set acme.com --blocking=false",
		Args:    needs("ID"),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			return a.decideOn(ctx, c, http.MethodPut, args[0], "settings", settings)
		}),
	}
	command.Flags().BoolVar(&settings.Blocking, "blocking", false, "send each message as one blocking call, for an agent that mishandles streams or returnImmediately")
	command.MarkFlagsOneRequired("blocking")
	return command
}
