package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"a2aregistry/internal/datadir"
)

// app is one run of the program: its surroundings and its global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	// interactive says that standard input is a person who can be asked.
	interactive bool

	json   bool
	server string
	token  string
	data   string

	// started tells a command's own errors from mistakes in its command line.
	started bool
}

// run executes a command line and returns the exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !a.started {
		err = exit(exitUsage, err)
	}
	return a.report(command, err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "registry",
		Short:         "Find A2A agents, decide who may use them, and delegate work to them",
		Example:       "  registry demo\n  registry serve\n  registry add acme.com\n  registry send \"reconcile these invoices\" --file march.csv",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print JSON for programs to read")
	flags.StringVar(&a.server, "server", "", "the registry's `URL` (REGISTRY_SERVER; default: the one running on the data folder)")
	flags.StringVar(&a.token, "token", "", "the `TOKEN` to sign in with (REGISTRY_TOKEN; default: the admin token in the data folder)")
	flags.StringVar(&a.data, "data", datadir.Default, "the data `FOLDER` (REGISTRY_DATA)")
	cobra.CheckErr(root.MarkPersistentFlagDirname("data"))

	for _, section := range a.sections() {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range section.commands {
			command.GroupID = section.title
			root.AddCommand(command)
			a.prepare(command)
		}
	}
	return root
}

// prepare gives a command and those under it the behaviour that all share.
func (a *app) prepare(command *cobra.Command) {
	for _, sub := range command.Commands() {
		a.prepare(sub)
	}
	run := command.RunE
	if run == nil {
		// Left alone, cobra answers a mistyped subcommand with help and success.
		command.Args = cobra.NoArgs
		run = func(command *cobra.Command, _ []string) error { return command.Help() }
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := a.flagsFromEnv(command.Root().PersistentFlags()); err != nil {
			return err
		}
		a.started = true
		return run(command, args)
	}
}

// flagsFromEnv gives each flag that the command line left out the value of its
// REGISTRY_ variable, unless that is empty. Commas separate repeated values.
func (a *app) flagsFromEnv(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "REGISTRY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := strings.TrimSpace(a.getenv(name))
		if flag.Changed || value == "" {
			return
		}
		values := []string{value}
		if _, repeatable := flag.Value.(pflag.SliceValue); repeatable {
			values = strings.Split(value, ",")
		}
		for _, value := range values {
			if err := flag.Value.Set(strings.TrimSpace(value)); err != nil {
				errs = append(errs, usagef("%s: %w", name, err))
			}
		}
		flag.Changed = true
	})
	return errors.Join(errs...)
}

// needs accepts exactly the named arguments, and names those that are missing.
// A last name that ends in "..." may be repeated.
func needs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("missing %s", strings.Join(names[len(args):], " "))
		case len(args) > len(names) && (len(names) == 0 || !strings.HasSuffix(names[len(names)-1], "...")):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}
