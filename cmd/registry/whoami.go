package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"a2aregistry/auth"
	"a2aregistry/internal/client"
)

func (a *app) whoamiCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "whoami",
		Short: "Show which registry is called, and as whom",
		Args:  needs(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
			me := struct {
				Server string `json:"server"`
				auth.Caller
			}{Server: c.Server}
			if err := c.Get(ctx, "/v1/me", &me.Caller); err != nil {
				return err
			}
			return a.print(me, func() {
				a.table(nil, [][]string{{"Server", me.Server}, {"Caller", me.ID}, {"Role", string(me.Role)}, {"Groups", strings.Join(me.Groups, ", ")}})
			})
		}),
	}
}
