package policy

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"a2aregistry/verify"
)

func parse(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return p
}

// withRule is a file whose one rule starts on line 3.
func withRule(lines ...string) string {
	return "mode: open\nrules:\n  - " + strings.Join(lines, "\n    ") + "\n"
}

func TestMistakesAreRefusedWithTheirLine(t *testing.T) {
	for _, c := range []struct {
		name, text string
		line       int
		says       string
	}{
		{"empty file", "# nothing yet\n", 0, "empty"},
		{"no mode", "rules:\n  - effect: allow\n    domains: acme.com\n", 1, "mode: allow-list"},
		{"misspelled mode", "mode: allowlist\n", 1, "open, allow-list"},
		{"unknown top key", "mode: open\nrule: []\n", 2, `unknown key "rule"`},
		{"rules cut short", "mode: open\nrules:\n", 2, "must be a list"},
		{"second document", "mode: open\n---\nrules: []\n", 2, "second document"},
		{"a list, not a policy", "- acme.com\n", 1, "key: value"},
		{"tab", "mode: open\nrules:\n\t- effect: deny\n", 3, "not tabs"},
		{"pasted with its fence", "```yaml\nmode: open\n```\n", 0, "remove the ```"},
		{"non-breaking space", "mode:\u00a0open\nrules: []\n", 2, "line 1 has a non-breaking"},
		{"unknown rule key", withRule("effect: deny", "domain: evil.com"), 4, `unknown key "domain"`},
		{"repeated key", withRule("effect: deny", "domains: a.com", "domains: b.com"), 5, "already given on line 4"},
		{"unknown effect", withRule("effect: block"), 3, "allow, deny, review"},
		{"no effect", withRule("domains: a.com"), 3, "does nothing"},
		{"empty list", withRule("effect: allow", "domains: []"), 4, "empty"},
		{"missing value", withRule("effect: allow", "domains:"), 4, "missing"},
		{"unquoted wildcard", withRule("effect: deny", "domains: [*.evil.com]"), 4, "in quotes"},
		{"wildcard inside a label", withRule("effect: deny", `domains: "*evil.com"`), 4, "wildcard"},
		{"leading dot", withRule("effect: deny", "domains: .evil.com"), 4, "not a host"},
		{"path", withRule("effect: allow", "domains: https://github.com/acme"), 4, "no path"},
		{"hosts without brackets", withRule("effect: deny", "domains: a.com, b.com"), 4, "not a host"},
		{"network", withRule("effect: deny", "endpointHosts: 10.0.0.0/8"), 4, "not a host"},
		{"callers without brackets", withRule("effect: deny", "callers: alice, bob"), 4, "[a, b]"},
		{"curly quotes", withRule("effect: deny", "callers: [“alice”]"), 4, "straight"},
		{"invisible character", withRule("effect: deny", "callers: [ali\u200bce]"), 4, "invisible"},
		{"wildcard caller", withRule("effect: deny", `callers: "*"`), 4, "leave the condition out"},
		{"negation", withRule("effect: deny", "groups: !finance x"), 4, "no negation"},
		{"a name for an id", withRule("effect: deny", "agents: Invoices"), 4, "not an agent id"},
		{"a key id for a thumbprint", withRule("effect: deny", "thumbprints: key-1"), 4, "43 characters"},
		{"unknown verdict", withRule("effect: deny", "verdicts: [signed]"), 4, "verified, partial"},
		{"unknown change", withRule("domains: a.com", "autoApprove: [version]"), 4, "endpoints"},
		{"not a boolean", withRule("domains: a.com", "admitUnsigned: sure"), 4, "neither true nor false"},
		{"grace without a unit", "mode: open\ngrace: 72\n", 2, "72h"},
		{"relaxing every domain", withRule("admitUnsigned: true"), 3, "named domains"},
		{"relaxing for one team", withRule("effect: allow", "domains: a.com", "groups: hr", "admitUnsigned: true"), 3, "all callers"},
		{"private key", withRule("domains: a.com", "keys: {kty: OKP, crv: Ed25519, x: a, d: b}"), 4, "private key"},
		{"symmetric key", withRule("domains: a.com", "keys: {kty: oct, k: c2VjcmV0}"), 4, "cannot be used"},
		{"one name twice", "mode: open\nrules:\n  - {name: a, effect: deny}\n  - {name: a, effect: deny}\n", 4, "line 3"},
		{"too large", "mode: open\n#" + strings.Repeat("x", MaxBytes), 0, "4 MiB"},
		{
			"aliases that multiply",
			"mode: open\nrules:\n  - &r {effect: deny, callers: [" + strings.Repeat("a,", 2000) + "a]}\n" + strings.Repeat("  - *r\n", 2000),
			3, "aliases",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Parse([]byte(c.text))
			problems, _ := errors.AsType[Problems](err)
			if len(problems) == 0 || problems[0].Line != c.line || !strings.Contains(problems[0].Message, c.says) {
				t.Errorf("got %.300v, want line %d to say %q", err, c.line, c.says)
			}
		})
	}
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	_, err := Parse([]byte("mode: opn\nrules:\n  - effect: alow\n  - effect: deny\n    domain: a.com\n"))
	if got := regexp.MustCompile(`line \d`).FindAllString(fmt.Sprint(err), -1); strings.Join(got, ",") != "line 1,line 3,line 5" {
		t.Errorf("got %v", err)
	}
}

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	clean := withRule("effect: deny", "domains: [evil.com]", "callers: [josé]")
	for name, text := range map[string]string{
		"byte order mark":    "\ufeff" + clean,
		"Windows line ends":  strings.ReplaceAll(clean, "\n", "\r\n"),
		"document markers":   "---\n" + clean + "---\n",
		"capitals":           withRule("effect: Deny", "domains: [EVIL.com]", "callers: [josé]"),
		"single values":      withRule("effect: deny", "domains: evil.com", "callers: josé"),
		"a pasted address":   withRule("effect: deny", "domains: [https://evil.com/]", "callers: [josé]"),
		"decomposed accents": withRule("effect: deny", "domains: [evil.com.]", "callers: [jose\u0301]"),
		"JSON":               `{"mode": "open", "rules": [{"effect": "deny", "domains": ["evil.com"], "callers": ["josé"]}]}`,
	} {
		p := parse(t, text)
		if allowed(p, Caller{ID: "josé"}, "evil.com") || !allowed(p, Caller{ID: "ann"}, "evil.com") || !allowed(p, Caller{ID: "josé"}, "good.com") {
			t.Errorf("%s: the rule is misread", name)
		}
	}
}

