package server

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"a2aregistry/api"
	"a2aregistry/auth"
	"a2aregistry/internal/embed"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/seal"
	"a2aregistry/store"
)

// Config is every setting of a registry. Only Data is required; any other zero
// value means the default, as docs/operations.md lists them.
type Config struct {
	// Data is the folder for the index, and for the database unless Database is set.
	Data string
	// Database is a postgres:// URL.
	Database string
	// PublicURL is where callers reach the registry, if not at its listener.
	PublicURL string

	// AdminToken is the first admin token. Secret seals stored secrets, and
	// EarlierSecrets still open them during a rotation.
	AdminToken     string
	Secret         string
	EarlierSecrets []string
	OIDC           auth.OIDCConfig
	Login          auth.LoginConfig
	// PublicPages opens search and agent pages to visitors who have not signed in.
	PublicPages bool

	AllowNetworks        []netip.Prefix
	AllowWebhookNetworks []netip.Prefix
	// CAFiles hold certificate authorities to trust beside the system's.
	CAFiles []string

	PolicyFile          string
	ReviewWebhook       string
	ReviewWebhookSecret string

	// Embedding names the model, as [embed.Open] takes it.
	Embedding        string
	EmbeddingOptions embed.Options

	TaskRetention    time.Duration
	RefusalRetention time.Duration
	// AuditRetention is for ever unless set.
	AuditRetention   time.Duration
	UnreachableAfter time.Duration
	AgentConcurrency int

	Limits          api.Limits
	TLSCert, TLSKey string
	TrustedProxies  []netip.Prefix
	DrainDelay      time.Duration

	// TraceURL is an OpenTelemetry collector's OTLP/HTTP address for traces.
	TraceURL string

	Version string
	Log     *slog.Logger
}

// check refuses settings that cannot work, before anything is written.
func (c *Config) check() error {
	if err := c.checkDatabase(); err != nil {
		return err
	}
	if c.Secret != "" {
		if _, err := seal.New(c.Secret, c.EarlierSecrets...); err != nil {
			return err
		}
	}
	// Left there, it is what a backup or a start without --database would take for the registry.
	local := filepath.Join(c.Data, store.FileName)
	_, noLocal := os.Stat(local)
	switch {
	case c.Database != "" && noLocal == nil:
		return fmt.Errorf("--database is set, but %s holds a registry too; move that with `registry backup` and `registry restore` and then delete it, or choose another --data folder", local)
	case c.Database != "" && c.Secret == "":
		return errors.New("replicas must share a REGISTRY_SECRET; make one with `openssl rand -hex 32`")
	case c.TraceURL != "" && !strings.HasPrefix(c.TraceURL, "http://") && !strings.HasPrefix(c.TraceURL, "https://"):
		return errors.New("--trace-url takes a URL such as http://localhost:4318/v1/traces")
	case c.Login.ClientID != "" && c.OIDC.Issuer == "":
		return errors.New("--oidc-client-id needs --oidc-issuer and --oidc-audience")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	}
	return errors.Join(auth.CheckAdminToken(c.AdminToken), embed.CheckSpec(c.Embedding))
}

func (c *Config) checkDatabase() error {
	if c.Database != "" && !strings.HasPrefix(c.Database, "postgres://") && !strings.HasPrefix(c.Database, "postgresql://") {
		return errors.New("--database takes a postgres:// URL; without it, SQLite is kept in the data folder")
	}
	return nil
}

// openWebhookGuard returns the guard for webhooks, once it has passed the review webhook.
func (c *Config) openWebhookGuard(roots *x509.CertPool) (*outbound.Guard, error) {
	guard := outbound.New(outbound.Config{AllowNetworks: c.AllowWebhookNetworks, RootCAs: roots})
	if c.ReviewWebhook != "" {
		if err := guard.CheckURL(outbound.Private, c.ReviewWebhook); err != nil {
			return nil, fmt.Errorf("--review-webhook: %w (see --allow-webhook-network)", err)
		}
	}
	return guard, nil
}

func (c *Config) database() store.Config {
	return store.Config{Dir: c.Data, URL: c.Database, Log: c.Log}
}

// roots returns nil for the system's authorities alone.
func (c *Config) roots() (*x509.CertPool, error) {
	if len(c.CAFiles) == 0 {
		return nil, nil
	}
	return outbound.LoadRoots(c.CAFiles...)
}

// openOIDC returns nil if no identity provider is configured.
func (c *Config) openOIDC() (*auth.OIDC, error) {
	settings := c.OIDC
	if settings.Issuer+settings.Audience+settings.AdminGroup == "" {
		return nil, nil
	}
	settings.Log = c.Log
	return auth.NewOIDC(settings)
}

// listenURL is where this machine reaches the listener.
func (c *Config) listenURL(address net.Addr) string {
	scheme, at := "http://", address.(*net.TCPAddr).AddrPort()
	if c.TLSCert != "" {
		scheme = "https://"
	}
	host := at.Addr().Unmap()
	if host.IsUnspecified() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return scheme + netip.AddrPortFrom(host, at.Port()).String()
}

// publicURL is what the registry's cards and links start with.
func (c *Config) publicURL(address net.Addr) (string, error) {
	if c.PublicURL == "" {
		if address.(*net.TCPAddr).IP.IsUnspecified() {
			return "", errors.New("the registry listens on every address, so it cannot know which to put in its cards; set --public-url to where callers reach it")
		}
		return c.listenURL(address), nil
	}
	u, err := url.Parse(strings.TrimRight(c.PublicURL, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return "", fmt.Errorf("--public-url takes a scheme and a host with no path, such as https://agents.example.com; not %q", c.PublicURL)
	}
	return u.String(), nil
}
