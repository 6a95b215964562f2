package verify

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"

	"a2aregistry/internal/jsontree"
)

const (
	// MaxKeySetBytes holds MaxKeys RSA keys, each with a certificate chain.
	MaxKeySetBytes = 512 << 10
	// MaxKeys is well above the dozen that large identity providers publish.
	MaxKeys = 100
	// RFC 7518 sets the lower bound on RSA keys; the upper one bounds the work.
	minRSABits, maxRSABits = 2048, 8192
)

// KeyRef identifies a public key.
type KeyRef struct {
	// Thumbprint is the key's RFC 7638 SHA-256 thumbprint, in base64url.
	Thumbprint string `json:"thumbprint"`
	// ID is the publisher's name for the key, its kid.
	ID string `json:"kid,omitempty"`
}

func (k KeyRef) quoted() string { return fmt.Sprintf("%.80q", cmp.Or(k.ID, k.Thumbprint)) }

// Key is one member of a key set.
type Key struct {
	KeyRef
	// Err says why the key cannot check signatures. Such a key has no
	// thumbprint, and is kept only to explain a failure.
	Err error

	public     crypto.PublicKey
	algorithms []jwa.SignatureAlgorithm
	jwk        json.RawMessage
}

// KeySet holds a domain's keys. An empty one means that there are none to be had.
type KeySet []Key

// ParseKeySet reads a JSON Web Key Set, or a single key. As RFC 7517 asks, a
// key that cannot be used does not spoil the others.
func ParseKeySet(raw []byte) (KeySet, error) {
	if len(raw) > MaxKeySetBytes {
		return nil, fmt.Errorf("the key set is larger than the limit of %d KiB", MaxKeySetBytes>>10)
	}
	doc, err := jsontree.Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("not a key set: %w", err)
	}
	members := doc.Root.Get("keys").Items()
	switch {
	case doc.Duplicate != "":
		return nil, fmt.Errorf("the key set is ambiguous: %.80q occurs twice", doc.Duplicate)
	case doc.Root.Get("kty") != nil:
		members = []*node{doc.Root}
	case !doc.Root.Get("keys").Is(jsontree.Array):
		return nil, errors.New(`not a key set: it has no "keys" list`)
	case len(members) > MaxKeys:
		return nil, fmt.Errorf("the key set has %d keys, and the limit is %d", len(members), MaxKeys)
	}
	set := make(KeySet, len(members))
	for i, n := range members {
		if set[i], err = parseKey(n); err != nil {
			set[i] = Key{KeyRef: KeyRef{ID: n.Get("kid").Str()}, Err: err}
		}
	}
	return set, nil
}

// Has reports whether the set holds the key with this thumbprint.
func (s KeySet) Has(thumbprint string) bool {
	return slices.ContainsFunc(s, func(k Key) bool { return k.Err == nil && k.Thumbprint == thumbprint })
}

// JSON returns the usable keys as a JSON Web Key Set.
func (s KeySet) JSON() []byte {
	keys := []json.RawMessage{}
	for _, k := range s {
		if k.Err == nil {
			keys = append(keys, k.jwk)
		}
	}
	encoded, _ := json.MarshalIndent(map[string]any{"keys": keys}, "", "  ") // each key is JSON that was parsed
	return append(encoded, '\n')
}

