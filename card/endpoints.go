package card

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"a2aregistry/internal/jsontree"
)

const interfaceShape = `{"url": "https://…", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}`

var (
	versionPattern = regexp.MustCompile(`^[vV]?(\d{1,3})(?:\.(\d{1,3}))?(?:[.+-].*)?$`)
	// A gRPC endpoint may be a bare host and port.
	targetPattern = regexp.MustCompile(`^(?:[\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5}$`)
)

// endpoints reads the 1.0 interfaces, then the older fields. An address that
// is in both is listed twice, since a signature may cover only one mention.
func (r *reader) endpoints(root *node) []Endpoint {
	statedAt := r.field(root, "protocolVersion")
	stated := r.version(statedAt)

	endpoints := []Endpoint{}
	for _, n := range r.interfaces(root, "supportedInterfaces") {
		endpoints = r.add(endpoints, r.required(n, "url", "give the address that takes calls"), Endpoint{
			Binding: r.binding(r.required(n, "protocolBinding", "say JSONRPC, HTTP+JSON or GRPC", "transport", "protocol")),
			Version: cmp.Or(r.version(r.required(n, "protocolVersion", `say "1.0", or "0.3" for the older protocol`)), stated, "1.0"),
			Tenant:  r.text(r.field(n, "tenant")),
		})
	}

	older := r.olderEndpoints(root, olderVersion(root, stated))
	switch {
	case len(endpoints) > 0 || len(older) == 0:
	case stated == "":
		r.warnBelow(root, "/protocolVersion", "no protocol version is stated, so "+older[0].Version+" was assumed",
			`add "protocolVersion": "0.3.0", or "supportedInterfaces" for A2A 1.0`)
	case stated != older[0].Version:
		r.warn(statedAt, `the card claims version `+stated+` but has the "url" of 0.3, so 0.3 was assumed`,
			`for 1.0, add "supportedInterfaces": [`+interfaceShape+`]`)
	}
	endpoints = append(endpoints, older...)

	if len(endpoints) == 0 {
		endpoints = r.homeMadeEndpoints(root, stated)
	}
	if len(endpoints) == 0 {
		r.warnBelow(root, "/supportedInterfaces", "the card has no endpoint, so the agent cannot be called", "list one: ["+interfaceShape+"]")
	}
	r.within(len(endpoints), MaxEndpoints, "endpoints")
	return endpoints
}

func (r *reader) interfaces(root *node, name string) []*node {
	items := r.items(r.field(root, name))
	if !r.within(len(items), MaxEndpoints, "endpoints") {
		return nil
	}
	return slices.DeleteFunc(items, func(n *node) bool { return !r.expect(n, jsontree.Object) })
}

// olderVersion trusts the shape over the claim: only versions before 1.0 have a top-level url.
func olderVersion(root *node, stated string) string {
	switch {
	case strings.HasPrefix(stated, "0."):
		return stated
	case stated == "" && !lookup(root, "authentication").Blank():
		return "0.1"
	default:
		return "0.3"
	}
}

func (r *reader) olderEndpoints(root *node, version string) []Endpoint {
	endpoints := r.add(nil, r.field(root, "url"), Endpoint{Binding: r.binding(r.field(root, "preferredTransport")), Version: version})
	for _, n := range r.interfaces(root, "additionalInterfaces") {
		endpoints = r.add(endpoints, r.required(n, "url", "give the address that takes calls"), Endpoint{
			Binding: r.binding(r.required(n, "transport", "say JSONRPC, HTTP+JSON or GRPC", "protocolBinding")),
			Version: version,
		})
	}
	return endpoints
}

// homeMadeEndpoints looks where cards that follow no version keep their address.
func (r *reader) homeMadeEndpoints(root *node, stated string) []Endpoint {
	endpoints := []Endpoint{}
	for _, name := range []string{"endpoints", "endpoint", "interfaces"} {
		holder := lookup(root, name)
		candidates := holder.Items()
		if holder.Is(jsontree.String) || lookup(holder, "url") != nil {
			candidates = []*node{holder}
		}
		for _, member := range holder.Members() {
			if _, ok := knownBinding(member.Name); ok && !slices.Contains([]string{"rest", "http", "https"}, keyword(member.Name)) {
				candidates = append(candidates, member) // those three name an API of the agent's own
			}
		}
		if !r.within(len(candidates), MaxEndpoints, "endpoints") {
			break
		}
		for _, n := range candidates {
			endpoints = r.addHomeMade(endpoints, n, stated)
		}
		if len(endpoints) > 0 {
			r.warn(holder, "A2A clients do not look for an endpoint here", `add "supportedInterfaces": [`+interfaceShape+`]`)
			break
		}
	}
	return endpoints
}

