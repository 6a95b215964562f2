package mcp_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
)

func TestARefusedClientFindsTheIdentityProvider(t *testing.T) {
	const issuer = "https://login.invalid"
	challenge := func(r *testkit.Registry) string {
		response, err := http.Post(r.URL+"/mcp", "application/json", nil)
		testkit.Must(t, err)
		defer response.Body.Close()
		challenges, err := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate"))
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			t.Fatalf("got %s, %v", response.Status, err)
		}
		return challenges[0].Params["resource_metadata"]
	}
	if address := challenge(testkit.Start(t)); address != "" {
		t.Errorf("without a provider, the client is sent to %s", address)
	}
	r := testkit.Start(t, func(c *server.Config) {
		c.OIDC.Issuer, c.OIDC.Audience, c.Login.Scopes = issuer, "registry", []string{"groups", "offline_access"}
	})
	metadata, err := oauthex.GetProtectedResourceMetadata(t.Context(), challenge(r), r.URL+"/mcp", nil)
	testkit.Must(t, err)
	if !slices.Equal(metadata.AuthorizationServers, []string{issuer}) || !slices.Equal(metadata.ScopesSupported, []string{"groups"}) {
		t.Errorf("got %+v", metadata)
	}
}
