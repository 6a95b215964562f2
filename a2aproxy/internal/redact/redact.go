// Package redact removes internal addresses from text that callers will read.
package redact

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Mark stands where an address was. It needs no escaping in JSON.
const Mark = "[internal]"

// candidate matches what could be a host, with the slashes before it and the
// port after it. A JSON escape is matched alone, so that it is never cut in two.
var candidate = regexp.MustCompile(`\\u[0-9a-fA-F]{4}|\\[^/]|(?:\\?/\\?/)?(?:\[[0-9a-fA-F:.]*:[0-9a-fA-F:.]*\]|[\w-]+(?:\.[\w-]+)*)(?::\d{1,5})?`)

// internalSuffixes are the domains that are reserved for private use.
var internalSuffixes = [...]string{".localhost", ".local", ".internal", ".home.arpa", ".svc"}

// Text replaces each private IP address, each name in a private domain and
// each of the given hosts. JSON stays valid.
func Text(text string, hosts ...string) string {
	return candidate.ReplaceAllStringFunc(text, func(match string) string {
		address := strings.TrimLeft(match, `\/`)
		slashes := match[:len(match)-len(address)]
		if slashes == `\` {
			return match
		}
		host := strings.ToLower((&url.URL{Host: address}).Hostname())
		// A bare name is an address only where it is used as one: the host
		// "billing" must not take that word out of a sentence.
		used := slashes != "" || host != strings.ToLower(address)
		ip, err := netip.ParseAddr(host)
		switch {
		case err == nil && (ip.IsPrivate() || ip.IsLoopback() || ip.IsLinkLocalUnicast()),
			slices.Contains(hosts, host) && (used || strings.Contains(host, ".")),
			used && slices.ContainsFunc(internalSuffixes[:], func(s string) bool { return strings.HasSuffix("."+host, s) }):
			return slashes + Mark
		}
		return match
	})
}

// Host returns the lower-case host of a URL, or of a gRPC address without a scheme.
func Host(address string) string {
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}
