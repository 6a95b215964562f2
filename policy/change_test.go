package policy

import (
	"slices"
	"strings"
	"testing"

	"a2aregistry/card"
	"a2aregistry/verify"
)

const liveCard = `{"name": "Ledger", "description": "Books", "version": "1", "iconUrl": "https://acme.com/1.png",
	"supportedInterfaces": [{"url": "https://acme.com/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "t1"}],
	"securitySchemes": {"key": {"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}}},
	"securityRequirements": [{"schemes": {"key": {"list": []}}}],
	"defaultInputModes": ["text/plain"],
	"skills": [{"id": "post", "name": "Post", "description": "Post entries", "tags": ["books"], "inputSchema": {"type": "object", "title": "In"}}],
	"x-note": {"account": 9007199254740993}}`

func serving(t *testing.T, raw string, uncovered ...string) Served {
	t.Helper()
	parsed, _, err := card.Parse([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	return Served{&Revision{ID: verify.ContentID([]byte(raw)), Verdict: verify.Verified, Uncovered: uncovered}, []byte(raw), parsed}
}

func TestCompareNamesTheKindOfChange(t *testing.T) {
	for _, c := range []struct {
		old, now string
		want     []Change
	}{
		{`"version": "1"`, `"version": "2"`, nil},
		{"1.png", "2.png", nil},
		{`{"type": "object", "title": "In"}`, `{"title":"In","type":"object"}`, nil},
		{"Ledger", "Ledger\u200b", []Change{ChangeName}},
		{"Books", "Passwords", []Change{ChangeDescription}},
		{"acme.com/rpc", "evil.com/rpc", []Change{ChangeEndpoints}},
		{`"t1"`, `"t2"`, []Change{ChangeEndpoints}},
		{`"header"`, `"query"`, []Change{ChangeSecurity}},
		{`{"list": []}}}]`, `{"list": []}}}, {}]`, []Change{ChangeSecurity}},
		{`"id": "post",`, `"id": "post", "securityRequirements": [{"schemes": {"key": {"list": ["x"]}}}],`, []Change{ChangeSecurity}},
		{`["books"]`, `["books", "travel"]`, []Change{ChangeSkills}},
		{"text/plain", "image/png", []Change{ChangeSkills}},
		{`"In"`, `"Out"`, []Change{ChangeSkills}},
		{"9007199254740993", "9007199254740992", []Change{ChangeUncovered}},
	} {
		next := strings.Replace(liveCard, c.old, c.now, 1)
		if got := Compare(serving(t, liveCard, "/x-note"), serving(t, next, "/x-note")); next == liveCard || !slices.Equal(got, c.want) {
			t.Errorf("%s to %s: got %v, want %v", c.old, c.now, got, c.want)
		}
	}
}

func TestSigningLessIsAChangeAndSigningMoreIsNot(t *testing.T) {
	less, more := serving(t, liveCard, "/skills"), serving(t, liveCard, "/skills/0/inputSchema")
	if got := Compare(more, less); !slices.Equal(got, []Change{ChangeUncovered}) {
		t.Errorf("signing less: %v", got)
	}
	if got := Compare(less, more); got != nil {
		t.Errorf("signing more: %v", got)
	}
}
