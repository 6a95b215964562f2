package main

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"a2aregistry/api"
	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/internal/datadir"
	"a2aregistry/store/storetest"
)

// tokenServer runs a server that has only tokens, and returns the variables
// that lead to its data folder.
func tokenServer(t *testing.T) (env map[string]string, server *httptest.Server) {
	dir := t.TempDir()
	tokens, err := auth.OpenTokens(t.Context(), storetest.Open(t), slog.New(slog.DiscardHandler))
	if err == nil {
		err = tokens.EnsureAdmin(t.Context(), "", dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	handler := api.New(api.Config{Auth: &auth.Authenticator{Tokens: tokens}})
	rest.Tokens(handler.REST(), tokens)
	server = httptest.NewServer(handler)
	t.Cleanup(server.Close)
	if err := datadir.Address.Write(dir, server.URL); err != nil {
		t.Fatal(err)
	}
	return map[string]string{"REGISTRY_DATA": dir, "REGISTRY_TOKEN": ""}, server
}

func TestATokensLifeFromTheCommandLine(t *testing.T) {
	env, server := tokenServer(t)
	made := runCLI(t, env, "", "token", "create", "kim+ci@example.com", "--group", "점심,ops", "--expires", "30d").want(t, 0)
	caller := map[string]string{"REGISTRY_SERVER": strings.TrimPrefix(server.URL, "http://"), "REGISTRY_TOKEN": made.stdout}
	runCLI(t, caller, "", "whoami").want(t, 0, "kim+ci@example.com", "ops, 점심")
	runCLI(t, caller, "", "token", "list").want(t, exitDenied, "admin role")
	runCLI(t, env, "", "tokens").want(t, 0, "kim+ci@example.com")
	runCLI(t, env, "", "__complete", "token", "revoke", "").want(t, 0, "\tkim+ci@example.com")
	runCLI(t, env, "", "token", "revoke", "kim+ci@example.com").want(t, 0, "Revoked tok_")
	runCLI(t, env, "", "token", "list", "--all").want(t, 0, "(revoked)")
	runCLI(t, caller, "", "whoami").want(t, exitDenied, "was revoked", "--token")
	runCLI(t, env, "", "token", "revoke", "no/body").want(t, exitNotFound, "no valid token")
	runCLI(t, env, "", "token", "revoke", "admin").want(t, exitFailed, "last valid admin")
	server.Close()
	runCLI(t, env, "", "whoami").want(t, exitUnavailable, "registry serve")
}

func TestWithJSONAnErrorIsJSONToo(t *testing.T) {
	env, _ := tokenServer(t)
	got := runCLI(t, env, "", "token", "revoke", "nobody", "--json").want(t, exitNotFound)
	var report struct {
		Error   string
		Problem struct{ Status int }
	}
	if err := json.Unmarshal([]byte(got.stdout), &report); err != nil || report.Error == "" || report.Problem.Status != http.StatusNotFound {
		t.Errorf("printed %s", got.stdout)
	}
}

func TestThisMachinesAdminTokenNeverGoesToAnotherServer(t *testing.T) {
	env, own := tokenServer(t)
	runCLI(t, env, "", "whoami", "--server", own.URL+"/").want(t, 0, "admin")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent := r.Header.Get("Authorization"); sent != "" {
			t.Errorf("another server received %q", sent)
		}
		http.Redirect(w, r, "/login", http.StatusFound)
	}))
	defer other.Close()
	env["REGISTRY_ADMIN_TOKEN"] = "the-admin-token-of-this-machine"
	runCLI(t, env, "", "whoami", "--server", other.URL).want(t, exitFailed, "302 Found, and not as a registry does")
}

func TestAnAddressWithoutASchemeMeansHTTPSExceptOnThisMachine(t *testing.T) {
	for typed, want := range map[string]string{
		"registry.example.com": "https://registry.example.com", "localhost:8080": "http://localhost:8080",
		"[::1]:8080": "http://[::1]:8080", "http://10.0.0.5/registry/": "http://10.0.0.5/registry",
	} {
		if got, err := serverURL(typed); got != want {
			t.Errorf("%s became %s, %v", typed, got, err)
		}
	}
}

func TestExpiryIsALifetimeOrAMoment(t *testing.T) {
	now := time.Date(2030, 1, 1, 9, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Time{
		"never": {}, "90m": now.Add(90 * time.Minute), "31d": now.AddDate(0, 1, 0),
		"2030-01-02": now.Add(15 * time.Hour), "2030-01-01T19:00:00+09:00": now.Add(time.Hour),
	} {
		if got, err := parseExpiry(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
}

func TestTablesAlignWideCharactersAndEscapeControls(t *testing.T) {
	var screen strings.Builder
	(&app{stdout: &screen}).table([]string{"NAME", "NOTE"}, [][]string{{"점심팀", "a\nb"}, {"x", ""}})
	if want := "NAME    NOTE\n점심팀  a\\nb\nx\n"; screen.String() != want {
		t.Errorf("printed\n%s", screen.String())
	}
}
