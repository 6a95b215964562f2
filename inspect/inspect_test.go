package inspect_test

import (
	"slices"
	"strings"
	"testing"

	"a2aregistry/inspect"
)

func TestABrokenSchemaIsWarnedOfOnceAndALinkedOneIsLeftAlone(t *testing.T) {
	report, err := inspect.Document([]byte(`{"name": "A", "skills": [
		{"id": "sound", "inputSchema": {"type": "object"}},
		{"id": "linked", "inputSchema": {"$ref": "order.json"}},
		{"id": "broken", "outputSchema": {"$ref": "#/$defs/missing"}},
		{"id": "same", "outputSchema": {"$ref": "#/$defs/missing"}}]}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, w := range report.Warnings {
		if strings.HasPrefix(w.Fix, "correct the skill's") {
			got = append(got, w.Pointer+" "+w.Fix)
		}
	}
	if want := []string{"/skills/2 correct the skill's output schema"}; !slices.Equal(slices.Compact(got), want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
