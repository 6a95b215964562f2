package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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

// policyFile is what this replica knows about its policy file.
type policyFile struct {
	mu sync.Mutex
	// polled is the digest that the last poll saw, and tried the last loaded or refused.
	polled, tried string
	problem       error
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

// ReloadPolicy reads the policy file now. One that cannot be used gives
// [policy.Problems], and the last good policy stays in force.
func (c *Catalog) ReloadPolicy(ctx context.Context, actor string) error {
	if c.cfg.PolicyFile == "" {
		return ErrNoPolicyFile
	}
	text, err := c.readPolicyFile()
	return c.loadPolicyFile(ctx, actor, text, err)
}

func (c *Catalog) openPolicyFile(ctx context.Context) error {
	if c.cfg.PolicyFile == "" {
		return nil
	}
	text, err := c.readPolicyFile()
	if err == nil {
		err = c.checkStale(ctx, text)
	}
	if err == nil {
		err = c.storePolicyFile(ctx, store.ActorRegistry, text)
	}
	if errors.Is(err, errStaleFile) {
		c.file.problem = err
		c.log.Error("the policy file was not loaded", "file", c.cfg.PolicyFile, "error", err)
	} else if err != nil {
		return fmt.Errorf("policy file %s: %w", c.cfg.PolicyFile, err)
	}
	c.file.tried = fileDigest(text, nil)
	return nil
}

func (c *Catalog) readPolicyFile() ([]byte, error) {
	text, err := ReadPolicy(c.cfg.PolicyFile)
	if err != nil {
		return nil, policy.Problems{{Message: err.Error()}}
	}
	return text, nil
}

// ReadPolicy reads a policy file, or enough of it to be refused as too large.
func ReadPolicy(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), policy.MaxBytes+1))
}

func fileDigest(text []byte, readErr error) string {
	if readErr != nil {
		return readErr.Error()
	}
	return digest(text)
}

// pollPolicyFile loads a changed file once two polls agree, so that a file
// caught half written does not lose its deny rules for a moment.
func (c *Catalog) pollPolicyFile(ctx context.Context) error {
	text, readErr := c.readPolicyFile()
	seen := fileDigest(text, readErr)
	c.file.mu.Lock()
	due := seen == c.file.polled && seen != c.file.tried
	c.file.polled = seen
	c.file.mu.Unlock()
	if !due {
		return nil
	}
	err := c.loadPolicyFile(ctx, store.ActorRegistry, text, readErr)
	if _, reported := errors.AsType[policy.Problems](err); reported {
		return nil
	}
	return err
}

func (c *Catalog) loadPolicyFile(ctx context.Context, actor string, text []byte, readErr error) error {
	err := readErr
	if err == nil {
		err = c.storePolicyFile(ctx, actor, text)
	}
	if _, bad := errors.AsType[policy.Problems](err); err != nil && !bad {
		return err
	}
	c.file.mu.Lock()
	c.file.tried, c.file.problem = fileDigest(text, readErr), err
	c.file.mu.Unlock()
	if err == nil {
		c.log.Info("loaded the policy file", "file", c.cfg.PolicyFile)
		return c.Sweep(context.WithoutCancel(ctx))
	}
	c.log.Error("the policy file was refused; the last good policy stays in force", "file", c.cfg.PolicyFile, "error", err)
	entry := store.AuditEntry{At: store.At(c.now()), Actor: actor, Action: actionPolicyFail, Subject: policySetting, Reason: printable.Text(err.Error())}
	return errors.Join(err, c.db.Write(ctx, func(q store.Queries) error { return q.Audit(entry) }))
}
