package redact

import "testing"

func TestOnlyInternalAddressesAreHidden(t *testing.T) {
	for text, want := range map[string]string{
		"dial tcp 10.1.2.3:5432: refused":          "dial tcp [internal]: refused",
		"see http://127.0.0.1/rpc.":                "see http://[internal]/rpc.",
		"at [fd00::1]:80 and [2001:db8::1]:80":     "at [internal] and [2001:db8::1]:80",
		"http://Billing/rpc or billing:8080":       "http://[internal]/rpc or [internal]",
		"the billing agent is busy":                "the billing agent is busy",
		"agents.corp.example is down.":             "[internal] is down.",
		"http://db.ns.svc.cluster.local, a.local":  "http://[internal], a.local",
		"https://example.com 8.8.8.8 version 10.1": "https://example.com 8.8.8.8 version 10.1",
		`{"u":"http:\/\/billing\/x\n10.0.0.1"}`:    `{"u":"http:\/\/[internal]\/x\n[internal]"}`,
		`{"billing":1,"t":"\u003c10.0.0.1"}`:       `{"billing":1,"t":"\u003c[internal]"}`,
	} {
		if got := Text(text, "billing", "agents.corp.example", ""); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}
