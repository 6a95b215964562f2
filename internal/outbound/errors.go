package outbound

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"syscall"
)

// ErrRedirected is wrapped by an error of Get that came after the first hop.
var ErrRedirected = errors.New("after a redirect")

var errProxy = errors.New("the egress proxy did not connect")

// NotSentError wraps a failure that provably came before the other side could
// act on the request, which is therefore safe to send again or elsewhere.
type NotSentError struct{ Err error }

func (e *NotSentError) Error() string { return e.Err.Error() }
func (e *NotSentError) Unwrap() error { return e.Err }

// NotSent reports whether err proves that a request was not delivered. After
// any other error its outcome is unknown.
func NotSent(err error) bool {
	_, ok := errors.AsType[*NotSentError](err)
	return ok
}

// RefusedError is the guard's refusal of a URL, an address or a redirect.
type RefusedError struct {
	// Addr is the refused address, if it came to that. Only admins should see it.
	Addr   netip.Addr
	Reason string
}

func refuse(reason string) error { return &RefusedError{Reason: reason} }

// OfNetwork reports whether allowing a network could have changed the answer.
func (e *RefusedError) OfNetwork() bool { return e.Addr.IsValid() || e.Reason == httpsOnly }

func (e *RefusedError) Error() string {
	if e.Addr.IsValid() {
		return fmt.Sprintf("%s is refused: %s", e.Addr, e.Reason)
	}
	return "the address is refused: " + e.Reason
}

// TooLargeError says that a document is over its limit.
type TooLargeError struct{ Limit int64 }

func (e *TooLargeError) Error() string {
	if e.Limit%(1<<20) == 0 {
		return fmt.Sprintf("the document is over the limit of %d MiB", e.Limit>>20)
	}
	return fmt.Sprintf("the document is over the limit of %d bytes", e.Limit)
}

// Failure is a class of network failure.
type Failure string

// The classes of failure.
const (
	Refused     Failure = "refused"
	DNS         Failure = "dns"
	Unreachable Failure = "unreachable"
	TLS         Failure = "tls"
	Timeout     Failure = "timeout"
	TooLarge    Failure = "too-large"
	Broken      Failure = "broken"
)

// Explain classifies an error from this package and puts it in words that name
// no host or address, so that they can be shown to any caller.
func Explain(err error) (Failure, string) {
	if e, ok := errors.AsType[*RefusedError](err); ok {
		return Refused, refuse(e.Reason).Error()
	}
	if e, ok := errors.AsType[*TooLargeError](err); ok {
		return TooLarge, e.Error()
	}
	if errors.Is(err, errProxy) {
		return Unreachable, errProxy.Error()
	}
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		if e.IsNotFound {
			return DNS, "the host name does not exist in DNS; check its spelling"
		}
		return DNS, "the DNS lookup of the host name failed"
	}
	if words := explainTLS(err); words != "" {
		return TLS, words
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return Timeout, "the server did not answer in time"
	}
	switch {
	case errors.Is(err, context.Canceled):
		return Broken, "the request was cancelled"
	case errors.Is(err, syscall.ECONNREFUSED):
		return Unreachable, "the connection was refused; nothing listens on that port"
	case NotSent(err):
		return Unreachable, "no connection could be made"
	}
	return Broken, "the connection ended without a complete, valid reply"
}

func explainTLS(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "the TLS certificate is from an unknown authority, or its intermediate certificates are missing"
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "the TLS certificate is for another host name"
	}
	if e, ok := errors.AsType[x509.CertificateInvalidError](err); ok && e.Reason == x509.Expired {
		return "the TLS certificate has expired or is not valid yet"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the TLS certificate is not valid"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "the server does not speak TLS on that port"
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "remote error" {
		return fmt.Sprintf("the server refused the TLS connection (%v)", e.Err)
	}
	return ""
}
