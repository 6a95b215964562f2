// Package problem is the error that the registry tells an HTTP client: an
// RFC 9457 problem details object.
package problem

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"
)

const (
	// MediaType is the content type of a problem.
	MediaType = "application/problem+json"
	// RequestIDHeader carries the id that ties a reply to the server's log.
	RequestIDHeader = "X-Request-Id"
)

// Problem is a refusal or a failure, worded for whoever made the request.
type Problem struct {
	Title     string  `json:"title" doc:"The name of the HTTP status."`
	Status    int     `json:"status" doc:"The HTTP status."`
	Detail    string  `json:"detail" doc:"What went wrong, and what to do about it."`
	Errors    []Field `json:"errors,omitempty" doc:"The parts of the request that were refused."`
	Data      any     `json:"data,omitempty" doc:"Further facts, which depend on the operation."`
	RequestID string  `json:"requestId,omitempty" doc:"Finds this request in the server's log."`
	// RetryAfter travels in the Retry-After header.
	RetryAfter time.Duration `json:"-"`
	// ResourceMetadata is the URL at which a 401's client learns where to sign in.
	ResourceMetadata string `json:"-"`
}

// Field is what is wrong with one part of a request.
type Field struct {
	Location string `json:"location,omitempty" example:"body.name"`
	Message  string `json:"message"`
}

// New makes a problem whose detail is formatted as by [fmt.Sprintf].
func New(status int, format string, args ...any) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Internal is all that a client learns of an error that was not expected.
func Internal() *Problem {
	return New(http.StatusInternalServerError, "the registry failed to handle the request; its log has the cause under this request id")
}

// TooLarge refuses a body that is over a limit.
func TooLarge(limit int64) *Problem {
	return New(http.StatusRequestEntityTooLarge, "the request's body is over the limit of %d bytes", limit)
}

// After returns a copy that tells the client when to try again.
func (p Problem) After(wait time.Duration) *Problem {
	p.RetryAfter = wait
	return &p
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus returns the HTTP status.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType returns [MediaType], whatever the client asked for.
func (p *Problem) ContentType(string) string { return MediaType }

// SetHeaders sets the headers that go with the problem in any encoding.
func (p *Problem) SetHeaders(header http.Header) {
	if p.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(p.RetryAfter.Seconds()))))
	}
	if p.Status == http.StatusUnauthorized {
		challenge := `Bearer realm="registry"`
		if p.ResourceMetadata != "" {
			challenge += ", resource_metadata=" + strconv.Quote(p.ResourceMetadata)
		}
		header.Set("WWW-Authenticate", challenge)
	}
}

// Write sends the problem as the whole reply.
func (p Problem) Write(w http.ResponseWriter) {
	p.RequestID = w.Header().Get(RequestIDHeader)
	p.SetHeaders(w.Header())
	w.Header().Set("Content-Type", MediaType)
	w.WriteHeader(p.Status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(p) // it fails only when the client has gone
}
