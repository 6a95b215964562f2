package verify

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jws"

	"a2aregistry/card"
	"a2aregistry/internal/jsontree"
)

// MaxSignatures is how many of a card's signatures are examined. Signing for
// every SDK takes up to six, and a key rotation doubles that. Further ones are
// ignored rather than refused, since one SDK appends another on each request.
const MaxSignatures = 32

// weakHeader marks a signature that Sign made for an SDK whose payload lacks
// the endpoints or the security schemes. It does not count here, so a change to
// those makes the card invalid and not merely less covered.
const weakHeader = "sdkOnly"

// signature is one detached JWS, or the bare signature of the single-member form.
type signature struct {
	// protected is the encoded header, and empty for a bare signature.
	protected  string
	algorithm  jwa.SignatureAlgorithm
	keyID, jku string
	value      []byte
	// err says why the entry can never verify.
	err error
}

// split separates a card's signatures from the content that they are over.
// Entries of an unknown scheme make the card signed, but are not returned.
func split(root *node) (content *node, signatures []signature, signed bool) {
	content = root.Without("signatures")
	list, single := root.Get("signatures"), root.Get("signature")
	if list.Blank() && single.Get("alg") != nil && single.Get("value") != nil {
		s := signature{algorithm: algorithm(single.Get("alg").Str())}
		s.value, s.err = decodeBase64(strings.NewReplacer("+", "-", "/", "_").Replace(single.Get("value").Str()))
		return content.Without("signature"), []signature{s}, true
	}
	for _, entry := range list.Items() {
		if entry.Get("protected") != nil && len(signatures) < MaxSignatures {
			signatures = append(signatures, parseJWS(entry))
		}
	}
	sigstore := root.Get("agentCard") != nil && !root.Get("attestations").Blank()
	return content, signatures, !list.Blank() || !single.Blank() || sigstore
}

// parseJWS reads only the protected header, and from it no key material.
func parseJWS(entry *node) signature {
	s := signature{protected: entry.Get("protected").Str()}
	var header *jsontree.Document
	decoded, err := decodeBase64(s.protected)
	if err == nil {
		header, err = jsontree.Parse(decoded)
	}
	if err != nil || header.Duplicate != "" {
		s.err = errors.New("its protected header is not unambiguous JSON in base64url")
		return s
	}
	s.algorithm, s.keyID, s.jku = algorithm(header.Root.Get("alg").Str()), header.Root.Get("kid").Str(), header.Root.Get("jku").Str()
	switch {
	case s.algorithm == jwa.NoSignature || strings.HasPrefix(s.algorithm.String(), "HS"):
		s.err = fmt.Errorf("its algorithm %.40q proves nothing about the publisher; sign with a private key, as ES256 does", s.algorithm)
	case header.Root.Get("crit") != nil && !header.Root.Get("crit").Is(jsontree.Null):
		s.err = errors.New(`its header has "crit", and no critical extension is supported; sign without it`)
	case header.Root.Get(weakHeader) != nil:
		s.err = errors.New("it was made only for an SDK that checks less of the card; sign the card again")
	case s.keyID == "":
		s.err = errors.New(`its protected header has no "kid"; name the key there`)
	default:
		s.value, s.err = decodeBase64(entry.Get("signature").Str())
	}
	return s
}

func decodeBase64(encoded string) ([]byte, error) {
	decoded, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return nil, errors.New("its value is not base64url")
	}
	return decoded, nil
}

// candidates returns the keys that may have made the signature.
func (s signature) candidates(keys KeySet) ([]Key, error) {
	if s.err != nil {
		return nil, s.err
	}
	var found []Key
	var err error
	for _, key := range keys {
		switch {
		case s.protected != "" && key.ID != s.keyID:
		case key.Err != nil:
			err = fmt.Errorf("the key %.80q cannot be used: %w", key.ID, key.Err)
		case !slices.Contains(key.algorithms, s.algorithm):
			err = fmt.Errorf("its algorithm is %.40q, but the key %.80q is for %s", s.algorithm, key.ID, key.algorithms[0])
		default:
			found = append(found, key)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	if err == nil {
		err = fmt.Errorf("the domain's keys do not include %.80q; publish that key, or sign with one that is published", s.keyID)
	}
	return nil, err
}

// input returns the bytes that the signature is over.
func (s signature) input(p *payload) []byte {
	if s.protected == "" {
		return p.bytes
	}
	input := make([]byte, 0, len(s.protected)+1+base64.RawURLEncoding.EncodedLen(len(p.bytes)))
	return base64.RawURLEncoding.AppendEncode(append(append(input, s.protected...), '.'), p.bytes)
}

func (s signature) verifies(p *payload, key Key) bool {
	verifier, err := jws.NewVerifier(s.algorithm)
	return err == nil && verifier.Verify(s.input(p), s.value, key.public) == nil
}

// Hint is what a signature says about its key. The card chose it, so it proves nothing.
type Hint struct {
	KeyID string
	// URL is the jku, if there is one.
	URL string
}

// Hints returns the distinct hints of a card's well-formed signatures.
func Hints(raw []byte) []Hint {
	doc, err := card.Decode(raw)
	if err != nil {
		return nil
	}
	var hints []Hint
	_, signatures, _ := split(doc.Root)
	for _, s := range signatures {
		if hint := (Hint{KeyID: s.keyID, URL: s.jku}); s.err == nil && !slices.Contains(hints, hint) {
			hints = append(hints, hint)
		}
	}
	return hints
}
