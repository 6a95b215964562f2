package credential

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"a2aregistry/auth"
	"a2aregistry/card"
)

// Target is where a request is going.
type Target struct {
	// AgentID and Card are empty when a card is about to be fetched for the first time.
	AgentID string
	Card    *card.Card
	CardURL string
	// URL is the address to be called. Empty means CardURL.
	URL string
}

// MissingError reports that an agent requires a credential that the registry
// does not have for this caller.
type MissingError struct {
	AgentID string
	// Schemes are those that the card's first alternative still needs.
	Schemes []string
}

func (e *MissingError) Error() string {
	scheme := e.Schemes[0]
	// The text is a publisher's, and an admin may paste the command into a shell.
	if !regexp.MustCompile(`^\w[\w.-]*$`).MatchString(scheme) {
		scheme = "SCHEME"
	}
	return fmt.Sprintf("the agent requires the security scheme %q, and the registry has no credential for it that you may use; "+
		"an admin can add one with: registry credential add --agent %s --scheme %s", strings.Join(e.Schemes, " and "), e.AgentID, scheme)
}

// Select returns what to present to the target on a caller's behalf, or a
// [*MissingError]. It does no I/O.
func (v *Vault) Select(caller auth.Caller, target Target) (Grant, error) {
	usable := slices.DeleteFunc(v.candidates(target), func(e *entry) bool { return !e.allows(caller) })
	return v.choose(usable, target)
}

// ForCrawl returns what to present when the registry fetches a card for itself.
func (v *Vault) ForCrawl(target Target) Grant {
	usable := v.candidates(target)
	// What the shared credential reveals, every caller may see.
	slices.SortStableFunc(usable, func(a, b *entry) int { return len(a.Callers) + len(a.Groups) - len(b.Callers) - len(b.Groups) })
	grant, err := v.choose(usable, target)
	if err != nil {
		// A private authority is still needed to reach the public card.
		return v.grant(withTLS(nil, usable), target.address())
	}
	return grant
}

// Restore returns the grant that had the given [Grant.Key], less any credential
// that has since been removed or bound to other origins.
func (v *Vault) Restore(key, address string) Grant {
	if key == "" {
		return Grant{}
	}
	byName, origin := v.current.Load().byName, originOf(address)
	var entries []*entry
	for name := range strings.SplitSeq(key, ",") {
		if e := byName[name]; e != nil && slices.Contains(e.Origins, origin) {
			entries = append(entries, e)
		}
	}
	return v.grant(entries, address)
}

// MayUse reports whether a caller may use every credential in a [Grant.Key].
func (v *Vault) MayUse(caller auth.Caller, key string) bool {
	byName := v.current.Load().byName
	for name := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == ',' }) {
		if e := byName[name]; e == nil || !e.allows(caller) {
			return false
		}
	}
	return true
}

func (t Target) address() string {
	if t.URL == "" {
		return t.CardURL
	}
	return t.URL
}

// candidates returns the credentials of the agent, then those of the origin
// that publishes its card. An endpoint alone earns none: any card can name it.
func (v *Vault) candidates(target Target) []*entry {
	byOwner := v.current.Load().byOwner
	if len(byOwner) == 0 {
		return nil
	}
	origin := originOf(target.address())
	return slices.DeleteFunc(slices.Concat(byOwner[target.AgentID], byOwner[originOf(target.CardURL)]), func(e *entry) bool {
		return !e.Ready || !slices.Contains(e.Origins, origin)
	})
}

func (v *Vault) choose(usable []*entry, target Target) (Grant, error) {
	var missing []string
	var anonymous bool
	if target.Card != nil {
		for _, requirement := range target.Card.Security {
			chosen, lacking := meet(requirement, usable, target.Card)
			switch {
			case len(requirement) == 0:
				anonymous = true
			case len(lacking) == 0:
				return v.grant(withTLS(chosen, usable), target.address()), nil
			case missing == nil:
				missing = lacking
			}
		}
	}
	if missing != nil && !anonymous {
		return Grant{}, &MissingError{AgentID: target.AgentID, Schemes: missing}
	}
	// Many cards understate what they need, so what an admin stored is presented.
	return v.grant(withTLS(fill(nil, usable), usable), target.address()), nil
}

func meet(requirement card.Requirement, usable []*entry, c *card.Card) (chosen []*entry, lacking []string) {
	for _, name := range slices.Sorted(maps.Keys(requirement)) {
		if i := slices.IndexFunc(usable, func(e *entry) bool { return e.meets(c, name) }); i >= 0 {
			chosen = fill(chosen, usable[i:i+1])
		} else {
			lacking = append(lacking, name)
		}
	}
	return chosen, lacking
}

// fill adds the offered credentials whose slot is still free.
func fill(chosen, offered []*entry) []*entry {
	for _, e := range offered {
		if !slices.ContainsFunc(chosen, func(other *entry) bool { return other.slot() == e.slot() }) {
			chosen = append(chosen, e)
		}
	}
	return chosen
}

// withTLS adds what the connection needs whichever scheme is used.
func withTLS(chosen, usable []*entry) []*entry {
	for _, e := range usable {
		if e.Kind == MutualTLS || e.Kind == Authority {
			chosen = fill(chosen, []*entry{e})
		}
	}
	return chosen
}
