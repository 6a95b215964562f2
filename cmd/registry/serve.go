package main

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"a2aregistry/a2aproxy"
	"a2aregistry/api"
	"a2aregistry/catalog"
	"a2aregistry/internal/embed"
	"a2aregistry/internal/period"
	"a2aregistry/internal/server"
)

// serveOptions is the command line of serve.
type serveOptions struct {
	server.Config
	listen    string
	logLevel  slog.Level
	logFormat string
}

func (a *app) serveCommand() *cobra.Command {
	var options serveOptions
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the registry",
		Long: `Run the registry. Every flag is also a variable: --allow-network is
REGISTRY_ALLOW_NETWORK, with commas between repeated values.

Secrets are variables only, so that they stay out of process listings:
  REGISTRY_ADMIN_TOKEN      the first admin token; else one is saved in the data folder
  REGISTRY_SECRET           seals stored credentials; else one is saved in the data folder
  REGISTRY_EARLIER_SECRETS  the secrets before it, during a rotation
  REGISTRY_OIDC_SECRET      the secret of the --oidc-client-id, if it has one
  REGISTRY_EMBEDDING_KEY    the API key of an --embedding URL
  REGISTRY_REVIEW_SECRET    signs what is sent to --review-webhook`,
		Example: "  registry serve\n  registry serve --listen :8080 --public-url https://agents.example.com --policy policy.yaml",
		Args:    needs(),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := a.completeServeOptions(command.Flags(), &options); err != nil {
				return err
			}
			listener, err := net.Listen("tcp", options.listen)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --listen", err)
			}
			// Libraries, such as the trace exporter, write to the standard logger.
			slog.SetDefault(options.Log)
			if a.getenv("GOGC") == "" {
				paceCollector(command.Context())
			}
			registry, err := server.Open(command.Context(), options.Config, listener)
			if err != nil {
				return err
			}
			return registry.Run(command.Context())
		},
	}
	options.define(command.Flags())
	return command
}

// completeConfig adds what comes from variables and from the global flags.
func (a *app) completeConfig(flags *pflag.FlagSet, o *server.Config) error {
	o.Data, o.Version = a.data, version()
	o.AdminToken, o.Secret = a.getenv("REGISTRY_ADMIN_TOKEN"), strings.TrimSpace(a.getenv("REGISTRY_SECRET"))
	o.EarlierSecrets = strings.Fields(a.getenv("REGISTRY_EARLIER_SECRETS"))
	o.ReviewWebhookSecret = strings.TrimSpace(a.getenv("REGISTRY_REVIEW_SECRET"))
	o.Login.ClientSecret = strings.TrimSpace(a.getenv("REGISTRY_OIDC_SECRET"))
	o.EmbeddingOptions.APIKey = strings.TrimSpace(a.getenv("REGISTRY_EMBEDDING_KEY"))
	return a.flagsFromEnv(flags)
}

func (a *app) completeServeOptions(flags *pflag.FlagSet, o *serveOptions) error {
	if err := a.completeConfig(flags, &o.Config); err != nil {
		return err
	}
	logOptions := &slog.HandlerOptions{Level: o.logLevel}
	switch o.logFormat {
	case "text":
		o.Log = slog.New(api.LogHandler(slog.NewTextHandler(a.stderr, logOptions)))
	case "json":
		o.Log = slog.New(api.LogHandler(slog.NewJSONHandler(a.stderr, logOptions)))
	default:
		return usagef("--log-format takes text or json; not %q", o.logFormat)
	}
	var wrong error
	flags.VisitAll(func(flag *pflag.Flag) {
		value := flag.Value.String()
		switch {
		case flag.Value.Type() == "string":
		case strings.HasPrefix(value, "-"):
			wrong = usagef("--%s cannot be negative", flag.Name)
		// The parts would take it for the default, and delete what was meant to be kept for ever.
		case value == "0" && flag.DefValue != "0" && flag.Name != "rate-limit":
			wrong = usagef("--%s cannot be 0, and cannot be turned off; give it a large value", flag.Name)
		}
	})
	return wrong
}

