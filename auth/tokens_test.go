package auth

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"a2aregistry/internal/datadir"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

func openTokens(t testing.TB, db *store.DB) *Tokens {
	t.Helper()
	tokens, err := OpenTokens(t.Context(), db, slog.New(slog.DiscardHandler))
	must(t, err)
	return tokens
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t testing.TB, tokens *Tokens, grant Grant) (Token, string) {
	t.Helper()
	token, secret, err := tokens.Create(t.Context(), "root", grant)
	must(t, err)
	return token, secret
}

func signIn(t testing.TB, tokens *Tokens, secret string) (Session, error) {
	return (&Authenticator{Tokens: tokens}).Authenticate(t.Context(), "Bearer "+secret)
}

func wantRefused(t *testing.T, err error, words string) {
	t.Helper()
	if !errors.Is(err, ErrUnauthenticated) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a refusal that says %q", err, words)
	}
}

func TestATokenSignsInAfterARestartAndOnlyItsHashIsStored(t *testing.T) {
	db := storetest.Open(t)
	_, secret := create(t, openTokens(t, db), Grant{Name: "alice", Groups: []string{" ops", "finance", "ops"}})
	session, err := signIn(t, openTokens(t, db), secret)
	must(t, err)
	if got := session.Caller; got.ID != "alice" || got.IsAdmin() || !slices.Equal(got.Groups, []string{"finance", "ops"}) {
		t.Errorf("signed in as %+v", got)
	}
	rows, err := db.Read(t.Context()).TokensSince(0)
	must(t, err)
	if hash := hashOf(secret); len(rows) != 1 || !bytes.Equal(rows[0].Hash, hash[:]) || strings.Contains(secret, rows[0].ID) {
		t.Errorf("stored %+v", rows)
	}
}

func TestOnlyABearerHeaderWithAKnownTokenSignsIn(t *testing.T) {
	tokens := openTokens(t, storetest.Open(t))
	_, secret := create(t, tokens, Grant{Name: "alice"})
	for header, accepted := range map[string]bool{
		"Bearer " + secret: true, "bearer  " + secret: true,
		"": false, "Bearer": false, "Bearer ": false, secret: false, "Basic " + secret: false, "Bearer " + secret + "x": false, "Bearer a.b.c": false,
	} {
		_, err := (&Authenticator{Tokens: tokens}).Authenticate(t.Context(), header)
		if accepted != (err == nil) || err != nil && (!errors.Is(err, ErrUnauthenticated) || strings.Contains(err.Error(), secret)) {
			t.Errorf("%q gave %v", header, err)
		}
	}
}

func TestATokenStopsWorkingWhenItExpires(t *testing.T) {
	tokens := openTokens(t, storetest.Open(t))
	token, secret := create(t, tokens, Grant{Name: "alice", ExpiresAt: time.Now().Add(time.Hour)})
	_, err := signIn(t, tokens, secret)
	must(t, err)
	tokens.now = func() time.Time { return token.ExpiresAt }
	_, err = signIn(t, tokens, secret)
	wantRefused(t, err, "expired")
}

func TestRevokingByIDEndsOneTokenAndByNameEndsAll(t *testing.T) {
	tokens := openTokens(t, storetest.Open(t))
	first, firstSecret := create(t, tokens, Grant{Name: "alice"})
	_, secondSecret := create(t, tokens, Grant{Name: "alice"})
	create(t, tokens, Grant{Name: "alice"})

	_, err := tokens.Revoke(t.Context(), "root", first.ID, "")
	must(t, err)
	_, err = signIn(t, tokens, firstSecret)
	wantRefused(t, err, "revoked")
	session, err := signIn(t, tokens, secondSecret)
	must(t, err)

	revoked, err := tokens.Revoke(t.Context(), "root", "alice", "")
	if err != nil || len(revoked) != 2 || session.Standing.Err() == nil {
		t.Fatalf("revoked %v, %v; the open session's standing is %v", revoked, err, session.Standing.Err())
	}
}

