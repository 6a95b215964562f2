package policy

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"a2aregistry/card"
	"a2aregistry/verify"
)

// Change is a kind of change that needs an admin, unless a rule lets it pass.
type Change string

// The kinds of change.
const (
	// ChangeKeys is a signature by a key of the domain that is not pinned or,
	// beside any other change, by one that only co-signing has pinned.
	ChangeKeys Change = "keys"
	// ChangeSignature is the loss of a signature.
	ChangeSignature   Change = "signature"
	ChangeEndpoints   Change = "endpoints"
	ChangeSecurity    Change = "security"
	ChangeUncovered   Change = "uncovered"
	ChangeName        Change = "name"
	ChangeDescription Change = "description"
	ChangeSkills      Change = "skills"
	// ChangeNewAgents is an agent that appears after its domain's first crawl.
	ChangeNewAgents Change = "newAgents"
)

// AllChanges returns every kind of change, the gravest first.
func AllChanges() []Change {
	return []Change{
		ChangeKeys, ChangeSignature, ChangeEndpoints, ChangeSecurity, ChangeUncovered,
		ChangeName, ChangeDescription, ChangeSkills, ChangeNewAgents,
	}
}

func (c Change) describe(rev *Revision) string {
	switch c {
	case ChangeKeys:
		return "only a new key signed the card"
	case ChangeSignature:
		if rev.Verdict == verify.Unverifiable {
			return "the card's signature cannot be checked"
		}
		return "the card lost its signature"
	case ChangeUncovered:
		return "content outside the signature changed"
	}
	return "the " + string(c) + " changed"
}

// Served is a card as its publisher served it.
type Served struct {
	*Revision
	Raw []byte
	// Card is parsed from Raw, with no linked schema or extended skill added.
	Card *card.Card
}

// Compare returns the kinds of change in content from the live card to the next.
func Compare(live, next Served) []Change {
	var changes []Change
	before, after := Guarded(live.Card), Guarded(next.Card)
	for _, change := range AllChanges() {
		differs := !sameJSON(before[change], after[change])
		switch change {
		case ChangeUncovered:
			differs = uncoveredChanged(live, next)
		case ChangeSkills:
			// The first extended card is what an admin asked for by storing a credential.
			differs = differs || live.Extended != "" && next.Extended != live.Extended
		}
		if differs {
			changes = append(changes, change)
		}
	}
	return changes
}

// Guarded returns the parts of a card that routing and credentials depend on.
// Where a value stands in the document is left out, so a new dialect is no change.
func Guarded(c *card.Card) map[Change]any {
	endpoints, schemes, skills := slices.Clone(c.Endpoints), slices.Clone(c.SecuritySchemes), slices.Clone(c.Skills)
	for i := range endpoints {
		endpoints[i].Pointer = ""
	}
	for i := range schemes {
		schemes[i].Pointer = ""
	}
	bySkill := map[string][]card.Requirement{}
	for i, skill := range skills {
		if len(skill.Security) > 0 {
			bySkill[skill.ID] = skill.Security
		}
		skills[i].Pointer, skills[i].Security = "", nil
	}
	return map[Change]any{
		ChangeName:        c.Name,
		ChangeDescription: c.Description,
		ChangeEndpoints:   endpoints,
		ChangeSkills:      []any{skills, c.SchemaDigests, c.Capabilities.ExtendedCard},
		ChangeSecurity:    []any{schemes, c.Security, bySkill},
	}
}

// uncoveredChanged reports whether anything outside the next card's signature
// is new, or anything outside the live card's is different or gone.
func uncoveredChanged(live, next Served) bool {
	if !next.signed() || !live.signed() {
		return false // there is no signature to be outside of
	}
	for _, pointer := range next.Uncovered {
		if !slices.ContainsFunc(live.Uncovered, func(outer string) bool { return jsontext.Pointer(outer).Contains(jsontext.Pointer(pointer)) }) {
			return true
		}
	}
	if live.ID == next.ID || len(live.Uncovered) == 0 {
		return false
	}
	before, errBefore := Document(live.Raw)
	after, errAfter := Document(next.Raw)
	return errBefore != nil || errAfter != nil || slices.ContainsFunc(live.Uncovered, func(pointer string) bool {
		return !sameJSON(ValueAt(before, pointer), ValueAt(after, pointer))
	})
}

func sameJSON(a, b any) bool {
	canonical := func(v any) (jsontext.Value, error) {
		text, err := json.Marshal(v)
		if err != nil {
			return nil, err
		}
		value := jsontext.Value(text)
		err = value.Canonicalize(jsontext.CanonicalizeRawInts(false))
		return value, err
	}
	first, errFirst := canonical(a)
	second, errSecond := canonical(b)
	return errFirst == nil && errSecond == nil && slices.Equal(first, second)
}

// Document decodes JSON into maps, slices and scalars, and keeps numbers exact.
func Document(raw []byte) (any, error) {
	decoder := jsonv1.NewDecoder(bytes.NewReader(bytes.TrimPrefix(raw, []byte("\ufeff"))))
	decoder.UseNumber()
	var document any
	err := decoder.Decode(&document)
	return document, err
}

// ValueAt returns what an RFC 6901 pointer names in a [Document], or nil.
func ValueAt(document any, pointer string) any {
	for token := range jsontext.Pointer(pointer).Tokens() {
		switch container := document.(type) {
		case map[string]any:
			document = container[token]
		case []any:
			at, err := strconv.Atoi(token)
			if err != nil || at < 0 || at >= len(container) {
				return nil
			}
			document = container[at]
		default:
			return nil
		}
	}
	return document
}
