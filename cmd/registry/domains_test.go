package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"a2aregistry/internal/testkit"
)

func TestDomainsAreManagedByWhatWasTypedToAddThem(t *testing.T) {
	r, p := testkit.Start(t), testkit.NewPublisher(t, "Invoices", "Reconcile invoices")
	env := map[string]string{"REGISTRY_SERVER": r.URL, "REGISTRY_TOKEN": r.Admin.Token}
	run := func(args ...string) outcome { return runCLI(t, env, "", args...) }

	run("add").want(t, exitUsage, "--file")
	run("add", p.URL).want(t, 0, "1 active", "verified", "Invoices")
	run("add", p.URL+"/").want(t, 0, "registered before")
	run("add", p.URL+"/missing.json").want(t, exitFailed, "HTTP 404", "tried again")
	run("domains").want(t, 0, p.URL, "1 active", "HTTP 404")
	run("domains", "show", p.URL).want(t, 0, "/.well-known/jwks.json", "not-found")
	p.Card.Description = "Something else"
	p.Publish(t)
	run("domains", "refresh", p.URL).want(t, 0, "change held")
	run("domains", "remove", p.URL).want(t, 0, "Removed")
	run("domains", "show", p.URL).want(t, exitNotFound, "no such domain")
}

func TestAnImportReportsEachRowAndCanBeRunTwice(t *testing.T) {
	r, p := testkit.Start(t), testkit.NewPublisher(t, "Invoices", "Reconcile invoices")
	env := map[string]string{"REGISTRY_SERVER": r.URL, "REGISTRY_TOKEN": r.Admin.Token}
	var file strings.Builder
	fmt.Fprintf(&file, "Name;Domain\r\nAcme;%s\r\nSoon;TBD\r\nGone;%[1]s/gone.json\r\nOdd;%[1]s:1\r\n", p.URL)
	for i := range 2 * importPart {
		p.Serve(fmt.Sprintf("/%d.json", i), []byte(`{"name":"A","skills":[{"id":"a","name":"A"}]}`))
		fmt.Fprintf(&file, "More;%s/%d.json\r\n", p.URL, i)
	}
	runCLI(t, env, file.String(), "add", "--file", "-").want(t, exitFailed, "1 active", "68 rows: 66 added, 2 refused, 1 without a card")

	var report struct{ Rows []importedRow }
	if err := json.Unmarshal([]byte(runCLI(t, env, file.String(), "add", "--file", "-", "--json").want(t, exitFailed).stdout), &report); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, row := range report.Rows[:5] {
		got = append(got, fmt.Sprintf("%d:%s:%t", row.Line, row.Result, row.Error != ""))
	}
	if want := "2:known:false 3:refused:true 4:known:true 5:refused:true 6:known:false"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
