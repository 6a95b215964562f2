package web

import (
	"fmt"
	"hash/crc32"
	"html/template"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"a2aregistry/schema"
	"a2aregistry/store"
	"a2aregistry/verify"
	"a2aregistry/wire/artifact"
)

// hues is the number of colours that the style sheet has for monograms.
const hues = 6

func functions(assets *assets) template.FuncMap {
	return template.FuncMap{
		"asset":       assets.address,
		"segment":     url.PathEscape,
		"isLink":      isLink,
		"clip":        clip,
		"count":       count,
		"number":      number,
		"sentence":    sentence,
		"indent":      artifact.Indent,
		"skillPath":   skillPath,
		"skillAnchor": skillAnchor,
		"size":        size,
		"initial":     initial,
		"tone":        tone,
		"meaning":     meaning,
		"fields":      schema.Fields,
		"join":        strings.Join,
		"time":        store.Millis.Time,
		"list":        func(items ...any) []any { return items },
		"words":       func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "-", " ") },
		"short":       func(digest string) string { return digest[:min(len(digest), 12)] },
		"percent":     func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
		"hue":         func(id string) uint32 { return crc32.ChecksumIEEE([]byte(id)) % hues },
		"first":       func(n int, items []string) []string { return items[:min(n, len(items))] },
	}
}

// isLink reports whether an address from a stranger may be a link. One with a
// user name could pass for another host's.
func isLink(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil
}

// clip shortens text to a number of characters.
func clip(characters int, text string) string {
	for at := range text {
		if characters--; characters < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

func number(n any) string { return message.NewPrinter(language.English).Sprint(n) }

func count(n any, noun string) string {
	digits := number(n)
	if digits != "1" {
		noun += "s"
	}
	return digits + " " + noun
}

// sentence makes a sentence of a message that was worded for an error or a log.
// A first word that may be a name, such as acme.com, keeps its case.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	word, _, _ := strings.Cut(text, " ")
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyz'") == "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if last, _ := utf8.DecodeLastRuneInString(text); !strings.ContainsRune(".?!…", last) {
		text += "."
	}
	return text
}

func size(bytes int) string {
	switch {
	case bytes < 1<<10:
		return count(bytes, "byte")
	case bytes < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}

// initial stands in for an agent's icon, which only its publisher could serve.
func initial(name string) string {
	for _, r := range name {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return string(unicode.ToUpper(r))
		}
	}
	return "?"
}

// tone picks the colour of a verdict, a state or an outcome.
func tone(value any) string {
	switch fmt.Sprint(value) {
	case "verified", "active", "live", "completed", "replied", "up", "ok":
		return "good"
	case "partial", "unsigned", "unverifiable", "pending", "held", "input-required", "auth-required":
		return "warn"
	case "invalid", "blocked", "rejected", "failed", "refused", "down":
		return "bad"
	case "submitted", "working":
		return "busy"
	}
	return "plain"
}

// meaning says in plain words what a verdict lets a reader rely on.
func meaning(verdict verify.Verdict) string {
	switch verdict {
	case verify.Verified:
		return "The publisher signed this card with a key of its domain, and the signature covers where calls go."
	case verify.Partial:
		return "The publisher signed this card, but not the address that calls go to."
	case verify.Unsigned:
		return "Nothing in this card is signed. Anyone who can change the file can change what it says."
	case verify.Unverifiable:
		return "This card has a signature that cannot be checked, so nothing in it counts as signed."
	default:
		return "The signature does not hold for this card. It may have been altered since it was signed."
	}
}
