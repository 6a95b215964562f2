package catalog

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"a2aregistry/internal/printable"
	"a2aregistry/policy"
	"a2aregistry/store"
)

const policySetting = "policy"

// Errors of loading a policy in a way that this server does not.
var (
	ErrPolicyFromFile = errors.New("this server takes its policy from the file given with --policy; edit that file")
	ErrNoPolicyFile   = errors.New("this server was started without --policy, so it has no file to reload; use registry policy apply FILE")
)

// storedPolicy is the policy as replicas share it.
type storedPolicy struct {
	Text []byte `json:"text"`
	// Origin is the file's path, or "API".
	Origin   string    `json:"origin"`
	Actor    string    `json:"actor"`
	LoadedAt time.Time `json:"loadedAt"`
	// Replaced holds digests of the policies that were in force before, oldest first.
	Replaced []string `json:"replaced,omitempty"`
}

type loadedPolicy struct {
	*policy.Policy
	storedPolicy
	// version is 0 for the default policy.
	version int64
}

// PolicyStatus describes the policy in force.
type PolicyStatus struct {
	Version  int64       `json:"version" doc:"Counts loads. 0 is the default policy."`
	Mode     policy.Mode `json:"mode" enum:"open,allow-list"`
	Rules    int         `json:"rules"`
	Origin   string      `json:"origin,omitempty" doc:"The file that it came from, or API."`
	LoadedBy string      `json:"loadedBy,omitempty"`
	LoadedAt time.Time   `json:"loadedAt,omitzero"`
	Text     string      `json:"text"`
	Warnings []string    `json:"warnings"`
	Error    string      `json:"error,omitempty" doc:"Why the file as it is now was not loaded. The last good policy stays in force."`
}

// Policy describes the policy in force.
func (c *Catalog) Policy() PolicyStatus {
	loaded := c.memory.loaded()
	status := PolicyStatus{
		Version: loaded.version, Mode: loaded.Mode(), Rules: loaded.Rules(), Warnings: loaded.Warnings(),
		Origin: loaded.Origin, LoadedBy: loaded.Actor, LoadedAt: loaded.LoadedAt, Text: string(loaded.Text),
	}
	c.file.mu.Lock()
	defer c.file.mu.Unlock()
	// Another replica may since have gone back to the policy in a stale file.
	if c.file.problem != nil && c.file.tried != digest(loaded.Text) {
		status.Error = c.file.problem.Error()
	}
	return status
}

// policyAt returns the policy in the database, which is usually that in memory.
func (c *Catalog) policyAt(q store.Queries) (*loadedPolicy, error) {
	known := c.memory.loaded()
	version, err := q.Version(store.TopicPolicy)
	if err != nil || version == known.version {
		return known, err
	}
	loaded := &loadedPolicy{version: version}
	if loaded.storedPolicy, err = readStoredPolicy(q); err != nil {
		return nil, err
	}
	if loaded.Policy, err = policy.Parse(loaded.Text); err != nil {
		return nil, fmt.Errorf("the stored policy cannot be used; start with --policy FILE: %w", err)
	}
	return loaded, nil
}

func readStoredPolicy(q store.Queries) (stored storedPolicy, err error) {
	data, err := q.Setting(policySetting)
	if err != nil {
		return stored, err
	}
	return stored, decode(data, &stored)
}

// storePolicy shares a policy with every replica, unless it is in force already.
func (c *Catalog) storePolicy(ctx context.Context, actor, origin string, text []byte) error {
	parsed, err := policy.Parse(text)
	if err != nil {
		return err
	}
	return c.db.Write(ctx, func(q store.Queries) error {
		// No agent is judged under the old policy once this commits.
		if _, err := q.Bump(store.TopicAgents); err != nil {
			return err
		}
		old, err := readStoredPolicy(q)
		if err != nil && !errors.Is(err, store.ErrNotFound) || string(old.Text) == string(text) {
			return err
		}
		version, err := q.Bump(store.TopicPolicy)
		if err != nil {
			return err
		}
		data, err := encode(storedPolicy{text, origin, actor, c.now(), old.replacedBy(text)})
		if err != nil {
			return err
		}
		if err := q.PutSetting(policySetting, data); err != nil {
			return err
		}
		return q.Audit(store.AuditEntry{
			At: store.At(c.now()), Actor: actor, Action: actionPolicyLoad, Subject: policySetting, Reason: "loaded from " + printable.Line(origin),
			Detail: map[string]string{
				"version": strconv.FormatInt(version, 10), "sha256": fullDigest(text),
				"mode": string(parsed.Mode()), "rules": strconv.Itoa(parsed.Rules()),
			},
		})
	})
}

// ApplyPolicy puts a policy in force on a server that has no policy file. One
// with mistakes gives [policy.Problems] and changes nothing.
func (c *Catalog) ApplyPolicy(ctx context.Context, admin string, text []byte) error {
	if c.cfg.PolicyFile != "" {
		return ErrPolicyFromFile
	}
	if err := c.storePolicy(ctx, admin, "API", text); err != nil {
		return err
	}
	return c.Sweep(context.WithoutCancel(ctx))
}
