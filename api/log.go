package api

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"a2aregistry/internal/problem"
)

const (
	// A flood of refused requests must not become a flood of log lines.
	logLinesPerSecond, logLineBurst = 20, 200
	// Room for a UUID or a W3C traceparent.
	maxRequestIDLength = 64
)

// Call is what can be told of a finished request without revealing its content.
type Call struct {
	// Route is the pattern that matched, such as /v1/agents/:id, or "" if none did.
	Route, Method string
	// Status is that of the reply, or of the refusal that the reply carried.
	Status   int
	Duration time.Duration
	// Stream says that Duration is the life of a stream, not a latency.
	Stream bool
}

// RequestID returns the id of the request that ctx belongs to, or "".
func RequestID(ctx context.Context) string {
	if e := exchangeOf(ctx); e != nil {
		return e.id
	}
	return ""
}

// requestID keeps the id that a trusted proxy gave, and otherwise makes one.
func (s *Server) requestID(r *http.Request) string {
	if given := r.Header.Get(problem.RequestIDHeader); given != "" && len(given) <= maxRequestIDLength {
		peer, _ := netip.ParseAddrPort(r.RemoteAddr) // if it fails, no network holds it
		trusted := slices.ContainsFunc(s.config.TrustedProxies, func(network netip.Prefix) bool { return network.Contains(peer.Addr().Unmap()) })
		if trusted && !strings.ContainsFunc(given, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return given
		}
	}
	return strconv.FormatUint(rand.Uint64()|1<<63, 16)
}

// LogHandler adds the request's id to whatever is logged with its context.
func LogHandler(next slog.Handler) slog.Handler { return requestLog{next} }

type requestLog struct{ slog.Handler }

func (l requestLog) Handle(ctx context.Context, record slog.Record) error {
	if id := RequestID(ctx); id != "" {
		record = record.Clone()
		record.AddAttrs(slog.String("request", id))
	}
	return l.Handler.Handle(ctx, record)
}

func (l requestLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return requestLog{l.Handler.WithAttrs(attrs)}
}

func (l requestLog) WithGroup(name string) slog.Handler { return requestLog{l.Handler.WithGroup(name)} }

// record is the outermost middleware. It turns a panic into a 500, and reports
// how the request ended.
func (s *Server) record(c *gin.Context) {
	e := exchangeOf(c.Request.Context())
	defer s.report(c, e)
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		if cause != any(http.ErrAbortHandler) {
			s.log.ErrorContext(c.Request.Context(), "a handler panicked", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		}
		if c.Writer.Written() {
			panic(http.ErrAbortHandler) // so that half a reply cannot pass for a whole one
		}
		e.writeRefusal(c, problem.Internal())
	}()
	c.Next()
}

// report logs the route and never the URL, which holds what people search for.
func (s *Server) report(c *gin.Context, e *exchange) {
	call := Call{Route: c.FullPath(), Method: c.Request.Method, Status: c.Writer.Status(), Duration: time.Since(e.began), Stream: e.unwatch != nil}
	if e.refusal != nil {
		call.Status = e.refusal.Status
	}
	if call.Route == "" {
		call.Method = "" // it is whatever the client made up
	}
	if s.config.Observe != nil {
		s.config.Observe(call)
	}
	ctx, level := c.Request.Context(), slog.LevelDebug
	if call.Status >= http.StatusBadRequest && s.logPace.Allow() {
		level = slog.LevelInfo
	}
	if !s.log.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("method", call.Method), slog.String("route", call.Route), slog.Int("status", call.Status),
		slog.Duration("took", call.Duration), slog.String("caller", e.session.Caller.ID), slog.String("address", c.ClientIP()),
	}
	if e.refusal != nil {
		attrs = append(attrs, slog.String("refused", e.refusal.Detail))
	}
	s.log.LogAttrs(ctx, level, "request", attrs...)
}
