package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrUnauthenticated reports a missing or bad token. Its text is fit for the caller.
	ErrUnauthenticated = errors.New("not signed in")
	// ErrProviderDown reports a JWT that cannot be judged now. It may be good.
	ErrProviderDown = errors.New("the identity provider cannot be reached, so the token cannot be checked")
)

// Authenticator says whose a bearer token is.
type Authenticator struct {
	Tokens *Tokens
	// OIDC is nil when no identity provider is configured.
	OIDC *OIDC
}

// Session is a caller who has presented a good token.
type Session struct {
	Caller Caller
	// Standing ends when a registry token is revoked or expires, for work that
	// outlasts the check. A JWT's does not: it may last minutes, and a task hours.
	Standing context.Context
}

// Authenticate checks the value of an Authorization header, or of gRPC's
// authorization metadata.
func (a *Authenticator) Authenticate(ctx context.Context, authorization string) (Session, error) {
	scheme, secret, _ := strings.Cut(authorization, " ")
	if secret = strings.TrimSpace(secret); secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return Session{}, fmt.Errorf("%w: send a token in the header Authorization: Bearer TOKEN", ErrUnauthenticated)
	}
	hash := hashOf(secret)
	token, known := a.Tokens.lookup(hash)
	if !known && a.OIDC != nil && strings.Count(secret, ".") == 2 {
		caller, err := a.OIDC.caller(ctx, hash, secret)
		return Session{caller, context.Background()}, err
	}
	if !known && strings.HasPrefix(secret, secretPrefix) {
		token, known = a.Tokens.lookupNew(ctx, hash)
	}
	switch {
	case !known:
		return Session{}, fmt.Errorf("%w: this registry does not know the token", ErrUnauthenticated)
	case !token.RevokedAt.IsZero():
		return Session{}, fmt.Errorf("%w: the token was revoked; ask an admin for a new one", ErrUnauthenticated)
	case !token.Valid(a.Tokens.now()):
		return Session{}, fmt.Errorf("%w: the token has expired; ask an admin for a new one", ErrUnauthenticated)
	}
	return Session{Caller{ID: token.Name, Role: token.Role, Groups: token.Groups}, token.standing}, nil
}
