package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/time/rate"

	"a2aregistry/store"
)

const (
	// Unknown tokens cost the database at most this many small queries a second.
	missReloadsPerSecond = 50
)

var (
	// ErrNoSuchToken reports that there is nothing to revoke.
	ErrNoSuchToken = errors.New("no valid token has this id or name")
	// ErrLastAdmin reports a revocation that would lock every admin out.
	ErrLastAdmin = errors.New("this is the last valid admin token; make another before revoking it")
)

// Tokens makes, checks and revokes the registry's own bearer tokens. It keeps
// them all in memory, so checking one does no I/O.
type Tokens struct {
	db      *store.DB
	log     *slog.Logger
	now     func() time.Time
	changed <-chan struct{}
	misses  *rate.Limiter

	mu      sync.RWMutex
	byHash  map[digest]*heldToken
	version int64
}

// heldToken is a token in memory. Its standing ends when it is revoked or expires.
type heldToken struct {
	Token
	standing context.Context
	revoke   context.CancelFunc
}

// OpenTokens loads the tokens. [Tokens.Run] keeps them in step with replicas.
func OpenTokens(ctx context.Context, db *store.DB, log *slog.Logger) (*Tokens, error) {
	t := &Tokens{
		db: db, log: log, now: time.Now, changed: db.Watch(store.TopicTokens),
		misses: rate.NewLimiter(missReloadsPerSecond, missReloadsPerSecond), byHash: map[digest]*heldToken{},
	}
	return t, t.Reload(ctx)
}

// Run follows the changes that other replicas make, until ctx ends.
func (t *Tokens) Run(ctx context.Context) {
	store.Follow(ctx, t.changed, t.Reload, func(err error) { t.log.Warn("tokens may be out of date", "error", err) })
}

// Reload applies every change that is committed.
func (t *Tokens) Reload(ctx context.Context) error {
	t.mu.RLock()
	version := t.version
	t.mu.RUnlock()
	rows, err := t.db.Read(ctx).TokensSince(version)
	if err != nil {
		return fmt.Errorf("load tokens: %w", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	version = t.version // a reload that began later may have finished first
	for _, row := range rows {
		if row.Version <= version {
			continue
		}
		if before, known := t.byHash[digest(row.Hash)]; known {
			before.revoke() // the only change that a token sees
		}
		t.byHash[digest(row.Hash)], t.version = hold(tokenOf(row)), row.Version
	}
	return nil
}

func hold(token Token) *heldToken {
	held := &heldToken{Token: token}
	if token.ExpiresAt.IsZero() {
		held.standing, held.revoke = context.WithCancel(context.Background())
	} else {
		held.standing, held.revoke = context.WithDeadline(context.Background(), token.ExpiresAt)
	}
	return held
}

func (t *Tokens) lookup(hash digest) (*heldToken, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	token, known := t.byHash[hash]
	return token, known
}

// lookupNew finds a token that another replica made a moment ago.
func (t *Tokens) lookupNew(ctx context.Context, hash digest) (*heldToken, bool) {
	if !t.db.Shared() || !t.misses.Allow() || t.Reload(ctx) != nil {
		return nil, false
	}
	return t.lookup(hash)
}

// List returns every token, by name and then age.
func (t *Tokens) List(ctx context.Context) ([]Token, error) {
	rows, err := t.db.Read(ctx).TokensSince(0)
	if err != nil {
		return nil, fmt.Errorf("list tokens: %w", err)
	}
	tokens := make([]Token, len(rows))
	for i, row := range rows {
		tokens[i] = tokenOf(row)
	}
	slices.SortStableFunc(tokens, func(a, b Token) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), a.CreatedAt.Compare(b.CreatedAt))
	})
	return tokens, nil
}

// Create makes a token on behalf of actor. The secret cannot be had again.
func (t *Tokens) Create(ctx context.Context, actor string, grant Grant) (token Token, secret string, err error) {
	secret = newSecret()
	row, err := grant.row(secret, actor, t.now())
	if err != nil {
		return Token{}, "", err
	}
	if err := t.change(ctx, func(e edit) error { return e.put(row, actor, "token.create", "") }); err != nil {
		return Token{}, "", err
	}
	return tokenOf(row), secret, nil
}

// Revoke ends the valid token with that id, or all those with that name, and
// returns them.
func (t *Tokens) Revoke(ctx context.Context, actor, idOrName, reason string) ([]Token, error) {
	var revoked []Token
	idOrName = norm.NFC.String(idOrName)
	err := t.change(ctx, func(e edit) error {
		rows, err := e.TokensSince(0)
		if err != nil {
			return err
		}
		now := t.now()
		var adminGone, adminLeft bool
		for _, row := range rows {
			if !tokenOf(row).Valid(now) {
				continue
			}
			admin := Role(row.Role) == RoleAdmin
			if row.ID != idOrName && row.Name != idOrName {
				adminLeft = adminLeft || admin
				continue
			}
			adminGone = adminGone || admin
			row.RevokedAt = store.At(now)
			if err := e.put(row, actor, "token.revoke", reason); err != nil {
				return err
			}
			revoked = append(revoked, tokenOf(row))
		}
		switch {
		case len(revoked) == 0:
			return ErrNoSuchToken
		case adminGone && !adminLeft && validName(actor): // an admin from the identity provider needs no token
			return ErrLastAdmin
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return revoked, nil
}

// edit is a transaction in which no other writer changes tokens.
type edit struct {
	store.Queries
	version int64
}

// change commits an edit, which has effect on this replica when change returns.
func (t *Tokens) change(ctx context.Context, apply func(edit) error) error {
	err := t.db.Write(ctx, func(q store.Queries) error {
		version, err := q.Bump(store.TopicTokens)
		if err != nil {
			return err
		}
		return apply(edit{q, version})
	})
	if err != nil {
		return err
	}
	return t.Reload(context.WithoutCancel(ctx))
}

func (e edit) put(row store.Token, actor, action, reason string) error {
	row.Version = e.version
	if err := e.PutToken(row); err != nil {
		return fmt.Errorf("store the token: %w", err)
	}
	detail := map[string]string{"token": row.ID, "role": row.Role}
	if len(row.Groups) > 0 {
		detail["groups"] = strings.Join(row.Groups, ", ")
	}
	if row.ExpiresAt != 0 {
		detail["expires"] = row.ExpiresAt.Time().Format(time.RFC3339)
	}
	return e.Audit(store.AuditEntry{Actor: actor, Action: action, Subject: row.Name, Reason: reason, Detail: detail})
}
