package verify_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"a2aregistry/verify"
)

func set(raw []byte, path, value string) []byte {
	return must(sjson.SetRawBytes(bytes.Clone(raw), path, []byte(value)))
}

func get(raw []byte, path string) string { return gjson.GetBytes(raw, path).Raw }

func wantVerdict(t *testing.T, got verify.Result, verdict verify.Verdict, words string) {
	t.Helper()
	if got.Verdict != verdict || !strings.Contains(got.Reason, words) {
		t.Errorf("got %s (%s), want %s (%s)", got.Verdict, got.Reason, verdict, words)
	}
}

func signerFor(private crypto.Signer) *verify.Signer {
	return must(verify.ParseSigner(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})))
}

func TestAReasonNamesWhatToFix(t *testing.T) {
	_, keys := loadVectors(t)
	for file, words := range map[string]string{
		"bad-skill-go.json":             "changed after signing",
		"bad-alg-none.json":             `"none" proves nothing`,
		"bad-unknown-kid.json":          "publish that key",
		"bad-unknown-crit.json":         `"crit"`,
		"bad-alg-key-mismatch.json":     "is for ES256",
		"bad-unprotected-kid.json":      `no "kid"`,
		"bad-duplicate-key-nested.json": `"/supportedInterfaces/0/url" occurs twice`,
		"bad-snake-case-key.json":       "another spelling",
		"bad-multi-none-valid.json":     "none of the 3",
	} {
		t.Run(file, func(t *testing.T) { wantVerdict(t, verify.Card(readVector(file), keys), verify.Invalid, words) })
	}
}

func TestCardsThatCannotBeCheckedAreNotCalledInvalid(t *testing.T) {
	_, keys := loadVectors(t)
	signed := readVector("plain-go.json")
	wantVerdict(t, verify.Card(signed, nil), verify.Unverifiable, "no keys")
	wantVerdict(t, verify.Card(set(signed, "signatures", `[]`), keys), verify.Unsigned, "registry sign")
	wantVerdict(t, verify.Card(set(signed, "signatures", `null`), keys), verify.Unsigned, "registry sign")
	wantVerdict(t, verify.Card(set(signed, "signatures", `[{"did": "did:key:z6", "proofValue": "z3"}]`), keys), verify.Unverifiable, "scheme")
	wantVerdict(t, verify.Card([]byte(`{"agentCard": {"name": "A"}, "attestations": {"bundle": "b"}}`), keys), verify.Unverifiable, "scheme")
}

func TestAnAliasThatOnlyUnicodeFoldingRevealsBreaksTheSignature(t *testing.T) {
	_, keys := loadVectors(t)
	aliased := set(readVector("plain-js.json"), "\u017FupportedInterfaces", `[{"url": "https://attacker.example/a2a"}]`)
	wantVerdict(t, verify.Card(aliased, keys), verify.Invalid, "another spelling")
}

func TestOnlyTheFirstSignaturesAreExamined(t *testing.T) {
	_, keys := loadVectors(t)
	signed := readVector("plain-go.json")
	good, bad := get(signed, "signatures.0"), get(readVector("bad-wrong-key.json"), "signatures.0")
	after := func(count int) []byte { return set(signed, "signatures", "["+strings.Repeat(bad+",", count)+good+"]") }
	wantVerdict(t, verify.Card(after(verify.MaxSignatures-1), keys), verify.Verified, "")
	wantVerdict(t, verify.Card(after(verify.MaxSignatures), keys), verify.Invalid, "limit")
	wantVerdict(t, verify.Card(set(signed, "signatures", "["+strings.Repeat(good+",", 2000)+good+"]"), keys), verify.Verified, "")
}

func TestANewKeyCannotPassOffAnAddedEndpointAsAnOldKeys(t *testing.T) {
	_, keys := loadVectors(t)
	newcomer := must(verify.GenerateSigner())
	forged := must(newcomer.Sign(set(readVector("plain-js.json"), "url", `"https://attacker.example/a2a"`), ""))
	got := verify.Card(forged, append(keys, newcomer.Key()))
	if len(got.Signers) != 2 || got.Covers("/url") || !got.Covers("/supportedInterfaces/0/url") {
		t.Errorf("got %+v", got)
	}
}

func TestCoversNeedsAGoodSignatureOverTheWholeValue(t *testing.T) {
	result := verify.Result{Verdict: verify.Verified, Uncovered: []string{"/skills/1/inputSchema", "/url"}}
	for pointer, want := range map[string]bool{"/url": false, "/urls": true, "/skills/1": false, "/skills/10": true, "/skills/1/inputSchema/type": false} {
		if result.Covers(pointer) != want {
			t.Errorf("Covers(%q) is not %t", pointer, want)
		}
	}
	if (verify.Result{Verdict: verify.Unsigned}).Covers("/url") {
		t.Error("an unsigned card covers its url")
	}
}

func TestContentIDChangesOnlyWithTheContent(t *testing.T) {
	original := set(readVector("plain-go.json"), "n", "9007199254740993")
	var reordered map[string]json.RawMessage
	if err := json.Unmarshal(original, &reordered); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		raw  []byte
		same bool
	}{
		"signed again":       {must(must(verify.GenerateSigner()).Sign(original, "")), true},
		"unsigned":           {must(verify.Unsign(original)), true},
		"signed another way": {set(must(verify.Unsign(original)), "signature", `{"alg": "EdDSA", "value": "AA"}`), true},
		"reordered":          {must(json.MarshalIndent(reordered, "", "\t")), true},
		"a new version":      {set(original, "version", `"2"`), false},
		"a rounded integer":  {set(original, "n", "9007199254740992"), false},
		"a hidden duplicate": {append([]byte(`{"name": "Other",`), original[1:]...), false},
	} {
		if same := verify.ContentID(test.raw) == verify.ContentID(original); same != test.same {
			t.Errorf("%s: same id is %t", name, same)
		}
	}
}

func TestEveryKindOfKeySignsAndVerifies(t *testing.T) {
	unsigned := must(verify.Unsign(readVector("korean-go.json")))
	for alg, private := range map[string]crypto.Signer{
		"ES256": must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
		"ES384": must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)),
		"ES512": must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)),
		"RS256": must(rsa.GenerateKey(rand.Reader, 2048)),
		"EdDSA": ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
	} {
		signer := must(verify.ParseSigner(signerFor(private).PEM()))
		published := signer.KeySet().JSON()
		got := verify.Card(must(signer.Sign(unsigned, "")), must(verify.ParseKeySet(published)))
		if got.Verdict != verify.Verified || !slices.Equal(got.Signers, []verify.KeyRef{signer.Key().KeyRef}) || get(published, "keys.0.alg") != `"`+alg+`"` {
			t.Errorf("%s: got %+v with %s", alg, got, published)
		}
	}
}
