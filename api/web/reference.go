package web

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/danielgtaylor/huma/v2"
)

// reference is the OpenAPI description, arranged for reading.
type reference struct {
	Description string
	Groups      []operationGroup
	Objects     []object
}

type operationGroup struct {
	Tag        string
	Operations []operation
}

type operation struct {
	*huma.Operation
	Fields []property
	// Bodies are those of the request and of a success, and Failures the other statuses.
	Bodies   []body
	Failures []string
}

type body struct {
	Label, MediaType string
	Type             typeName
}

type object struct {
	Name, Description string
	Fields            []property
}

type property struct {
	Name, In, Description string
	Type                  typeName
	Required              bool
	Enum                  []any
	Default               any
}

// typeName reads as Words followed by a link to Object, if there is one.
type typeName struct{ Words, Object string }

func (s *Site) showReference(v *visit) error { return s.render(v, "reference", s.reference()) }

func referenceOf(api *huma.OpenAPI) reference {
	byTag := map[string][]operation{}
	for _, name := range slices.Sorted(maps.Keys(api.Paths)) {
		item := api.Paths[name]
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op != nil {
				tag := cmp.Or(cmp.Or(op.Tags...), "Other")
				byTag[tag] = append(byTag[tag], operationOf(op))
			}
		}
	}
	r := reference{Description: api.Info.Description}
	for _, tag := range slices.Sorted(maps.Keys(byTag)) {
		r.Groups = append(r.Groups, operationGroup{tag, byTag[tag]})
	}
	schemas := api.Components.Schemas.Map()
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		schema := schemas[name]
		o := object{Name: name, Description: schema.Description}
		for _, field := range slices.Sorted(maps.Keys(schema.Properties)) {
			o.Fields = append(o.Fields, propertyOf(field, schema.Properties[field], slices.Contains(schema.Required, field)))
		}
		r.Objects = append(r.Objects, o)
	}
	return r
}

func operationOf(op *huma.Operation) operation {
	o := operation{Operation: op}
	for _, parameter := range op.Parameters {
		field := propertyOf(parameter.Name, parameter.Schema, parameter.Required)
		field.In, field.Description = parameter.In, cmp.Or(parameter.Description, field.Description)
		o.Fields = append(o.Fields, field)
	}
	addBodies := func(label string, content map[string]*huma.MediaType) {
		for _, mediaType := range slices.Sorted(maps.Keys(content)) {
			o.Bodies = append(o.Bodies, body{label, mediaType, typeOf(content[mediaType].Schema)})
		}
		if len(content) == 0 {
			o.Bodies = append(o.Bodies, body{Label: label, Type: typeName{Words: "no body"}})
		}
	}
	if op.RequestBody != nil {
		addBodies("Request", op.RequestBody.Content)
	}
	for _, status := range slices.Sorted(maps.Keys(op.Responses)) {
		if status[0] == '2' {
			addBodies(fmt.Sprint("Reply ", status), op.Responses[status].Content)
		} else if status != "default" {
			o.Failures = append(o.Failures, status)
		}
	}
	return o
}

func propertyOf(name string, schema *huma.Schema, required bool) property {
	schema = cmp.Or(schema, &huma.Schema{})
	return property{Name: name, Description: schema.Description, Type: typeOf(schema), Required: required, Enum: schema.Enum, Default: schema.Default}
}

func typeOf(schema *huma.Schema) typeName {
	schema = cmp.Or(schema, &huma.Schema{})
	holding := func(words string, inner *huma.Schema) typeName {
		name := typeOf(inner)
		return typeName{words + name.Words, name.Object}
	}
	if values, isMap := schema.AdditionalProperties.(*huma.Schema); isMap {
		return holding("map of ", values)
	}
	switch {
	case schema.Ref != "":
		return typeName{Object: path.Base(schema.Ref)}
	case schema.Type == huma.TypeArray:
		return holding("list of ", schema.Items)
	case schema.Format == "date-time":
		return typeName{Words: "time"}
	}
	return typeName{Words: cmp.Or(schema.Type, "any JSON")}
}
