package wire

import (
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Before 1.0, data had to be an object. The official SDKs carry any other value
// as {"value": …} and set this flag in the part's metadata.
const wrappedFlag = "data_part_compat"

// decodeFile reads the object in which a 0.3 part keeps a file.
func (p *Part) decodeFile(d *decoder) {
	if d.peek() != '{' {
		return
	}
	for name := range d.members(&p.Unknown) {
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
	value := gjson.GetBytes(p.Content, "value")
	metadata, err := sjson.DeleteBytes(p.Metadata, wrappedFlag)
	if !value.Exists() || err != nil {
		return
	}
	p.Content, p.Metadata = Raw(value.Raw), metadata
	if len(gjson.ParseBytes(metadata).Map()) == 0 {
		p.Metadata = nil
	}
}

func (p *Part) encodeLegacy(e *encoder) {
	metadata := p.Metadata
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
		e.close(nil)
	default:
		e.kind(string(p.Kind))
		if p.Kind == KindData && !isObject(p.Content) {
			e.name("data")
			e.open()
			e.raw("value", p.Content)
			e.close(nil)
			metadata, _ = sjson.SetBytes(metadata, wrappedFlag, true) // fails only for a bad path
		} else {
			e.raw(string(p.Kind), p.Content)
		}
		// 0.3 has no place for these two, and its readers ignore them.
		e.string("filename", p.Filename)
		e.string("mediaType", p.MediaType)
	}
	e.raw("metadata", metadata)
	e.close(without(p.Unknown, "file"))
}
