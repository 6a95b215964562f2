// Package seal encrypts secrets that are kept in the database.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
)

// MinSecretLength is the least a secret may have. It is used as a key without
// stretching, so it must be random, not a password.
const MinSecretLength = 32

// ErrWrongSecret reports a value that none of the box's secrets sealed.
var ErrWrongSecret = errors.New("stored secrets were sealed with another REGISTRY_SECRET")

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
	if len(secret) < MinSecretLength {
		return nil, fmt.Errorf("the sealing secret needs at least %d characters; make one with `openssl rand -hex 32`", MinSecretLength)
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
	return b.ciphers[0].Seal(nil, nil, plain, []byte(label))
}

// Open decrypts what [Box.Seal] returned for the same label.
func (b *Box) Open(sealed []byte, label string) ([]byte, error) {
	for _, aead := range b.ciphers {
		if plain, err := aead.Open(nil, nil, sealed, []byte(label)); err == nil {
			return plain, nil
		}
	}
	return nil, ErrWrongSecret
}
