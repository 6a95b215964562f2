package index

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/blevesearch/bleve/v2/document"
	"github.com/blevesearch/bleve/v2/index/scorch"
	bleveapi "github.com/blevesearch/bleve_index_api"

	"a2aregistry/card"
	"a2aregistry/schema"
)

// The fields of a skill's document.
const (
	// textField holds the terms of all its texts.
	textField = "text"
	// spellingField holds the unstemmed words, for correcting typing errors.
	spellingField = "spelling"
	// filterField holds the exact terms that filters ask for.
	filterField = "filter"
	// recordField stores what a restart would otherwise compute again.
	recordField = "record"
)

const (
	// maxFieldLength, in characters, is several pages. BM25 gives a word in a
	// longer field next to no weight.
	maxFieldLength = 16 << 10
	// maxAgentLength is less because every skill of an agent repeats its text.
	maxAgentLength = 1 << 10
)

// skill is one document.
type skill struct {
	*card.Skill
	agent  *agent
	labels []uint32
	traits traits
	// vector is nil until the skill has been embedded.
	vector atomic.Pointer[vector]
}

// traits are the results of analysis that ranking needs besides postings.
type traits struct {
	Focus float32
	// Inputs counts the fields at the top of the input schema, and Required
	// those of them that must be given.
	Inputs, Required uint16
	Content          contentKey
}

func documentID(agentID string, position int) string {
	return strconv.Itoa(position) + " " + agentID
}

func parseDocumentID(id string) (agentID string, position int) {
	number, agentID, _ := strings.Cut(id, " ")
	position, _ = strconv.Atoi(number) // written by documentID
	return agentID, position
}

// document analyses the skill, and sets its traits.
func (s *skill) document(position int) *document.Document {
	doc := document.NewDocument(documentID(s.agent.ID, position))
	inputs, outputs := schema.Fields(s.InputSchema), schema.Fields(s.OutputSchema)
	var spellings []string
	text := counts{}
	// Each text has a weight, and a length at which that applies in full.
	addText := func(weight, usual float64, texts ...string) []string {
		words := analyze(clip(strings.Join(texts, "\n"), maxFieldLength))
		terms := make([]string, len(words))
		for i, w := range words {
			terms[i] = w.term
			if correctable(w.text) {
				spellings = append(spellings, w.text)
			}
		}
		text.add(terms, weight, usual)
		return terms
	}
	padded := max(
		padding(addText(1.5, 4, s.Name), 2),
		padding(addText(1, 14, s.Description), honestRepeats),
		padding(addText(0.5, 6, s.withoutEchoes(s.Tags)...), 2*honestRepeats),
		padding(addText(0.5, 20, s.withoutEchoes(s.Examples)...), 2*honestRepeats+min(len(s.Examples), honestTags)),
	)
	var fieldTexts []string
	for _, field := range slices.Concat(inputs, outputs) {
		fieldTexts = append(fieldTexts, field.Name, field.Description)
	}
	addText(0.5, 30, fieldTexts...)
	addText(0.1, 16, s.agent.Card.Name, clip(s.agent.Card.Description, maxAgentLength))
	doc.AddField(textTerms(text))
	doc.AddField(exactTerms(spellingField, spellings))
	doc.AddField(exactTerms(filterField, slices.Concat(labelTerms(s), schemaTerms(s, inputs, outputs))))

	s.traits = traits{Focus: focus(padded, len(s.Tags), len(s.agent.skills)), Content: s.passage(inputs).key()}
	for _, field := range topFields(inputs) {
		s.traits.Inputs++
		if field.Required {
			s.traits.Required++
		}
	}
	stored, _ := binary.Append(nil, binary.LittleEndian, s.traits) // traits has a fixed size
	stored = append(stored, s.agent.stamp()...)
	doc.AddField(document.NewTextFieldWithIndexingOptions(recordField, nil, stored, bleveapi.StoreField))
	return doc
}

// stamp identifies everything that the agent's documents were made from.
func (a *agent) stamp() string { return a.Revision + " " + a.Domain }

// record is a document as found on disk.
type record struct {
	id       string
	position int
	stamp    string
	traits   traits
}

// readRecords returns the documents of each agent.
func readRecords(snapshot *scorch.IndexSnapshot) (map[string][]record, error) {
	records := map[string][]record{}
	for _, segment := range snapshot.Segments() {
		for live := segment.DocNumbersLive().Iterator(); live.HasNext(); {
			var r record
			err := segment.VisitDocument(uint64(live.Next()), func(field string, _ byte, value []byte, _ []uint64) bool {
				if field != recordField {
					r.id = string(value)
				} else if size, err := binary.Decode(value, binary.LittleEndian, &r.traits); err == nil {
					r.stamp = string(value[size:])
				}
				return true
			})
			if err != nil {
				return nil, err
			}
			var agentID string
			agentID, r.position = parseDocumentID(r.id)
			records[agentID] = append(records[agentID], r)
		}
	}
	return records, nil
}

// restore takes the agent's traits from disk, if all of it is there and current.
func (a *agent) restore(records []record) bool {
	if len(records) != len(a.skills) {
		return false
	}
	slices.SortFunc(records, func(x, y record) int { return x.position - y.position })
	stamp := a.stamp()
	for i, r := range records {
		if r.position != i || r.stamp != stamp {
			return false
		}
		a.skills[i].traits = r.traits
	}
	return true
}
