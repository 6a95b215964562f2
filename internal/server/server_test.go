package server_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/datadir"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
	"a2aregistry/store"
)

func openError(t *testing.T, config server.Config) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	if _, err = server.Open(t.Context(), config, listener); err == nil {
		t.Fatal("the registry opened")
	}
	return err.Error()
}

func TestASecondRegistryOnTheSameFolderIsRefusedAndHarmsNothing(t *testing.T) {
	first := testkit.Start(t)
	if got := openError(t, first.Config); !strings.Contains(got, "another registry is using the data folder") {
		t.Errorf("got %q", got)
	}
	if address, err := datadir.Address.Read(first.Config.Data); err != nil || address != first.URL {
		t.Errorf("the first registry's address is now %q, %v", address, err)
	}
}

func TestBadSettingsStopTheStartAndSayWhy(t *testing.T) {
	for want, change := range map[string]func(*server.Config){
		"--public-url takes":         func(c *server.Config) { c.PublicURL = "agents.example.com" },
		"with no path":               func(c *server.Config) { c.PublicURL = "https://example.com/registry" },
		"--database takes":           func(c *server.Config) { c.Database = "registry.db" },
		"share a REGISTRY_SECRET":    func(c *server.Config) { c.Database, c.Secret = "postgres://127.0.0.1:1/x", "" },
		"at least 32 characters":     func(c *server.Config) { c.Secret = "short" },
		"no spaces":                  func(c *server.Config) { c.Secret = strings.Repeat("a phrase ", 5) },
		"--tls-cert and --tls-key":   func(c *server.Config) { c.TLSKey = "key.pem" },
		"--allow-webhook-network":    func(c *server.Config) { c.ReviewWebhook, c.AllowWebhookNetworks = "https://127.0.0.1/", nil },
		"no-such-policy.yaml":        func(c *server.Config) { c.PolicyFile = "no-such-policy.yaml" },
		"read certificate authority": func(c *server.Config) { c.CAFiles = []string{"no-such.pem"} },
	} {
		config := testkit.Config(t)
		change(&config)
		if got := openError(t, config); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFolderWithAnSQLiteRegistryIsNotUsedForPostgreSQL(t *testing.T) {
	r := testkit.Start(t, func(c *server.Config) { c.Database = "" })
	r.Stop()
	r.Config.Database = "postgres://127.0.0.1:1/x"
	if got := openError(t, r.Config); !strings.Contains(got, "holds a registry too") {
		t.Errorf("got %q", got)
	}
}

func TestAnotherSecretIsRefusedAndTheRightOneStillWorks(t *testing.T) {
	r := testkit.Start(t)
	r.Stop()
	other := r.Config
	other.Secret = strings.Repeat("x", 32)
	if got := openError(t, other); !strings.Contains(got, "another REGISTRY_SECRET") {
		t.Errorf("got %q", got)
	}
	r.Restart(t)
}

func TestASingleNodeMakesItsOwnSecretsAndKeepsThemPrivate(t *testing.T) {
	r := testkit.Start(t, func(c *server.Config) { c.Database, c.Secret, c.AdminToken = "", "", "" })
	r.Restart(t)
	token, err := datadir.AdminToken.Read(r.Config.Data)
	testkit.Must(t, err)
	testkit.Must(t, client.New(r.URL, token).Get(t.Context(), "/v1/tokens", &rest.TokenList{}))
	for _, name := range []string{"secret", "admin-token", store.FileName, store.FileName + "-wal"} {
		info, err := os.Stat(filepath.Join(r.Config.Data, name))
		if err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", name, info.Mode(), err)
		}
	}
}

func TestALostIndexIsRebuiltFromTheDatabase(t *testing.T) {
	r := testkit.Start(t)
	agent := r.Add(t, testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices").URL)
	r.Stop()
	testkit.Must(t, os.RemoveAll(filepath.Join(r.Config.Data, "index")))
	r.Restart(t)
	var found struct{ Results []rest.SearchResult }
	testkit.Must(t, r.Admin.Get(t.Context(), "/v1/search?q=invoice", &found))
	if len(found.Results) != 1 || found.Results[0].Agent.ID != agent.ID {
		t.Errorf("found %+v", found)
	}
}
