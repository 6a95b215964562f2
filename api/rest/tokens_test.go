package rest

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"a2aregistry/auth"
	"a2aregistry/internal/client"
	"a2aregistry/store/storetest"
)

func serveTokens(t *testing.T) func(string) *client.Client {
	tokens, err := auth.OpenTokens(t.Context(), storetest.Open(t), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return serveRoutes(t, func(api *API) { Tokens(api, tokens) })
}

func TestATokenIsShownOnceThenListedAndRevoked(t *testing.T) {
	admin := serveTokens(t)("admin")
	var made NewToken
	if err := admin.Post(t.Context(), "/v1/tokens", map[string]string{"name": "alice"}, &made); err != nil {
		t.Fatal(err)
	}
	if made.Secret == "" || made.Role != auth.RoleCaller || made.CreatedBy != "admin" {
		t.Fatalf("made %+v", made)
	}
	list := func(path string) string {
		var raw json.RawMessage
		if err := admin.Get(t.Context(), path, &raw); err != nil {
			t.Fatal(err)
		}
		return string(raw)
	}
	if got := list("/v1/tokens"); !strings.Contains(got, `"groups":[]`) || strings.Contains(got, made.Secret) {
		t.Errorf("listed %s", got)
	}
	if err := admin.Delete(t.Context(), client.Path("/v1/tokens/%s", made.ID)); err != nil {
		t.Fatal(err)
	}
	if got := list("/v1/tokens"); got != `{"tokens":[]}` {
		t.Errorf("after revoking, listed %s", got)
	}
	if got := list("/v1/tokens?all=true"); !strings.Contains(got, "revokedAt") {
		t.Errorf("with all, listed %s", got)
	}
	wantProblem(t, admin.Delete(t.Context(), "/v1/tokens/alice"), http.StatusNotFound, "no valid token")
}

func TestBadTokenRequestsAreRefusedWithTheReason(t *testing.T) {
	as := serveTokens(t)
	for _, test := range []struct {
		caller, body string
		status       int
		words        string
	}{
		{"bob", `{`, http.StatusForbidden, "admin role"},
		{"admin", `{`, http.StatusBadRequest, "unexpected EOF"},
		{"admin", `{"name":"a","name":"b"}`, http.StatusBadRequest, "duplicate"},
		{"admin", `{"name":"a","role":"root"}`, http.StatusUnprocessableEntity, "body.role"},
		{"admin", `{"name":"a","group":["x"]}`, http.StatusUnprocessableEntity, "body.group"},
		{"admin", `{"name":"a\u0000"}`, http.StatusUnprocessableEntity, "NUL"},
		{"admin", `{"name":"(registry)"}`, http.StatusUnprocessableEntity, "a name starts with"},
		{"admin", `{"name":"a","expiresAt":"2001-01-01T00:00:00Z"}`, http.StatusUnprocessableEntity, "in the past"},
		{"admin", `{"name":"` + strings.Repeat("a", 1<<20) + `"}`, http.StatusRequestEntityTooLarge, "1048576"},
	} {
		t.Run(test.words, func(t *testing.T) {
			wantProblem(t, as(test.caller).Post(t.Context(), "/v1/tokens", []byte(test.body), nil), test.status, test.words)
		})
	}
}
