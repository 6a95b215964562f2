package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"a2aregistry/auth"
	"a2aregistry/internal/problem"
)

func TestOnlyListedErrorsReachTheCaller(t *testing.T) {
	errListed := errors.New("no such widget")
	failures := map[string]error{
		"listed":   fmt.Errorf("%w: sprocket", errListed),
		"unlisted": errors.New("dial 10.0.0.7: refused"),
		"problem":  problem.New(http.StatusServiceUnavailable, "busy").After(time.Minute),
	}
	type input struct {
		Kind string `path:"kind"`
	}
	table := statuses{{errListed, http.StatusNotFound}}
	bob := serveRoutes(t, func(api *API) {
		handle(api, route{ID: "json", Method: http.MethodGet, Path: "/json/{kind}", Errors: table},
			func(_ context.Context, _ auth.Caller, in *input) (none, error) { return none{}, failures[in.Kind] })
		handleRaw(api, route{ID: "raw", Method: http.MethodGet, Path: "/raw/{kind}", Errors: table},
			func(_ context.Context, _ auth.Caller, in *input, _ http.ResponseWriter) error {
				return failures[in.Kind]
			})
	})("bob")
	for _, prefix := range []string{"/json/", "/raw/"} {
		wantProblem(t, bob.Get(t.Context(), prefix+"listed", nil), http.StatusNotFound, "no such widget: sprocket")
		wantProblem(t, bob.Get(t.Context(), prefix+"unlisted", nil), http.StatusInternalServerError, problem.Internal().Detail)
		if busy, _ := errors.AsType[*problem.Problem](bob.Get(t.Context(), prefix+"problem", nil)); busy == nil || busy.RetryAfter != time.Minute {
			t.Errorf("%s gave %#v", prefix, busy)
		}
		if err := bob.Get(t.Context(), prefix+"nothing", nil); err != nil {
			t.Error(err)
		}
	}
}

func TestAReplyThatFailsHalfwayDoesNotLookWhole(t *testing.T) {
	bob := serveRoutes(t, func(api *API) {
		handleRaw(api, route{ID: "export", Method: http.MethodGet, Path: "/export"}, func(_ context.Context, _ auth.Caller, _ *none, w http.ResponseWriter) error {
			fmt.Fprint(w, strings.Repeat("row\n", 10_000))
			return errors.New("the database went away")
		})
	})("bob")
	response, err := bob.Open(t.Context(), http.MethodGet, "/export", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.ReadAll(response.Body); err == nil {
		t.Error("half an export ended cleanly")
	}
}

func TestRawPayloadsPassUnchangedEvenFromCurl(t *testing.T) {
	type envelope struct {
		Payload json.RawMessage `json:"payload"`
	}
	bob := serveRoutes(t, func(api *API) {
		handle(api, route{ID: "echo", Method: http.MethodPost, Path: "/echo"},
			func(_ context.Context, _ auth.Caller, in *struct{ Body envelope }) (envelope, error) {
				return in.Body, nil
			})
	})("bob")
	const sent = `{"payload":{"z":9007199254740993,"a":"<\u0000>"}}`
	response, err := bob.Open(t.Context(), http.MethodPost, "/echo", []byte(sent), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got, _ := io.ReadAll(response.Body); string(got) != sent+"\n" {
		t.Errorf("got %s", got)
	}
}

func TestTheDescriptionNamesRefusalsAndHasNoNullLists(t *testing.T) {
	var document json.RawMessage
	if err := serveTokens(t)("bob").Get(t.Context(), "/openapi.json", &document); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		`paths./v1/tokens/\{id\}.delete.responses.409.content.application/problem+json.schema.$ref`: "#/components/schemas/Problem",
		`paths./v1/tokens.post.responses.403.description`:                                           "Forbidden",
		`components.schemas.TokenList.properties.tokens.type`:                                       "array",
		`components.schemas.Grant.required`:                                                         `["name"]`,
	} {
		if got := gjson.GetBytes(document, path).String(); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
}
