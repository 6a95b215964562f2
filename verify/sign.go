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
// that it had made before. There is one for each distinct payload that the
// SDKs build. Other keys' signatures stay. keyURL, if set, becomes the jku.
func (s *Signer) Sign(raw []byte, keyURL string) ([]byte, error) {
	doc, err := card.Decode(raw)
	if err != nil {
		return nil, err
	}
	if doc.Duplicate != "" {
		return nil, fmt.Errorf("the card is ambiguous: %.200q occurs twice; remove one", doc.Duplicate)
	}
	content := doc.Root.Without("signatures")
	list := &node{Kind: jsontree.Array, Name: "signatures"}
	for _, entry := range doc.Root.Get("signatures").Items() {
		if parseJWS(entry).keyID != s.key.ID {
			list.Children = append(list.Children, entry)
		}
	}
	var signed [][]byte
	for _, f := range []form{asServed, v1Pruned, v1PrunedPy, v03PrunedPy} {
		p, err := f.build(content, len(raw))
		if err != nil || slices.ContainsFunc(signed, func(b []byte) bool { return bytes.Equal(b, p.bytes) }) {
			continue
		}
		entry, err := s.entry(p, keyURL)
		if err != nil {
			return nil, err
		}
		signed, list.Children = append(signed, p.bytes), append(list.Children, entry)
	}
	var out bytes.Buffer
	if err := json.Indent(&out, content.Set(list).Append(nil, jsontree.Verbatim), "", "  "); err != nil {
		return nil, fmt.Errorf("writing the signed card: %w", err)
	}
	return append(out.Bytes(), '\n'), nil
}

func (s *Signer) entry(p *payload, keyURL string) (*node, error) {
	alg := s.key.algorithms[0]
	header := jsontree.NewObject("", jsontree.NewString("alg", alg.String()), jsontree.NewString("typ", "JOSE"), jsontree.NewString("kid", s.key.ID))
	if keyURL != "" {
		header = header.Set(jsontree.NewString("jku", keyURL))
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
