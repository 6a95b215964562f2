package crawler

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The media types that publishers write, less their parameters. Beside the
// specification's application/a2a-agent-card+json, catalogs in use have
// agent-card+json, a2a+json and vendor spellings, with and without the suffix.
var (
	cardType    = regexp.MustCompile(`^(application/)?(vnd\.|x-)?(a2a([-.]agent)?([-.]?card)?|agent-?card)(\+json)?$`)
	catalogType = regexp.MustCompile(`^(application/)?(vnd\.|x-)?(ai-catalog|ard(-catalog|-manifest)?)(\+json)?$`)
)

var errNoEntries = errors.New(`it is not a catalog: it has no "entries" list`)

// entry is an item of an Agentic Resource Discovery catalog. Only what locates
// a card is read: all that is said about an agent comes from the card itself.
type entry struct {
	Identifier text           `json:"identifier"`
	ID         text           `json:"@id"`
	Type       text           `json:"type"`
	MediaType  text           `json:"mediaType"` // Type, in early drafts
	URL        text           `json:"url"`
	Data       jsontext.Value `json:"data"`
	Inline     jsontext.Value `json:"inline"` // Data, in early drafts
}

// text is a string field that is empty if it has another type, so that one
// malformed entry does not cost a catalog the others.
type text string

func (t *text) UnmarshalJSON(value []byte) error {
	var s string
	if json.Unmarshal(value, &s) == nil {
		*t = text(strings.TrimSpace(s))
	}
	return nil
}

// entryList holds the entries that are cards or catalogs, up to one past the
// limit. It is read an item at a time, so that the rest cost no memory.
type entryList []entry

func (l *entryList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '[' {
		return cmp.Or(err, errNoEntries)
	}
	*l = entryList{}
	for decoder.PeekKind() != ']' {
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		var e entry
		if value.Kind() == '{' && len(*l) <= maxEntries && json.Unmarshal(value, &e, decoder.Options()) == nil && e.kind() != "" {
			*l = append(*l, e)
		}
	}
	_, err := decoder.ReadToken()
	return err
}

// parseCatalog returns a catalog's entries.
func parseCatalog(raw []byte) ([]entry, error) {
	raw, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(raw), []byte("<")) {
		return nil, errors.New("it is an HTML or XML page, not a catalog")
	}
	var catalog struct {
		Entries entryList `json:"entries"`
	}
	// Whether an inline card is well-formed is for the card's reader to say.
	err = json.Unmarshal(raw, &catalog, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.MatchCaseInsensitiveNames(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("it is not valid JSON (at byte %d)", syntax.ByteOffset)
	}
	if err != nil || catalog.Entries == nil {
		return nil, errNoEntries
	}
	return catalog.Entries, nil
}

// kind says whether the entry is a card or a nested catalog; else it is empty.
func (e entry) kind() Kind {
	mediaType, parameters, _ := strings.Cut(strings.ToLower(string(cmp.Or(e.Type, e.MediaType))), ";")
	mediaType = strings.TrimSpace(mediaType)
	generic := mediaType == "" || mediaType == "application/json"
	switch {
	case cardType.MatchString(mediaType):
		return KindCard
	case catalogType.MatchString(mediaType):
		return KindCatalog
	case generic && (strings.Contains(parameters, "a2a") || strings.HasSuffix(string(e.URL), "/agent-card.json") || strings.HasSuffix(string(e.URL), oldCardPath)):
		return KindCard
	}
	return ""
}

// IsCardType reports whether a media type is one of the spellings of an agent card's.
func IsCardType(mediaType string) bool { return entry{Type: text(mediaType)}.kind() == KindCard }

// data returns the document that the entry holds in place of a URL, or nil.
func (e entry) data() []byte {
	for _, value := range []jsontext.Value{e.Data, e.Inline} {
		if e.URL == "" && value.Kind() == '{' {
			return value
		}
	}
	return nil
}

// inlineURL names a document inside the catalog at base by its identifier,
// which unlike its position outlasts edits. It is empty if there is none.
func (e entry) inlineURL(base url.URL) string {
	base.Fragment = string(cmp.Or(e.Identifier, e.ID))
	// The prefix urn:ai: was renamed, and publishers are still moving over.
	for _, prefix := range []string{"urn:ai:", "urn:air:"} {
		if len(base.Fragment) > len(prefix) && strings.EqualFold(base.Fragment[:len(prefix)], prefix) {
			base.Fragment = "urn:air:" + base.Fragment[len(prefix):]
		}
	}
	if base.Fragment == "" || len(base.String()) > maxURLBytes {
		return ""
	}
	return base.String()
}
