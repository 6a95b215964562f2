package rest

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"

	"a2aregistry/auth"
	"a2aregistry/internal/problem"
)

// route describes one operation. Every operation needs a token.
type route struct {
	// ID names the operation in generated clients, as in createToken.
	ID, Method, Path     string
	Tag                  string
	Summary, Description string
	// Admin refuses callers without the admin role.
	Admin bool
	// Status is that of success. The default is 200, or 204 for a reply of none.
	Status int
	// Errors lists what callers are told about. Any other error is logged and
	// becomes a 500 that reveals nothing, unless it is a *problem.Problem.
	Errors statuses
	// MaxBodyBytes is 1 MiB unless set.
	MaxBodyBytes int64
	// SkipValidation spares a large body the pass that checks it against its
	// schema, and leaves the checks to the handler.
	SkipValidation bool
	// Produces describes the replies of handleRaw: for each media type, a value
	// of the type that is written.
	Produces map[string]any
}

// none is the input of a route without parameters, or a reply without a body.
type none struct{}

// handle registers a route that answers with JSON. I is a huma input: a struct
// with path, query and header fields, and a Body.
func handle[I, O any](api *API, r route, handler func(context.Context, auth.Caller, *I) (O, error)) {
	if reflect.TypeFor[O]() == reflect.TypeFor[none]() {
		register(api, r, api.operation(r), func(ctx context.Context, caller auth.Caller, input *I) (*none, error) {
			_, err := handler(ctx, caller, input)
			return nil, err
		})
		return
	}
	register(api, r, api.operation(r), func(ctx context.Context, caller auth.Caller, input *I) (*struct{ Body O }, error) {
		body, err := handler(ctx, caller, input)
		return &struct{ Body O }{body}, err
	})
}

// handleRaw registers a route that writes its own reply, such as a stream or a
// file. An error becomes a problem if nothing has been written yet. Otherwise
// the connection is cut, so that half a reply cannot pass for a whole one.
func handleRaw[I any](api *API, r route, handler func(context.Context, auth.Caller, *I, http.ResponseWriter) error) {
	operation := api.operation(r)
	content := map[string]*huma.MediaType{}
	for mediaType, value := range r.Produces {
		content[mediaType] = &huma.MediaType{Schema: api.schema(value, r.ID+"Reply")}
	}
	operation.Responses[strconv.Itoa(max(r.Status, http.StatusOK))] = &huma.Response{Description: "Success", Content: content}
	register(api, r, operation, func(ctx context.Context, caller auth.Caller, input *I) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(call huma.Context) {
			w := humagin.Unwrap(call).Writer
			err := handler(ctx, caller, input, w)
			if err == nil {
				return
			}
			refusal := api.translate(ctx, r, err)
			if w.Written() {
				panic(http.ErrAbortHandler)
			}
			w.Header().Del("Content-Disposition")
			refusal.Write(w)
		}}, nil
	})
}

// writeJSON is how a handler given to handleRaw answers with JSON.
func (a *API) writeJSON(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	return a.huma.Marshal(w, "application/json", value)
}

func register[I, O any](api *API, r route, operation huma.Operation, handler func(context.Context, auth.Caller, *I) (*O, error)) {
	huma.Register(api.huma, operation, func(ctx context.Context, input *I) (*O, error) {
		caller, _ := auth.CallerFrom(ctx) // admit saw to it
		output, err := handler(ctx, caller, input)
		if err != nil {
			return nil, api.translate(ctx, r, err)
		}
		if r.Admin && r.Method != http.MethodGet && api.AfterChange != nil {
			api.AfterChange(ctx)
		}
		return output, nil
	})
}

func (a *API) operation(r route) huma.Operation {
	description := r.Description
	if r.Admin {
		description = strings.TrimSpace(description + "\n\nNeeds the admin role.")
	}
	problems := map[string]*huma.MediaType{problem.MediaType: {Schema: a.schema(problem.Problem{}, "")}}
	responses := map[string]*huma.Response{"default": {Description: "Any other refusal or failure", Content: problems}}
	for _, status := range r.statuses() {
		responses[strconv.Itoa(status)] = &huma.Response{Description: http.StatusText(status), Content: problems}
	}
	return huma.Operation{
		OperationID: r.ID, Method: r.Method, Path: r.Path,
		Tags: []string{r.Tag}, Summary: r.Summary, Description: description,
		DefaultStatus: r.Status, Responses: responses,
		MaxBodyBytes: cmp.Or(r.MaxBodyBytes, 1<<20), SkipValidateBody: r.SkipValidation,
		BodyReadTimeout: -1, // the server cuts slow clients at every door alike
		Middlewares:     huma.Middlewares{func(call huma.Context, next func(huma.Context)) { a.admit(r, call, next) }},
	}
}

func (a *API) schema(value any, hint string) *huma.Schema {
	return a.OpenAPI().Components.Schemas.Schema(reflect.TypeOf(value), true, hint)
}

// admit checks the caller's role and the body's length before the body is read.
func (a *API) admit(r route, call huma.Context, next func(huma.Context)) {
	c := humagin.Unwrap(call)
	caller, known := auth.CallerFrom(call.Context())
	operation := call.Operation()
	switch unclear := unclearParameter(operation, c.Request.URL); {
	case !known:
		problem.New(http.StatusUnauthorized, "this needs a token").Write(c.Writer)
	case r.Admin && !caller.IsAdmin():
		if a.forbidden != nil {
			a.forbidden(caller, c.Param("id"), r.ID, NotAdminReason)
		}
		NotAdmin(caller).Write(c.Writer)
	case operation.RequestBody != nil && c.Request.ContentLength > operation.MaxBodyBytes:
		// huma would first ask for the body, and then reset the connection under it.
		problem.TooLarge(operation.MaxBodyBytes).Write(c.Writer)
	case unclear != nil:
		unclear.Write(c.Writer)
	default:
		// curl -d calls whatever it sends a form.
		if c.ContentType() == "application/x-www-form-urlencoded" {
			c.Request.Header.Del("Content-Type")
		}
		next(call)
	}
}

// unclearParameter refuses what huma would drop in silence: a second value, or
// an empty one where only some texts have a meaning, as in ?wait for ?wait=true.
func unclearParameter(operation *huma.Operation, address *url.URL) *problem.Problem {
	if address.RawQuery == "" {
		return nil
	}
	query := address.Query()
	for _, parameter := range operation.Parameters {
		values, schema := query[parameter.Name], parameter.Schema
		switch {
		case parameter.In != "query" || len(values) == 0 || schema.Type == huma.TypeArray:
		case len(values) > 1:
			return problem.New(http.StatusUnprocessableEntity, "query.%s: give it once", parameter.Name)
		case values[0] == "" && (schema.Type != huma.TypeString || schema.Format != "" || schema.Enum != nil):
			return problem.New(http.StatusUnprocessableEntity, "query.%s: give it a value, or leave it out", parameter.Name)
		}
	}
	return nil
}
