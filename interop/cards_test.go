package interop

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/sjson"

	"a2aregistry/internal/testkit"
)

// fullCard has every field of a card, and values on which canonical forms are known to differ.
func fullCard(t *testing.T, legacy bool) object {
	t.Helper()
	files := []string{"testdata/card.json", "testdata/card-1.0.json"}
	if legacy {
		files[1] = "testdata/card-0.3.json"
	}
	card := object{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		testkit.Must(t, err)
		testkit.Must(t, json.Unmarshal(content, &card))
	}
	return card
}

// wantVerified has an SDK resolve the card at a base URL and check its signature.
func wantVerified(t *testing.T, p *peer, to target, card object) {
	t.Helper()
	results, err := p.collect(t.Context(), order{"Resolve", to, object{"legacy": card["url"] != nil}})
	if err != nil || results[0].Get("name").Str != card["name"] {
		t.Errorf("%s resolved %v with the error %v, want %s", p.name, results, err, card["name"])
	}
}

// wantForgeryRefused shows that the SDK's check is a real one.
func wantForgeryRefused(t *testing.T, p *peer, signed []byte, keys string) {
	t.Helper()
	forged, err := sjson.SetBytes(signed, "name", "Forged")
	testkit.Must(t, err)
	to := target{URL: serve(t, static(forged)), Token: "none", Keys: keys}
	_, err = p.collect(t.Context(), order{"Resolve", to, object{"legacy": true}})
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), "signature") {
		t.Errorf("%s gave the error %v for a forged card, want a bad signature", p.name, err)
	}
}

func (s *stage) testRegistryCards(t *testing.T) {
	token := s.registry.Token(t, newID())
	publisher := testkit.NewPublisher(t, "Tides", "")
	card := fullCard(t, false)
	signed, err := publisher.Signer.Sign(encode(card), "")
	testkit.Must(t, err)
	publisher.Serve(testkit.CardPath, signed)
	proxied := s.registry.Add(t, publisher.URL)
	own, err := download(t.Context(), s.registry.URL+testkit.CardPath)
	testkit.Must(t, err)

	for _, p := range s.peers {
		t.Run(p.name, func(t *testing.T) {
			wantVerified(t, p, target{URL: s.registry.URL, Token: token, Keys: s.keys}, object{"name": "Agent registry"})
			wantVerified(t, p, target{URL: proxied.ProxyURL, Token: token, Keys: s.keys}, card)
			wantForgeryRefused(t, p, own, s.keys)
			for _, binding := range p.bindings() {
				extendedCard(s.newCaller(t, p, binding, agent{Agent: proxied}))
			}
		})
	}
}

func (s *stage) testSDKCards(t *testing.T) {
	for _, p := range s.peers {
		t.Run(p.name, func(t *testing.T) { s.publish(t, p, fullCard(t, p.legacy)) })
	}
}

func (s *stage) testSignCommand(t *testing.T) {
	registry := buildRegistry(t)
	both := fullCard(t, true)
	both["supportedInterfaces"] = fullCard(t, false)["supportedInterfaces"]
	for name, card := range map[string]object{"1.0": fullCard(t, false), "0.3": fullCard(t, true), "both": both} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			testkit.Must(t, os.WriteFile(filepath.Join(dir, "card.json"), encode(card), 0o600))
			for _, args := range [][]string{{"keygen"}, {"sign", "card.json", "--domain", "tides.invalid"}} {
				command := exec.CommandContext(t.Context(), registry, args...)
				command.Dir = dir
				if output, err := command.CombinedOutput(); err != nil {
					t.Fatalf("%s: %v\n%s", command, err, output)
				}
			}
			signed, err := os.ReadFile(filepath.Join(dir, "card.json"))
			testkit.Must(t, err)
			keys, err := os.ReadFile(filepath.Join(dir, "jwks.json"))
			testkit.Must(t, err)
			site := http.NewServeMux()
			site.Handle(testkit.CardPath, static(signed))
			for _, p := range s.peers {
				if p.legacy && card["url"] == nil {
					continue // to 0.3 it is no card
				}
				wantVerified(t, p, target{URL: serve(t, site), Token: "none", Keys: string(keys)}, card)
				wantForgeryRefused(t, p, signed, string(keys))
			}
		})
	}
}
