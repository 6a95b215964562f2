package wire

import (
	"net/http"
	"slices"
	"strings"
)

// The service parameters of A2A, spelled as net/http keeps header names.
const (
	VersionHeader    = "A2a-Version"
	ExtensionsHeader = "A2a-Extensions"
	// LegacyExtensionsHeader is the name that 0.3 uses.
	LegacyExtensionsHeader = "X-A2a-Extensions"
)

// Call is what travels beside a request, whichever binding carried it.
type Call struct {
	// Agent is the id of the agent addressed, or "" for the registry itself.
	Agent   string
	Version Version
	// Extensions are the URIs of the extensions that the caller asks for.
	Extensions []string
	// Header holds all that the caller sent, its credentials included.
	Header http.Header
	// LastEventID is the event after which a stream resumes, if any.
	LastEventID string
	// Activated is for the operation to set, before its reply or first event:
	// the extensions that the agent turned on.
	Activated []string
}

// Extensions returns the extension URIs that a header lists under either name.
func Extensions(header http.Header) []string {
	var uris []string
	for _, line := range slices.Concat(header[ExtensionsHeader], header[LegacyExtensionsHeader]) {
		for uri := range strings.SplitSeq(line, ",") {
			if uri = strings.TrimSpace(uri); uri != "" {
				uris = append(uris, uri)
			}
		}
	}
	slices.Sort(uris)
	return slices.Compact(uris)
}

// SetExtensions lists extension URIs in a header under this version's name.
func (v Version) SetExtensions(header http.Header, uris []string) {
	if len(uris) == 0 {
		return
	}
	header[ExtensionsHeader] = []string{strings.Join(uris, ",")}
	if v.legacy() {
		header[LegacyExtensionsHeader] = header[ExtensionsHeader]
	}
}
