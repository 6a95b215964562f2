package verify

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lestrrat-go/jwx/v2/jws"

	"a2aregistry/card"
	"a2aregistry/internal/jsontree"
)

// Sign returns the card, indented, with this key's signatures in place of any
// that it had made before: one for each distinct payload that the SDKs build.
// Other keys' signatures follow them. keyURL, if set, becomes the jku.
func (s *Signer) Sign(raw []byte, keyURL string) ([]byte, error) {
	doc, err := decodeUnambiguous(raw)
	if err != nil {
		return nil, err
	}
	content, endpoints := doc.Root.Without("signatures"), card.Endpoints(doc)
	var entries []*node
	var signed [][]byte
	for _, c := range clients {
		p, err := c.form.build(content, len(raw))
		if err != nil || slices.ContainsFunc(signed, func(b []byte) bool { return bytes.Equal(b, p.bytes) }) {
			continue
		}
		entry, err := s.entry(p, keyURL, isWeak(p, endpoints))
		if err != nil {
			return nil, err
		}
		signed, entries = append(signed, p.bytes), append(entries, entry)
	}
	for _, entry := range doc.Root.Get("signatures").Items() {
		if parseJWS(entry).keyID != s.key.ID {
			entries = append(entries, entry)
		}
	}
	if len(entries) > MaxSignatures {
		return nil, fmt.Errorf("the card would have %d signatures, and the limit is %d; remove those of keys that are retired", len(entries), MaxSignatures)
	}
	return format(content.Set(&node{Kind: jsontree.Array, Name: "signatures", Children: entries}))
}

// Unsign returns the card without its signatures.
func Unsign(raw []byte) ([]byte, error) {
	doc, err := decodeUnambiguous(raw)
	if err != nil {
		return nil, err
	}
	content, _, _ := split(doc.Root)
	return format(content)
}

func decodeUnambiguous(raw []byte) (*jsontree.Document, error) {
	doc, err := card.Decode(raw)
	if err != nil {
		return nil, err
	}
	if doc.Duplicate != "" {
		return nil, fmt.Errorf("the card is ambiguous: %.200q occurs twice; remove one", doc.Duplicate)
	}
	return doc, nil
}

// format indents a card, unless that would take it past the size that can be read back.
func format(root *node) ([]byte, error) {
	compact := root.Append(nil, jsontree.Verbatim)
	if len(compact) > card.MaxBytes {
		return nil, fmt.Errorf("with its signatures the card is larger than the limit of %d MiB", card.MaxBytes>>20)
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, compact, "", "  "); err != nil {
		return nil, fmt.Errorf("writing the card: %w", err)
	}
	if indented.Len() >= card.MaxBytes {
		return compact, nil
	}
	return append(indented.Bytes(), '\n'), nil
}

func isWeak(p *payload, endpoints []card.Endpoint) bool {
	uncovered := p.uncovered()
	return (len(endpoints) > 0 && countCovered(endpoints, uncovered) == 0) ||
		(slices.Contains(uncovered, "/securitySchemes") && !p.content.Get("securitySchemes").Blank())
}

func (s *Signer) entry(p *payload, keyURL string, weak bool) (*node, error) {
	alg := s.key.algorithms[0]
	header := jsontree.NewObject("", jsontree.NewString("alg", alg.String()), jsontree.NewString("typ", "JOSE"), jsontree.NewString("kid", s.key.ID))
	if keyURL != "" {
		header = header.Set(jsontree.NewString("jku", keyURL))
	}
	if weak {
		header = header.Set(&node{Kind: jsontree.Bool, Name: weakHeader, Text: "true"})
	}
	protected := base64.RawURLEncoding.EncodeToString(header.Append(nil, jsontree.Verbatim))
	signer, err := jws.NewSigner(alg)
	if err != nil {
		return nil, fmt.Errorf("signing with %s: %w", alg, err)
	}
	value, err := signer.Sign(signature{protected: protected}.input(p), s.private)
	if err != nil {
		return nil, fmt.Errorf("signing with %s: %w", alg, err)
	}
	return jsontree.NewObject("", jsontree.NewString("protected", protected), jsontree.NewString("signature", base64.RawURLEncoding.EncodeToString(value))), nil
}
