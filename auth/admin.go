package auth

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"a2aregistry/internal/datadir"
	"a2aregistry/store"
)

const (
	// FirstAdmin is the caller that the first admin token signs in as.
	FirstAdmin = "admin"
	// Anything shorter is a password, which a fast hash would not protect.
	minSecretLength = 16
)

// CheckAdminToken refuses a chosen first admin token that is weak or cannot be sent.
func CheckAdminToken(chosen string) error {
	chosen = strings.TrimSpace(chosen)
	if chosen != "" && (len(chosen) < minSecretLength || strings.ContainsFunc(chosen, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return fmt.Errorf("REGISTRY_ADMIN_TOKEN needs at least %d ASCII characters and no spaces; make one with 'openssl rand -hex 24'", minSecretLength)
	}
	return nil
}

// EnsureAdmin sees to it that an admin can sign in. A chosen secret becomes the
// first admin token and replaces the one before it. Without one, and with no
// valid admin token, a token is made and saved in the data folder dir.
func (t *Tokens) EnsureAdmin(ctx context.Context, chosen, dir string) error {
	if err := CheckAdminToken(chosen); err != nil {
		return err
	}
	chosen = strings.TrimSpace(chosen)
	err := t.change(ctx, func(e edit) error {
		rows, err := e.TokensSince(0)
		if err != nil {
			return err
		}
		if chosen != "" {
			return t.adoptAdmin(e, rows, chosen, dir)
		}
		if slices.ContainsFunc(rows, func(row store.Token) bool { return Role(row.Role) == RoleAdmin && tokenOf(row).Valid(t.now()) }) {
			return nil
		}
		// The file comes first: a token that is stored but not saved is lost.
		secret := newSecret()
		if err := datadir.AdminToken.Write(dir, secret); err != nil {
			return err
		}
		t.log.Info("made the first admin token", "file", datadir.AdminToken.Path(dir))
		return t.putAdmin(e, secret)
	})
	if err != nil {
		return fmt.Errorf("set up the first admin token: %w", err)
	}
	return nil
}

func (t *Tokens) adoptAdmin(e edit, rows []store.Token, secret, dir string) error {
	hash := hashOf(secret)
	if i := slices.IndexFunc(rows, func(row store.Token) bool { return bytes.Equal(row.Hash, hash[:]) }); i >= 0 {
		if !tokenOf(rows[i]).Valid(t.now()) {
			t.log.Warn("REGISTRY_ADMIN_TOKEN was revoked and stays so; give it a new value or unset it", "id", rows[i].ID)
		}
		return nil
	}
	for _, row := range rows {
		if row.CreatedBy != store.ActorRegistry || row.RevokedAt != 0 {
			continue
		}
		row.RevokedAt = store.At(t.now())
		if err := e.put(row, store.ActorRegistry, "token.revoke", "replaced by REGISTRY_ADMIN_TOKEN"); err != nil {
			return err
		}
	}
	if err := t.putAdmin(e, secret); err != nil {
		return err
	}
	return datadir.AdminToken.Remove(dir)
}

func (t *Tokens) putAdmin(e edit, secret string) error {
	row, err := Grant{Name: FirstAdmin, Role: RoleAdmin}.row(secret, store.ActorRegistry, t.now())
	if err != nil {
		return err
	}
	return e.put(row, store.ActorRegistry, "token.create", "the first admin token")
}
