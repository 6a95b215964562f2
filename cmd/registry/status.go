package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show what the registry holds and is busy with",
		Args:  needs(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
			var status rest.RegistryStatus
			if err := c.Get(ctx, "/v1/status", &status); err != nil {
				return err
			}
			return a.print(status, func() {
				a.table(nil, [][]string{
					{"Agents", strconv.Itoa(status.Agents)},
					{"Skills", strconv.Itoa(status.Skills)},
					{"Fetches due", strconv.Itoa(status.Crawling)},
					{"Skills to index", strconv.Itoa(status.Indexing)},
					{"Search by meaning", strings.Join([]string{string(status.Semantic), status.Model, status.Problem}, " ")},
				})
			})
		}),
	}
}
