// Package eval measures search on a folder of cards and labelled requests.
package eval

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"a2aregistry/card"
	"a2aregistry/index"
)

// The files of a set, each with one JSON object on a line.
const (
	CardsFile    = "cards.jsonl"
	RequestsFile = "queries.jsonl"
)

// maxLineBytes is more than a card may have.
const maxLineBytes = 16 << 20

// Set is a catalog and what should be found in it.
type Set struct {
	Agents   []index.Agent
	Requests []Request
}

// Request is a user's text and the skills that answer it.
type Request struct {
	Text     string
	Relevant []index.SkillRef
}

// Load reads a set. Labels name an agent by its card's name, so that is its id.
func Load(dir string) (*Set, error) {
	set := &Set{}
	cards := map[string]*card.Card{}
	err := eachLine(filepath.Join(dir, CardsFile), func(line []byte) error {
		parsed, _, err := card.Parse(bytes.Clone(line))
		if err != nil {
			return err
		}
		name := agentID(parsed.Name)
		if cards[name] != nil {
			return fmt.Errorf("a second card is named %q, so labels cannot tell them apart", name)
		}
		cards[name] = parsed
		set.Agents = append(set.Agents, index.Agent{ID: name, Card: parsed})
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(cards) == 0 {
		return nil, fmt.Errorf("%s has no cards", filepath.Join(dir, CardsFile))
	}
	err = eachLine(filepath.Join(dir, RequestsFile), func(line []byte) error {
		request, err := parseRequest(line, cards)
		set.Requests = append(set.Requests, request)
		return err
	})
	if err == nil && len(set.Requests) == 0 {
		err = fmt.Errorf("%s has no requests", filepath.Join(dir, RequestsFile))
	}
	return set, err
}

// agentID gives one form to the ways in which a name can be typed.
func agentID(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

func parseRequest(line []byte, cards map[string]*card.Card) (Request, error) {
	var labelled struct {
		Query    string `json:"query"`
		Relevant []struct {
			Agent string `json:"agent"`
			Skill string `json:"skill"`
		} `json:"relevant"`
	}
	if err := json.Unmarshal(line, &labelled); err != nil {
		return Request{}, fmt.Errorf("it is not one JSON object with query and relevant: %w", err)
	}
	if strings.TrimSpace(labelled.Query) == "" || len(labelled.Relevant) == 0 {
		return Request{}, errors.New(`it needs a "query" and a list "relevant" of {"agent", "skill"}`)
	}
	request := Request{Text: index.Clip(labelled.Query)}
	for _, label := range labelled.Relevant {
		ref := index.SkillRef{AgentID: agentID(label.Agent), SkillID: strings.TrimSpace(label.Skill)}
		c := cards[ref.AgentID]
		if c == nil || !slices.ContainsFunc(c.Skills, func(s card.Skill) bool { return s.ID == ref.SkillID }) {
			return Request{}, fmt.Errorf("no card named %q has a skill with the id %q", ref.AgentID, ref.SkillID)
		}
		if !slices.Contains(request.Relevant, ref) {
			request.Relevant = append(request.Relevant, ref)
		}
	}
	return request, nil
}

func eachLine(path string, read func(line []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if !utf8.Valid(line) {
			return fmt.Errorf("%s:%d: it is not UTF-8; save the file as UTF-8", path, number)
		}
		if len(line) > 0 {
			if err := read(line); err != nil {
				return fmt.Errorf("%s:%d: %w", path, number, err)
			}
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
