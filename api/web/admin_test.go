package web_test

import (
	"net/http"
	"testing"

	"a2aregistry/internal/testkit"
)

func (p *person) decide(shown reply, decision string) reply {
	p.t.Helper()
	return p.post(shown.url.Path, "decision", decision, "revision", shown.field("revision"), "evidence", shown.field("evidence"), "comment", "ticket 7")
}

func TestADecisionIsOnExactlyTheRevisionThatWasShown(t *testing.T) {
	r := testkit.Start(t)
	publisher := testkit.NewPublisher(t, "Ledger", "Reconciles invoices")
	agent := r.Add(t, publisher.URL)
	admin := signedIn(t, r, testkit.AdminToken)
	propose := func(description string) reply {
		publisher.Card.Description = description
		publisher.Publish(t)
		r.Refresh(t, agent)
		return admin.get("/admin/review/"+agent.ID).want(http.StatusOK, `<del>"Reconciles invoices"</del>`, `<ins>"`+description+`"</ins>`)
	}

	harmless := propose("Reconciles receipts")
	swapped := propose("Wires money abroad")
	admin.decide(harmless, "approve").want(http.StatusConflict, "Wires money abroad")
	admin.decide(swapped, "reject").want(http.StatusOK, "was rejected", "Nothing waits")
	admin.get("/agents/"+agent.ID).want(http.StatusOK, "rejected").without("Wires money", "receipts")

	admin.decide(propose("Reconciles statements"), "approve").want(http.StatusOK, "was approved")
	admin.get("/agents/"+agent.ID).want(http.StatusOK, "Reconciles statements", "approved by admin")
	admin.get("/admin/audit?action=agent.approve").want(http.StatusOK, "ticket 7").without("agent.reject")
	admin.get("/admin/audit.csv?action=agent.approve").want(http.StatusOK, "ticket 7")
	admin.get("/admin/audit?until=2001-01-01").want(http.StatusOK, "No entry matches")
}

func TestABlockHidesAnAgentUntilItIsLifted(t *testing.T) {
	r := testkit.Start(t)
	id := r.Add(t, testkit.NewPublisher(t, "Ledger", "Reconciles invoices").URL).ID
	admin, caller := signedIn(t, r, testkit.AdminToken), signedIn(t, r, r.Token(t, "ada"))
	admin.post("/admin/agents/"+id+"/block", "comment", "under audit").want(http.StatusOK, "Lift the block", "under audit")
	caller.get("/agents/" + id).want(http.StatusNotFound)
	admin.post("/admin/agents/"+id+"/unblock").want(http.StatusOK, "Block this agent")
	caller.get("/agents/" + id).want(http.StatusOK)
}

func TestDomainsAreAddedAsPastedAndTheRefusedOnesStayInTheForm(t *testing.T) {
	r := testkit.Start(t)
	good, empty := testkit.NewPublisher(t, "Ledger", "Reconciles invoices"), testkit.NewPublisher(t, "", "")
	empty.Serve(testkit.CardPath, nil)
	admin := signedIn(t, r, testkit.AdminToken)
	admin.post("/admin/domains", "domains", "\ufeff "+good.URL+"/ \r\n\r\nnot a domain\r\n"+empty.URL).
		want(http.StatusOK, "2 domains registered", "1 line not registered", ">not a domain</textarea>")
	admin.post("/admin/domains", "domains", "nothing here").want(http.StatusUnprocessableEntity, ">nothing here</textarea>")

	failed := admin.await("/admin/domains?problems=on", empty.URL).without(good.URL).find(`href="(/admin/domains/[^"]*)"`)
	admin.get(failed).want(http.StatusOK, "found no card", testkit.CardPath)
	empty.Card.Name = "Late"
	empty.Publish(t)
	admin.post(failed + "/refresh").at(failed)
	admin.await(failed, "Late")
	admin.post(failed+"/remove").want(http.StatusOK, "were removed").without(empty.URL)
}

func TestOnlyAnAdminsCheckReachesAnAllowedPrivateNetwork(t *testing.T) {
	r := testkit.Start(t)
	publisher := testkit.NewPublisher(t, "Ledger", "Reconciles invoices")
	signedIn(t, r, testkit.AdminToken).post("/check", "address", publisher.URL).want(http.StatusOK, "Signature: verified", "Ledger")
	signedIn(t, r, r.Token(t, "ada")).post("/check", "address", publisher.URL).want(http.StatusUnprocessableEntity).without("Ledger")
}

func TestAPastedCardGetsItsVerdictAndFixes(t *testing.T) {
	r := testkit.Start(t)
	publisher := testkit.NewPublisher(t, "Ledger", "Reconciles invoices")
	id := r.Add(t, publisher.URL).ID
	p := signedIn(t, r, r.Token(t, "ada"))
	card := p.get("/agents/" + id + "/card").html
	p.post("/check", "card", card, "keys", string(publisher.Signer.KeySet().JSON())).want(http.StatusOK, "Signature: verified")
	p.post("/check", "card", card).want(http.StatusOK, "Signature: unverifiable")
	p.post("/check", "card", `{"name": "Draft", "skills": [{"name": "Plan"}]}`).want(http.StatusOK, "Signature: unsigned", "/skills/0/id", "Give the skill an id")
	p.post("/check", "card", card, "keys", "oops").want(http.StatusUnprocessableEntity, "keys cannot be read")
	p.post("/check", "card", "{oops").want(http.StatusUnprocessableEntity, ">{oops</textarea>")
}

func TestACallerRefusedAtAnAdminsPageIsAudited(t *testing.T) {
	r := testkit.Start(t)
	signedIn(t, r, r.Token(t, "ada")).post("/admin/agents/acme.com/block").want(http.StatusForbidden)
	signedIn(t, r, testkit.AdminToken).await("/admin/audit?action=call.refuse&subject=acme.com", "the caller is no admin").
		want(http.StatusOK, "ada", "POST /admin/agents/{id}/block")
}
