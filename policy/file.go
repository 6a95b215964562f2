package policy

import (
	"cmp"
	_ "embed" // for the schema
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"a2aregistry/verify"
)

// MaxBytes is the size of the largest policy file: 10,000 rules with a key each.
const MaxBytes = 4 << 20

//go:embed policy.schema.json
var schema string

// Schema returns the JSON Schema of a policy file, for editors.
func Schema() []byte { return []byte(schema) }

// Parse reads a policy file. Its error is always [Problems].
func Parse(text []byte) (*Policy, error) {
	if len(text) > MaxBytes {
		return nil, Problems{{Message: fmt.Sprintf("the file is larger than the limit of %d MiB", MaxBytes>>20)}}
	}
	root, err := readDocument(text)
	if err != nil {
		return nil, err
	}
	p := &Policy{grace: DefaultGrace, memberships: map[string][]string{}, byHost: map[string][]*rule{}}
	var r reader
	r.mapping(root, "a policy", fields{
		"$schema": func(n *yaml.Node) { r.text(n) },
		"mode":    func(n *yaml.Node) { p.mode = oneOf(&r, n, Open, AllowList) },
		"grace":   func(n *yaml.Node) { p.grace = r.period(n) },
		"groups":  func(n *yaml.Node) { r.groups(n, p) },
		"rules":   func(n *yaml.Node) { r.rules(n, p) },
	})
	if p.mode == "" && len(r.problems) == 0 {
		// Whoever lists agents and forgets the mode must not get an open registry.
		r.fail(root, `add "mode: allow-list" to admit only what the rules list, or "mode: open" to admit whatever they do not deny`)
	}
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
		return nil, r.problems
	}
	return p, nil
}

func (r *reader) groups(n *yaml.Node, p *Policy) {
	r.pairs(n, "groups", func(key, members *yaml.Node) {
		group := r.name(key)
		for _, caller := range r.names(members) {
			p.memberships[caller] = append(p.memberships[caller], group)
		}
	})
}

func (r *reader) rules(n *yaml.Node, p *Policy) {
	if n = r.resolve(n); n.Kind != yaml.SequenceNode {
		r.fail(n, `rules must be a list, with "- " before each rule; for none, write "rules: []"`)
		return
	}
	lines := map[string]int{}
	for _, item := range n.Content {
		read := r.rule(item)
		if line, taken := lines[read.name]; taken && read.name != "" {
			r.fail(item, "the rule on line %d is named %q too", line, read.name)
		}
		lines[read.name] = read.line
		p.add(read)
	}
}

func (r *reader) rule(n *yaml.Node) *rule {
	read, clean := &rule{line: n.Line}, len(r.problems)
	r.mapping(n, "a rule", fields{
		"name":   func(n *yaml.Node) { read.name = r.text(n) },
		"reason": func(n *yaml.Node) { read.reason = r.text(n) },
		"effect": func(n *yaml.Node) { read.effect = oneOf(r, n, Allow, Deny, Review) },

		"domains":       func(n *yaml.Node) { read.domains = r.hosts(n) },
		"agents":        func(n *yaml.Node) { read.agents = r.agentIDs(n) },
		"skills":        func(n *yaml.Node) { read.skills = r.names(n) },
		"thumbprints":   func(n *yaml.Node) { read.thumbprints = r.thumbprints(n) },
		"endpointHosts": func(n *yaml.Node) { read.endpointHosts = r.hosts(n) },
		"callers":       func(n *yaml.Node) { read.callers = r.names(n) },
		"groups":        func(n *yaml.Node) { read.groups = r.names(n) },
		"verdicts": func(n *yaml.Node) {
			read.verdicts = someOf(r, n, verify.Verified, verify.Partial, verify.Unsigned, verify.Unverifiable, verify.Invalid)
		},

		"keys":          func(n *yaml.Node) { read.keys = r.keys(n) },
		"admitUnsigned": func(n *yaml.Node) { read.admitUnsigned = r.boolean(n) },
		"autoApprove":   func(n *yaml.Node) { read.autoApprove = someOf(r, n, AllChanges()...) },
		"grace":         func(n *yaml.Node) { read.grace = r.period(n) },
	})
	if mistake := read.mistake(); mistake != "" && len(r.problems) == clean {
		r.fail(n, "%s", mistake)
	}
	return read
}

