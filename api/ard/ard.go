// Package ard serves the catalog by Agentic Resource Discovery: search, explore,
// list and lookup, and a manifest for other registries to crawl.
package ard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"a2aregistry/api"
	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/index"
	"a2aregistry/internal/apijson"
	"a2aregistry/internal/problem"
)

const (
	basePath     = "/ard"
	manifestPath = "/.well-known/ard.json"
	// Crawlers written to version 0.9 know only this name.
	oldManifestPath = "/.well-known/ai-catalog.json"

	// maxRequestBytes holds the longest text and the most filter values.
	maxRequestBytes = 64 << 10
)

// Config is what [Doors] needs.
type Config struct {
	Catalog *catalog.Catalog
	// PublicURL is where callers reach the registry.
	PublicURL string
	Log       *slog.Logger
}

type service struct{ Config }

// Doors returns the routes of the protocol.
func Doors(config Config) []api.Door {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.PublicURL = strings.TrimRight(config.PublicURL, "/")
	s := &service{config}
	read, post := []string{http.MethodGet, http.MethodHead}, []string{http.MethodPost}
	return []api.Door{
		s.door(post, s.search, basePath+"/search"),
		s.door(post, s.explore, basePath+"/explore"),
		s.door(read, s.list, basePath+"/agents"),
		s.door(read, s.lookup, basePath+"/agents/:identifier"),
		s.door(read, s.manifest, manifestPath, oldManifestPath),
		{Public: true, Refuse: refuse, Strays: func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path+"/", basePath+"/") }},
	}
}

func (s *service) door(methods []string, answer func(*http.Request, auth.Caller) (any, error), paths ...string) api.Door {
	serve := func(w http.ResponseWriter, r *http.Request) {
		caller, _ := auth.CallerFrom(r.Context())
		reply, err := answer(r, caller)
		var body []byte
		if err == nil {
			body, err = json.Marshal(reply, apijson.Options())
		}
		if err != nil {
			refuse(w, r, s.translate(r, err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		// Each caller has a view of its own, and may lose it at any moment.
		w.Header().Set("Cache-Control", "private, no-cache")
		if r.Method == http.MethodPost {
			_, _ = w.Write(body) // it fails only when the client has gone
			return
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%.16x"`, sha256.Sum256(body)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
	}
	return api.Door{Paths: paths, Methods: methods, Handler: http.HandlerFunc(serve), Refuse: refuse}
}

func invalid(format string, args ...any) error {
	return problem.New(http.StatusBadRequest, format, args...)
}

func (s *service) translate(r *http.Request, err error) *problem.Problem {
	if told, ok := errors.AsType[*problem.Problem](err); ok {
		return told
	}
	if errors.Is(err, index.ErrQuery) {
		return problem.New(http.StatusBadRequest, "%v", err)
	}
	if r.Context().Err() == nil {
		s.Log.ErrorContext(r.Context(), "request failed", "error", err)
	}
	return problem.Internal()
}

func refuse(w http.ResponseWriter, _ *http.Request, refusal *problem.Problem) {
	code := "INVALID_ARGUMENT"
	switch status := refusal.Status; {
	case status == http.StatusUnauthorized:
		code = "UNAUTHENTICATED"
	case status == http.StatusNotFound:
		code = "NOT_FOUND"
	case status == http.StatusTooManyRequests:
		code = "RATE_LIMIT_EXCEEDED"
	case status >= http.StatusInternalServerError:
		code = "INTERNAL_ERROR"
	}
	refusal.SetHeaders(w.Header())
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	_ = json.MarshalWrite(w, map[string]string{"errorCode": code, "message": refusal.Detail}, apijson.Options()) // it fails only when the client has gone
}

// decode refuses an unknown member, since a mistyped filter would widen the answer.
func decode(r *http.Request, request any) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequestBytes+1))
	if told, ok := errors.AsType[*problem.Problem](err); ok {
		return told
	}
	if len(body) > maxRequestBytes {
		return invalid("the request is over the limit of %d KiB", maxRequestBytes>>10)
	}
	if err == nil {
		err = json.Unmarshal(body, request, json.RejectUnknownMembers(true), json.WithUnmarshalers(apijson.WholeNumbers()))
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return nil
	case !ok || semantic.JSONPointer == "":
		return invalid("the request must be one well-formed JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return invalid("the request has the unknown member %.100q", semantic.JSONPointer)
	}
	return invalid("the value at %.100q has the wrong type", semantic.JSONPointer)
}
