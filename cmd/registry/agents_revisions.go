package main

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"a2aregistry/catalog"
	"a2aregistry/internal/client"
)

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
