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

	"a2aregistry/store"
)

// reloadRetry is how soon a failed reload is tried again. It is well within the
// two seconds that a revocation may take to reach a replica.
const reloadRetry = 250 * time.Millisecond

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

	mu      sync.RWMutex
	byHash  map[digest]Token
	version int64
}

// OpenTokens loads the tokens. [Tokens.Run] keeps them in step with replicas.
func OpenTokens(ctx context.Context, db *store.DB, log *slog.Logger) (*Tokens, error) {
	t := &Tokens{db: db, log: log, now: time.Now, changed: db.Watch(store.TopicTokens), byHash: map[digest]Token{}}
	return t, t.reload(ctx)
}

// Run follows the changes that other replicas make, until ctx ends.
func (t *Tokens) Run(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.changed:
		case <-retry:
		}
		retry = nil
		if err := t.reload(ctx); err != nil && ctx.Err() == nil {
			t.log.Warn("tokens may be out of date", "error", err)
			retry = time.After(reloadRetry)
		}
	}
}

func (t *Tokens) reload(ctx context.Context) error {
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
		if row.Version > version {
			t.byHash[digest(row.Hash)], t.version = tokenOf(row), row.Version
		}
	}
	return nil
}

func (t *Tokens) lookup(hash digest) (Token, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	token, known := t.byHash[hash]
	return token, known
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
	return t.reload(context.WithoutCancel(ctx))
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
