package a2aproxy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/wire"
)

// unfit says why a skill cannot take a message, going by its card, or returns "".
func unfit(o *order, agent *catalog.Agent, skill *card.Skill) string {
	if _, err := endpointOf(agent); err != nil {
		return "it has no endpoint that can be called"
	}
	for i := range o.request.Message.Parts {
		if part := &o.request.Message.Parts[i]; !takes(skill, part) {
			return fmt.Sprintf("it does not take a %s part of type %.60s", part.Kind, cmp.Or(mediaTypeOf(part), "unknown"))
		}
	}
	wanted := o.request.Config.AcceptedOutputModes
	if len(wanted) > 0 && !slices.ContainsFunc(wanted, func(mode string) bool { return allows(skill.OutputModes, mode) }) {
		return "it produces none of the accepted output modes"
	}
	for _, extension := range agent.Card.Capabilities.Extensions {
		if extension.Required && !slices.Contains(o.call.Extensions, extension.URI) {
			return fmt.Sprintf("it requires the extension %.200s", extension.URI)
		}
	}
	return ""
}

func takes(skill *card.Skill, part *wire.Part) bool {
	mediaType := mediaTypeOf(part)
	switch part.Kind {
	case wire.KindText:
		return allows(skill.InputModes, "text/*") || allows(skill.InputModes, mediaType)
	case wire.KindData:
		// The search has already checked the data against any schema.
		return len(skill.InputSchema) > 0 || allows(skill.InputModes, "application/json") || allows(skill.InputModes, mediaType)
	case wire.KindRaw, wire.KindURL:
		takesFiles := func(mode string) bool {
			mode = mediaRange(mode)
			return mode == "application/octet-stream" || mediaType == "" && mode != "text/plain" && mode != "application/json"
		}
		return slices.ContainsFunc(skill.InputModes, takesFiles) || allows(skill.InputModes, cmp.Or(mediaType, "application/octet-stream"))
	}
	return true // the agent is the judge of a kind that A2A does not define
}

func mediaTypeOf(part *wire.Part) string {
	switch part.Kind {
	case wire.KindText:
		return cmp.Or(part.MediaType, "text/plain")
	case wire.KindData:
		return cmp.Or(part.MediaType, "application/json")
	}
	return part.MediaType
}

// allows reports whether a media type or range overlaps any of a skill's modes.
// A skill that lists none allows all.
func allows(modes []string, mediaType string) bool {
	family, subtype, _ := strings.Cut(mediaRange(mediaType), "/")
	overlap := func(a, b string) bool { return a == b || a == "*" || b == "*" }
	return len(modes) == 0 || slices.ContainsFunc(modes, func(mode string) bool {
		modeFamily, modeSubtype, _ := strings.Cut(mediaRange(mode), "/")
		return overlap(family, modeFamily) && (overlap(subtype, modeSubtype) || modeSubtype == "json" && strings.HasSuffix(subtype, "+json"))
	})
}

// mediaRange drops a media type's parameters and case.
func mediaRange(mode string) string {
	mode, _, _ = strings.Cut(mode, ";")
	return strings.ToLower(strings.TrimSpace(mode))
}
