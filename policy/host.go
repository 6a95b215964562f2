package policy

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"a2aregistry/internal/outbound"
)

// host is a name or an address in the one spelling that can be compared.
type host struct {
	name string
	port int
}

// hostPattern matches one host, or every host below one. Port 0 is any port.
type hostPattern struct {
	host
	below bool
}

// hostOf reads the host of a URL, or of the bare host:port of a gRPC endpoint.
// What cannot be read has no name and matches no pattern.
func hostOf(address string) host {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return host{}
	}
	h := host{port: 443}
	// A name that IDNA refuses may still resolve, so a deny rule must see it.
	h.name, _ = outbound.HostName(u.Hostname())
	if port, err := strconv.Atoi(u.Port()); err == nil {
		h.port = port
	} else if u.Scheme == "http" {
		h.port = 80
	}
	return h
}

func parseHostPattern(text string) (hostPattern, error) {
	if _, rest, found := strings.Cut(text, "://"); found {
		text = rest
	}
	text, below := strings.CutPrefix(strings.TrimSuffix(text, "/"), "*.")
	if strings.Contains(text, "*") {
		return hostPattern{}, errors.New(`a wildcard is "*." at the start, as in "*.acme.com"; to match every host, leave the condition out`)
	}
	if addr, err := netip.ParseAddr(text); err == nil && addr.Is6() {
		text = "[" + text + "]"
	}
	errNoHost := errors.New("write one host, such as acme.com, with no path")
	u, err := url.Parse("https://" + text)
	if err != nil || u.Host != text {
		return hostPattern{}, errNoHost
	}
	name, ok := outbound.HostName(u.Hostname())
	if !ok {
		return hostPattern{}, errNoHost
	}
	pattern := hostPattern{host{name: name}, below}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return hostPattern{}, errors.New("a port is a number from 1 to 65535")
		}
		pattern.port = int(port)
	}
	return pattern, nil
}

// suffixes yields the name and each of its parents.
func (h host) suffixes(yield func(string) bool) {
	for name := h.name; name != "" && yield(name); {
		_, name, _ = strings.Cut(name, ".")
	}
}

func (h host) matchesAny(patterns []hostPattern) bool {
	return slices.ContainsFunc(patterns, func(p hostPattern) bool {
		if p.port != 0 && p.port != h.port {
			return false
		}
		if p.below {
			return strings.HasSuffix(h.name, "."+p.name)
		}
		return h.name == p.name
	})
}

// CanonicalDomain spells a typed host, with its port if it has one, as domains
// are registered. Text that is no host comes back as it is.
func CanonicalDomain(typed string) string {
	pattern, err := parseHostPattern(strings.TrimSpace(typed))
	switch {
	case err != nil || pattern.below:
		return typed
	case pattern.port == 0 || pattern.port == 443:
		return pattern.name
	}
	return net.JoinHostPort(pattern.name, strconv.Itoa(pattern.port))
}
