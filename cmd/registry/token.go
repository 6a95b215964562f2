package main

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/internal/client"
)

func (a *app) tokenCommand() *cobra.Command {
	return listing("token", "tokens", "Make, list and revoke tokens", a.tokenListCommand, a.tokenCreateCommand(), a.tokenRevokeCommand())
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var grant auth.Grant
	var expires string
	command := &cobra.Command{
		Use:     "create NAME",
		Short:   "Make a token and print it, once",
		Long:    "Make a token and print it, once. NAME is the caller that it signs in as: tokens of one name share their tasks, so a new one can replace an old one.",
		Example: "  registry token create billing-bot --group finance --expires 90d",
		Args:    needs("NAME"),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) (err error) {
			grant.Name = args[0]
			if grant.ExpiresAt, err = parseExpiry(expires, time.Now()); err != nil {
				return err
			}
			var made rest.NewToken
			if err := c.Post(ctx, "/v1/tokens", grant, &made); err != nil {
				return err
			}
			return a.print(made, func() {
				a.notef("Made %s for %s (role %s, expires %s). It is not shown again:\n", made.ID, made.Name, made.Role, when(made.ExpiresAt, "never"))
				a.printf("%s\n", made.Secret)
			})
		}),
	}
	command.Flags().StringVar((*string)(&grant.Role), "role", string(auth.RoleCaller), "the `ROLE`: caller or admin")
	command.Flags().StringSliceVar(&grant.Groups, "group", nil, "a `GROUP` that policy rules know the caller by (repeatable)")
	command.Flags().StringVar(&expires, "expires", "never", "`WHEN` the token ends: 12h, 90d, 2030-01-31 or never")
	completeFlag(command, "role", oneOf(string(auth.RoleCaller), string(auth.RoleAdmin)))
	return command
}

// parseExpiry reads a lifetime or a moment. Never is the zero time.
func parseExpiry(text string, now time.Time) (time.Time, error) {
	if text == "never" {
		return time.Time{}, nil
	}
	if moment, ok := parseMoment(text, now, 1); ok {
		return moment, nil
	}
	return time.Time{}, usagef("--expires takes a lifetime such as 12h or 90d, a date such as 2030-01-31, or never; not %q", text)
}

func (a *app) tokenListCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:   "list",
		Short: "List tokens",
		Args:  needs(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
			var list rest.TokenList
			if err := c.Get(ctx, "/v1/tokens?all="+strconv.FormatBool(all), &list); err != nil {
				return err
			}
			return a.print(list, func() {
				var rows [][]string
				for _, token := range list.Tokens {
					ends := when(token.ExpiresAt, "never")
					if !token.RevokedAt.IsZero() {
						ends = when(token.RevokedAt, "") + " (revoked)"
					}
					rows = append(rows, []string{token.ID, token.Name, string(token.Role), when(token.CreatedAt, ""), ends, strings.Join(token.Groups, ", ")})
				}
				a.table([]string{"ID", "NAME", "ROLE", "CREATED", "ENDS", "GROUPS"}, rows)
			})
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "include expired and revoked tokens")
	return command
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use:   "revoke ID|NAME",
		Short: "Revoke one token, or every token of a name",
		Args:  needs("ID|NAME"),
		ValidArgsFunction: a.completeWith(func(ctx context.Context, c *client.Client) (ids []string, err error) {
			var list rest.TokenList
			err = c.Get(ctx, "/v1/tokens", &list)
			for _, token := range list.Tokens {
				ids = append(ids, token.ID+"\t"+token.Name)
			}
			return ids, err
		}),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			var revoked rest.TokenList
			path := client.Query(client.Path("/v1/tokens/%s", args[0]), url.Values{"reason": {reason}})
			if err := c.Do(ctx, http.MethodDelete, path, nil, &revoked); err != nil {
				return err
			}
			return a.print(revoked, func() {
				for _, token := range revoked.Tokens {
					a.printf("Revoked %s of %s.\n", token.ID, token.Name)
				}
			})
		}),
	}
	command.Flags().StringVar(&reason, "reason", "", "`TEXT` for the audit log")
	return command
}
