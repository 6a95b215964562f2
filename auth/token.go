package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"a2aregistry/internal/printable"
	"a2aregistry/store"
)

const (
	// secretPrefix lets people and secret scanners recognise a token.
	secretPrefix = "a2ar_"
	// Room for an email address or a Kubernetes service account.
	maxNameLength = 128
	// Room for an LDAP distinguished name.
	maxGroupLength = 256
	// More than the 200 that Microsoft Entra ID puts in a JWT.
	maxGroups = 256
)

// ErrInvalid reports a token that cannot be made as described.
var ErrInvalid = errors.New("cannot make this token")

// Token describes a bearer token without revealing it.
type Token struct {
	ID        string    `json:"id" doc:"Names this token, and is no secret."`
	Name      string    `json:"name" doc:"The caller that the token signs in as."`
	Role      Role      `json:"role" enum:"admin,caller"`
	Groups    []string  `json:"groups"`
	CreatedAt time.Time `json:"createdAt"`
	CreatedBy string    `json:"createdBy"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	RevokedAt time.Time `json:"revokedAt,omitzero"`
}

// Valid reports whether the token is accepted at a moment.
func (t Token) Valid(now time.Time) bool {
	return t.RevokedAt.IsZero() && (t.ExpiresAt.IsZero() || now.Before(t.ExpiresAt))
}

func tokenOf(row store.Token) Token {
	return Token{
		ID: row.ID, Name: row.Name, Role: Role(row.Role), Groups: row.Groups,
		CreatedAt: row.CreatedAt.Time(), CreatedBy: row.CreatedBy,
		ExpiresAt: row.ExpiresAt.Time(), RevokedAt: row.RevokedAt.Time(),
	}
}

// Grant is what a new token is to be.
type Grant struct {
	Name      string    `json:"name" minLength:"1" maxLength:"128" example:"billing-bot" doc:"The caller that the token signs in as. Tokens of one name share their tasks."`
	Role      Role      `json:"role,omitempty" enum:"admin,caller" default:"caller"`
	Groups    []string  `json:"groups,omitempty" maxItems:"256" doc:"The groups that policy rules know this caller by."`
	ExpiresAt time.Time `json:"expiresAt,omitzero" required:"false" doc:"Without it the token lasts until it is revoked."`
}

// row checks the grant and returns the token to store for it.
func (g Grant) row(secret, actor string, now time.Time) (store.Token, error) {
	g.Name = norm.NFC.String(g.Name)
	if g.Role == "" {
		g.Role = RoleCaller
	}
	var groups []string
	for _, group := range g.Groups {
		groups = append(groups, normalGroup(group))
	}
	slices.Sort(groups)
	g.Groups = slices.Compact(groups)
	if err := g.check(now); err != nil {
		return store.Token{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	hash := hashOf(secret)
	return store.Token{
		ID: "tok_" + strings.ToLower(rand.Text()[:12]), Hash: hash[:],
		Name: g.Name, Role: string(g.Role), Groups: g.Groups,
		CreatedAt: store.At(now), CreatedBy: actor, ExpiresAt: store.At(g.ExpiresAt),
	}, nil
}

func (g Grant) check(now time.Time) error {
	switch {
	case !validName(g.Name):
		return fmt.Errorf("a name starts with a letter or digit, goes on with letters, digits and . _ - + @, and has at most %d characters", maxNameLength)
	case g.Role != RoleAdmin && g.Role != RoleCaller:
		return fmt.Errorf("the role is %s or %s", RoleCaller, RoleAdmin)
	case len(g.Groups) > maxGroups:
		return fmt.Errorf("a token has at most %d groups", maxGroups)
	case slices.ContainsFunc(g.Groups, invalidGroup):
		return fmt.Errorf("a group has 1 to %d visible characters", maxGroupLength)
	case !g.ExpiresAt.IsZero() && !g.ExpiresAt.After(now):
		return errors.New("its expiry is in the past")
	}
	return nil
}

// validName keeps token names apart from every other kind of caller: an OpenID
// Connect identity has a colon, and the registry's own actors have parentheses.
func validName(name string) bool {
	for i, r := range name {
		alphanumeric := unicode.IsLetter(r) || unicode.IsDigit(r)
		joining := i > 0 && (unicode.IsMark(r) || strings.ContainsRune("._-+@", r))
		if printable.Invisible(r) || !alphanumeric && !joining {
			return false
		}
	}
	return name != "" && utf8.RuneCountInString(name) <= maxNameLength
}

func normalGroup(group string) string { return norm.NFC.String(strings.TrimSpace(group)) }

func invalidGroup(group string) bool {
	return group == "" || utf8.RuneCountInString(group) > maxGroupLength || printable.Line(group) != group
}

func newSecret() string { return secretPrefix + rand.Text() }

// digest is a secret's hash. A secret is long and random, so a fast hash is
// enough, and looking one up leaks nothing through timing.
type digest [sha256.Size]byte

func hashOf(secret string) digest { return sha256.Sum256([]byte(secret)) }
