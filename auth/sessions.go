package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"a2aregistry/store"
)

const (
	// SessionLifetime is a working day. It is also how long a change at the
	// identity provider can take to reach a browser that is signed in.
	SessionLifetime = 8 * time.Hour
	// linkLifetime leaves time to read what was printed before the link.
	linkLifetime = time.Hour
)

var (
	errNoSession = fmt.Errorf("%w: the session has ended", ErrUnauthenticated)
	errNoLink    = fmt.Errorf("%w: the link has been used or has expired; sign in with a token", ErrUnauthenticated)
)

// Sessions keeps browsers signed in. A session is a row, so it holds at every
// replica, and the secret that a browser keeps is of no use as a token.
type Sessions struct {
	DB   *store.DB
	Auth *Authenticator
}

// Person is someone who has signed in with a browser.
type Person struct {
	Session
	// Name is what to call them, since a provider's ids are not for reading.
	Name string
}

// Begin trades a token for a session's secret. The session ends with the token.
func (s *Sessions) Begin(ctx context.Context, token string) (secret string, err error) {
	return s.beginWithToken(ctx, token, false, SessionLifetime)
}

// Link returns a code that [Sessions.Redeem] trades, once, for a session of the token.
func (s *Sessions) Link(ctx context.Context, token string) (code string, err error) {
	return s.beginWithToken(ctx, token, true, linkLifetime)
}

func (s *Sessions) beginWithToken(ctx context.Context, token string, link bool, lifetime time.Duration) (string, error) {
	token = strings.TrimSpace(token)
	if token == "" {
		return "", fmt.Errorf("%w: the token is empty", ErrUnauthenticated)
	}
	if _, err := s.Auth.Authenticate(ctx, "Bearer "+token); err != nil {
		return "", err
	}
	hash := hashOf(token)
	if _, own := s.Auth.Tokens.lookup(hash); own {
		return s.add(ctx, store.Session{Link: link, TokenHash: hash[:]}, lifetime)
	}
	jwt, err := s.Auth.OIDC.provider.verify(ctx, token)
	if err != nil {
		return "", err
	}
	row, err := s.Auth.OIDC.sessionOf(jwt)
	if err != nil {
		return "", err
	}
	row.Link = link
	return s.add(ctx, row, min(lifetime, jwt.Expiry.Sub(s.now())))
}

// Redeem uses up a link's code, and returns a session's secret.
func (s *Sessions) Redeem(ctx context.Context, code string) (secret string, err error) {
	hash := hashOf(code)
	row, err := s.DB.Read(ctx).Session(hash[:], true, store.At(s.now()))
	if errors.Is(err, store.ErrNotFound) {
		return "", errNoLink
	} else if err != nil {
		return "", fmt.Errorf("read a sign-in link: %w", err)
	}
	if unused, err := s.remove(ctx, hash); err != nil {
		return "", err
	} else if !unused {
		return "", errNoLink
	}
	lifetime := SessionLifetime
	if len(row.TokenHash) == 0 {
		lifetime = row.ExpiresAt.Time().Sub(s.now()) // no longer than its JWT
	}
	row.Link = false
	return s.add(ctx, row, lifetime)
}

// Resume says whose a session is.
func (s *Sessions) Resume(ctx context.Context, secret string) (Person, error) {
	if secret == "" {
		return Person{}, errNoSession
	}
	hash := hashOf(secret)
	row, err := s.DB.Read(ctx).Session(hash[:], false, store.At(s.now()))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return Person{}, errNoSession
	case err != nil:
		return Person{}, fmt.Errorf("read a session: %w", err)
	case len(row.TokenHash) == 0:
		// Those whom a provider vouched for leave when the operator drops it.
		if s.Auth.OIDC == nil || !strings.HasPrefix(row.Caller, s.Auth.OIDC.config.Issuer+"#") {
			return Person{}, errNoSession
		}
		return Person{Session{Caller{ID: row.Caller, Role: Role(row.Role), Groups: row.Groups}, context.Background()}, row.Name}, nil
	}
	token, known := s.Auth.Tokens.lookup(digest(row.TokenHash))
	if !known {
		token, known = s.Auth.Tokens.lookupNew(ctx, digest(row.TokenHash))
	}
	if !known || !token.Valid(s.now()) {
		return Person{}, errNoSession
	}
	return Person{Session{Caller{ID: token.Name, Role: token.Role, Groups: token.Groups}, token.standing}, token.Name}, nil
}

// End signs a browser out. A session that has already ended is no error.
func (s *Sessions) End(ctx context.Context, secret string) error {
	_, err := s.remove(ctx, hashOf(secret))
	return err
}

func (s *Sessions) now() time.Time { return s.Auth.Tokens.now() }

func (s *Sessions) add(ctx context.Context, row store.Session, lifetime time.Duration) (string, error) {
	secret, now := rand.Text(), s.now()
	hash := hashOf(secret)
	row.Hash, row.ExpiresAt = hash[:], store.At(now.Add(lifetime))
	if err := s.DB.Write(ctx, func(q store.Queries) error { return q.AddSession(row, store.At(now)) }); err != nil {
		return "", fmt.Errorf("store a session: %w", err)
	}
	return secret, nil
}

func (s *Sessions) remove(ctx context.Context, hash digest) (found bool, err error) {
	err = s.DB.Write(ctx, func(q store.Queries) (err error) {
		found, err = q.DeleteSession(hash[:])
		return err
	})
	if err != nil {
		return false, fmt.Errorf("end a session: %w", err)
	}
	return found, nil
}
