package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"a2aregistry/verify"
)

const unsignedCard = `{
	"name": "Tides", "description": "Water levels.", "version": "1.0.0", "capabilities": {},
	"supportedInterfaces": [{"url": "https://example.com/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
	"defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"],
	"skills": [{"id": "level", "name": "Level", "description": "Reads a gauge.", "tags": ["tide"]}]
}`

// publisherFolder runs commands in a new folder that holds card.json.
type publisherFolder struct{ *testing.T }

func newPublisherFolder(t *testing.T) publisherFolder {
	t.Chdir(t.TempDir())
	p := publisherFolder{t}
	p.write("card.json", unsignedCard)
	return p
}

func (p publisherFolder) run(line string, code int, words ...string) outcome {
	p.Helper()
	return runCLI(p.T, nil, "", strings.Fields(line)...).want(p.T, code, words...)
}

func (p publisherFolder) write(path, content string) {
	p.Helper()
	if err := publish(path, []byte(content)); err != nil {
		p.Fatal(err)
	}
}

func (p publisherFolder) read(path string) string {
	p.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		p.Fatal(err)
	}
	return string(content)
}

func (p publisherFolder) report(line string, code int) (report reportJSON) {
	p.Helper()
	if err := json.Unmarshal([]byte(p.run(line+" --json", code).stdout), &report); err != nil {
		p.Fatal(err)
	}
	return report
}

func TestTwoCommandsTakeACardFromUnsignedToVerified(t *testing.T) {
	p := newPublisherFolder(t)
	p.run("verify card.json", exitFailed, "unsigned", "not signed")
	p.run("keygen", 0, "secret", "/.well-known/jwks.json")
	p.run("sign card.json --domain Example.com", 0, "https://example.com/.well-known/agent-card.json", "https://example.com/.well-known/jwks.json")
	p.run("verify card.json --jwks jwks.json --strict", 0, "verified")
	p.run("verify card.json", exitFailed, "unverifiable", "--jwks")

	if info, err := os.Stat(defaultKeyFile); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the private key: %v, %v", info, err)
	}
	if hints := verify.Hints([]byte(p.read("card.json"))); len(hints) != 1 || hints[0].URL != "https://example.com/.well-known/jwks.json" {
		t.Errorf("the signatures name %v", hints)
	}
	p.write("card.json", strings.Replace(p.read("card.json"), "example.com/a2a", "attacker.example/a2a", 1))
	p.run("verify card.json --jwks jwks.json", exitFailed, "invalid")
}

func TestAKeyIsRotatedByCoSigning(t *testing.T) {
	p := newPublisherFolder(t)
	p.run("keygen", 0)
	p.run("sign card.json", 0)
	p.write("old.json", p.read("jwks.json"))
	p.run("keygen --key next.pem", 0)
	p.run("sign card.json --key next.pem", 0)
	p.run("verify card.json --jwks old.json", 0)
	if signers := p.report("verify card.json --jwks jwks.json", 0).Signers; len(signers) != 2 {
		t.Errorf("signed by %v", signers)
	}

	p.write("card.json", strings.Replace(p.read("card.json"), "1.0.0", "1.1.0", 1))
	p.run("sign card.json --key next.pem", 0, "does not verify", "--replace")
	p.run("sign card.json --key next.pem --replace", 0)
	p.run("verify card.json --jwks old.json", exitFailed, "do not include")
}

func TestAMistakeWhileSigningLosesNothing(t *testing.T) {
	p := newPublisherFolder(t)
	p.run("sign card.json", exitFailed, "registry keygen")
	p.run("keygen", 0)
	key, set := p.read(defaultKeyFile), p.read("jwks.json")
	p.run("keygen", exitFailed, "already exists")
	p.run("keygen --key other.pem --jwks card.json", exitFailed, "not a key set")
	p.run("keygen --key other.pem --jwks other.json", 0)
	p.run("sign card.json --key other.pem", exitFailed, "is not in jwks.json")
	p.run("sign card.json --key jwks.json", exitFailed, "private key")
	p.run("sign jwks.json", exitFailed, "it is a key set")
	p.run("sign card.json --out signing-key.pem", exitUsage, "overwrite")
	p.run("sign card.json --out ./jwks.json", exitUsage, "overwrite")
	if p.read(defaultKeyFile) != key || p.read("jwks.json") != set || p.read("card.json") != unsignedCard {
		t.Error("a file was changed")
	}
}

func TestAPipelineSignsWithAKeyOnStandardInput(t *testing.T) {
	p := newPublisherFolder(t)
	p.run("keygen", 0)
	signed := runCLI(t, nil, p.read(defaultKeyFile), "sign", "card.json", "--key", "-", "--out", "-").want(t, 0).stdout
	runCLI(t, nil, signed, "verify", "-", "--jwks", "jwks.json").want(t, 0, "verified")
}

func TestStrictFailsOnAWarningAndCardTextCannotDriveTheTerminal(t *testing.T) {
	p := newPublisherFolder(t)
	p.write("card.json", strings.Replace(unsignedCard, `{}`, `{"\u001b[2J": true}`, 1))
	p.run("keygen", 0)
	printed := p.run("sign card.json", 0, "1 warning").stdout + p.run("verify card.json --jwks jwks.json", 0, "Fix:").stdout
	p.run("verify card.json --jwks jwks.json --strict", exitFailed, "--strict")
	if strings.Contains(printed, "\x1b") {
		t.Errorf("printed %q", printed)
	}
}

func TestVerifyChecksADomainOrOneCardAsACrawlWould(t *testing.T) {
	p := newPublisherFolder(t)
	site := httptest.NewServer(http.FileServer(http.Dir("site")))
	defer site.Close()
	p.run("keygen --jwks site/.well-known/jwks.json", 0)
	p.run("sign card.json --out site/.well-known/agent-card.json", 0)
	const allow = " --allow-network 127.0.0.0/8"

	p.run("verify "+site.URL+allow, 0, "verified", site.URL+"/.well-known/agent-card.json")
	if refused := p.report("verify "+site.URL, exitFailed); refused.Error == "" {
		t.Errorf("a private address was checked: %+v", refused)
	}

	p.write("site/second.json", unsignedCard)
	p.write("site/.well-known/ard.json", fmt.Sprintf(`{"entries": [{"type": "application/a2a-agent-card+json", "url": "%s/second.json"}]}`, site.URL))
	if all := p.report("verify "+site.URL+allow, exitFailed); all.Verdict != verify.Unsigned || len(all.Cards) != 2 {
		t.Errorf("got %s for %d cards", all.Verdict, len(all.Cards))
	}
	p.run("verify "+site.URL+"/.well-known/agent-card.json"+allow, 0)
	p.run("keygen --key other.pem --jwks other.json", 0)
	p.run("verify "+site.URL+"/.well-known/agent-card.json --jwks other.json"+allow, exitFailed, "invalid")
}

func TestAMistypedFileNameIsNotLookedUpAsADomain(t *testing.T) {
	p := newPublisherFolder(t)
	p.write("v1.0/card.json", unsignedCard)
	for target, want := range map[string]bool{
		"card.json": true, "crad.json": true, "./crad": true, "/srv/card": true, "cards/a.json": true, "v1.0/crad.json": true, "-": true,
		"example.com": false, "example.com/card.json": false, "localhost:8080": false, "https://example.com/card.json": false,
	} {
		if namesFile(target) != want {
			t.Errorf("namesFile(%q) is not %t", target, want)
		}
	}
	if report := p.report("verify crad.json", exitFailed); !strings.Contains(report.Error, "does not exist") {
		t.Errorf("got %+v", report)
	}
}