func (r *reader) addHomeMade(endpoints []Endpoint, n *node, stated string) []Endpoint {
	address, protocol := n, ""
	if n.Kind == jsontree.Object {
		address = lookup(n, "url")
		protocol = cmp.Or(lookup(n, "protocolBinding").Str(), lookup(n, "protocol").Str(), lookup(n, "transport").Str(), lookup(n, "type").Str())
	}
	binding, known := knownBinding(cmp.Or(protocol, n.Name))
	if address.Blank() || (!known && protocol != "") {
		return endpoints // an MCP server, say
	}
	version := cmp.Or(r.version(r.field(n, "protocolVersion")), stated, "0.3")
	return r.add(endpoints, address, Endpoint{Binding: cmp.Or(binding, JSONRPC), Version: version})
}

// add completes an endpoint with its address, and appends it unless it is a repeat.
func (r *reader) add(endpoints []Endpoint, address *node, e Endpoint) []Endpoint {
	if e.URL = r.text(address); e.URL == "" {
		return endpoints
	}
	scheme, _, _ := strings.Cut(e.URL, "://")
	switch {
	case strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http"):
		r.checkAddress(address, e.URL)
	case e.Binding != GRPC || !targetPattern.MatchString(e.URL):
		r.warn(address, "this is not a web address, so it cannot be called", "give a whole https:// URL")
		return endpoints
	}
	for _, other := range endpoints {
		if e.Pointer = other.Pointer; e == other {
			return endpoints
		}
	}
	e.Pointer = address.Pointer()
	return append(endpoints, e)
}

// checkAddress warns of an address that the public could not call.
func (r *reader) checkAddress(at *node, address string) {
	if r.quiet {
		return
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || strings.ContainsAny(address, "{}<>"):
		r.warn(at, "the address is malformed or holds a placeholder", "give the agent's real address")
	case u.User != nil:
		r.warn(at, "the address holds a user name or password", "remove them, and declare a security scheme")
	case isLocal(u.Hostname()):
		r.warn(at, "the address is local or private, so it cannot be reached from elsewhere", "publish the agent's public address")
	case u.Scheme == "http":
		r.warn(at, "the address is plain HTTP", "serve the agent over HTTPS")
	case strings.HasSuffix(u.Path, "/agent-card.json") || strings.HasSuffix(u.Path, "/agent.json"):
		r.warn(at, "this is the address of a card", "give the address that takes calls")
	}
}

func isLocal(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return !ip.IsGlobalUnicast() || ip.IsPrivate()
	}
	dot := strings.LastIndexByte(host, '.')
	return dot < 0 || slices.Contains([]string{".localhost", ".local", ".internal"}, strings.ToLower(host[dot:]))
}

func knownBinding(name string) (Binding, bool) {
	switch keyword(name) {
	case "jsonrpc", "jsonrpc2", "jsonrpc20", "rpc", "a2a", "http", "https":
		return JSONRPC, true
	case "httpjson", "rest":
		return HTTPJSON, true
	case "grpc":
		return GRPC, true
	}
	return "", false
}

func (r *reader) binding(n *node) Binding {
	name := r.text(n)
	binding, known := knownBinding(name)
	switch {
	case name == "":
		return JSONRPC
	case !known:
		r.warn(n, quote(name)+" is not a binding that A2A defines, so few clients can use it", "also offer JSONRPC, HTTP+JSON or GRPC")
		return Binding(name)
	case string(binding) != name:
		r.warn(n, quote(name)+" was read as "+string(binding), "write "+quote(string(binding)))
	}
	return binding
}

// version returns a protocol version as major.minor, or "".
func (r *reader) version(n *node) string {
	text := r.text(n)
	if text == "" || text == "1.0" {
		return text
	}
	parts := versionPattern.FindStringSubmatch(text)
	if parts == nil {
		r.warn(n, quote(text)+" is not a protocol version", `write "1.0" or "0.3"`)
		return ""
	}
	return parts[1] + "." + cmp.Or(parts[2], "0")
}
