package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"a2aregistry/api/rest"
	"a2aregistry/internal/server"
)

func (a *app) doctorCommand() *cobra.Command {
	var options serveOptions
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, database, keys and index, and say what to do",
		Long:  "Check the settings, database, keys and index, and say what to do. Give it the flags and variables of serve. It changes nothing, and the registry may be running.",
		Args:  needs(),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := a.completeServeOptions(command.Flags(), &options); err != nil {
				return err
			}
			findings := server.Diagnose(command.Context(), options.Config, options.listen, a.fetchStatus)
			err := a.print(map[string]any{"findings": findings}, func() {
				for _, finding := range findings {
					mark := map[bool]string{true: "ok", false: "FAIL"}[finding.OK]
					a.printf("%-5s %-12s %s\n", mark, finding.Check, prose(finding.Detail))
				}
			})
			if err == nil && slices.ContainsFunc(findings, func(f server.Finding) bool { return !f.OK }) {
				return exit(exitFailed, nil)
			}
			return err
		},
	}
	options.define(command.Flags())
	return command
}

func (a *app) fetchStatus(ctx context.Context) (status rest.RegistryStatus, err error) {
	c, err := a.client()
	if err == nil {
		err = c.Get(ctx, "/v1/status", &status)
	}
	return status, err
}
