// Package rest is the REST API under /v1. Its OpenAPI description is generated
// from the handlers. Each feature is one file, with an exported function that
// registers its routes and a table of the errors that it tells callers about.
package rest

import (
	"context"
	"log/slog"
	"path"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"a2aregistry/auth"
)

const bearerScheme = "bearer"

// API is the set of registered routes.
type API struct {
	// AfterChange, if set, runs before an admin is told that a change was made.
	AfterChange func(context.Context)

	huma huma.API
	log  *slog.Logger
	// forbidden, once [Audit] has set it, records an attempt at an admin's route.
	forbidden func(caller auth.Caller, subject, operation, reason string)
}

// configureHuma sets what huma offers only as package variables.
var configureHuma = sync.OnceFunc(func() {
	huma.DefaultArrayNullable = false
	huma.NewError = humaProblem
})

// New returns an API whose routes are added to a group of engine. The group's
// middleware must attach the caller to the request's context.
func New(engine *gin.Engine, group *gin.RouterGroup, version string, log *slog.Logger) *API {
	configureHuma()
	config := huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info: &huma.Info{
				Title:       "A2A agent registry",
				Version:     version,
				Description: "Find A2A agents by skill, decide who may use them, and delegate work to them. Errors are RFC 9457 problem details. No text may hold the NUL character.",
			},
			Components: &huma.Components{
				Schemas: huma.NewMapRegistry("#/components/schemas/", schemaNamer()),
				SecuritySchemes: map[string]*huma.SecurityScheme{
					bearerScheme: {Type: "http", Scheme: "bearer", Description: "A registry token, or a JWT from the configured OpenID Connect provider."},
				},
			},
			Security: []map[string][]string{{bearerScheme: {}}},
		},
		Formats:       map[string]huma.Format{"application/json": jsonFormat(), "json": jsonFormat()},
		DefaultFormat: "application/json",
		Transformers:  []huma.Transformer{completeProblem},
		// A mistyped filter must not quietly widen a result.
		RejectUnknownQueryParameters: true,
	}
	return &API{huma: humagin.NewWithGroup(engine, group, config), log: log}
}

// OpenAPI returns the description of the routes registered so far.
func (a *API) OpenAPI() *huma.OpenAPI { return a.huma.OpenAPI() }

// schemaNamer names a schema after its type, and puts the package's name first
// when another type has taken that name.
func schemaNamer() func(reflect.Type, string) string {
	owners := map[string]reflect.Type{}
	return func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		name := huma.DefaultSchemaNamer(t, hint)
		if t.Kind() != reflect.Struct || t.Name() == "" {
			return name
		}
		if owner, taken := owners[name]; taken && owner != t {
			pkg := path.Base(t.PkgPath())
			return strings.ToUpper(pkg[:1]) + pkg[1:] + name
		}
		owners[name] = t
		return name
	}
}