func (o *serveOptions) define(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8080", "the `ADDRESS` to serve HTTP and gRPC on")
	flags.StringVar(&o.PublicURL, "public-url", "", "the `URL` at which callers reach the registry (default: the listen address)")
	defineDatabaseFlag(flags, &o.Config)
	flags.StringVar(&o.PolicyFile, "policy", "", "the allow-list, a YAML `FILE`")
	flags.StringVar(&o.ReviewWebhook, "review-webhook", "", "a `URL` to tell when an agent waits for review")
	flags.StringVar(&o.Embedding, "embedding", embed.Default, "the search `MODEL`: a name, multilingual, a folder, an OpenAI-compatible URL, or off")
	flags.StringVar(&o.EmbeddingOptions.CacheDir, "model-cache", "", "the `FOLDER` for downloaded models (default: in the user's cache)")

	flags.Var((*networks)(&o.AllowNetworks), "allow-network", "a private `CIDR` range where registered domains may be (repeatable)")
	flags.Var((*networks)(&o.AllowWebhookNetworks), "allow-webhook-network", "a private `CIDR` range where callers' webhooks may be (repeatable)")
	flags.StringArrayVar(&o.CAFiles, "ca-file", nil, "a PEM `FILE` of certificate authorities to trust for every domain (repeatable)")
	flags.StringVar(&o.TLSCert, "tls-cert", "", "serve HTTPS with this PEM certificate `FILE`")
	flags.StringVar(&o.TLSKey, "tls-key", "", "the `FILE` with its private key")
	flags.Var((*networks)(&o.TrustedProxies), "trusted-proxy", "the `CIDR` range of a reverse proxy whose forwarding headers are believed (repeatable)")

	flags.StringVar(&o.OIDC.Issuer, "oidc-issuer", "", "accept JWTs from the OpenID Connect provider at this `URL`")
	flags.StringVar(&o.OIDC.Audience, "oidc-audience", "", "the `AUDIENCE` that those JWTs must name")
	flags.StringVar(&o.OIDC.GroupsClaim, "oidc-groups-claim", "groups", "the `CLAIM` that holds a caller's groups")
	flags.StringVar(&o.OIDC.AdminGroup, "oidc-admin-group", "", "the `GROUP` whose members are admins")
	flags.StringVar(&o.OIDC.AdminClaim, "oidc-admin-claim", "", "the `CLAIM` in which to look for it (default: the groups claim)")
	flags.StringVar(&o.Login.ClientID, "oidc-client-id", "", "let people sign in to the pages at that provider, as the client with this `ID`")
	flags.StringSliceVar(&o.Login.Scopes, "oidc-scope", nil, "a further `SCOPE` for the pages and MCP clients to ask for, such as groups (repeatable)")
	flags.BoolVar(&o.PublicPages, "public-pages", false, "open search and agent pages to anyone, under the policy for the caller (public)")

	flags.Float64Var(&o.Limits.Rate, "rate-limit", api.DefaultRate, "requests per caller per second; 0 is no limit")
	flags.IntVar(&o.Limits.CallerRequests, "max-caller-requests", api.DefaultCallerRequests, "open requests and streams of one caller")
	flags.IntVar(&o.Limits.Requests, "max-requests", api.DefaultRequests, "open requests and streams of all callers")
	flags.Int64Var(&o.Limits.BytesInFlight, "max-bytes-in-flight", api.DefaultBytesInFlight, "bytes in the bodies of all open requests")
	flags.IntVar(&o.AgentConcurrency, "agent-concurrency", a2aproxy.DefaultAgentConcurrency, "messages under way to one agent")
	definePeriod(flags, &o.TaskRetention, "task-retention", a2aproxy.DefaultRetention, "how long finished tasks are kept")
	definePeriod(flags, &o.RefusalRetention, "refusal-retention", catalog.DefaultRefusalRetention, "how long the audit log keeps refused calls")
	definePeriod(flags, &o.AuditRetention, "audit-retention", 0, "how long it keeps anything (default: for ever)")
	definePeriod(flags, &o.UnreachableAfter, "unreachable-after", a2aproxy.DefaultUnreachableAfter, "how long an agent may be unreachable before its open tasks fail")
	definePeriod(flags, &o.DrainDelay, "drain-delay", 0, "how long to go on serving, while not ready, after being told to stop")

	flags.StringVar(&o.TraceURL, "trace-url", "", "send OpenTelemetry traces to this OTLP/HTTP `URL`")
	flags.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "the least `LEVEL` to log: debug, info, warn or error")
	flags.StringVar(&o.logFormat, "log-format", "text", "the log's `FORMAT`: text or json")
}

func defineDatabaseFlag(flags *pflag.FlagSet, config *server.Config) {
	flags.StringVar(&config.Database, "database", "", "a postgres:// `URL` (default: SQLite in the data folder)")
}

func definePeriod(flags *pflag.FlagSet, value *time.Duration, name string, preset time.Duration, usage string) {
	*value = preset
	flags.Var((*periodFlag)(value), name, usage)
}

// periodFlag is a duration that may be given in days.
type periodFlag time.Duration

func (p *periodFlag) Type() string { return "PERIOD" }

func (p *periodFlag) String() string {
	switch d := time.Duration(*p); {
	case d == 0:
		return "0"
	case d%period.Day == 0:
		return fmt.Sprintf("%dd", d/period.Day)
	default:
		return d.String()
	}
}

func (p *periodFlag) Set(text string) error {
	d, err := period.Parse(text)
	if err != nil {
		return fmt.Errorf("%q is not a period such as 45s, 12h or 90d", text)
	}
	*p = periodFlag(d)
	return nil
}

// networks is a repeatable flag of address ranges.
type networks []netip.Prefix

func (n *networks) Type() string { return "CIDR" }

func (n *networks) String() string { return strings.Trim(fmt.Sprint(*n), "[]") }

func (n *networks) Set(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		network, err := netip.ParsePrefix(text)
		if address, notOne := netip.ParseAddr(text); notOne == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return fmt.Errorf("%q is not a range such as 10.0.0.0/8, nor an address", text)
		}
		*n = append(*n, network.Masked())
	}
	return nil
}
