package outbound

import (
	"net/netip"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// hostProfile takes underscores, which container networks use, and hyphens
// anywhere, which CDNs do.
var hostProfile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true))

// HostName returns a name or an IP address in the one spelling that can be
// compared: lower-case ASCII, without a final dot. Text that is neither is not
// ok, but is spelt as nearly as can be, since it may still resolve.
func HostName(host string) (name string, ok bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().WithZone("").String(), true
	}
	host = strings.TrimSuffix(host, ".")
	name, err := hostProfile.ToASCII(host)
	// An ASCII name is dialled as written, so it must not pass for what it decodes to.
	if !strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		name = host
	}
	name = strings.TrimRight(strings.ToLower(name), ".") // Other scripts' full stops have become dots.
	return name, err == nil && utf8.ValidString(host) &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == "" && strings.Trim(name, "0123456789.-") != ""
}

// Origin returns a URL's scheme, host and port in the one spelling that can be
// compared: that of [HostName], without a default port.
func Origin(u *url.URL) string {
	host, _ := HostName(u.Hostname())
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if port := u.Port(); port != "" && (u.Scheme != "https" || port != "443") && (u.Scheme != "http" || port != "80") {
		host += ":" + port
	}
	return u.Scheme + "://" + host
}