func parseKey(n *node) (Key, error) {
	use, operations := n.Get("use").Str(), n.Get("key_ops").Items()
	switch {
	case !n.Get("d").Blank() || !n.Get("k").Blank():
		return Key{}, errors.New("its secret part is published, so anyone can sign with it; replace it with a new key")
	case use != "" && use != "sig",
		len(operations) > 0 && !slices.ContainsFunc(operations, func(op *node) bool { return op.Str() == "verify" }):
		return Key{}, errors.New(`its "use" or "key_ops" does not allow signatures`)
	}
	// Only these members make the key, so a fault in any other is harmless.
	material := jsontree.NewObject("")
	for _, name := range []string{"kty", "crv", "x", "y", "n", "e"} {
		if member := n.Get(name); !member.Blank() {
			material.Children = append(material.Children, member)
		}
	}
	var public any
	if err := jwk.ParseRawKey(material.Append(nil, jsontree.Verbatim), &public); err != nil {
		return Key{}, fmt.Errorf("it is not an EC, RSA or Ed25519 public key: %w", err)
	}
	algorithms, err := algorithmsFor(public)
	if err != nil {
		return Key{}, err
	}
	if stated := n.Get("alg").Str(); stated != "" {
		if !slices.Contains(algorithms, algorithm(stated)) {
			return Key{}, fmt.Errorf(`its "alg" is %.40q, which does not fit the key`, stated)
		}
		algorithms = []jwa.SignatureAlgorithm{algorithm(stated)}
	}
	thumbprint, err := thumbprintOf(public)
	if err != nil {
		return Key{}, err
	}
	return Key{
		KeyRef: KeyRef{Thumbprint: thumbprint, ID: n.Get("kid").Str()},
		public: public, algorithms: algorithms, jwk: n.Append(nil, jsontree.Verbatim),
	}, nil
}

// thumbprintOf starts from the key itself, so that every spelling of one key has one thumbprint.
func thumbprintOf(public crypto.PublicKey) (string, error) {
	key, err := jwk.FromRaw(public)
	if err != nil {
		return "", fmt.Errorf("encoding the key: %w", err)
	}
	sum, err := key.Thumbprint(crypto.SHA256)
	if err != nil {
		return "", fmt.Errorf("taking the key's thumbprint: %w", err)
	}
	return base64.RawURLEncoding.EncodeToString(sum), nil
}

// algorithmsFor lists the algorithms that fit a key's type and curve, the usual one first.
func algorithmsFor(public crypto.PublicKey) ([]jwa.SignatureAlgorithm, error) {
	switch key := public.(type) {
	case *ecdsa.PublicKey:
		if _, err := key.Bytes(); err != nil {
			return nil, errors.New("its point is not on its curve")
		}
		switch key.Params().Name {
		case "P-256":
			return []jwa.SignatureAlgorithm{jwa.ES256}, nil
		case "P-384":
			return []jwa.SignatureAlgorithm{jwa.ES384}, nil
		case "P-521":
			return []jwa.SignatureAlgorithm{jwa.ES512}, nil
		}
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return nil, fmt.Errorf("it has %d bits, and an RSA key needs %d to %d", bits, minRSABits, maxRSABits)
		}
		return []jwa.SignatureAlgorithm{jwa.RS256, jwa.RS384, jwa.RS512, jwa.PS256, jwa.PS384, jwa.PS512}, nil
	case ed25519.PublicKey:
		if len(key) == ed25519.PublicKeySize {
			return []jwa.SignatureAlgorithm{jwa.EdDSA}, nil
		}
	}
	return nil, errors.New("it is not a P-256, P-384, P-521, RSA or Ed25519 key")
}

// algorithm reads an alg value. RFC 9864 gave EdDSA over Ed25519 a second name.
func algorithm(name string) jwa.SignatureAlgorithm {
	if name == "Ed25519" {
		return jwa.EdDSA
	}
	return jwa.SignatureAlgorithm(name)
}

// AddKey returns a key set's JSON with one more key. Everything else in it
// stays, including keys that serve other purposes.
func AddKey(raw []byte, key Key) ([]byte, error) {
	if _, err := ParseKeySet(raw); err != nil {
		return nil, err
	}
	set, err := jsontree.Parse(raw)
	if err != nil {
		return nil, err
	}
	added, err := jsontree.Parse(key.jwk)
	if err != nil {
		return nil, err
	}
	root := set.Root
	if root.Get("kty") != nil {
		root = jsontree.NewObject("", &node{Kind: jsontree.Array, Name: "keys", Children: []*node{root}})
	}
	list := root.Get("keys")
	if len(list.Children) >= MaxKeys {
		return nil, fmt.Errorf("the key set is at its limit of %d keys; remove those that are retired", MaxKeys)
	}
	return format(root.Set(list.With(append(list.Children, added.Root)...)))
}
