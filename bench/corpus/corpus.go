// Package corpus makes up the cards and requests of the benchmark from a seed.
//
// Words are as unevenly common as a language's. Each text has a topic, whose few
// words it shares with other texts, so a request has both near and far matches.
package corpus

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	vocabulary    = 50_000
	topics        = 2000
	wordsPerTopic = 30
	// RequestWords is the length of a request, stop words included.
	RequestWords = 20
)

func stopWords() []string {
	return []string{"the", "a", "of", "to", "and", "for", "in", "with", "my", "from", "that", "on"}
}

// IsStopWord reports whether a word is one of those that carry no meaning.
func IsStopWord(word string) bool { return slices.Contains(stopWords(), word) }

// Writer writes the same texts for the same seed and stream.
type Writer struct {
	random        *rand.Rand
	ranks, topics *rand.Zipf
	topic         uint64
}

// New returns a writer. Streams of one seed are unrelated.
func New(seed, stream uint64) *Writer {
	random := rand.New(rand.NewPCG(seed, stream))
	return &Writer{random: random, ranks: rand.NewZipf(random, 1.1, 10, vocabulary), topics: rand.NewZipf(random, 1.1, 50, topics)}
}

func spell(rank uint64) string {
	const consonants, vowels = "bdfgklmnprtvz", "aiou"
	var word []byte
	for rank += 52; rank > 0; rank /= 52 {
		word = append(word, consonants[rank%13], vowels[rank/13%4])
	}
	return string(word)
}

func (w *Writer) term() string {
	if w.random.IntN(3) == 0 {
		return spell((w.topic*wordsPerTopic + w.random.Uint64N(wordsPerTopic)) * 7919 % vocabulary)
	}
	return spell(w.ranks.Uint64())
}

func (w *Writer) terms(count int) []string {
	terms := make([]string, count)
	for i := range terms {
		terms[i] = w.term()
	}
	return terms
}

// prose has a stop word in one place of three, and some plurals for the stemmers.
func (w *Writer) prose(count int) string {
	words, stops := w.terms(count), stopWords()
	for i := range words {
		switch chance := w.random.IntN(12); {
		case chance < 4 && i > 0:
			words[i] = stops[w.random.IntN(len(stops))]
		case chance == 4:
			words[i] += "s"
		}
	}
	return strings.Join(words, " ")
}

// Request returns what a caller might ask for.
func (w *Writer) Request() string {
	w.topic = w.topics.Uint64()
	return w.prose(RequestWords)
}

// Skill is a card's skill, as A2A spells it.
type Skill struct {
	ID           string          `json:"id"`
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	Tags         []string        `json:"tags"`
	InputSchema  json.RawMessage `json:"inputSchema,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
}

// Text is all that there is to search in a skill.
func (s Skill) Text() string {
	return s.Name + " " + s.Description + " " + strings.Join(s.Tags, " ")
}

// Skills returns the skills of one agent. One in four has schemas.
func Skills(seed uint64, agent, count int) []Skill {
	w, skills := New(seed, uint64(agent)), make([]Skill, count)
	for i := range skills {
		if i%3 == 0 {
			w.topic = w.topics.Uint64()
		}
		skills[i] = Skill{
			ID: fmt.Sprint("skill-", i), Name: strings.Join(w.terms(2), " "),
			Description: w.prose(8 + w.random.IntN(25)), Tags: w.terms(1 + w.random.IntN(4)),
		}
		if i%4 == 0 {
			skills[i].InputSchema, skills[i].OutputSchema = w.schema(), w.schema()
		}
	}
	return skills
}

// Words returns the words, stop words aside, of the first agents' skills.
func Words(seed uint64, agents, skills int) map[string]bool {
	words := map[string]bool{}
	for agent := range agents {
		for _, skill := range Skills(seed, agent, skills) {
			for word := range strings.FieldsSeq(skill.Text()) {
				words[word] = !IsStopWord(word)
			}
		}
	}
	return words
}

func (w *Writer) schema() []byte {
	return fmt.Appendf(nil, `{"type":"object","required":[%[1]q],"properties":{%[1]q:{"type":"string"},"count":{"type":"integer"}}}`, w.term())
}

// CommonWord returns a word that many texts, tags and schemas have.
func CommonWord() string { return spell(0) }

// Card returns the unsigned card of an agent that speaks JSON-RPC at endpoint.
func Card(name, endpoint string, streaming bool, skills []Skill) []byte {
	type object = map[string]any
	modes := []string{"text/plain", "application/json"}
	card, _ := json.Marshal(object{ // it holds only strings and valid JSON
		"name": name, "description": skills[0].Name, "version": "1.0.0", "skills": skills,
		"supportedInterfaces": []object{{"url": endpoint, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}},
		"capabilities":        object{"streaming": streaming}, "defaultInputModes": modes, "defaultOutputModes": modes,
	})
	return card
}
