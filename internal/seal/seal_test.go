package seal_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"a2aregistry/internal/seal"
)

func newBox(t *testing.T, current string, earlier ...string) *seal.Box {
	t.Helper()
	box, err := seal.New(current, earlier...)
	if err != nil {
		t.Fatal(err)
	}
	return box
}

func TestASealedValueOpensOnlyWithItsSecretAndLabel(t *testing.T) {
	old, fresh := strings.Repeat("a", 32), strings.Repeat("b", 32)
	sealed := newBox(t, old).Seal([]byte("hunter2"), "row 1")
	if bytes.Contains(sealed, []byte("hunter2")) {
		t.Fatal("the sealed value shows its content")
	}
	if plain, err := newBox(t, fresh, old).Open(sealed, "row 1"); err != nil || string(plain) != "hunter2" {
		t.Errorf("during a rotation: got %q, %v", plain, err)
	}
	if _, err := newBox(t, fresh).Open(sealed, "row 1"); !errors.Is(err, seal.ErrWrongSecret) {
		t.Errorf("with another secret: got %v", err)
	}
	if _, err := newBox(t, old).Open(sealed, "row 2"); !errors.Is(err, seal.ErrMisplaced) {
		t.Errorf("with another label: got %v", err)
	}
}

func TestAShortSecretIsRefused(t *testing.T) {
	if _, err := seal.New("password"); err == nil {
		t.Fatal("a short secret was accepted")
	}
}
