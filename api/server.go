// Package api is the registry's HTTP server. It does what every door shares:
// authentication, limits, request ids, logs, health checks and draining.
package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/gin-gonic/gin"
	"go.opentelemetry.io/contrib/instrumentation/github.com/gin-gonic/gin/otelgin"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/internal/problem"
)

// Config describes a server. Only Auth is required.
type Config struct {
	Auth *auth.Authenticator
	// Current reports whether what the registry holds in memory can be trusted.
	// While it cannot, the server is not ready and refuses calls.
	Current func() bool
	// AfterChange, if set, runs before an admin is told that a change was made.
	AfterChange func(context.Context)
	Limits      Limits
	// TLS makes the server speak HTTPS. See [LoadTLS].
	TLS *tls.Config
	// TrustedProxies are the reverse proxies whose X-Forwarded-For and
	// X-Request-Id headers are believed.
	TrustedProxies []netip.Prefix
	// DrainDelay is how long a stopping server goes on serving while it reports
	// that it is not ready, so that a load balancer can notice.
	DrainDelay time.Duration
	// Observe, if set, is told of every finished request.
	Observe func(Call)
	// Tracing, if set, gets a span for every request.
	Tracing trace.TracerProvider
	Version string
	// Log names requests in what handlers log if it is made with [LogHandler].
	Log *slog.Logger
}

// Server serves the doors that are mounted on it.
type Server struct {
	config  Config
	log     *slog.Logger
	engine  *gin.Engine
	rest    *rest.API
	limiter *limiter
	logPace *rate.Limiter
	// strays are the doors that word the refusal of a request for no route.
	strays []Door

	stopping atomic.Bool
	// streaming ends when open streams should move to another replica.
	streaming     context.Context
	stopStreaming context.CancelFunc
}

// New returns a server with the health checks and the API description.
func New(config Config) *Server {
	config.Limits = config.Limits.withDefaults()
	if config.Current == nil {
		config.Current = func() bool { return true }
	}
	s := &Server{
		config:  config,
		log:     cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		engine:  newEngine(config.TrustedProxies),
		limiter: newLimiter(config.Limits),
		logPace: rate.NewLimiter(logLinesPerSecond, logLineBurst),
	}
	s.streaming, s.stopStreaming = context.WithCancel(context.Background())
	if config.Tracing != nil {
		s.engine.Use(otelgin.Middleware("", otelgin.WithTracerProvider(config.Tracing), otelgin.WithPropagators(propagation.TraceContext{})))
	}
	s.engine.Use(s.record)
	s.engine.NoRoute(func(c *gin.Context) {
		s.refuseStray(c, problem.New(http.StatusNotFound, "there is nothing at this path; /openapi.json describes the API"))
	})
	s.engine.NoMethod(func(c *gin.Context) {
		s.refuseStray(c, problem.New(http.StatusMethodNotAllowed, "this path takes %s", c.Writer.Header().Get("Allow")))
	})
	read := []string{http.MethodGet, http.MethodHead}
	s.engine.Match(read, "/healthz", func(c *gin.Context) { c.JSON(http.StatusOK, gin.H{"status": "ok"}) })
	s.engine.Match(read, "/readyz", s.ready)
	s.rest = rest.New(s.engine, s.engine.Group("", noStore, s.admit(Door{})), config.Version, s.log)
	s.rest.AfterChange = config.AfterChange
	s.Mount(Door{Paths: []string{"/openapi.json"}, Methods: read, Handler: s.rest.Description(), Public: true})
	return s
}

func newEngine(trusted []netip.Prefix) *gin.Engine {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.UseRawPath = true // an escaped slash stays inside its segment
	engine.RedirectTrailingSlash = false
	engine.HandleMethodNotAllowed = true
	engine.RemoteIPHeaders = []string{"X-Forwarded-For"}
	var networks []string
	for _, network := range trusted {
		networks = append(networks, network.String())
	}
	_ = engine.SetTrustedProxies(networks) // a Prefix always parses
	return engine
}

// REST returns the API on which features register their routes.
func (s *Server) REST() *rest.API { return s.rest }

// ServeHTTP serves one request. [Server.Serve] adds the limits on connections.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e, r := s.begin(w, r)
	defer e.end()
	s.engine.ServeHTTP(e, r)
}

func (s *Server) ready(c *gin.Context) {
	switch {
	case s.stopping.Load():
		shuttingDown().Write(c.Writer)
	case !s.config.Current():
		outOfTouch().Write(c.Writer)
	default:
		c.JSON(http.StatusOK, gin.H{"status": "ready"})
	}
}

func noStore(c *gin.Context) { c.Header("Cache-Control", "no-store") }

func shuttingDown() *problem.Problem {
	return problem.New(http.StatusServiceUnavailable, "the registry is shutting down; tasks go on, so connect again").After(time.Second)
}

func outOfTouch() *problem.Problem {
	return problem.New(http.StatusServiceUnavailable, "the registry cannot reach its database").After(2 * time.Second)
}

// isText reports whether a database can take the text: it is UTF-8 without NUL.
func isText(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }
