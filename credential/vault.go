package credential

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"a2aregistry/internal/outbound"
	"a2aregistry/internal/seal"
	"a2aregistry/store"
)

// Topic changes when a credential is stored, signed in to or removed.
const Topic store.Topic = "credentials"

const actionDelete = "credential.delete"

// ErrNotFound reports that no credential has the given name.
var ErrNotFound = errors.New("no credential has that name")

// Vault stores credentials, and keeps them open in memory for use.
type Vault struct {
	db    *store.DB
	box   *seal.Box
	guard *outbound.Guard
	log   *slog.Logger

	changed <-chan struct{}
	loading sync.Mutex
	current atomic.Pointer[snapshot]
}

// snapshot is all credentials at one moment.
type snapshot struct {
	byName map[string]*entry
	// byOwner is keyed by agent id or by origin, which no agent id looks like.
	byOwner map[string][]*entry
	// transports are the connection pools of grants with TLS settings.
	transports sync.Map
}

// Open loads the stored credentials.
func Open(ctx context.Context, db *store.DB, box *seal.Box, guard *outbound.Guard, log *slog.Logger) (*Vault, error) {
	v := &Vault{db: db, box: box, guard: guard, log: log, changed: db.Watch(Topic)}
	v.current.Store(&snapshot{})
	return v, v.Sync(ctx)
}

// Run keeps the vault in step with other replicas until ctx ends.
func (v *Vault) Run(ctx context.Context) {
	store.Follow(ctx, v.changed, v.Sync, func(err error) { v.log.Warn("credentials may be out of date", "error", err) })
}

// Sync makes all that is committed take effect here.
func (v *Vault) Sync(ctx context.Context) error {
	v.loading.Lock()
	defer v.loading.Unlock()
	rows, err := v.db.Read(ctx).Credentials()
	if err != nil {
		return err
	}
	before, next := v.current.Load(), &snapshot{byName: map[string]*entry{}, byOwner: map[string][]*entry{}}
	for _, row := range rows {
		e := before.byName[row.Name]
		if e == nil || e.version != row.Version {
			if e, err = v.open(row); err != nil {
				return err
			}
		}
		next.byName[e.Name] = e
		owner := cmp.Or(e.Agent, e.Domain)
		if e.restricted() {
			// A team's own credential comes before the one for everybody.
			next.byOwner[owner] = slices.Insert(next.byOwner[owner], 0, e)
		} else {
			next.byOwner[owner] = append(next.byOwner[owner], e)
		}
	}
	if maps.Equal(before.byName, next.byName) {
		return nil
	}
	v.current.Store(next)
	for _, transport := range before.transports.Range {
		transport.(*outbound.Transport).CloseIdleConnections()
	}
	return nil
}

// List describes every credential, by name.
func (v *Vault) List() []Info {
	byName := v.current.Load().byName
	infos := make([]Info, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		infos = append(infos, byName[name].Info)
	}
	return infos
}

// Put stores a credential, replacing one of the same name. If its flow needs a
// person, the returned SignIn says where they go; the OAuth server is to
// send them back to callbackURL/HOST, for the host of its token URL.
func (v *Vault) Put(ctx context.Context, actor string, draft Draft, callbackURL string) (Info, *SignIn, error) {
	// The admin vouches for URLs that they typed, as for a domain that they register.
	if draft.namesOAuthServer() {
		draft.Reach = outbound.Private
	}
	if err := draft.complete(); err != nil {
		return Info{}, nil, err
	}
	e, err := v.newEntry(Info{Name: draft.Name, Settings: draft.Settings}, secrets{Value: draft.Secret, Reach: draft.Reach})
	if err != nil {
		return Info{}, nil, err
	}
	var signIn *SignIn
	if e.Kind == OAuth2 {
		if signIn, err = v.authorize(ctx, e, callbackURL); err != nil {
			return Info{}, nil, err
		}
	}
	settings, err := json.Marshal(e.Settings)
	if err != nil {
		return Info{}, nil, err
	}
	row := store.Credential{Name: e.Name, Settings: string(settings), CreatedBy: actor, CreatedAt: store.Now(), RenewingUntil: e.secrets.SignIn.nextPoll()}
	if err := v.seal(&row, e.secrets); err != nil {
		return Info{}, nil, err
	}
	audit := store.AuditEntry{Actor: actor, Action: "credential.put", Subject: e.Name, Detail: map[string]string{
		"for": cmp.Or(e.Agent, e.Domain), "kind": string(e.Kind), "origins": strings.Join(e.Origins, " "),
		"callers": strings.Join(e.Callers, " "), "groups": strings.Join(e.Groups, " "),
	}}
	err = v.change(ctx, audit, func(q store.Queries, version int64) error {
		row.Version = version
		return q.PutCredential(row)
	})
	e.CreatedBy, e.CreatedAt = actor, row.CreatedAt.Time()
	return e.Info, signIn, err
}

