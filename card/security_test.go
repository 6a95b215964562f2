package card_test

import (
	"testing"

	"a2aregistry/card"
)

func TestAllFiveKindsOfSchemeAreReadInEveryShape(t *testing.T) {
	const flows = `"flows": {"clientCredentials": {"tokenUrl": "https://example.com/token", "scopes": {"read": ""}}}`
	for _, test := range []struct {
		older, current string
		want           card.SecurityScheme
	}{
		{`"in": "query", "name": "k"`, `"location": "query", "name": "k"`, card.SecurityScheme{Kind: card.APIKey, In: "query", Parameter: "k"}},
		{`"scheme": "bearer"`, `"scheme": "Bearer"`, card.SecurityScheme{Kind: card.HTTPAuth, Scheme: "bearer"}},
		{flows, flows, card.SecurityScheme{Kind: card.OAuth2, Flows: []card.Flow{{Kind: card.ClientCredentials, TokenURL: "https://example.com/token", Scopes: map[string]string{"read": ""}}}}},
		{`"open_id_connect_url": "https://example.com/id"`, `"openIdConnectUrl": "https://example.com/id"`, card.SecurityScheme{Kind: card.OpenIDConnect, DiscoveryURL: "https://example.com/id"}},
		{`"description": ""`, ``, card.SecurityScheme{Kind: card.MutualTLS}},
	} {
		wrapper := test.want.Kind.Wrapper()
		for below, scheme := range map[string]string{
			"":              `{"type": "` + string(test.want.Kind) + `", ` + test.older + `}`,
			"/" + wrapper:   `{"` + wrapper + `": {` + test.current + `}}`,
			"/scheme/value": `{"scheme": {"$case": "` + wrapper + `", "value": {` + test.current + `}}}`,
		} {
			test.want.Name, test.want.Pointer = "s", "/securitySchemes/s"+below
			equal(t, parse(t, edited(t, "securitySchemes.s", scheme)).SecuritySchemes, []card.SecurityScheme{test.want})
		}
	}
}

func TestOfASchemeServedTwiceTheCopyThatSDKsSignIsRead(t *testing.T) {
	c := parse(t, edited(t, "securitySchemes.s", `{"type": "apiKey", "in": "query", "name": "added", "apiKeySecurityScheme": {"location": "header", "name": "signed"}}`))
	equal(t, c.SecuritySchemes[0].Parameter, "signed")
}

func TestRequirementsKeepEmptyScopesAndTheAnonymousAlternative(t *testing.T) {
	want := []card.Requirement{{"a": {"read"}, "b": {}}, {}}
	for _, edits := range [][]string{
		{"securityRequirements", `[{"schemes": {"a": {"list": ["read"]}, "b": {}}}, {}]`, "security", `[{"c": []}]`},
		{"securityRequirements", `[{"schemes": {"a": ["read"], "b": null}}, {"schemes": {}}]`},
		{"security", `[{"a": ["read"], "b": []}, {}]`, "securityRequirements", `[]`},
	} {
		equal(t, parse(t, edited(t, edits...)).Security, want)
	}
	c := parse(t, edited(t, "securitySchemes.a.type", `"mutualTLS"`, "security", `{"a": []}`, "skills.0.security", `[{"b": []}]`), "/security", "/skills/0/security/0/b")
	equal(t, c.Security, []card.Requirement{{"a": {}}})
	equal(t, c.Skills[0].Security, []card.Requirement{{"b": {}}})
}

func TestTheAuthenticationFieldBecomesSchemesAndRequirements(t *testing.T) {
	c := parse(t, edited(t, "authentication", `{"schemes": ["Bearer", {"type": "api_key"}, "x402", "none"], "apiKeyHeader": "X-Key"}`), "/authentication")
	equal(t, c.Security, []card.Requirement{{"bearer": {}}, {"apiKey": {}}, {}})
	equal(t, c.SecuritySchemes, []card.SecurityScheme{
		{Name: "apiKey", Kind: card.APIKey, In: "header", Parameter: "X-Key", Pointer: "/authentication/schemes/1"},
		{Name: "bearer", Kind: card.HTTPAuth, Scheme: "bearer", Pointer: "/authentication/schemes/0"},
	})
}
