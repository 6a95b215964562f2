package auth

import (
	"testing"
	"time"

	"a2aregistry/store/storetest"
)

// openSessions returns sessions whose clock is ahead by what the test sets.
func openSessions(t *testing.T) (sessions *Sessions, ahead *time.Duration) {
	db, ahead := storetest.Open(t), new(time.Duration)
	tokens := openTokens(t, db)
	tokens.now = func() time.Time { return time.Now().Add(*ahead) }
	return &Sessions{DB: db, Auth: &Authenticator{Tokens: tokens}}, ahead
}

func TestASessionEndsAfterItsLifetimeOrWhenItsTokenExpires(t *testing.T) {
	for lasts, expiry := range map[time.Duration]time.Time{SessionLifetime: {}, time.Hour: time.Now().Add(time.Hour)} {
		sessions, ahead := openSessions(t)
		_, token := create(t, sessions.Auth.Tokens, Grant{Name: "alice", ExpiresAt: expiry})
		secret, err := sessions.Begin(t.Context(), token)
		must(t, err)
		_, err = sessions.Auth.Authenticate(t.Context(), "Bearer "+secret)
		wantRefused(t, err, "does not know the token")

		*ahead = lasts - 10*time.Minute
		if person, err := sessions.Resume(t.Context(), secret); err != nil || person.Caller.ID != "alice" {
			t.Fatalf("resumed as %+v, %v", person, err)
		}
		*ahead = lasts
		_, err = sessions.Resume(t.Context(), secret)
		wantRefused(t, err, "ended")
	}
}

func TestALinkSignsInOnceAndNotForLong(t *testing.T) {
	sessions, ahead := openSessions(t)
	_, token := create(t, sessions.Auth.Tokens, Grant{Name: "alice"})
	used, err := sessions.Link(t.Context(), token)
	must(t, err)
	late, err := sessions.Link(t.Context(), token)
	must(t, err)
	_, err = sessions.Resume(t.Context(), used)
	wantRefused(t, err, "ended")

	secret, err := sessions.Redeem(t.Context(), used)
	must(t, err)
	for _, code := range []string{used, secret} {
		_, err = sessions.Redeem(t.Context(), code)
		wantRefused(t, err, "has been used")
	}
	*ahead = linkLifetime
	_, err = sessions.Redeem(t.Context(), late)
	wantRefused(t, err, "has expired")
	_, err = sessions.Resume(t.Context(), secret)
	must(t, err)
}

func TestASessionFromAJWTEndsWithIt(t *testing.T) {
	idp := startProvider(t)
	sessions, ahead := openSessions(t)
	sessions.Auth.OIDC = trust(t, idp, OIDCConfig{AdminGroup: "ops"}).OIDC
	secret, err := sessions.Begin(t.Context(), idp.issue(t, audience, map[string]any{"groups": "ops"}))
	must(t, err)
	if person, err := sessions.Resume(t.Context(), secret); err != nil || person.Caller.ID != idp.url+"#sid1" || !person.Caller.IsAdmin() {
		t.Fatalf("resumed as %+v, %v", person, err)
	}
	*ahead = time.Hour
	_, err = sessions.Resume(t.Context(), secret)
	wantRefused(t, err, "ended")
}
