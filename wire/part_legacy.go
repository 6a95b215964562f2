package wire

import (
	"slices"

	"github.com/tidwall/gjson"
)

// Before 1.0, data had to be an object. The official SDKs carry any other value
// as {"value": …} and set this flag in the part's metadata.
const wrappedFlag = "data_part_compat"

// decodeFile reads the object in which a 0.3 part keeps a file. What else
// that holds stays under its name.
func (p *Part) decodeFile(d *decoder) {
	if d.peek() != '{' {
		return
	}
	var rest []Member
	for name := range d.members(&rest) {
		switch string(name) {
		case "bytes":
			p.decodeContent(d, KindRaw)
		case "uri":
			p.decodeContent(d, KindURL)
		case "name":
			p.Filename = d.string()
		case "mimetype":
			p.MediaType = d.string()
		}
	}
	if rest != nil && d.err == nil {
		p.Unknown = append(p.Unknown, Member{"file", objectOf(rest)})
	}
}

// fromLegacy removes what 0.3 adds to a part only to give it a shape.
func (p *Part) fromLegacy() {
	if p.Kind == "" {
		return
	}
	tag := "type" // its name until 0.2
	if slices.ContainsFunc(p.Unknown, func(m Member) bool { return m.Name == "kind" }) {
		tag = "kind"
	}
	p.Unknown = without(p.Unknown, tag)
	if p.Kind != KindData || !gjson.GetBytes(p.Metadata, wrappedFlag).Bool() {
		return
	}
	if value := gjson.GetBytes(p.Content, "value"); value.Exists() {
		rest := without(membersOf(p.Metadata), wrappedFlag)
		p.Content, p.Metadata = Raw(value.Raw), nil
		if rest != nil {
			p.Metadata = objectOf(rest)
		}
	}
}

func (p *Part) encodeLegacy(e *encoder) {
	metadata, unknown := p.Metadata, p.Unknown
	e.open()
	switch p.Kind {
	case KindRaw, KindURL:
		e.kind("file")
		e.name("file")
		e.open()
		if p.Kind == KindRaw {
			e.raw("bytes", p.Content)
		} else {
			e.raw("uri", p.Content)
		}
		e.string("name", p.Filename)
		e.string("mimeType", p.MediaType)
		var rest []Member
		for _, m := range unknown {
			if m.Name == "file" && isObject(m.Value) {
				rest = membersOf(m.Value)
			}
		}
		e.close(rest)
		unknown = without(unknown, "file")
	default:
		e.kind(string(p.Kind))
		if p.Kind == KindData && !isObject(p.Content) {
			e.name("data")
			e.open()
			e.raw("value", p.Content)
			e.close(nil)
			metadata = merge(metadata, Raw(`{"`+wrappedFlag+`":true}`))
		} else {
			e.raw(string(p.Kind), p.Content)
		}
		// 0.3 has no place for these two, and its readers ignore them.
		e.string("filename", p.Filename)
		e.string("mediaType", p.MediaType)
	}
	e.raw("metadata", metadata)
	e.closeTagged(unknown)
}
