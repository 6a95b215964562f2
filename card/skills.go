package card

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"a2aregistry/internal/jsontree"
)

func (r *reader) skills(root *node, c *Card) []Skill {
	list := r.required(root, "skills", "list what the agent can do, or no search will find it")
	var items []*node
	if list.Is(jsontree.Object) && !slices.ContainsFunc(list.Children, func(n *node) bool { return n.Kind != jsontree.Object }) {
		r.warn(list, "the skills are an object", `write a list, with each name as the skill's "id"`)
		items = slices.DeleteFunc(slices.Clone(list.Children), (*node).Blank)
	} else {
		items = r.items(list)
	}
	if !r.within(len(items), MaxSkills, "skills") {
		return nil
	}

	schemas := r.schemaFinder(root, c)
	skills := make([]Skill, 0, len(items))
	for _, n := range items {
		skill := Skill{Pointer: n.Pointer(), InputModes: c.InputModes, OutputModes: c.OutputModes}
		switch {
		case n.Kind == jsontree.String:
			r.warn(n, "the skill is a string", `write an object with "id", "name", "description" and "tags"`)
			skill.Name = r.text(n)
		case r.expect(n, jsontree.Object):
			r.skill(n, c, &skill)
			if skill.ID == "" && n != list {
				skill.ID = clean(n.Name) // its name in an object of skills
			}
			schemas.attach(n, &skill)
		default:
			continue
		}
		skills = append(skills, skill)
	}
	r.assignIDs(skills)
	return skills
}

func (r *reader) skill(n *node, c *Card, skill *Skill) {
	skill.ID = r.text(r.required(n, "id", "give the skill an id that will not change"))
	skill.Name = r.text(r.required(n, "name", "give the skill a name"))
	skill.Description = r.text(r.required(n, "description", "say what the skill does, since searches match on it"))
	skill.Tags = r.texts(r.required(n, "tags", "list a few keywords"))
	skill.Examples = r.examples(r.field(n, "examples"))
	if modes := r.modes(r.field(n, "inputModes")); len(modes) > 0 {
		skill.InputModes = modes
	}
	if modes := r.modes(r.field(n, "outputModes")); len(modes) > 0 {
		skill.OutputModes = modes
	}
	skill.Security = r.requirements(n, c.SecuritySchemes)
}

func (r *reader) examples(list *node) []string {
	var examples []string
	for _, n := range r.items(list) {
		text := clean(n.Text)
		if n.Kind != jsontree.String {
			r.warn(n, "the example is "+n.Kind.String(), "write it as a string")
			text = string(n.Append(nil, jsontree.Doubles))
		}
		if text != "" {
			examples = append(examples, text)
		}
	}
	return examples
}

// assignIDs gives every skill a name, and an id of its own. An id that the
// publisher stated is never taken by one that is made up.
func (r *reader) assignIDs(skills []Skill) {
	owner := make(map[string]int, len(skills))
	for i, skill := range slices.Backward(skills) {
		owner[skill.ID] = i
	}
	repeats := map[string]int{}
	for i := range skills {
		skill := &skills[i]
		if skill.ID == "" || owner[skill.ID] != i {
			if skill.ID != "" {
				r.warnBelow(nil, skill.Pointer+"/id", "an earlier skill has the same id", "give each skill its own")
			}
			base := cmp.Or(skill.ID, slug(skill.Name), "skill")
			for skill.ID = base; ; skill.ID = base + "-" + strconv.Itoa(repeats[base]+1) {
				if _, taken := owner[skill.ID]; !taken {
					break
				}
				repeats[base]++
			}
			owner[skill.ID] = i
		}
		skill.Name = cmp.Or(skill.Name, skill.ID)
	}
}

func slug(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
	}), "-")
}

// modes reads a list of media types.
func (r *reader) modes(list *node) []string {
	items := r.items(list)
	if !r.within(len(items), MaxModes, "modes in one list") {
		return nil
	}
	var modes []string
	for _, n := range items {
		mode := r.text(n)
		if mode != "" && !strings.Contains(mode, "/") {
			meant, known := mediaTypeFor(mode)
			r.warn(n, quote(mode)+" is not a media type", "write one such as "+quote(meant))
			if known {
				mode = meant
			}
		}
		if mode != "" && !slices.Contains(modes, mode) {
			modes = append(modes, mode)
		}
	}
	if !r.within(len(strings.Join(modes, "")), maxModeBytes, "bytes of modes in one list") {
		return nil
	}
	return modes
}

// mediaTypeFor returns what a word such as "text" stands for.
func mediaTypeFor(word string) (mediaType string, known bool) {
	switch word = keyword(word); word {
	case "text", "txt", "string", "plaintext":
		return "text/plain", true
	case "json", "data", "form":
		return "application/json", true
	case "markdown", "html", "csv":
		return "text/" + word, true
	case "pdf", "xml":
		return "application/" + word, true
	case "image", "audio", "video":
		return word + "/*", true
	case "file":
		return "*/*", true
	}
	return "text/plain", false
}
