package verify

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/lestrrat-go/jwx/v2/jwk"

	"a2aregistry/internal/jsontree"
)

// Signer signs cards with one private key. It is safe for concurrent use.
type Signer struct {
	private crypto.Signer
	key     Key
	pem     []byte
}

// GenerateSigner makes a new key for ES256, the algorithm that every SDK knows.
func GenerateSigner() (*Signer, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generating a key: %w", err)
	}
	return newSigner(private)
}

// ParseSigner reads an EC, RSA or Ed25519 private key, as PEM or as a JWK.
func ParseSigner(encoded []byte) (*Signer, error) {
	// OpenSSL may write the curve's parameters ahead of the key.
	if i := bytes.LastIndex(encoded, []byte("-----BEGIN")); i >= 0 {
		encoded = encoded[i:]
	}
	var private any
	key, err := jwk.ParseKey(encoded, jwk.WithPEM(bytes.HasPrefix(encoded, []byte("-----BEGIN"))))
	if err == nil {
		err = key.Raw(&private)
	}
	signer, ok := private.(crypto.Signer)
	if err != nil || !ok {
		// The parser's own message might quote the secret.
		return nil, errors.New("not an unencrypted private key in PEM or JWK form; make one with `registry keygen`")
	}
	return newSigner(signer)
}

func newSigner(private crypto.Signer) (*Signer, error) {
	algorithms, err := algorithmsFor(private.Public())
	if err != nil {
		return nil, fmt.Errorf("the key cannot sign cards: %w", err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, fmt.Errorf("encoding the private key: %w", err)
	}
	public, err := jwk.FromRaw(private.Public())
	if err == nil {
		err = errors.Join(jwk.AssignKeyID(public), public.Set(jwk.AlgorithmKey, algorithms[0]), public.Set(jwk.KeyUsageKey, jwk.ForSignature))
	}
	if err != nil {
		return nil, fmt.Errorf("describing the public key: %w", err)
	}
	encoded, err := json.Marshal(public)
	if err != nil {
		return nil, fmt.Errorf("encoding the public key: %w", err)
	}
	doc, err := jsontree.Parse(encoded)
	if err != nil {
		return nil, fmt.Errorf("reading back the public key: %w", err)
	}
	key, err := parseKey(doc.Root)
	if err != nil {
		return nil, fmt.Errorf("the key cannot sign cards: %w", err)
	}
	return &Signer{private: private, key: key, pem: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})}, nil
}

// PEM returns the private key in PKCS #8 form. It is a secret.
func (s *Signer) PEM() []byte { return bytes.Clone(s.pem) }

// Key returns the public key. Its kid is its thumbprint.
func (s *Signer) Key() Key { return s.key }

// KeySet returns a set that holds only the public key.
func (s *Signer) KeySet() KeySet { return KeySet{s.key} }

// As returns a signer that uses the kid and algorithm under which a key set
// lists this key. It reports false if the set does not list it with a kid.
func (s *Signer) As(set KeySet) (*Signer, bool) {
	for _, key := range set {
		if key.Thumbprint == s.key.Thumbprint && key.ID != "" {
			return &Signer{private: s.private, key: key, pem: s.pem}, true
		}
	}
	return nil, false
}
