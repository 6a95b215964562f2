package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
)

// maxCredentialBytes is the size of request that the credentials route takes.
const maxCredentialBytes = 1 << 20

func (a *app) credentialCommand() *cobra.Command {
	return listing("credential", "credentials", "Store what the registry presents to agents", a.credentialListCommand,
		a.credentialAddCommand(), a.credentialRemoveCommand())
}

// credentialFiles are where the parts of a new credential are read from.
type credentialFiles struct{ secret, certificate, authorities string }

func (a *app) credentialAddCommand() *cobra.Command {
	var draft rest.NewCredential
	var files credentialFiles
	command := &cobra.Command{
		Use:   "add",
		Short: "Store a credential, or replace one",
		Long:  "Store a credential, or replace one. The secret is read from --secret-file, or asked for, or read from standard input. What the flags leave out is taken from the agent's card.",
		Example: `  registry credential add --agent AGENT
  registry credential add --agent AGENT --client-id registry --secret-file client-secret.txt
  registry credential add --agent AGENT --cert client.pem --secret-file client-key.pem --ca ca.pem
  registry credential add --domain partner.example --kind bearer`,
		Args: needs(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
			if err := a.readCredential(&draft, files); err != nil {
				return err
			}
			var stored rest.StoredCredential
			if err := c.Post(ctx, "/v1/credentials", draft, &stored); err != nil {
				return err
			}
			if err := a.awaitSignIn(ctx, c, &stored); err != nil {
				return err
			}
			return a.print(stored.Info, func() {
				a.printf("Stored %s. It is sent only to %s.\n", stored.Name, strings.Join(stored.Origins, ", "))
				if stored.TokenURL != "" {
					a.printf("Its tokens come from %s.\n", stored.TokenURL)
				}
			})
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&draft.Agent, "agent", "", "the `ID` of the agent that it is for")
	flags.StringVar(&draft.Domain, "domain", "", "or the `DOMAIN` that it is for: its cards, and its agents there")
	flags.StringVar(&draft.Scheme, "scheme", "", "the card's `NAME` for the security scheme, if it has several")
	flags.StringVar((*string)(&draft.Kind), "kind", "", "the `KIND`, if no card states it: apiKey, basic, bearer, oauth2, mutualTLS or authority")
	flags.StringVar(&draft.Name, "name", "", "its `NAME` (default: the agent or domain, and the scheme)")
	flags.StringVar(&files.secret, "secret-file", "", "the `FILE` with the key, token, password, client secret or private key")
	flags.StringSliceVar(&draft.Callers, "caller", nil, "only this `CALLER` may use it (repeatable)")
	flags.StringSliceVar(&draft.Groups, "group", nil, "only this `GROUP` may use it (repeatable)")
	flags.StringSliceVar(&draft.Origins, "origin", nil, "an `ORIGIN` to send it to (repeatable; default: the agent's endpoints)")
	flags.StringVar(&draft.In, "in", "", "`WHERE` an API key goes: header, query or cookie")
	flags.StringVar(&draft.Parameter, "parameter", "", "the `NAME` of an API key's header, query parameter or cookie")
	flags.StringVar(&draft.Username, "username", "", "the `NAME` for Basic authentication")
	flags.StringVar(&draft.ClientID, "client-id", "", "the OAuth client's `ID`")
	flags.StringVar((*string)(&draft.Flow), "flow", "", "the OAuth `FLOW`: clientCredentials, deviceCode or authorizationCode")
	flags.StringSliceVar(&draft.Scopes, "scope", nil, "an OAuth `SCOPE` (repeatable; default: those that the card requires)")
	flags.StringVar(&draft.DiscoveryURL, "discovery-url", "", "the `URL` of OpenID Connect or OAuth metadata, in place of the card's URLs")
	flags.StringVar(&draft.TokenURL, "token-url", "", "the OAuth token `URL`, in place of the card's URLs")
	flags.StringVar(&draft.AuthorizationURL, "authorization-url", "", "the OAuth authorization `URL`")
	flags.StringVar(&draft.DeviceURL, "device-url", "", "the OAuth device authorization `URL`")
	flags.StringVar(&files.certificate, "cert", "", "the PEM `FILE` of a client certificate, for mutual TLS")
	flags.StringVar(&files.authorities, "ca", "", "the PEM `FILE` of a private certificate authority to trust there")
	command.MarkFlagsOneRequired("agent", "domain")
	command.MarkFlagsMutuallyExclusive("agent", "domain")
	return command
}

func (a *app) readCredential(draft *rest.NewCredential, files credentialFiles) error {
	var errs [3]error
	draft.Certificate, errs[0] = a.readCredentialFile(files.certificate)
	draft.Authorities, errs[1] = a.readCredentialFile(files.authorities)
	onlyAuthority := files.authorities != "" && files.certificate+draft.ClientID+draft.Username+draft.Scheme == "" && cmp.Or(draft.Kind, "authority") == "authority"
	if files.secret != "" || onlyAuthority {
		draft.Secret, errs[2] = a.readCredentialFile(files.secret)
	} else {
		draft.Secret, errs[2] = a.askSecret()
	}
	return errors.Join(errs[:]...)
}

func (a *app) askSecret() (string, error) {
	if !isTerminal(a.stdin) {
		return a.readCredentialFile("-")
	}
	a.notef("Secret (not shown; empty for an OAuth client without one): ")
	defer a.notef("\n")
	secret, err := term.ReadPassword(int(a.stdin.(*os.File).Fd()))
	return string(secret), err
}

// readCredentialFile returns "" for no name.
func (a *app) readCredentialFile(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	text, err := a.readText(name, maxCredentialBytes)
	if len(text) > maxCredentialBytes {
		return "", fmt.Errorf("%s is over the limit of %d MiB for a credential", name, maxCredentialBytes>>20)
	}
	return string(text), err
}

func (a *app) awaitSignIn(ctx context.Context, c *client.Client, stored *rest.StoredCredential) error {
	if stored.SignIn == nil {
		return nil
	}
	a.notef("Open this address and sign in:\n\n  %s\n\n", stored.SignIn.URL)
	if stored.SignIn.UserCode != "" {
		a.notef("The code is %s.\n", stored.SignIn.UserCode)
	}
	waiting := a.progress("Waiting for the sign-in")
	defer waiting.stop()
	for !stored.Ready {
		if err := c.Post(ctx, client.Path("/v1/credentials/%s/sign-in", stored.Name), nil, &stored.Info); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) credentialListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List credentials, without their secrets",
		Args:  needs(),
		RunE: a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
			var list rest.CredentialList
			if err := c.Get(ctx, "/v1/credentials", &list); err != nil {
				return err
			}
			return a.print(list, func() {
				if len(list.Credentials) == 0 {
					a.notef("No credentials. Store one with: registry credential add --agent AGENT\n")
					return
				}
				var rows [][]string
				for _, info := range list.Credentials {
					kind, users := string(info.Kind), strings.Join(slices.Concat(info.Callers, info.Groups), ", ")
					if !info.Ready {
						kind += " (not signed in)"
					}
					rows = append(rows, []string{info.Name, kind, cmp.Or(users, "everyone"), when(info.CreatedAt, ""), strings.Join(info.Origins, ", ")})
				}
				a.table([]string{"NAME", "KIND", "USED BY", "STORED", "SENT TO"}, rows)
			})
		}),
	}
}

func (a *app) credentialRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a credential",
		Args:  needs("NAME"),
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			if err := c.Delete(ctx, client.Path("/v1/credentials/%s", args[0])); err != nil {
				return err
			}
			return a.print(map[string]string{"removed": args[0]}, func() { a.printf("Removed %s.\n", args[0]) })
		}),
	}
}
