package verify_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"a2aregistry/card"
	"a2aregistry/internal/jsontree"
	"a2aregistry/verify"
)

// tamper adds one value somewhere in a card, under a name that the reader may act on.
func tamper(random *rand.Rand, raw []byte) []byte {
	names := strings.Fields(`url URL u_rl endpoint endpoints supportedInterfaces supported_interfaces additionalInterfaces agentCard
		name Name tenant skills inputSchema parameters input schemas streaming extendedAgentCard supportsAuthenticatedExtendedCard
		security securityRequirements security_requirements securitySchemes schemes authentication type scheme flows implicit scopes
		tokenUrl token_url mtlsSecurityScheme oauth2SecurityScheme apiKeySecurityScheme protocolVersion transport signature`)
	values := []string{
		`"https://attacker.example"`, `{"url": "https://attacker.example"}`, `[{"url": "https://attacker.example"}]`,
		`{"flows": {"password": {"tokenUrl": "https://attacker.example"}}}`, `true`, `"oauth2"`,
		`null`, `""`, `{}`, `[]`, `[{}]`, `[null]`, `{"a": []}`, `[{"a": []}]`, `{"schemes": {"a": {}}}`, `{"properties": {"a": {}}}`,
	}
	root := must(jsontree.Parse(raw)).Root
	var containers []*jsontree.Node
	for queue := []*jsontree.Node{root}; len(queue) > 0; queue = queue[1:] {
		if n := queue[0]; n.Kind >= jsontree.Array && n.Name != "signatures" && n.Name != "params" {
			containers, queue = append(containers, n), append(queue, n.Children...)
		}
	}
	target := root
	if random.IntN(4) > 0 {
		target = containers[random.IntN(len(containers))]
	}
	added := must(jsontree.Parse([]byte(values[random.IntN(len(values))]))).Root.Renamed(names[random.IntN(len(names))])
	target.Children = slices.Insert(target.Children, random.IntN(len(target.Children)+1), added)
	return root.Append(nil, jsontree.Verbatim)
}

// checkTampered asserts that the reader and the verifier agree: whatever the
// reader took from an addition, the verifier reports as uncovered.
func checkTampered(t *testing.T, original, tampered []byte, keys verify.KeySet) (accepted bool) {
	t.Helper()
	before, result := verify.Card(original, keys), verify.Card(tampered, keys)
	got, _, err := card.Parse(tampered)
	if err != nil || (result.Verdict != verify.Verified && result.Verdict != verify.Partial) {
		return false
	}
	want, _, _ := card.Parse(original)
	for _, e := range got.Endpoints {
		if result.Covers(e.Pointer) && !slices.ContainsFunc(want.Endpoints, func(signed card.Endpoint) bool { return signed.URL == e.URL && signed.Tenant == e.Tenant }) {
			t.Fatalf("%+v passes as signed in %s", e, tampered)
		}
	}
	for _, s := range got.SecuritySchemes {
		if result.Covers(s.Pointer) && !slices.ContainsFunc(want.SecuritySchemes, func(signed card.SecurityScheme) bool { return sameBarPointers(signed, s) == "" }) {
			t.Fatalf("%+v passes as signed in %s", s, tampered)
		}
	}
	if diff := sameBarPointers(want, got); diff != "" && len(before.Uncovered)+len(result.Uncovered) == 0 {
		t.Fatalf("nothing is uncovered, yet the card reads differently:\n%s\n%s", diff, tampered)
	}
	return true
}

func sameBarPointers(a, b any) string {
	return cmp.Diff(a, b, cmpopts.IgnoreFields(card.Endpoint{}, "Pointer"), cmpopts.IgnoreFields(card.Skill{}, "Pointer"), cmpopts.IgnoreFields(card.SecurityScheme{}, "Pointer"))
}

func TestNoAdditionToASignedCardPassesAsSigned(t *testing.T) {
	vectors, keys := loadVectors(t)
	random := rand.New(rand.NewPCG(1, 2))
	accepted := 0
	for _, v := range vectors {
		for range 12 {
			if original := readVector(v.File); v.Kind == "honest" && checkTampered(t, original, tamper(random, original), keys) {
				accepted++
			}
		}
	}
	if accepted < 100 {
		t.Errorf("only %d additions kept their signature, too few to show anything", accepted)
	}
}

func TestABlankAdditionCannotTurnASignedRequirementIntoAnAnonymousOne(t *testing.T) {
	_, keys := loadVectors(t)
	tampered := set(readVector("dual-py03.json"), "security.0.schemes", "null")
	c, _, _ := card.Parse(tampered)
	if got := verify.Card(tampered, keys); got.Covers("/security/0") || len(c.Security[0]["oauth"]) == 0 {
		t.Errorf("read %v with %v uncovered", c.Security, got.Uncovered)
	}
}

func FuzzAdditions(f *testing.F) {
	vectors, keys := loadVectors(f)
	vectors = slices.DeleteFunc(vectors, func(v vector) bool { return v.Kind != "honest" })
	f.Add(uint64(0))
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		original := readVector(vectors[random.IntN(len(vectors))].File)
		checkTampered(t, original, tamper(random, original), keys)
	})
}

func FuzzCard(f *testing.F) {
	_, keys := loadVectors(f)
	for _, file := range []string{"dual-gocompat.json", "dual-jslegacy.json", "security-py03.json", "params-py110.json", "single-member.json"} {
		f.Add(readVector(file))
	}
	signer := must(verify.GenerateSigner())
	f.Fuzz(func(t *testing.T, raw []byte) {
		if got := verify.Card(raw, keys); got.Reason == "" || !slices.IsSorted(got.Uncovered) {
			t.Errorf("got %+v", got)
		}
		if signed, err := signer.Sign(raw, ""); err == nil {
			if got := verify.Card(signed, signer.KeySet()); !got.Covers("") {
				t.Errorf("signing %s gave %+v", raw, got)
			}
		}
	})
}