// mistake says why a rule whose values are each sound makes no sense, or "".
func (r *rule) mistake() string {
	const settings = "keys, admitUnsigned, autoApprove and grace"
	switch {
	case !r.hasTerms() && r.effect == "":
		return "the rule does nothing; give it an effect (allow, deny or review), or one of " + settings
	case !r.hasTerms():
		return ""
	case len(r.domains) == 0:
		return settings + " are only for named domains; add domains to the rule"
	case r.effect == Deny:
		return settings + " make no sense in a deny rule"
	case !r.forEveryone() || len(r.skills) > 0:
		return settings + " hold for all callers and skills; move them to a rule of their own, with the domains and no effect"
	case (len(r.keys) > 0 || r.grace > 0) && r.readsCard():
		return "keys and grace apply before a card is read; move them to a rule without verdicts, thumbprints or endpointHosts"
	}
	return ""
}

func (r *reader) hosts(n *yaml.Node) (patterns []hostPattern) {
	r.items(n, func(item *yaml.Node) {
		text := r.text(item)
		pattern, err := parseHostPattern(text)
		if err != nil && text != "" {
			r.fail(item, "%q is not a host: %v", text, err)
		}
		patterns = append(patterns, pattern)
	})
	return patterns
}

func (r *reader) agentIDs(n *yaml.Node) (ids []string) {
	r.items(n, func(item *yaml.Node) {
		id := strings.ToLower(r.text(item))
		if strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" || id != "" && !strings.ContainsAny(id, "._") {
			r.fail(item, "%q is not an agent id; registry agents list shows them", item.Value)
		}
		ids = append(ids, id)
	})
	return ids
}

func (r *reader) thumbprints(n *yaml.Node) (all []string) {
	r.items(n, func(item *yaml.Node) {
		text := r.text(item)
		if sum, err := base64.RawURLEncoding.Strict().DecodeString(text); text != "" && (err != nil || len(sum) != 32) {
			r.fail(item, "%q is not a key's thumbprint, which has 43 characters; registry agents show prints it", text)
		}
		all = append(all, text)
	})
	return all
}

// keys reads public JWKs. A whole jwks.json may be pasted in place of the list.
func (r *reader) keys(n *yaml.Node) (keys verify.KeySet) {
	r.items(n, func(item *yaml.Node) {
		var jwk map[string]any
		if err := item.Decode(&jwk); err != nil || len(jwk) == 0 {
			r.fail(item, `a key is a public JWK, such as {"kid": "…", "kty": "EC", "crv": "P-256", "x": "…", "y": "…"}`)
			return
		}
		text, err := json.Marshal(jwk)
		var set verify.KeySet
		if err == nil {
			set, err = verify.ParseKeySet(text)
		}
		switch {
		case jwk["d"] != nil:
			r.fail(item, `this is a private key; list the public key, which has no "d"`)
		case err != nil:
			r.fail(item, "the key cannot be used: %v", err)
		case len(set) == 0:
			r.fail(item, "the key set is empty")
		}
		for _, key := range set {
			switch {
			case jwk["d"] != nil:
			case key.Err != nil:
				r.fail(item, "the key cannot be used: %v", key.Err)
			case key.ID == "":
				r.fail(item, `the key has no "kid", by which signatures name it; copy it from the publisher's jwks.json`)
			}
		}
		keys = append(keys, set...)
	})
	return keys
}

// Warnings lists what the file says that its author may not mean.
func (p *Policy) Warnings() []string {
	var warnings []string
	allows := slices.IndexFunc(p.rules, func(r *rule) bool { return r.effect == Allow })
	if p.mode == Open && allows >= 0 {
		warnings = append(warnings, "the mode is open, so allow rules such as "+p.rules[allows].String()+" restrict nobody")
	}
	if p.mode == AllowList && allows < 0 {
		warnings = append(warnings, "the mode is allow-list and no rule allows anything, so every agent is blocked")
	}
	for _, r := range p.rules {
		switch {
		case p.mode == AllowList && r.effect == Allow && len(r.domains)+len(r.agents)+len(r.thumbprints)+len(r.endpointHosts) == 0:
			warnings = append(warnings, r.String()+" names no domain, agent, key or endpoint, so it lists agents of any publisher")
		case r.effect != Allow && len(r.skills) > 0:
			warnings = append(warnings, r.String()+" only hides skills from search and routing; their agents can still be called by id")
		}
	}
	return warnings
}
