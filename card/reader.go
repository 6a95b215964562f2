package card

import (
	"fmt"
	"net/url"
	"strings"

	"a2aregistry/internal/jsontree"
)

type node = jsontree.Node

// reader collects warnings, and the first error, while a card is read. Its
// methods take a nil node for an absent value.
type reader struct {
	warnings []Warning
	unlisted int
	quiet    bool
	err      error
}

func (r *reader) warn(at *node, problem, fix string) {
	r.warnBelow(at, "", problem, fix)
}

// warnBelow warns about a member that at may not have.
func (r *reader) warnBelow(at *node, suffix, problem, fix string) {
	if r.quiet || len(r.warnings) >= maxWarnings {
		r.unlisted++
		return
	}
	r.warnings = append(r.warnings, Warning{Pointer: at.Pointer() + suffix, Problem: problem, Fix: fix})
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// within fails the reading if a list is past its limit.
func (r *reader) within(count, limit int, what string) bool {
	if count > limit {
		r.fail(fmt.Errorf("the card lists %d %s, and the limit is %d", count, what, limit))
	}
	return count <= limit
}

// lookup finds a member under any spelling of its name. The exact one wins,
// unless it is blank.
func lookup(object *node, name string) *node {
	found := object.Get(name)
	if !found.Blank() {
		return found
	}
	for _, member := range object.Members() {
		if jsontree.Alike(member.Name, name) {
			if !member.Blank() {
				return member
			}
			if found == nil {
				found = member
			}
		}
	}
	return found
}

// member is lookup with a warning for each other spelling.
func (r *reader) member(object *node, name string) *node {
	found := lookup(object, name)
	for _, other := range object.Members() {
		switch {
		case other.Name == name || !jsontree.Alike(other.Name, name) || other.Blank():
		case other == found:
			r.warn(other, "this is not how A2A spells the name", "rename it to "+quote(name))
		default:
			r.warn(other, "this is a second spelling of "+quote(name)+", which some clients read in its place", "remove it")
		}
	}
	return found
}

// field returns a member, or else one of the synonyms that are seen in its
// place. A blank value counts as absent: most signatures leave blanks out, so
// one added later must not be able to hide or imitate a signed value.
func (r *reader) field(object *node, name string, synonyms ...string) *node {
	found := r.member(object, name)
	if !found.Blank() {
		return found
	}
	if found.Is(jsontree.Null) {
		r.warn(found, "null is not a value in a card", "give a value or leave the member out")
	}
	for _, synonym := range synonyms {
		if n := lookup(object, synonym); !n.Blank() {
			r.warn(n, "this is not the name that A2A uses", "rename it to "+quote(name))
			return n
		}
	}
	return nil
}

// required is field with a warning if there is no value.
func (r *reader) required(object *node, name, fix string, synonyms ...string) *node {
	n := r.field(object, name, synonyms...)
	if n == nil && !lookup(object, name).Is(jsontree.Null) {
		r.warnBelow(object, "/"+name, "this required field is missing or empty", fix)
	}
	return n
}

// expect reports whether a value is present and of the kind, and warns if it is of another.
func (r *reader) expect(n *node, kind jsontree.Kind) bool {
	if n != nil && n.Kind != kind {
		r.warn(n, fmt.Sprintf("this is %s, so it was ignored", n.Kind), "make it "+kind.String())
	}
	return n.Is(kind)
}

func (r *reader) text(n *node) string {
	if n.Is(jsontree.Number) {
		r.warn(n, "this is a number", "put it in quotes")
		return n.Text
	}
	if !r.expect(n, jsontree.String) {
		return ""
	}
	return clean(n.Text)
}

// clean trims text and replaces NUL, which databases refuse.
func clean(text string) string {
	return strings.ReplaceAll(strings.TrimSpace(text), "\x00", "\uFFFD")
}

// items returns a list's values that are not blank. A lone value is a list of one.
func (r *reader) items(n *node) []*node {
	if n == nil {
		return nil
	}
	if n.Kind != jsontree.Array {
		r.warn(n, fmt.Sprintf("this is %s, not a list", n.Kind), "put it in [ ]")
		return []*node{n}
	}
	items := make([]*node, 0, len(n.Children))
	for _, item := range n.Children {
		if item.Blank() {
			r.warn(item, "this entry is empty", "remove it")
			continue
		}
		items = append(items, item)
	}
	return items
}

func (r *reader) texts(n *node) []string {
	var texts []string
	for _, item := range r.items(n) {
		if text := r.text(item); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (r *reader) flag(n *node) bool {
	if n == nil {
		return false
	}
	if n.Kind == jsontree.Bool {
		return n.Text == "true"
	}
	word := strings.ToLower(clean(n.Text))
	value := word == "true" || word == "yes" || word == "1"
	r.warn(n, fmt.Sprintf("this is %s, which was read as %t", n.Kind, value), "write true or false, without quotes")
	return value
}

// link returns a URL that is safe to show as a link.
func (r *reader) link(n *node) string {
	text := r.text(n)
	if text == "" {
		return ""
	}
	if u, err := url.Parse(text); err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http") {
		r.warn(n, "this is not a web address, so it was ignored", "give a whole https:// URL")
		return ""
	}
	return text
}

// quote makes a publisher's text fit for a message.
func quote(text string) string { return fmt.Sprintf("%.80q", text) }

// keyword reduces a name to lower-case letters and digits, so that json-rpc is JSONRPC.
func keyword(name string) string {
	return strings.Map(func(r rune) rune {
		if ('a' <= r && r <= 'z') || ('0' <= r && r <= '9') {
			return r
		}
		return -1
	}, strings.ToLower(name))
}
