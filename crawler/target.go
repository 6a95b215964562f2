package crawler

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"a2aregistry/internal/outbound"
)

// maxURLBytes is near what browsers and CDNs take, and fits PostgreSQL's index entries.
const maxURLBytes = 2000

// ErrBadTarget is wrapped by the errors for text that cannot be registered.
var ErrBadTarget = errors.New("cannot be crawled")

// Target is what an admin registers: a whole origin, or the URL of one card.
type Target struct {
	// URL is the origin or the card's URL, in its one canonical spelling.
	URL    string
	Origin string
	// Host is the host name in ASCII, without a port.
	Host string
}

// ParseTarget reads a domain or a card's URL as a person types it.
func ParseTarget(typed string) (Target, error) {
	text := strings.TrimFunc(typed, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := canonicalURL(nil, text)
	if err == nil && strings.ContainsFunc(text, unicode.IsSpace) {
		err = errors.New("it has a space in it; give one domain, such as acme.com, or one card's URL")
	}
	if err != nil {
		if at := strings.LastIndex(typed, "@"); at >= 0 {
			typed = "…" + typed[at:] // What comes before may be a password.
		}
		return Target{}, fmt.Errorf("%.100q %w: %w", typed, ErrBadTarget, err)
	}
	target := Target{URL: u.String(), Origin: outbound.Origin(u), Host: u.Hostname()}
	// A catalog's address stands for its origin, and so does a link to the home
	// page, whatever tracking parameters came with it.
	if strings.Trim(u.Path, "/") == "" || u.Path == catalogPath || u.Path == oldCatalogPath {
		target.URL = target.Origin
	}
	return target, nil
}

// SingleCard reports whether the target is one card and not its whole origin.
func (t Target) SingleCard() bool { return t.URL != t.Origin }

// ID names the target in one path segment. That of an ordinary domain is the domain.
func (t Target) ID() string {
	if t.URL == "https://"+t.Host && !strings.Contains(t.Host, ":") {
		return t.Host
	}
	sum := sha256.Sum256([]byte(t.URL))
	return fmt.Sprintf("%s~%x", strings.ReplaceAll(t.Host, ":", "-"), sum[:8])
}

// owns reports whether a URL is on the target's host or a subdomain of it.
func (t Target) owns(u *url.URL) bool {
	return u.Hostname() == t.Host || net.ParseIP(t.Host) == nil && strings.HasSuffix(u.Hostname(), "."+t.Host)
}

// canonicalURL resolves a reference against base, which may be nil, and gives
// it one spelling, so that one card is one agent however it is written.
func canonicalURL(base *url.URL, reference string) (*url.URL, error) {
	u, err := url.Parse(reference)
	if err != nil {
		return nil, errors.New("it is not a domain, such as acme.com, or a URL")
	}
	if base == nil {
		base = u
	}
	u = base.ResolveReference(u)
	switch {
	case u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("a URL must start with https://")
	case u.User != nil:
		return nil, errors.New("it has a user name in it; give the domain alone, and store a login with `registry credential`")
	}
	if u.Host, err = canonicalHost(u); err != nil {
		return nil, err
	}
	u.Host = strings.TrimPrefix(outbound.Origin(u), u.Scheme+"://")
	u.Fragment, u.RawFragment = "", ""
	u.RawQuery = escapeQuery(u.RawQuery)
	if len(u.String()) > maxURLBytes {
		return nil, fmt.Errorf("the URL is over the limit of %d bytes", maxURLBytes)
	}
	return u, nil
}

func canonicalHost(u *url.URL) (string, error) {
	host, ok := outbound.HostName(u.Hostname())
	if !ok {
		return "", errors.New("it is not a host name, such as acme.com")
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if u.Port() == "" {
		return host, nil
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("the port must be from 1 to 65535")
	}
	return fmt.Sprintf("%s:%d", host, port), nil
}

// escapeQuery escapes the bytes that net/url lets through but HTTP does not.
func escapeQuery(query string) string {
	var escaped strings.Builder
	for _, b := range []byte(query) {
		if b <= ' ' || b > '~' {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
