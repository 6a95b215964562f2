package web_test

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"a2aregistry/card"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
)

const (
	unsignedInput  = `<h4>Input <span class="badge warn"`
	unsignedOutput = `<h4>Output <span class="badge warn"`
)

func TestALinkedSchemaIsSignedOnlyAsFarAsDigestsReach(t *testing.T) {
	r := testkit.Start(t)
	caller := signedIn(t, r, r.Token(t, "ada"))
	const plain, linking = `{"properties": {"iban": {"type": "string"}}}`, `{"properties": {"iban": {"$ref": "part.json"}}}`
	for _, test := range []struct {
		name, schema     string
		digest, unsigned bool
	}{
		{"no digest", plain, false, true},
		{"a digest", plain, true, false},
		{"a digest, and a further link", linking, true, true},
	} {
		p := testkit.NewPublisher(t, "Ledger", "Reconciles invoices")
		p.Serve("/input.json", []byte(test.schema))
		p.Serve("/part.json", []byte(`{"type": "string"}`))
		input := map[string]any{"mediaType": "application/x-in+json", "url": p.URL + "/input.json"}
		if sum := sha256.Sum256([]byte(test.schema)); test.digest {
			input["digest"] = "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
		}
		output := map[string]any{"mediaType": "application/x-out+json", "schema": map[string]any{"type": "object"}}
		p.Card.Capabilities.Extensions = []a2a.AgentExtension{{URI: card.MediaTypeSchemas, Params: map[string]any{"schemas": []any{input, output}}}}
		p.Card.Skills[0].InputModes, p.Card.Skills[0].OutputModes = []string{"application/x-in+json"}, []string{"application/x-out+json"}
		p.Publish(t)
		page := caller.get("/agents/"+r.Add(t, p.URL).ID).want(http.StatusOK, "Signature: verified", "<code>iban</code>", "<h4>Output</h4>")
		if page.has(unsignedInput) != test.unsigned {
			t.Errorf("with %s, the mark should be %t:\n%s", test.name, test.unsigned, page.html)
		}
	}
}

func TestASchemaThatAModeNamesIsMarkedIfTheSignatureMissesIt(t *testing.T) {
	r := testkit.Start(t)
	p := testkit.NewPublisher(t, "Ledger", "Reconciles invoices")
	p.Card.Skills[0].OutputModes = []string{"application/json;schema=report"}
	p.Publish(t)
	caller := signedIn(t, r, r.Token(t, "ada"))
	signed := caller.get("/agents/" + r.Add(t, p.URL).ID + "/card").html

	other := testkit.NewPublisher(t, "", "")
	other.Serve(testkit.KeysPath, p.Signer.KeySet().JSON())
	other.Serve(testkit.CardPath, []byte(strings.Replace(signed, "{", `{"schemas": {"report": {"properties": {"total": {"type": "number"}}}},`, 1)))
	caller.get("/agents/"+r.Add(t, other.URL).ID).want(http.StatusOK, "Signature: verified", "<code>total</code>", unsignedOutput)
}

func TestCallersSeeOnlyTheRevisionsThatWereLive(t *testing.T) {
	r := testkit.Start(t, func(c *server.Config) { c.PublicPages = true })
	p := testkit.NewPublisher(t, "Ledger", "Reconciles invoices")
	agent := r.Add(t, p.URL)
	admin := signedIn(t, r, testkit.AdminToken)
	propose := func(description string) reply {
		p.Card.Description = description
		p.Publish(t)
		r.Refresh(t, agent)
		return admin.get("/admin/review/" + agent.ID)
	}
	short := func(review reply) string { return review.field("revision")[:12] }
	approved := propose("Reconciles receipts")
	admin.decide(approved, "approve")
	rejected := propose("Wires money abroad")
	admin.decide(rejected, "reject")
	withdrawn := propose("Reconciles statements")
	propose("Reconciles invoices") // the first card again, which is held now

	admin.get("/agents/"+agent.ID).want(http.StatusOK, short(rejected), short(withdrawn), "held", "Compare", "Ticket 7")
	for _, person := range []*person{signedIn(t, r, r.Token(t, "ada")), visitor(t, r)} {
		person.get("/agents/"+agent.ID).want(http.StatusOK, "History", agent.Revision[:12], "replaced", short(approved), ">live<").
			without(short(rejected), short(withdrawn), "held", "/admin/", "Ticket 7")
	}
}
