package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"a2aregistry/internal/server"
	"a2aregistry/store"
)

// rowsPerUpdate keeps the progress line from costing more than the copy.
const rowsPerUpdate = 5000

// copyCommand completes a command that works on the database itself, not
// through a server, and that takes a backup's path.
func (a *app) copyCommand(command *cobra.Command, run func(context.Context, server.Config, string, store.Progress) (report func() error, err error)) *cobra.Command {
	var config server.Config
	defineDatabaseFlag(command.Flags(), &config)
	command.Args = needs("FILE")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := a.completeConfig(command.Flags(), &config); err != nil {
			return err
		}
		copying := a.progress("Copying")
		report, err := run(command.Context(), config, args[0], func(table string, rows int) {
			if rows%rowsPerUpdate == 0 {
				copying.update("Copying %s: %d rows", table, rows)
			}
		})
		copying.stop()
		if errors.Is(err, store.ErrNoDatabase) && command.Name() == "backup" {
			return fmt.Errorf("%w; name the registry's with --data or --database", err)
		}
		if err != nil {
			return err
		}
		return report()
	}
	return command
}

func (a *app) backupCommand() *cobra.Command {
	return a.copyCommand(&cobra.Command{
		Use:     "backup FILE",
		Short:   "Save the registry, running or not, to a new file",
		Example: "  registry backup registry-2030-01-31.db",
	}, func(ctx context.Context, config server.Config, path string, progress store.Progress) (func() error, error) {
		secretPath, err := server.Backup(ctx, config, path, progress)
		return func() error {
			return a.print(map[string]string{"backup": path, "secret": secretPath}, func() {
				a.printf("Saved %s.\n", path)
				if secretPath == "" {
					a.printf("A restore needs REGISTRY_SECRET too, which is not in it.\n")
				} else {
					a.printf("A restore needs %s too. It opens the stored credentials, so keep it apart.\n", secretPath)
				}
			})
		}, err
	})
}

func (a *app) restoreCommand() *cobra.Command {
	return a.copyCommand(&cobra.Command{
		Use:     "restore FILE",
		Short:   "Fill a new data folder or PostgreSQL database from a backup",
		Example: "  registry restore backup.db --data restored\n  registry restore backup.db --database postgres://db.example.com/registry",
	}, func(ctx context.Context, config server.Config, path string, progress store.Progress) (func() error, error) {
		return func() error {
			return a.print(map[string]string{"restored": path}, func() {
				a.printf("Restored %s. Repeat any block or revocation made since then.\n", path)
				a.printf("Its tokens work as before. If you have no admin's, start the registry with a new REGISTRY_ADMIN_TOKEN.\n")
			})
		}, server.Restore(ctx, config, path, progress)
	})
}
