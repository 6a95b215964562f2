package crawler

import (
	"errors"
	"net/url"
	"strings"
	"testing"
)

func TestEverySpellingOfATargetIsOneTarget(t *testing.T) {
	for want, spellings := range map[string][]string{
		"https://acme.example": {
			"acme.example", " https://Acme.Example/ ", "acme。example。", "HTTPS://acme.example.:443", "\u200bacme.example\u00a0",
			"acme.example/?utm_source=mail#top", "acme.example/.well-known/ard.json",
		},
		"https://xn--bcher-kva.example":          {"Bücher.example", "xn--bcher-kva.example"},
		"http://my_agent:8080":                   {"http://my_agent:08080/"},
		"https://[2001:db8::1]":                  {"[2001:DB8:0::1]:443"},
		"https://acme.example/A/c.json?v=%C3%A9": {"acme.example/x/../A/c.json?v=é#top"},
	} {
		for _, typed := range spellings {
			if target, err := ParseTarget(typed); err != nil || target.URL != want {
				t.Errorf("%q gives %q, %v; want %q", typed, target.URL, err, want)
			}
		}
	}
	if id := must(ParseTarget("Acme.example")).ID(); id != "acme.example" {
		t.Errorf("the id is %q", id)
	}
}

func TestTextThatIsNoTargetIsRefusedWithTheReason(t *testing.T) {
	for typed, words := range map[string]string{
		"": "host name", "b\xfccher.example": "host name", "a..example": "host name", "*.acme.example": "host name", "2130706433": "host name", "a.example,b.example": "host name",
		"bob@acme.example": "user name", "ftp://acme.example": "https://", "acme.example:0": "port", "a.example/ b.example": "space",
		"acme.example/" + strings.Repeat("a", maxURLBytes): "limit of 2000",
	} {
		if _, err := ParseTarget(typed); !errors.Is(err, ErrBadTarget) || !strings.Contains(err.Error(), words) {
			t.Errorf("%.30q gives %v, want %q", typed, err, words)
		}
	}
	if _, err := ParseTarget("https://bob:sesame@acme.example"); err == nil || strings.Contains(err.Error(), "sesame") {
		t.Errorf("a password gives %v", err)
	}
}

func TestADomainOwnsItsSubdomainsOnly(t *testing.T) {
	target := must(ParseTarget("acme.example"))
	for host, want := range map[string]bool{"acme.example:8443": true, "a.b.acme.example": true, "notacme.example": false, "acme.example.test": false, "example": false} {
		if target.owns(&url.URL{Host: host}) != want {
			t.Errorf("%s does not give %v", host, want)
		}
	}
}

func FuzzATargetReadsBackAsItself(f *testing.F) {
	f.Add("Bücher.example:8443/a/../b?c=é#d")
	f.Fuzz(func(t *testing.T, typed string) {
		target, err := ParseTarget(typed)
		if err != nil {
			return
		}
		if again, err := ParseTarget(target.URL); err != nil || again != target || url.PathEscape(target.ID()) != target.ID() {
			t.Errorf("%+v reads back as %+v, %v", target, again, err)
		}
	})
}
