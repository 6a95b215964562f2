package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"time"

	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/credential"
)

// CallbackPath is where an OAuth server sends back a person who has signed in,
// followed by a slash and that server's host.
const CallbackPath = "/oauth/callback"

// signInPatience stays below the idle time-outs of common reverse proxies.
const signInPatience = 25 * time.Second

// NewCredential is a credential to store.
type NewCredential struct {
	Name string `json:"name,omitempty" doc:"By default the agent or domain, and the scheme. One of the same name is replaced."`
	credential.Settings
	Secret string `json:"secret,omitempty" writeOnly:"true" doc:"The API key, token, password, client secret or PEM private key. It is never shown again."`
}

// StoredCredential is a credential that was just stored.
type StoredCredential struct {
	credential.Info
	SignIn *credential.SignIn `json:"signIn,omitempty" doc:"Where a person must authorize the registry before it can be used."`
}

// CredentialList is a list of credentials, without their secrets.
type CredentialList struct {
	Credentials []credential.Info `json:"credentials"`
}

// Credentials registers the routes that manage what the registry presents to agents.
func Credentials(api *API, vault *credential.Vault, agents *catalog.Catalog, publicURL string) {
	const tag = "Credentials"
	refusals := statuses{
		{credential.ErrInvalid, http.StatusUnprocessableEntity},
		{credential.ErrNoSignIn, http.StatusConflict},
		{credential.ErrNotFound, http.StatusNotFound},
		{catalog.ErrNotFound, http.StatusNotFound},
	}
	type byName struct {
		Name string `path:"name"`
	}

	handle(api, route{
		ID: "putCredential", Method: http.MethodPost, Path: "/v1/credentials", Tag: tag, Admin: true,
		Summary: "Store a credential", Status: http.StatusCreated, Errors: refusals,
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body NewCredential }) (StoredCredential, error) {
		draft := credential.Draft{Name: in.Body.Name, Settings: in.Body.Settings, Secret: in.Body.Secret}
		if draft.Agent != "" {
			agent, err := agents.Admitted(draft.Agent)
			if err != nil {
				return StoredCredential{}, fmt.Errorf("%w; an agent must be approved before it gets a credential", err)
			}
			draft.Card, draft.Endpoints, draft.Reach = agent.Card, agent.Endpoints, agent.Reach
		}
		info, signIn, err := vault.Put(ctx, caller.ID, draft, publicURL+CallbackPath)
		return StoredCredential{info, signIn}, err
	})

	handle(api, route{
		ID: "awaitSignIn", Method: http.MethodPost, Path: "/v1/credentials/{name}/sign-in", Tag: tag, Admin: true,
		Summary: "Wait for a person to sign in", Errors: refusals,
		Description: "Answers within 25 seconds. Repeat it until the credential is ready; the device flow finishes only while it is called.",
	}, func(ctx context.Context, _ auth.Caller, in *byName) (credential.Info, error) {
		return vault.AwaitSignIn(ctx, in.Name, signInPatience)
	})

	handle(api, route{
		ID: "listCredentials", Method: http.MethodGet, Path: "/v1/credentials", Tag: tag, Admin: true,
		Summary: "List credentials",
	}, func(context.Context, auth.Caller, *none) (CredentialList, error) {
		return CredentialList{vault.List()}, nil
	})

	handle(api, route{
		ID: "deleteCredential", Method: http.MethodDelete, Path: "/v1/credentials/{name}", Tag: tag, Admin: true,
		Summary: "Remove a credential", Errors: refusals,
	}, func(ctx context.Context, caller auth.Caller, in *byName) (none, error) {
		return none{}, vault.Delete(ctx, caller.ID, in.Name)
	})
}

// Callback serves [CallbackPath] to a person's browser, which has no token.
func Callback(api *API, vault *credential.Vault) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if query.Get("code") == "" {
			http.Error(w, "The sign-in was refused or cancelled. Follow the link again to retry.", http.StatusBadRequest)
			return
		}
		_, err := vault.Redeem(r.Context(), path.Base(r.URL.Path), query.Get("state"), query.Get("code"))
		switch {
		case errors.Is(err, credential.ErrNoSignIn), errors.Is(err, credential.ErrInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			api.translate(r.Context(), route{}, err).Write(w)
		default:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			fmt.Fprintln(w, "Signed in. You can close this page.")
		}
	})
}
