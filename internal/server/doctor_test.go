package server_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"a2aregistry/api/rest"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
	"a2aregistry/store"
)

// diagnose returns the findings as lines such as "FAIL keys: why".
func diagnose(t *testing.T, r *testkit.Registry, config server.Config) string {
	var report strings.Builder
	for _, finding := range server.Diagnose(t.Context(), config, "127.0.0.1:8080", func(ctx context.Context) (status rest.RegistryStatus, err error) {
		return status, r.Admin.Get(ctx, "/v1/status", &status)
	}) {
		report.WriteString(map[bool]string{true: "ok ", false: "FAIL "}[finding.OK] + finding.Check + ": " + finding.Detail + "\n")
	}
	return report.String()
}

func TestTheDoctorPassesAHealthyRegistryRunningOrNot(t *testing.T) {
	r := testkit.Start(t)
	r.Add(t, testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices").URL)
	for _, want := range []string{"ok index: 0 of 1 skills", "ok index: intact"} {
		if report := diagnose(t, r, r.Config); strings.Contains(report, "FAIL") || !strings.Contains(report, want) {
			t.Errorf("want %q in:\n%s", want, report)
		}
		r.Stop()
	}
}

func TestTheDoctorNamesEachFault(t *testing.T) {
	write := func(path, content string) { testkit.Must(t, os.WriteFile(path, []byte(content), 0o600)) }
	for want, harm := range map[string]func(*server.Config){
		"FAIL settings: --public-url":         func(c *server.Config) { c.PublicURL = "nonsense" },
		"FAIL settings: the sealing secret":   func(c *server.Config) { c.Secret = "short" },
		"FAIL settings: REGISTRY_ADMIN_TOKEN": func(c *server.Config) { c.AdminToken = "short" },
		"FAIL settings: --review-webhook":     func(c *server.Config) { c.ReviewWebhook = "nonsense" },
		"FAIL certificate: check --tls-cert":  func(c *server.Config) { c.TLSCert, c.TLSKey = "no.pem", "no.key" },
		"FAIL keys: stored secrets were":      func(c *server.Config) { c.Secret = strings.Repeat("x", 32) },
		"FAIL keys: the sealing secret is":    func(c *server.Config) { testkit.Must(t, os.Remove(filepath.Join(c.Data, "secret"))) },
		"FAIL data folder: others may read":   func(c *server.Config) { testkit.Must(t, os.Chmod(filepath.Join(c.Data, "secret"), 0o644)) },
		"FAIL database: ":                     func(c *server.Config) { write(filepath.Join(c.Data, store.FileName), strings.Repeat("junk", 4096)) },
		"ok index: the next start builds it ": func(c *server.Config) { write(filepath.Join(c.Data, "index", "store", "1.zap"), "damaged") },
		"FAIL policy: ": func(c *server.Config) {
			c.PolicyFile = filepath.Join(c.Data, "policy.yaml")
			write(c.PolicyFile, "rulez: []")
		},
	} {
		r := testkit.Start(t, withOwnSecret)
		r.Stop()
		harm(&r.Config)
		if report := diagnose(t, r, r.Config); !strings.Contains(report, want) {
			t.Errorf("want %q in:\n%s", want, report)
		}
	}
}
