package crawler

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/period"
)

// Kind is the kind of document that a fetch was for.
type Kind string

// The kinds of document.
const (
	KindCard     Kind = "card"
	KindCatalog  Kind = "catalog"
	KindKeys     Kind = "keys"
	KindSchema   Kind = "schema"
	KindExtended Kind = "extended-card"
)

// Outcome is the class of a fetch's result. Each [outbound.Failure] is one too.
type Outcome string

// The outcomes other than network failures.
const (
	OK          Outcome = "ok"
	NotFound    Outcome = "not-found"
	LoginNeeded Outcome = "login-needed"
	RateLimited Outcome = "rate-limited"
	ServerError Outcome = "server-error"
	BadStatus   Outcome = "bad-status"
	Unreadable  Outcome = "unreadable"
	Skipped     Outcome = "skipped"
	// Internal is a failure of the registry, not of the domain.
	Internal Outcome = "internal"
)

// maxDetailRunes fits every reason of ours, and cuts a document's text quoted in one.
const maxDetailRunes = 600

// Failure is a fetch that gave no usable document.
type Failure struct {
	Outcome Outcome
	URL     string
	// Detail says what happened, in words that an admin or publisher can act on.
	Detail     string
	retryAfter time.Duration
	// silent says that the origin gave no answer at all.
	silent bool
}

func (f *Failure) Error() string { return f.URL + ": " + f.Detail }

func fail(outcome Outcome, url, detail string) *Failure {
	detail = strings.ToValidUTF8(strings.ReplaceAll(detail, "\x00", ""), "\uFFFD")
	return &Failure{Outcome: outcome, URL: url, Detail: fmt.Sprintf("%.*s", maxDetailRunes, detail)}
}

// absent reports whether the server answered that there is no such document,
// in any of the ways that servers do: a 404, a storage bucket's 403, a site's
// page for every path, or a redirect to a login or parking page.
func (o Outcome) absent() bool {
	switch o {
	case NotFound, LoginNeeded, BadStatus, Unreadable, Outcome(outbound.Refused), Outcome(outbound.TooLarge):
		return true
	}
	return false
}

func networkFailure(url string, err error) *Failure {
	if token, ok := errors.AsType[*credential.TokenError](err); ok {
		return fail(LoginNeeded, url, token.Error())
	}
	class, words := outbound.Explain(err)
	if refused, ok := errors.AsType[*outbound.RefusedError](err); ok && refused.OfNetwork() {
		words += " (see --allow-network)"
	}
	failure := fail(Outcome(class), url, words)
	switch {
	case errors.Is(err, outbound.ErrRedirected):
		failure.Detail = "after a redirect, " + failure.Detail
	case class == outbound.DNS, class == outbound.Unreachable, class == outbound.TLS, class == outbound.Timeout:
		failure.silent = true
	}
	return failure
}

func statusFailure(url string, resp *outbound.Response, now time.Time) *Failure {
	outcome, words := BadStatus, "the server did not send the document"
	switch status := resp.Status; {
	case status == http.StatusNotFound || status == http.StatusGone:
		outcome, words = NotFound, "there is nothing at this address"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		outcome, words = LoginNeeded, "the server denies access; if it needs a login, store one with `registry credential`"
	case status == http.StatusTooManyRequests:
		outcome, words = RateLimited, "the server asks for fewer requests"
	case status >= 500 || status == http.StatusRequestTimeout:
		outcome, words = ServerError, "the server has a fault or is overloaded"
	}
	failure := fail(outcome, url, fmt.Sprintf("%s (HTTP %d)", words, resp.Status))
	if !failure.Outcome.absent() {
		failure.retryAfter = period.RetryAfter(resp.Header, now)
	}
	return failure
}

// failureOf classifies the error of a document's reader.
func failureOf(url string, err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return fail(Unreadable, url, err.Error())
}
