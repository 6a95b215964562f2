package printable

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestWhatHidesOrControlsIsShownAndTheRestIsKept(t *testing.T) {
	for text, want := range map[string]string{
		"점심 주문 café 日本語 ❤️ C:\\dir":    "점심 주문 café 日本語 ❤️ C:\\dir",
		"\x1b]0;title\a\x1b[2J":        `\x1b]0;title\a\x1b[2J`,
		"ok\rfailed\n\t":               `ok\rfailed\n\t`,
		"\u009b31m":                    `\u009b31m`,
		"invoice\u202efdp.exe":         `invoice\u202efdp.exe`,
		"ac\u200bme\u00a0\u3164\u2800": `ac\u200bme\u00a0\u3164\u2800`,
		"hi\U000e0041 a\ufe0f":         `hi\U000e0041 a\ufe0f`,
		"caf\xe9":                      `caf\xe9`,
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %s, want %s", text, got, want)
		}
	}
	if got := Text("a\r\n\tb\rc"); got != "a\n\tb\\rc" {
		t.Errorf("Text gave %q", got)
	}
	const written = "10\u00a0km\u3000می\u200cخواهم 👩\u200d💻"
	if got := Text(written + " a\u200db"); got != written+` a\u200db` {
		t.Errorf("Text gave %q", got)
	}
}

func TestAnyBytesBecomeALineThatNeedsNoFurtherEscaping(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := Line(rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		if !utf8.ValidString(line) || strings.ContainsAny(line, "\x1b\r\n") || Line(line) != line {
			t.Fatalf("got %q", line)
		}
	})
}

func TestEscapedJSONKeepsItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.String().Draw(t, "value") + "\u202e\U000e0041\x7f"
		document, _ := json.Marshal(value)
		escaped := JSON(document)
		var back string
		if err := json.Unmarshal([]byte(escaped), &back); err != nil || back != value || Line(escaped) != escaped {
			t.Fatalf("%s reads as %q, %v", escaped, back, err)
		}
	})
}

func TestTruncateCountsColumns(t *testing.T) {
	for line, want := range map[string]string{"abcde": "abcde", "abcdef": "abcd…", "점심주문": "점심…"} {
		if got := Truncate(line, 5); got != want {
			t.Errorf("Truncate(%q, 5) = %q, want %q", line, got, want)
		}
	}
}
