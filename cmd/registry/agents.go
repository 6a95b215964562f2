package main

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"a2aregistry/api/rest"
	"a2aregistry/catalog"
	"a2aregistry/internal/client"
	"a2aregistry/policy"
)

func (a *app) agentsCommand() *cobra.Command {
	command := listing("agents", "agent", "List, show and block agents", a.agentsListCommand)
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

func (a *app) printAgentList(list rest.AgentList) {
	if len(list.Agents) == 0 {
		a.notef("No agents. An admin adds some with: registry add DOMAIN\n")
		return
	}
	var rows [][]string
	for _, agent := range list.Agents {
		rows = append(rows, []string{agent.ID, stateOf(agent), string(agent.Verdict), strconv.Itoa(len(agent.Skills)), agent.Name})
	}
	a.table([]string{"ID", "STATE", "VERDICT", "SKILLS", "NAME"}, rows)
	a.noteMore(len(rows), list.Total)
}

func stateOf(agent rest.Agent) string {
	if agent.HeldRevision != "" {
		return string(agent.State) + ", change held"
	}
	return string(agent.State)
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
