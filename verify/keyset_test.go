package verify_test

import (
	"strings"
	"testing"

	"a2aregistry/verify"
)

func TestThumbprintsFollowRFC7638(t *testing.T) {
	// The key and its thumbprint are the example in RFC 8037, appendix A.3.
	keys := must(verify.ParseKeySet([]byte(`{"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}`)))
	if !keys.Has("kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k") {
		t.Errorf("got %q", keys[0].Thumbprint)
	}
}

func TestAnUnusableKeyIsExplainedAndSpoilsNoOther(t *testing.T) {
	published := readVector("jwks.json")
	for words, broken := range map[string][]byte{
		"secret part":      set(published, "keys.0.d", `"AAAA"`),
		`"use"`:            set(published, "keys.0.use", `"enc"`),
		`"key_ops"`:        set(published, "keys.0.key_ops", `["encrypt"]`),
		"does not fit":     set(published, "keys.0.alg", `"ES384"`),
		"not on its curve": set(published, "keys.0.y", get(published, "keys.0.x")),
		"needs 2048":       set(published, "keys.0", `{"kid": "dev-es256", "kty": "RSA", "n": "3q2-7w", "e": "AQAB"}`),
		"not an EC, RSA":   set(published, "keys.0.kty", `"AKP"`),
		"Ed25519":          set(published, "keys.0", `{"kid": "dev-es256", "kty": "OKP", "crv": "Ed25519", "x": "AAAA"}`),
	} {
		t.Run(words, func(t *testing.T) {
			keys := must(verify.ParseKeySet(broken))
			wantVerdict(t, verify.Card(readVector("plain-go.json"), keys), verify.Invalid, words)
			wantVerdict(t, verify.Card(readVector("plain-js.json"), keys), verify.Verified, "")
			if keys.Has("") || strings.Contains(string(keys.JSON()), "dev-es256") {
				t.Error("the unusable key is still offered")
			}
		})
	}
}

func TestWhatIsNoKeySetIsRefused(t *testing.T) {
	for text, words := range map[string]string{
		`<html>`:                   "HTML",
		`{"error": "down"}`:        `no "keys"`,
		`{"keys": [], "keys": []}`: "twice",
		`{"keys": [` + strings.Repeat("{},", verify.MaxKeys) + `{}]}`: "limit is 100",
		strings.Repeat(" ", verify.MaxKeySetBytes+1):                  "limit of 512 KiB",
	} {
		if _, err := verify.ParseKeySet([]byte(text)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%.30s: got %v, want %q", text, err, words)
		}
	}
}

func TestAddKeyKeepsWhatTheSetHeld(t *testing.T) {
	key := must(verify.GenerateSigner()).Key()
	added := must(verify.AddKey([]byte(`{"note": "n", "keys": [{"kid": "for-encryption", "use": "enc"}]}`), key))
	if get(added, "note") != `"n"` || get(added, "keys.0.kid") != `"for-encryption"` || !must(verify.ParseKeySet(added)).Has(key.Thumbprint) {
		t.Errorf("got %s", added)
	}
}