// Delete removes a credential.
func (v *Vault) Delete(ctx context.Context, actor, name string) error {
	if !validName.MatchString(name) {
		return ErrNotFound
	}
	audit := store.AuditEntry{Actor: actor, Action: actionDelete, Subject: name}
	return v.change(ctx, audit, func(q store.Queries, _ int64) error { return q.DeleteCredential(name) })
}

// DeleteForDomain removes the credentials that serve only a domain and its
// agents, since whoever has that name next would be sent them. It belongs in the
// transaction that removes the domain, before that, and [Vault.Sync] after it.
func DeleteForDomain(q store.Queries, actor, domainID string) error {
	if _, err := q.Bump(Topic); err != nil {
		return err
	}
	rows, err := q.Credentials()
	if err != nil {
		return err
	}
	agents, err := q.AgentIDsInDomain(domainID)
	if err != nil {
		return err
	}
	for _, row := range rows {
		var settings Settings
		if err := json.Unmarshal([]byte(row.Settings), &settings); err != nil {
			return fmt.Errorf("read the credential %s: %w", row.Name, err)
		}
		owned := slices.Contains(agents, settings.Agent)
		if settings.Domain != "" {
			if owned, err = q.OnlyDomainAt(domainID, settings.Domain); err != nil {
				return err
			}
		}
		if !owned {
			continue
		}
		if err := q.DeleteCredential(row.Name); err != nil {
			return err
		}
		if err := q.Audit(store.AuditEntry{Actor: actor, Action: actionDelete, Subject: row.Name, Reason: "its domain was removed"}); err != nil {
			return err
		}
	}
	return nil
}

// change makes an audited change, and has it in effect here before it returns.
func (v *Vault) change(ctx context.Context, audit store.AuditEntry, apply func(q store.Queries, version int64) error) error {
	before := v.current.Load().byName[audit.Subject]
	err := v.db.Write(ctx, func(q store.Queries) error {
		version, err := q.Bump(Topic)
		if err != nil {
			return err
		}
		if err := apply(q, version); err != nil {
			return err
		}
		return q.Audit(audit)
	})
	if errors.Is(err, store.ErrNotFound) {
		return ErrNotFound
	}
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // a change that is stored must take effect
	if err := v.Sync(ctx); err != nil {
		return err
	}
	if err := v.requestCrawls(ctx, before, v.current.Load().byName[audit.Subject]); err != nil {
		v.log.Warn("a changed credential waits for the next scheduled crawl", "credential", audit.Subject, "error", err)
	}
	return nil
}

// requestCrawls has the cards fetched again that the entries, which may be nil,
// are for: a credential decides what can be fetched, and who then sees it.
func (v *Vault) requestCrawls(ctx context.Context, entries ...*entry) error {
	var domains []string
	for _, e := range entries {
		if e == nil || !e.Ready {
			continue
		}
		ids, err := v.db.Read(ctx).DomainIDsReaching(e.Agent, e.Domain)
		if err != nil {
			return err
		}
		domains = append(domains, ids...)
	}
	return v.db.Write(ctx, func(q store.Queries) error { return q.RequestCrawls(domains) })
}

// Check opens every stored credential, and counts them.
func Check(q store.Queries, box *seal.Box) (int, error) {
	rows, err := q.Credentials()
	for _, row := range rows {
		_, failure := (&Vault{box: box}).unseal(row)
		err = errors.Join(err, failure)
	}
	return len(rows), err
}