func TestKeysAreReadAsOneKeyAListOrAWholeKeySet(t *testing.T) {
	signer, err := verify.GenerateSigner()
	if err != nil {
		t.Fatal(err)
	}
	set := strings.Join(strings.Fields(string(signer.KeySet().JSON())), " ")
	one := set[strings.Index(set, "[")+1 : strings.LastIndex(set, "]")]
	for _, keys := range []string{set, one, "[" + one + "]"} {
		listed := parse(t, withRule("domains: acme.com", "keys: "+keys)).Terms(at("acme.com")).Keys()
		if len(listed) != 1 || listed[0].Thumbprint != signer.KeySet()[0].Thumbprint {
			t.Errorf("keys: %s gave %v", keys, listed)
		}
	}
}

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("policy.schema.json", document); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("policy.schema.json")
}

func TestSchemaHasExactlyTheKeysAndChangesThatTheParserReads(t *testing.T) {
	root := compileSchema(t)
	rule := root.Properties["rules"].Items2020.Ref
	for text, schema := range map[string]*jsonschema.Schema{"x: 1": root, withRule("x: 1"): rule} {
		_, err := Parse([]byte(text))
		_, list, _ := strings.Cut(err.Error(), " takes ")
		keys := strings.Split(list, ", ")
		for _, key := range keys {
			if schema.Properties[key] == nil {
				t.Errorf("the schema lacks %s", key)
			}
		}
		if len(keys) != len(schema.Properties) {
			t.Errorf("the parser reads %v, and the schema has %d keys", keys, len(schema.Properties))
		}
	}
	if got, want := fmt.Sprint(rule.Properties["autoApprove"].AnyOf[0].Ref.Enum.Values), fmt.Sprint(AllChanges()); got != want {
		t.Errorf("the schema's changes are %s, want %s", got, want)
	}
}

func TestPoliciesInTheGuideAreValid(t *testing.T) {
	guide, err := os.ReadFile("../docs/allow-list.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(guide, -1)
	if len(examples) == 0 {
		t.Fatal("the guide has no example")
	}
	schema := compileSchema(t)
	for _, example := range examples {
		parse(t, string(example[1]))
		var document any
		if err := yaml.Unmarshal(example[1], &document); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(document); err != nil {
			t.Errorf("%v\nin:\n%s", err, example[1])
		}
	}
}

func TestWarningsNameRulesThatDoLessThanTheySeem(t *testing.T) {
	for text, want := range map[string]string{
		withRule("effect: allow", "domains: a.com"):                    "restrict nobody",
		withRule("effect: deny", "skills: pay"):                        "still be called",
		"mode: allow-list":                                             "every agent is blocked",
		"mode: allow-list\nrules: [{effect: allow, groups: research}]": "any publisher",
	} {
		if got := parse(t, text).Warnings(); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(withRule("effect: deny", `domains: ["*.evil.com", "[::1]:80"]`, "callers: &c [a]", "groups: *c"))
	f.Add(withRule("domains: a.com", "keys: {kty: EC}", "grace: 7d", "admitUnsigned: yes") + "groups: {a: [b]}")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse([]byte(text))
		if err == nil {
			allowed(p, Caller{ID: "a"}, "a.com")
		} else if problems, _ := errors.AsType[Problems](err); len(problems) == 0 {
			t.Fatalf("%v is not a list of problems", err)
		}
	})
}

func TestAKeyThatNoSignatureCouldNameIsRefused(t *testing.T) {
	_, err := Parse([]byte(withRule("domains: acme.com", "keys: {kty: OKP, crv: Ed25519, x: 11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo}")))
	if err == nil || !strings.Contains(err.Error(), `no "kid"`) {
		t.Errorf("got %v", err)
	}
}
