package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"a2aregistry/internal/client"
	"a2aregistry/internal/datadir"
	"a2aregistry/internal/printable"
)

const (
	defaultServer = "http://127.0.0.1:8080"
	// A shell that waits longer than this for completions feels stuck.
	completionTimeout = 2 * time.Second
)

// remote adapts a command that calls the registry to cobra's RunE.
func (a *app) remote(run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := a.client()
		if err != nil {
			return err
		}
		return run(command.Context(), c, args)
	}
}

// client finds the server and the token. The admin token that this machine
// holds goes only to this machine's server, never to another that is named.
func (a *app) client() (*client.Client, error) {
	local, err := datadir.Address.Read(a.data)
	if err != nil && a.server == "" {
		return nil, fmt.Errorf("find the server (or name it with --server): %w", err)
	}
	server, err := serverURL(cmp.Or(a.server, local, defaultServer))
	if err != nil {
		return nil, err
	}
	token := strings.TrimSpace(a.token)
	if token == "" && (a.server == "" || sameServer(server, local)) {
		token = strings.TrimSpace(a.getenv("REGISTRY_ADMIN_TOKEN"))
	}
	if token == "" && sameServer(server, local) {
		if token, err = datadir.AdminToken.Read(a.data); err != nil {
			return nil, exit(exitDenied, fmt.Errorf("read the admin token (or pass one with --token): %w", err))
		}
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, usagef("the token holds a space or a character that no token has; copy it again, without the word Bearer")
	}
	return client.New(server, token), nil
}

// serverURL completes an address as people type it. Without a scheme it means
// HTTPS, except on this machine.
func serverURL(address string) (string, error) {
	typed := address
	if !strings.Contains(address, "://") {
		address = "https://" + typed
		if u, err := url.Parse(address); err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
			address = "http://" + typed
		}
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", usagef("%q is no server address; write one like https://registry.example.com", typed)
	}
	return strings.TrimRight(address, "/"), nil
}

func sameServer(server, local string) bool {
	return strings.Replace(server, "://localhost:", "://127.0.0.1:", 1) == local || server == local
}

// completeWith completes an argument or a flag with what list fetches from the
// registry. An entry may be followed by a tab and its description.
func (a *app) completeWith(list func(ctx context.Context, c *client.Client) ([]string, error)) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		if a.flagsFromEnv(command.Root().PersistentFlags()) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		c, err := a.client()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		entries, _ := list(ctx, c) // a shell has no place to show an error
		for i, entry := range entries {
			value, description, _ := strings.Cut(entry, "\t")
			entries[i] = cobra.CompletionWithDesc(printable.Line(value), printable.Line(description))
		}
		return entries, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFlag says how the shell completes the value of a flag.
func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
}

// oneOf completes with a fixed list.
func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}
