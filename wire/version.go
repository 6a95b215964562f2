package wire

import "strings"

// Version is a major and minor version of A2A.
type Version string

// The versions that have a form of their own. Agents that declare 0.2 are
// spoken to as 0.3, which added to it and changed nothing.
const (
	V1  Version = "1.0"
	V03 Version = "0.3"
)

// ParseVersion reads a version such as 1.0 or v0.2.5, ignoring its patch
// number, and reports whether the registry speaks it.
func ParseVersion(text string) (Version, bool) {
	major, rest, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(text), "v"), ".")
	minor, _, _ := strings.Cut(rest, ".")
	switch {
	case major == "1" && (minor == "0" || minor == ""):
		return V1, true
	case major == "0" && (minor == "3" || minor == "2"):
		return V03, true
	}
	return "", false
}

func (v Version) legacy() bool { return v == V03 }
