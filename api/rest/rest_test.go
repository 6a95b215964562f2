package rest

import (
	"errors"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"

	"a2aregistry/auth"
	"a2aregistry/internal/client"
	"a2aregistry/internal/problem"
)

// serveRoutes serves the routes that register adds until the test ends, and
// returns a way to call them by name. The name "admin" has the admin role.
func serveRoutes(t testing.TB, register func(*API)) (as func(name string) *client.Client) {
	t.Helper()
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.UseRawPath = true
	api := New(engine, engine.Group("", func(c *gin.Context) {
		caller := auth.Caller{ID: strings.TrimPrefix(c.GetHeader("Authorization"), "Bearer "), Role: auth.RoleCaller}
		if caller.ID == "admin" {
			caller.Role = auth.RoleAdmin
		}
		c.Request = c.Request.WithContext(auth.WithCaller(c.Request.Context(), caller))
	}), "test", slog.New(slog.NewTextHandler(t.Output(), nil)))
	register(api)
	engine.GET("/openapi.json", gin.WrapH(api.Description()))
	server := httptest.NewServer(engine)
	t.Cleanup(server.Close)
	return func(name string) *client.Client { return client.New(server.URL, name) }
}

// wantProblem fails the test unless err is a problem with that status and words.
func wantProblem(t testing.TB, err error, status int, words string) {
	t.Helper()
	refusal, ok := errors.AsType[*problem.Problem](err)
	if !ok || refusal.Status != status || !strings.Contains(refusal.Detail, words) {
		t.Fatalf("got %#v, want a %d that says %q", err, status, words)
	}
}
