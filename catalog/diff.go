package catalog

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"a2aregistry/card"
	"a2aregistry/internal/printable"
	"a2aregistry/policy"
)

const (
	// maxDifferences is every field of 300 new skills, and more than anyone reads.
	maxDifferences = 2000
	// A publisher chooses the names in a path, which each row repeats.
	maxFieldWidth = 200
	// What is new or gone is split this deep, as in skills.book.description.
	splitDepth = 2
	// sectionOther holds the changes that would go live without review.
	sectionOther = "other"
)

// Diff is how one revision differs from another, the gravest first.
type Diff struct {
	Differences []Difference `json:"differences"`
	Omitted     int          `json:"omitted,omitzero" doc:"How many further differences are not listed. Read the card itself."`
}

// Difference is one field that changed. Invisible characters are escaped.
type Difference struct {
	Section string `json:"section" enum:"endpoints,keys,security,uncovered,name,description,skills,other"`
	Field   string `json:"field"`
	Before  string `json:"before,omitempty" doc:"The value as JSON; absent if the field is new."`
	After   string `json:"after,omitempty" doc:"The value as JSON; absent if the field is gone."`
}

// section is one part of a card as plain JSON values.
type section struct {
	name  string
	value any
}

// compare lists the differences from live, which is nil for a new agent.
func compare(live, next *version) Diff {
	var d Diff
	after := next.sections()
	before := make([]section, len(after))
	if live != nil {
		before = live.sections()
	}
	for i, s := range after {
		d.walk(s.name, s.name, 0, before[i].value, s.value)
	}
	// The model leaves out fields that the registry does not know.
	if len(d.Differences) == 0 && live != nil && live.ID != next.ID {
		d.walk(sectionOther, "card", 0, live.document(), next.document())
	}
	return d
}

func (v *version) document() map[string]any {
	document, _ := policy.Document(v.raw) // it was parsed before it was stored
	members, _ := document.(map[string]any)
	delete(members, "signatures")
	delete(members, "signature")
	return members
}

// sections keys skills and schemes by name, so that one more shifts no other.
func (v *version) sections() []section {
	security := map[string]any{"required": v.Card.Security}
	for _, scheme := range v.Card.SecuritySchemes {
		security["scheme "+scheme.Name] = plain(scheme, "name", "pointer")
	}
	skills := map[string]any{}
	for _, skill := range v.Card.Skills {
		skills[skill.ID] = plain(skill, "id", "pointer", "security")
		security["skill "+skill.ID] = skill.Security
	}
	endpoints := make([]any, len(v.Card.Endpoints))
	for i, endpoint := range v.Card.Endpoints {
		endpoints[i] = plain(struct {
			card.Endpoint
			Signed bool `json:"signed"`
		}{endpoint, v.Endpoints[i].Covered}, "pointer")
	}
	uncovered, document := map[string]any{}, v.document()
	for _, pointer := range v.Uncovered {
		uncovered[pointer] = policy.ValueAt(document, pointer)
	}
	return []section{
		{string(policy.ChangeEndpoints), endpoints},
		{string(policy.ChangeKeys), plain(map[string]any{"verdict": v.Verdict, "signers": v.Signers, "pinned": v.pins})},
		{string(policy.ChangeSecurity), plain(security)},
		{string(policy.ChangeUncovered), uncovered},
		{string(policy.ChangeName), v.Card.Name},
		{string(policy.ChangeDescription), v.Card.Description},
		{string(policy.ChangeSkills), skills},
		{sectionOther, plain(v.Card, "name", "description", "endpoints", "securitySchemes", "security", "skills")},
	}
}

// plain turns a value into a JSON object without the named members and without
// empty lists.
func plain(value any, without ...string) map[string]any {
	text, _ := encode(value) // it was decoded from JSON
	document, _ := policy.Document(text)
	members, _ := document.(map[string]any)
	maps.DeleteFunc(members, func(name string, member any) bool {
		list, isList := member.([]any)
		return slices.Contains(without, name) || isList && len(list) == 0
	})
	return members
}

func (d *Diff) walk(section, field string, depth int, before, after any) {
	if reflect.DeepEqual(before, after) {
		return
	}
	old, oldSplits := children(before)
	now, nowSplits := children(after)
	// An empty object has no fields to list, yet may mean much: {} permits anonymous calls.
	alone := depth < splitDepth && (before == nil && nowSplits || after == nil && oldSplits) && (depth == 0 || len(old)+len(now) > 0)
	if alone || oldSplits && nowSplits && reflect.TypeOf(before) == reflect.TypeOf(after) {
		names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			d.walk(section, printable.Truncate(field+"."+printable.Line(name), maxFieldWidth), depth+1, old[name], now[name])
		}
		return
	}
	if before == nil && after == "" {
		return
	}
	if len(d.Differences) == maxDifferences {
		d.Omitted++
		return
	}
	d.Differences = append(d.Differences, Difference{section, field, show(before), show(after)})
}

// children splits an object, or a list of objects. A list of words reads
// better whole.
func children(value any) (map[string]any, bool) {
	switch value := value.(type) {
	case map[string]any:
		return value, true
	case []any:
		items := make(map[string]any, len(value))
		for i, item := range value {
			if _, isObject := item.(map[string]any); !isObject {
				return nil, false
			}
			items[strconv.Itoa(i)] = item
		}
		return items, true
	}
	return nil, false
}

func show(value any) string {
	if value == nil {
		return ""
	}
	text, _ := encode(value) // it was decoded from JSON
	return printable.JSON(text)
}
