package artifact

import (
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnyNameBecomesOneVisibleFileName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"/", `\`, "..", ".", "-", "\x00", strings.Repeat("가", 99)}))
		name := safeName(strings.Join(rapid.SliceOf(pieces).Draw(t, "name"), ""))
		if !filepath.IsLocal(name) || filepath.Base(name) != name || strings.ContainsAny(name[:1], ".-") || len(name) > 220 {
			t.Fatalf("got %q", name)
		}
	})
}

func TestJSONIsLaidOutUnlessThatWouldMultiplyItsSize(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	for document, want := range map[string]string{`{"a":[1]}`: "{\n  \"a\": [\n    1\n  ]\n}", "7": "7", `{"a":`: `{"a":`, deep: deep} {
		if got := Indent([]byte(document)); got != want {
			t.Errorf("%.20s became %.40q", document, got)
		}
	}
}
