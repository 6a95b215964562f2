package mcp

import (
	"net/http"
	"slices"

	sdkauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"a2aregistry/api"
	"a2aregistry/auth"
	"a2aregistry/internal/problem"
)

// metadataPath is where RFC 9728 puts the description of the resource at [Path].
const metadataPath = "/.well-known/oauth-protected-resource" + Path

// SignIn is what a client needs in order to get a token by itself.
type SignIn struct {
	Auth      *auth.Authenticator
	PublicURL string
	// Scopes are those that a client should ask the identity provider for.
	Scopes []string
}

// Doors returns the door to the tools and, if there is an identity provider, the
// public document that names it.
func Doors(tools http.Handler, signIn SignIn) []api.Door {
	door := api.Door{Paths: []string{Path}, Handler: tools}
	if signIn.Auth.OIDC == nil {
		return []api.Door{door}
	}
	resource := signIn.PublicURL + Path
	assistants := &auth.Authenticator{Tokens: signIn.Auth.Tokens, OIDC: signIn.Auth.OIDC.ForResource(resource)}
	door.Identify = func(r *http.Request) (auth.Session, error) {
		return assistants.Authenticate(r.Context(), r.Header.Get("Authorization"))
	}
	door.Refuse = func(w http.ResponseWriter, _ *http.Request, refusal *problem.Problem) {
		challenge := *refusal
		challenge.ResourceMetadata = signIn.PublicURL + metadataPath
		challenge.Write(w)
	}
	return []api.Door{door, {
		Paths: []string{metadataPath}, Methods: []string{http.MethodGet, http.MethodOptions}, Public: true,
		Handler: sdkauth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
			Resource: resource, AuthorizationServers: []string{assistants.OIDC.Issuer()}, BearerMethodsSupported: []string{"header"},
			// MCP leaves it to the client whether to ask for a refresh token.
			ScopesSupported: slices.DeleteFunc(slices.Clone(signIn.Scopes), func(scope string) bool { return scope == "offline_access" }),
		}),
	}}
}
