package jsontree_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"a2aregistry/internal/jsontree"
)

func encode(t testing.TB, text string, style jsontree.Style) string {
	t.Helper()
	doc, err := jsontree.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return string(doc.Root.Append(nil, style))
}

func TestEachStyleOrdersNamesAndSpellsValuesItsOwnWay(t *testing.T) {
	const text = `{"！": [3.0, 1e-06, 1E21, -0], "🌊": "é<\u007f\n", "a": 9007199254740993}`
	for style, want := range map[jsontree.Style]string{
		jsontree.Verbatim: `{"！":[3.0,1e-06,1E21,-0],"🌊":"é<` + "\x7f" + `\n","a":9007199254740993}`,
		jsontree.Doubles:  `{"！":[3,0.000001,1e+21,0],"🌊":"é<` + "\x7f" + `\n","a":9007199254740992}`,
		jsontree.JCS:      `{"a":9007199254740992,"🌊":"é<` + "\x7f" + `\n","！":[3,0.000001,1e+21,0]}`,
		jsontree.Python:   `{"a":9007199254740993,"\uff01":[3.0,1e-06,1E21,-0],"\ud83c\udf0a":"\u00e9<\u007f\n"}`,
	} {
		if got := encode(t, text, style); got != want {
			t.Errorf("style %d:\n got %s\nwant %s", style, got, want)
		}
	}
}

func TestByteOrderMarksAreRead(t *testing.T) {
	const text = `{"name":"점심"}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{"\uFEFF" + text, utf16} {
		if got := encode(t, saved, jsontree.JCS); got != text {
			t.Errorf("got %s", got)
		}
	}
}

func TestBadTextIsRefusedWithItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                        "empty",
		"<!doctype html>":            "HTML",
		`{"a": [1`:                   "cut short",
		"{\n  \"a\": 1,\n}":          "line 2",
		"{}\n{}":                     "line 2, column 1: more text",
		"{\"a\": \"caf\xe9\"}":       "not UTF-8",
		"\uFEFF{\"a\": \"caf\xe9\"}": "not UTF-8",
		`{"a": "\ud83c"}`:            "surrogate",
		`{"a": 1e400}`:               "too large",
		strings.Repeat("[", 1<<20):   "limit of 64 levels",
		`{"` + strings.Repeat("n", jsontree.MaxNameBytes+1) + `":1}`: "limit of 1024 bytes",
	} {
		if _, err := jsontree.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
	deepest := strings.Repeat("[", jsontree.MaxDepth) + strings.Repeat("]", jsontree.MaxDepth)
	if got := encode(t, deepest, jsontree.JCS); got != deepest {
		t.Errorf("at the limit, got %s", got)
	}
}

func TestADuplicateNameIsFoundAfterUnescapingAndTheLastCopyIsKept(t *testing.T) {
	doc, err := jsontree.Parse([]byte(`{"a/b": [{"url": 1, "\u0075rl": 2}]}`))
	if err != nil {
		t.Fatal(err)
	}
	kept := doc.Root.Get("a/b").Items()[0].Get("url")
	if doc.Duplicate != "/a~1b/0/url" || kept.Pointer() != doc.Duplicate || kept.Text != "2" {
		t.Errorf("duplicate %q, kept %s at %q", doc.Duplicate, kept.Text, kept.Pointer())
	}
}

func TestAlikeKnowsEverySpellingThatADecoderAccepts(t *testing.T) {
	for name, want := range map[string]bool{"skills": true, "SKILLS": true, "_s_kills": true, "\u017F\u212Aills": true, "skill": false, "s-kills": false, "": false} {
		if jsontree.Alike(name, "skills") != want || jsontree.Alike("skills", name) != want {
			t.Errorf("Alike(%q) is not %t", name, want)
		}
	}
}

// checkCanonical compares JCS with an independent implementation, and checks
// that no style changes what the document says.
func checkCanonical(t interface{ Fatalf(string, ...any) }, doc *jsontree.Document, text []byte) {
	want := jsontext.Value(bytes.Clone(text))
	if err := want.Canonicalize(); err != nil {
		t.Fatalf("accepted %q, which is not I-JSON: %v", text, err)
	}
	if got := doc.Root.Append(nil, jsontree.JCS); !bytes.Equal(got, want) {
		t.Fatalf("got %s\nwant %s", got, want)
	}
	for _, style := range []jsontree.Style{jsontree.Verbatim, jsontree.Doubles, jsontree.JCS, jsontree.Python} {
		again, err := jsontree.Parse(doc.Root.Append(nil, style))
		if err != nil || !bytes.Equal(again.Root.Append(nil, jsontree.JCS), want) {
			t.Fatalf("style %d changed %s: %v", style, want, err)
		}
	}
}

func anyJSON(depth int) *rapid.Generator[any] {
	text := rapid.OneOf(rapid.String(), rapid.StringOfN(rapid.SampledFrom([]rune("a\x7f\uD7FF\uE000\uFFFF\U00010000")), 0, 3, -1))
	choices := []*rapid.Generator[any]{rapid.Just[any](nil), rapid.Bool().AsAny(), text.AsAny(), rapid.Int64().AsAny(), rapid.Float64Range(-1e300, 1e300).AsAny()}
	if depth > 0 {
		child := anyJSON(depth - 1)
		choices = append(choices, rapid.SliceOfN(child, 0, 4).AsAny(), rapid.MapOfN(text, child, 0, 20).AsAny())
	}
	return rapid.OneOf(choices...)
}

func TestAnyDocumentHasTheCanonicalFormOfRFC8785(t *testing.T) {
	documents := rapid.MapOf(rapid.String(), anyJSON(2))
	for seed := range 300 {
		text, err := json.Marshal(documents.Example(seed))
		if err != nil {
			t.Fatal(err)
		}
		doc, err := jsontree.Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		checkCanonical(t, doc, text)
	}
}

func FuzzCanonicalForm(f *testing.F) {
	f.Add([]byte(`{"\uff01":[3.0,1e-7,-0,null],"\ud83c\udf0a":{"":"\u007f"},"a":true}`))
	f.Add([]byte(`{"":1,"":2}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		doc, err := jsontree.Parse(text)
		if err == nil && doc.Duplicate == "" && json.Valid(text) { // the last rules out byte order marks
			checkCanonical(t, doc, text)
		}
	})
}
