package verify_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"

	"a2aregistry/verify"
)

// verifyWithSDK does what the Go SDK's resolver does, less parsing the rest of the card.
func verifyWithSDK(ctx context.Context, raw []byte, key crypto.PublicKey) error {
	var signature a2a.AgentCardSignature
	if err := json.Unmarshal([]byte(get(raw, "signatures.0")), &signature); err != nil {
		return err
	}
	resolver := a2acrypto.KeyResolverFunc(func(context.Context, string) (crypto.PublicKey, error) { return key, nil })
	return a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: resolver}).Verify(ctx, raw, &signature)
}

func TestSigningCoversAllOfAnyCardAndTheGoSDKAgrees(t *testing.T) {
	vectors, _ := loadVectors(t)
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	signer := signerFor(private)
	for _, v := range vectors {
		if v.Kind != "honest" {
			continue
		}
		signed := must(signer.Sign(must(verify.Unsign(readVector(v.File))), "https://example.com/jwks.json"))
		if got := verify.Card(signed, signer.KeySet()); got.Verdict != verify.Verified || len(got.Uncovered) > 0 {
			t.Errorf("%s: got %+v", v.File, got)
		}
		if err := verifyWithSDK(t.Context(), signed, private.Public()); err != nil {
			t.Errorf("%s: %v", v.File, err)
		}
	}
}

func TestCoSigningKeepsOtherKeysAndSigningAgainAddsNothing(t *testing.T) {
	old, next := must(verify.GenerateSigner()), must(verify.GenerateSigner())
	both := must(next.Sign(must(old.Sign(must(verify.Unsign(readVector("security-jsplain.json"))), "")), ""))
	again := must(old.Sign(both, ""))
	if get(again, "signatures.#") != get(both, "signatures.#") {
		t.Errorf("%s signatures became %s", get(both, "signatures.#"), get(again, "signatures.#"))
	}
	for _, keys := range []verify.KeySet{old.KeySet(), next.KeySet(), {old.Key(), next.Key()}} {
		if got := verify.Card(again, keys); got.Verdict != verify.Verified || len(got.Signers) != len(keys) {
			t.Errorf("with %d keys, got %+v", len(keys), got)
		}
	}
}

func TestSignaturesForLaxSDKsDoNotExcuseAChangedEndpointOrScheme(t *testing.T) {
	signer := must(verify.GenerateSigner())
	for file, change := range map[string][2]string{
		"v03-py03.json":         {"url", `"https://attacker.example/a2a"`},
		"security-jsplain.json": {"securitySchemes", `null`},
	} {
		signed := must(signer.Sign(must(verify.Unsign(readVector(file))), ""))
		wantVerdict(t, verify.Card(set(signed, change[0], change[1]), signer.KeySet()), verify.Invalid, "changed after signing")
	}
}

func TestACardFromSignSurvivesAServerThatAddsOlderFields(t *testing.T) {
	signer := must(verify.GenerateSigner())
	signed := must(signer.Sign(must(verify.Unsign(readVector("security-jsplain.json"))), ""))
	wantVerdict(t, verify.Card(set(signed, "protocolVersion", `"0.3"`), signer.KeySet()), verify.Verified, "uncovered")
}

func TestSigningKeepsTheSpellingOfNumbersAndRefusesAmbiguity(t *testing.T) {
	signer := must(verify.GenerateSigner())
	if signed := must(signer.Sign([]byte(`{"n": 9007199254740993}`), "")); get(signed, "n") != "9007199254740993" {
		t.Errorf("got %s", signed)
	}
	if _, err := signer.Sign(readVector("bad-duplicate-key.json"), ""); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("got %v", err)
	}
}

func TestClientCoverageSaysWhatEachSDKLeavesOut(t *testing.T) {
	for file, want := range map[string][]string{
		"bearer-jsplain.json": {
			"Go: ", "Python 1.x: /securityRequirements", "Python 1.1: /securityRequirements",
			"JavaScript, given the JSON: /securityRequirements", "JavaScript, through its resolver: /securityRequirements /securitySchemes",
		},
		"bearer-py03.json": {
			"Go: ", "Python 1.x: /security", "Python 1.1: /security", "Python 0.3: /security",
			"JavaScript, given the JSON: /preferredTransport /protocolVersion /security /securitySchemes /url",
			"JavaScript, through its resolver: /security /securitySchemes",
		},
	} {
		var got []string
		for _, c := range must(verify.ClientCoverage(readVector(file))) {
			got = append(got, c.Client+": "+c.Problem+strings.Join(c.Uncovered, " "))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", file, got, want)
		}
	}
}
