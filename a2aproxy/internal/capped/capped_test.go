package capped

import (
	"bytes"
	"errors"
	"runtime"
	"strings"
	"testing"
)

func TestABodyIsReadUpToItsLimitAndRefusedPastIt(t *testing.T) {
	body := bytes.Repeat([]byte("0123456"), 3*trusted)
	size := int64(len(body))
	for _, declared := range []int64{size, -1} {
		if got, err := Read(bytes.NewReader(body), declared, size); err != nil || !bytes.Equal(got, body) {
			t.Errorf("declared as %d: read %d bytes, %v", declared, len(got), err)
		}
		if _, err := Read(bytes.NewReader(body), declared, size-1); !errors.Is(err, ErrTooLarge) {
			t.Errorf("declared as %d: got %v", declared, err)
		}
	}
}

func TestAFalseLengthCostsLittleMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Read(strings.NewReader("short"), 1<<30, 1<<30)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; err == nil || spent > 2*trusted {
		t.Errorf("%d bytes were allocated, and the error is %v", spent, err)
	}
}