func TestEachChangeIsAuditedAndARefusedOneIsNot(t *testing.T) {
	db := storetest.Open(t)
	tokens := openTokens(t, db)
	token, _ := create(t, tokens, Grant{Name: "alice", Groups: []string{"hr"}})
	for _, want := range []error{nil, ErrNoSuchToken} {
		if _, err := tokens.Revoke(t.Context(), "boss", "alice", "left the company"); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	entries, err := db.Read(t.Context()).AuditEntries(store.AuditFilter{OldestFirst: true, Limit: 10})
	must(t, err)
	detail := map[string]string{"token": token.ID, "role": "caller", "groups": "hr"}
	want := []store.AuditEntry{
		{Actor: "root", Action: "token.create", Subject: "alice", Detail: detail},
		{Actor: "boss", Action: "token.revoke", Subject: "alice", Detail: detail, Reason: "left the company"},
	}
	if diff := cmp.Diff(want, entries, cmpopts.IgnoreFields(store.AuditEntry{}, "ID", "At")); diff != "" {
		t.Error(diff)
	}
}

func TestTheLastAdminTokenIsKeptUnlessAnAdminNeedsNone(t *testing.T) {
	tokens := openTokens(t, storetest.Open(t))
	_, secret := create(t, tokens, Grant{Name: "root", Role: RoleAdmin})
	if _, err := tokens.Revoke(t.Context(), "root", "root", ""); !errors.Is(err, ErrLastAdmin) {
		t.Fatalf("got %v", err)
	}
	_, err := signIn(t, tokens, secret)
	must(t, err)
	_, err = tokens.Revoke(t.Context(), "https://login.example.com#1", "root", "")
	must(t, err)
}

func TestReplicasShareNewTokensAtOnceAndRevocationsSoon(t *testing.T) {
	config := storetest.SharedConfig(t)
	here, there := openTokens(t, storetest.OpenConfig(t, config)), openTokens(t, storetest.OpenConfig(t, config))
	_, secret := create(t, here, Grant{Name: "alice"})
	session, err := signIn(t, there, secret)
	must(t, err)

	go there.Run(t.Context())
	_, err = here.Revoke(t.Context(), "root", "alice", "")
	must(t, err)
	select {
	case <-session.Standing.Done():
	case <-time.After(30 * time.Second):
		t.Fatal("the other replica never heard of the revocation")
	}
	_, err = signIn(t, there, secret)
	wantRefused(t, err, "revoked")
}

func TestATokenNameNeverPassesForAnotherKindOfCaller(t *testing.T) {
	for name, valid := range map[string]bool{
		"billing-bot": true, "kim.minji+ci@example.com": true, "점심팀": true,
		"": false, store.ActorRegistry: false, "https://login.example.com#1": false, "*": false, "-a": false,
		"a b": false, "a\u200b": false, "a\u3164": false, "a\xff": false, strings.Repeat("a", maxNameLength+1): false,
	} {
		if validName(name) != valid {
			t.Errorf("validName(%q) = %t", name, !valid)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		around := rapid.SliceOfN(rapid.StringMatching(`\pL{0,5}`), 2, 2).Draw(t, "around")
		if name := around[0] + rapid.SampledFrom([]string{":", "#", "(", ")"}).Draw(t, "mark") + around[1]; validName(name) {
			t.Fatalf("%q is accepted", name)
		}
	})
}

func TestTheFirstAdminTokenIsMadeOnceAndSavedPrivately(t *testing.T) {
	db, dir := storetest.Open(t), t.TempDir()
	must(t, openTokens(t, db).EnsureAdmin(t.Context(), "", dir))
	saved, err := datadir.AdminToken.Read(dir)
	must(t, err)
	if info, err := os.Stat(datadir.AdminToken.Path(dir)); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the file is %v, %v", info, err)
	}
	restarted := openTokens(t, db)
	must(t, restarted.EnsureAdmin(t.Context(), "", dir))
	list, err := restarted.List(t.Context())
	must(t, err)
	if session, err := signIn(t, restarted, saved); err != nil || !session.Caller.IsAdmin() || len(list) != 1 {
		t.Fatalf("signed in as %+v, %v, with %d tokens", session.Caller, err, len(list))
	}
}

func TestAChosenAdminTokenReplacesTheOneBeforeWhichStaysRevoked(t *testing.T) {
	const old, next = "the-old-admin-token", "the-next-admin-token"
	tokens, dir := openTokens(t, storetest.Open(t)), t.TempDir()
	_, other := create(t, tokens, Grant{Name: "root", Role: RoleAdmin})
	for _, chosen := range []string{old, old, next + "\n", old} {
		must(t, tokens.EnsureAdmin(t.Context(), chosen, dir))
	}
	_, err := signIn(t, tokens, old)
	wantRefused(t, err, "revoked")
	for _, secret := range []string{next, other} {
		_, err = signIn(t, tokens, secret)
		must(t, err)
	}
	if err := tokens.EnsureAdmin(t.Context(), "hunter2", dir); err == nil || !strings.Contains(err.Error(), "at least 16") {
		t.Errorf("a short token gave %v", err)
	}
}

func BenchmarkAuthenticate(b *testing.B) {
	tokens := openTokens(b, storetest.Open(b))
	_, secret := create(b, tokens, Grant{Name: "alice"})
	authenticator, header := &Authenticator{Tokens: tokens}, "Bearer "+secret
	b.ReportAllocs()
	for b.Loop() {
		if _, err := authenticator.Authenticate(context.Background(), header); err != nil {
			b.Fatal(err)
		}
	}
}

func TestExpiryEndsATokensStanding(t *testing.T) {
	tokens := openTokens(t, storetest.Open(t))
	made := time.Now()
	tokens.now = func() time.Time { return made }
	_, secret := create(t, tokens, Grant{Name: "alice", ExpiresAt: made.Add(50 * time.Millisecond)})
	session, err := signIn(t, tokens, secret)
	must(t, err)
	select {
	case <-session.Standing.Done():
	case <-time.After(30 * time.Second):
		t.Fatal("the token's open streams would outlast it")
	}
}
