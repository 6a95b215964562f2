package index

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/blevesearch/bleve/v2/document"
	"github.com/blevesearch/bleve/v2/index/scorch"
	bleveapi "github.com/blevesearch/bleve_index_api"

	"a2aregistry/card"
)

// The fields of a skill's document.
const (
	nameField        = "name"
	descriptionField = "description"
	tagsField        = "tags"
	examplesField    = "examples"
	schemaField      = "schema"
	agentField       = "agent"
	// spellingField holds the unstemmed words, for correcting typing errors.
	spellingField = "spelling"
	// filterField holds the exact terms that filters ask for.
	filterField = "filter"
	// recordField stores what a restart would otherwise compute again.
	recordField = "record"
)

// skill is one document.
type skill struct {
	*card.Skill
	agent  *agent
	labels []uint32
	traits traits
}

// traits are the results of analysis that ranking needs besides postings.
type traits struct {
	Focus float32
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
	var spellings []string
	addText := func(field string, texts ...string) {
		words := analyze(strings.Join(texts, "\n"))
		terms := make([]string, len(words))
		for i, w := range words {
			terms[i] = w.term
			spellings = append(spellings, w.text)
		}
		addTerms(doc, field, terms, bleveapi.IndexField)
	}
	addText(nameField, s.Name)
	addText(descriptionField, s.Description)
	addText(tagsField, s.Tags...)
	addText(examplesField, s.Examples...)
	addText(agentField, s.agent.Card.Name, s.agent.Card.Description)
	addTerms(doc, spellingField, spellings, bleveapi.IndexField|bleveapi.SkipFreqNorm)
	addTerms(doc, filterField, filterTerms(s), bleveapi.IndexField|bleveapi.SkipFreqNorm)

	s.traits.Focus = 1
	stored, _ := binary.Append(nil, binary.LittleEndian, s.traits) // traits has a fixed size
	stored = append(stored, s.agent.stamp()...)
	doc.AddField(document.NewTextFieldCustom(recordField, nil, stored, bleveapi.StoreField, analyzed(nil)))
	return doc
}

func addTerms(doc *document.Document, field string, terms []string, options bleveapi.FieldIndexingOptions) {
	if len(terms) > 0 {
		doc.AddField(document.NewTextFieldCustom(field, nil, nil, options, analyzed(terms)))
	}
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
