package wire

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// PartKind names the member that holds a part's content. It is empty for a
// kind that A2A does not define, whose members are all unknown ones.
type PartKind string

// The kinds of part.
const (
	KindText PartKind = "text"
	KindRaw  PartKind = "raw"
	KindURL  PartKind = "url"
	KindData PartKind = "data"
)

// Part is a piece of a message or an artifact.
type Part struct {
	Kind PartKind
	// Content is any JSON value for data, and a JSON string for the others.
	Content   Raw
	Filename  string
	MediaType string
	Metadata  Raw
	Unknown   []Member
}

// TextPart returns a part that holds text.
func TextPart(text string) Part {
	return Part{Kind: KindText, Content: quote(nil, text)}
}

// DataPart returns a part that holds data, which must be valid JSON.
func DataPart(data Raw) Part {
	return Part{Kind: KindData, Content: data}
}

// FilePart returns a part that holds a file's bytes.
func FilePart(filename, mediaType string, content []byte) Part {
	quoted := make([]byte, 0, base64.StdEncoding.EncodedLen(len(content))+len(`""`))
	quoted = append(base64.StdEncoding.AppendEncode(append(quoted, '"'), content), '"')
	return Part{Kind: KindRaw, Content: quoted, Filename: filename, MediaType: mediaType}
}

// URLPart returns a part that points to a file.
func URLPart(filename, mediaType, url string) Part {
	return Part{Kind: KindURL, Content: quote(nil, url), Filename: filename, MediaType: mediaType}
}

// Text returns the content of a text part, or "" for another kind.
func (p *Part) Text() string { return p.stringIf(KindText) }

// URL returns the content of a URL part, or "" for another kind.
func (p *Part) URL() string { return p.stringIf(KindURL) }

// Bytes decodes the content of a raw part. As in ProtoJSON, either base64
// alphabet will do, padded or not.
func (p *Part) Bytes() ([]byte, error) {
	if p.Kind != KindRaw {
		return nil, nil
	}
	text := bytes.TrimRight(unquoteBytes(p.Content), "=\r\n")
	alphabet := base64.RawStdEncoding
	if bytes.IndexByte(text, '-') >= 0 || bytes.IndexByte(text, '_') >= 0 {
		alphabet = base64.RawURLEncoding
	}
	content, err := alphabet.AppendDecode([]byte{}, text)
	if err != nil {
		return nil, fmt.Errorf("a raw part is not base64: %w", err)
	}
	return content, nil
}

func (p *Part) stringIf(kind PartKind) string {
	if p.Kind != kind {
		return ""
	}
	return unquote(p.Content)
}

// Text joins the text parts among parts, one to a line.
func Text(parts []Part) string {
	var texts []string
	for i := range parts {
		if parts[i].Kind == KindText {
			texts = append(texts, parts[i].Text())
		}
	}
	return strings.Join(texts, "\n")
}

func (p *Part) decode(d *decoder) {
	nullData := false
	for name := range d.members(&p.Unknown) {
		switch string(name) {
		case "text":
			p.decodeContent(d, KindText)
		case "raw":
			p.decodeContent(d, KindRaw)
		case "url":
			p.decodeContent(d, KindURL)
		case "data":
			nullData = d.peek() == 'n'
			p.decodeContent(d, KindData)
		case "filename":
			p.Filename = d.string()
		case "mediatype":
			p.MediaType = d.string()
		case "metadata":
			p.Metadata = d.optional()
		case "file":
			if d.version.legacy() {
				p.decodeFile(d)
			}
		}
	}
	// Beside other content, a null is only how some SDKs write "unset".
	if nullData && p.Kind == "" {
		p.Kind, p.Content = KindData, Raw("null")
	}
	if d.version.legacy() {
		p.fromLegacy()
	}
}

// decodeContent leaves a second content, or one of the wrong type, to be
// carried as an unknown member: the agent is the judge of those.
func (p *Part) decodeContent(d *decoder, kind PartKind) {
	if d.null() {
		return
	}
	if p.Kind == "" && (kind == KindData || d.peek() == '"') {
		p.Kind, p.Content = kind, d.raw()
	}
}

func (p *Part) encode(e *encoder) {
	if e.version.legacy() && p.Kind != "" {
		p.encodeLegacy(e)
		return
	}
	e.open()
	e.raw(string(p.Kind), p.Content)
	e.string("filename", p.Filename)
	e.string("mediaType", p.MediaType)
	e.raw("metadata", p.Metadata)
	e.close(p.Unknown)
}

func without(members []Member, names ...string) []Member {
	named := func(m Member) bool { return slices.Contains(names, m.Name) }
	if !slices.ContainsFunc(members, named) {
		return members
	}
	if members = slices.DeleteFunc(slices.Clone(members), named); len(members) == 0 {
		return nil
	}
	return members
}
