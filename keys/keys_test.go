package keys_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"a2aregistry/keys"
	"a2aregistry/verify"
)

const (
	cardURL   = "https://agents.example.com/card.json"
	origin    = "https://example.com"
	wellKnown = "https://agents.example.com" + keys.WellKnownPath
	elsewhere = "https://agents.example.com/keys.json"
	// down stands for a server that does not answer.
	down = "down"
)

func TestKeysComeOnlyFromThePublishersOrigins(t *testing.T) {
	signer, err := verify.GenerateSigner()
	stranger, strangerErr := verify.GenerateSigner()
	if err := errors.Join(err, strangerErr); err != nil {
		t.Fatal(err)
	}
	sign := func(jku string) []byte {
		signed, err := signer.Sign([]byte(`{"name": "A", "url": "https://agents.example.com/a2a"}`), jku)
		if err != nil {
			t.Fatal(err)
		}
		return signed
	}
	right, wrong := string(signer.KeySet().JSON()), string(stranger.KeySet().JSON())
	type site map[string]string

	for name, test := range map[string]struct {
		query    keys.Query
		site     site
		verdict  verify.Verdict
		reason   string
		complete bool
	}{
		"the card's origin":      {keys.Query{Card: sign("")}, site{wellKnown: right}, verify.Verified, "", true},
		"the registered origin":  {keys.Query{Card: sign("")}, site{wellKnown: wrong, origin + keys.WellKnownPath: right}, verify.Verified, "", true},
		"a jku, however spelled": {keys.Query{Card: sign("https://Agents.example.com:443/keys.json#k")}, site{elsewhere: right}, verify.Verified, "", true},
		"a jku on a site that answers every path with a page": {
			keys.Query{Card: sign(elsewhere)}, site{elsewhere: right, wellKnown: "<html>"}, verify.Verified, "", true,
		},
		"the live card's jku":     {keys.Query{Card: sign(""), Live: sign(elsewhere)}, site{elsewhere: right}, verify.Verified, "", true},
		"a jku on another host":   {keys.Query{Card: sign("https://attacker.example/k")}, site{wellKnown: wrong}, verify.Invalid, "not followed", true},
		"a jku on another port":   {keys.Query{Card: sign("https://example.com:8443/k")}, site{}, verify.Unverifiable, "not followed", false},
		"a jku in plain HTTP":     {keys.Query{Card: sign("http://example.com/k")}, site{}, verify.Unverifiable, "not followed", false},
		"a jku with a user name":  {keys.Query{Card: sign("https://example.com@attacker.example/k")}, site{}, verify.Unverifiable, "not followed", false},
		"the policy's keys alone": {keys.Query{Card: sign(elsewhere), Listed: stranger.KeySet()}, site{elsewhere: right}, verify.Invalid, "do not include", true},
		"no key set":              {keys.Query{Card: sign("")}, site{}, verify.Unverifiable, "no key set at " + wellKnown, false},
		"an emptied key set":      {keys.Query{Card: sign("")}, site{wellKnown: `{"keys": []}`}, verify.Unverifiable, "empty", true},
		"a page in its place":     {keys.Query{Card: sign("")}, site{wellKnown: "<html>"}, verify.Unverifiable, "HTML", false},
		"one of two places down":  {keys.Query{Card: sign(elsewhere)}, site{elsewhere: down, wellKnown: wrong}, verify.Unverifiable, "timed out", false},
		"an unsigned card's keys": {keys.Query{Card: []byte(`{"name": "A"}`)}, site{wellKnown: right}, verify.Unsigned, "", true},
		"a forgery during an outage": {
			keys.Query{Card: []byte(strings.Replace(string(sign(elsewhere)), "/a2a", "/other", 1))}, site{elsewhere: down, wellKnown: right}, verify.Invalid, "does not match", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.query.CardURL, test.query.Origin = cardURL, origin
			found := keys.Find(t.Context(), func(_ context.Context, url string) (verify.KeySet, error) {
				if !slices.Contains([]string{wellKnown, elsewhere, origin + keys.WellKnownPath}, url) {
					t.Errorf("fetched %s", url)
				}
				switch test.site[url] {
				case "":
					return nil, keys.ErrNotFound
				case down:
					return nil, errors.New("timed out")
				}
				return verify.ParseKeySet([]byte(test.site[url]))
			}, test.query)
			got := found.Verify(test.query.Card)
			if got.Verdict != test.verdict || !strings.Contains(got.Reason, test.reason) || found.Complete != test.complete {
				t.Errorf("got %s (%s), complete %t", got.Verdict, got.Reason, found.Complete)
			}
		})
	}
}
