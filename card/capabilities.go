package card

import (
	"cmp"
	"slices"

	"a2aregistry/internal/jsontree"
)

func (r *reader) capabilities(root *node) Capabilities {
	var c Capabilities
	n := r.member(root, "capabilities")
	switch {
	case n == nil || n.Kind == jsontree.Null:
		r.warnBelow(root, "/capabilities", "this required field is missing", `add it, if only as {}`)
	case n.Kind == jsontree.Object:
		c = r.capabilityFlags(n)
	default:
		r.warn(n, "the capabilities are "+n.Kind.String(), `write an object such as {"streaming": true}, and describe what the agent does under "skills"`)
		for _, item := range append([]*node{n}, n.Items()...) {
			if lookup(item, "enabled").Is(jsontree.Bool) && !r.flag(lookup(item, "enabled")) {
				continue
			}
			name := keyword(cmp.Or(item.Str(), item.Get("name").Str()))
			c.Streaming = c.Streaming || name == "streaming"
			c.PushNotifications = c.PushNotifications || name == "pushnotifications"
		}
	}
	if lookup(n, "extendedAgentCard").Blank() {
		c.ExtendedCard = r.flag(r.field(root, "supportsAuthenticatedExtendedCard"))
	}
	return c
}

func (r *reader) capabilityFlags(n *node) Capabilities {
	c := Capabilities{
		Streaming:         r.flag(r.field(n, "streaming")),
		PushNotifications: r.flag(r.field(n, "pushNotifications")),
		ExtendedCard:      r.flag(r.field(n, "extendedAgentCard")),
	}
	for _, item := range r.items(r.field(n, "extensions")) {
		if extension := r.extension(item); extension.URI != "" {
			c.Extensions = append(c.Extensions, extension)
		}
	}
	known := []string{"streaming", "pushNotifications", "extendedAgentCard", "extensions", "stateTransitionHistory"}
	for _, member := range n.Children {
		if !slices.ContainsFunc(known, func(name string) bool { return jsontree.Alike(member.Name, name) }) {
			r.warn(member, "A2A has no such capability", "describe it as a skill or an extension")
		}
	}
	return c
}

func (r *reader) extension(n *node) Extension {
	if n.Kind == jsontree.String {
		r.warn(n, "the extension is a string", `write {"uri": …}`)
		return Extension{URI: r.text(n)}
	}
	if !r.expect(n, jsontree.Object) {
		return Extension{}
	}
	extension := Extension{
		URI:         r.text(r.required(n, "uri", "give the URI that identifies the extension")),
		Description: r.text(r.field(n, "description")),
		Required:    r.flag(r.field(n, "required")),
	}
	if params := r.field(n, "params"); r.expect(params, jsontree.Object) {
		extension.Params = params.Append(nil, jsontree.Doubles)
	}
	return extension
}
