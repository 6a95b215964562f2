package catalog

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/mtibben/confusables"
	"golang.org/x/mod/semver"
	"golang.org/x/text/unicode/norm"

	"a2aregistry/card"
	"a2aregistry/internal/printable"
	"a2aregistry/policy"
)

// maxLookalikes is enough to make the point about a name that many share.
const maxLookalikes = 3

// FlagKind is a reason for suspicion.
type FlagKind string

// The kinds of flag.
const (
	FlagReplay    FlagKind = "replay"
	FlagLookalike FlagKind = "lookalike"
)

// Flag is something about a revision that a reviewer could miss.
type Flag struct {
	Kind    FlagKind `json:"kind" enum:"replay,lookalike"`
	Message string   `json:"message"`
	Agent   string   `json:"agent,omitempty" doc:"The agent whose name is imitated."`
}

// Flags returns the flags of an agent's current revision. They name other
// agents, so they are for admins.
func (c *Catalog) Flags(ctx context.Context, a *Agent) ([]Flag, error) {
	return c.flags(ctx, a, a.record.Current, a.Card)
}

func (c *Catalog) flags(ctx context.Context, a *Agent, rev *policy.Revision, shown *card.Card) ([]Flag, error) {
	var flags []Flag
	if a.record.Replays(rev) {
		flags = append(flags, Flag{Kind: FlagReplay, Message: "This card was live before and has been replaced. Anyone who kept a copy can serve it again, signature and all."})
	} else if older(shown.Version, a.Card.Version) {
		flags = append(flags, Flag{Kind: FlagReplay, Message: fmt.Sprintf("Its version, %s, is lower than the live %s, so it may be an old card served again.", shown.Version, a.Card.Version)})
	}
	ids, err := c.db.Read(ctx).AgentIDsNamed(nameKey(shown.Name), a.Domain, maxLookalikes)
	for _, id := range ids {
		if other, _ := c.memory.agent(id); other != nil {
			message := fmt.Sprintf("Its name looks like that of \"%s\", an agent of %s.", printable.Line(other.Card.Name), other.Domain)
			flags = append(flags, Flag{FlagLookalike, message, id})
		}
	}
	return flags, err
}

func older(version, than string) bool {
	version, than = "v"+strings.TrimPrefix(version, "v"), "v"+strings.TrimPrefix(than, "v")
	return semver.IsValid(version) && semver.Compare(version, than) < 0
}

// nameKey is equal for names that a reader would take for the same: by
// Unicode's confusables, whatever the case, accents, spacing and punctuation.
func nameKey(name string) string {
	// Look-alikes differ by case (Cyrillic Н is like H, н is not like h), and
	// I is like l, so map before and after lowering.
	skeleton := confusables.Skeleton(strings.ToLower(confusables.Skeleton(norm.NFKC.String(name))))
	letters := strings.Map(func(r rune) rune {
		switch {
		case r == 'i':
			return 'l'
		case printable.Invisible(r) || !unicode.IsLetter(r) && !unicode.IsNumber(r):
			return -1
		}
		return r
	}, skeleton)
	if letters == "" {
		letters = name
	}
	return digest([]byte(letters))
}
