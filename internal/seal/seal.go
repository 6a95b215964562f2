// Package seal encrypts secrets that are kept in the database.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// MinSecretLength is the least a secret may have. It is used as a key without
// stretching, so it must be random, not a password.
const MinSecretLength = 32

// ErrWrongSecret reports a value that none of the box's secrets sealed.
var ErrWrongSecret = errors.New("stored secrets were sealed with another REGISTRY_SECRET; set that one, or to rotate it put it in REGISTRY_EARLIER_SECRETS")

// ErrMisplaced reports a value that was sealed under another label.
var ErrMisplaced = errors.New("a sealed value or its row was changed in the database")

// Box seals with its first secret and opens with any, so that a secret can be
// rotated without an outage.
type Box struct {
	ciphers []cipher.AEAD
}

// New returns a box for the current secret and any earlier ones.
func New(current string, earlier ...string) (*Box, error) {
	box := &Box{}
	for _, secret := range append([]string{current}, earlier...) {
		aead, err := newCipher(secret)
		if err != nil {
			return nil, err
		}
		box.ciphers = append(box.ciphers, aead)
	}
	return box, nil
}

func newCipher(secret string) (cipher.AEAD, error) {
	// Spaces separate earlier secrets, so one that held any could never be rotated.
	if len(secret) < MinSecretLength || strings.ContainsFunc(secret, unicode.IsSpace) {
		return nil, fmt.Errorf("the sealing secret needs at least %d characters and no spaces; make one with `openssl rand -hex 32`", MinSecretLength)
	}
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "a2aregistry seal v1", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Seal encrypts plain. The label names the value's place, such as its row's
// key, so that a sealed value moved elsewhere does not open.
func (b *Box) Seal(plain []byte, label string) []byte {
	place := sha256.Sum256([]byte(label))
	return b.seal(plain, place[:])
}

// seal puts the label's hash first, so that resealing needs no label.
func (b *Box) seal(plain, place []byte) []byte {
	return b.ciphers[0].Seal(slices.Clone(place), nil, plain, place)
}

// Open decrypts what [Box.Seal] returned for the same label.
func (b *Box) Open(sealed []byte, label string) ([]byte, error) {
	if place := sha256.Sum256([]byte(label)); !bytes.HasPrefix(sealed, place[:]) {
		return nil, ErrMisplaced
	}
	return open(b.ciphers, sealed)
}

// Reseal returns a value that an earlier secret sealed, sealed by the current
// one. For any other value it returns nil.
func (b *Box) Reseal(sealed []byte) []byte {
	if len(sealed) < sha256.Size {
		return nil
	}
	plain, err := open(b.ciphers[1:], sealed)
	if err != nil {
		return nil
	}
	return b.seal(plain, sealed[:sha256.Size])
}

func open(ciphers []cipher.AEAD, sealed []byte) ([]byte, error) {
	for _, aead := range ciphers {
		if plain, err := aead.Open(nil, nil, sealed[sha256.Size:], sealed[:sha256.Size]); err == nil {
			return plain, nil
		}
	}
	return nil, ErrWrongSecret
}
