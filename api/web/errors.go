package web

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/crawler"
	"a2aregistry/index"
	"a2aregistry/internal/problem"
	"a2aregistry/policy"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// told returns what a person may be told of an error, or nil if it is not theirs to know.
func told(err error) *problem.Problem {
	if refusal, ok := errors.AsType[*problem.Problem](err); ok {
		return refusal
	}
	if failure, ok := errors.AsType[*wire.Error](err); ok {
		status := failure.HTTPStatus()
		if status == http.StatusUnauthorized || status == http.StatusInternalServerError {
			status = http.StatusBadGateway // it was the agent that said so
		}
		return problem.New(status, "%s", failure.Message)
	}
	for _, row := range []struct {
		err    error
		status int
	}{
		{auth.ErrUnauthenticated, http.StatusUnauthorized},
		{auth.ErrProviderDown, http.StatusServiceUnavailable},
		{catalog.ErrNotFound, http.StatusNotFound},
		{catalog.ErrNoRevision, http.StatusNotFound},
		{catalog.ErrNothingToReview, http.StatusNotFound},
		{crawler.ErrNoSuchDomain, http.StatusNotFound},
		{crawler.ErrStopped, http.StatusServiceUnavailable},
		{index.ErrQuery, http.StatusUnprocessableEntity},
		{policy.ErrRefused, http.StatusConflict},
	} {
		if errors.Is(err, row.err) {
			return problem.New(row.status, "%s", strings.TrimPrefix(err.Error(), auth.ErrUnauthenticated.Error()+": "))
		}
	}
	return nil
}

// explain puts an error above the form that caused it, so that nothing typed
// is lost. It returns only an error that cannot be shown.
func (v *visit) explain(err error) error {
	if refusal := told(err); refusal != nil {
		v.Problem = refusal
		return nil
	}
	return err
}

func invalid(format string, args ...any) error {
	return problem.New(http.StatusUnprocessableEntity, format, args...)
}

// refuse answers a request that the server did not let through its door.
func (s *Site) refuse(w http.ResponseWriter, r *http.Request, refusal *problem.Problem) {
	v := begin(w, r)
	// A refusal for load or an outage must not cost the database anything more.
	switch refusal.Status {
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		refusal = problem.New(refusal.Status, "there is no page at this address")
		fallthrough
	case http.StatusForbidden:
		_ = s.recognise(v) // failing that, a visitor's menu will do
	}
	s.fail(v, refusal)
}

// fail answers with a page about an error.
func (s *Site) fail(v *visit, err error) {
	ctx, refusal := v.r.Context(), told(err)
	switch {
	case refusal == nil && ctx.Err() != nil:
		refusal = problem.New(http.StatusServiceUnavailable, "the request was cut short; try again")
	case refusal == nil:
		s.config.Log.ErrorContext(ctx, "cannot show a page", "route", v.r.Pattern, "error", err)
		refusal = store.Problem(err)
	case refusal.Status == http.StatusUnauthorized:
		query := url.Values{}
		if v.r.Method == http.MethodGet && v.Here() != "/" {
			query.Set("next", v.Here())
		}
		http.Redirect(v.w, v.r, address("/sign-in", query), http.StatusSeeOther)
		return
	}
	v.Problem = refusal
	if err := s.render(v, "error", v.w.Header().Get(problem.RequestIDHeader)); err != nil {
		s.config.Log.ErrorContext(ctx, "cannot show an error", "error", err)
		refusal.Write(v.w)
	}
}
