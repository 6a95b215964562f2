package rest

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"

	"a2aregistry/auth"
	"a2aregistry/internal/problem"
	"a2aregistry/store"
)

const (
	// statusClientGone is nginx's code for a client that left. Only logs see it.
	statusClientGone = 499
	// The first few faults of a request are enough to act on.
	maxFieldErrors = 10
)

// statuses is a table of errors whose whole text is fit for callers. The first
// row that matches by [errors.Is] decides.
type statuses []struct {
	err    error
	status int
}

// statuses lists the failures that the route's description names.
func (r route) statuses() []int {
	all := []int{http.StatusUnauthorized, http.StatusUnprocessableEntity, http.StatusTooManyRequests, http.StatusServiceUnavailable}
	if r.Admin {
		all = append(all, http.StatusForbidden)
	}
	for _, row := range r.Errors {
		all = append(all, row.status)
	}
	return all
}

// NotAdminReason is what the audit log says of a [NotAdmin] refusal.
const NotAdminReason = "the caller is no admin"

// NotAdmin is the refusal for a caller who lacks the admin role.
func NotAdmin(caller auth.Caller) *problem.Problem {
	return problem.New(http.StatusForbidden, "this needs the admin role, and %s has the %s role", caller.ID, caller.Role)
}

// translate turns a handler's error into what the caller is told.
func (a *API) translate(ctx context.Context, r route, err error) *problem.Problem {
	if told, ok := errors.AsType[*problem.Problem](err); ok {
		return told
	}
	for _, row := range r.Errors {
		if errors.Is(err, row.err) {
			return problem.New(row.status, "%v", err)
		}
	}
	if ctx.Err() != nil {
		if told, ok := errors.AsType[*problem.Problem](context.Cause(ctx)); ok {
			return told
		}
		return problem.New(statusClientGone, "the request was cancelled")
	}
	a.log.ErrorContext(ctx, "request failed", "operation", r.ID, "error", err)
	return store.Problem(err)
}

// humaProblem words huma's own refusals. It leaves out the refused values,
// which may be secrets.
func humaProblem(status int, message string, errs ...error) huma.StatusError {
	if status == http.StatusInternalServerError {
		// Handlers' errors never come here, so the request's body broke off.
		status = http.StatusBadRequest
	}
	refusal := problem.New(status, "%s", message)
	var faults []string
	for _, err := range errs[:min(len(errs), maxFieldErrors)] {
		if told, ok := errors.AsType[*problem.Problem](err); ok {
			return told
		}
		if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok {
			refusal.Errors = append(refusal.Errors, problem.Field{Location: detail.Location, Message: detail.Message})
			faults = append(faults, detail.Location+": "+detail.Message)
		}
	}
	if len(faults) > 0 {
		refusal.Detail = strings.Join(faults, "; ")
	}
	return refusal
}

// completeProblem adds the request id and headers to a problem that huma writes.
func completeProblem(call huma.Context, _ string, body any) (any, error) {
	refusal, ok := body.(*problem.Problem)
	if !ok {
		return body, nil
	}
	header := humagin.Unwrap(call).Writer.Header()
	refusal.SetHeaders(header)
	complete := *refusal
	complete.RequestID = header.Get(problem.RequestIDHeader)
	return &complete, nil
}
