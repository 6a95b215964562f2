package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"a2aregistry/internal/printable"
	"a2aregistry/policy"
	"a2aregistry/store"
)

// policyFile is what this replica knows about its policy file.
type policyFile struct {
	mu sync.Mutex
	// polled is the digest that the last poll saw, and tried the last loaded or refused.
	polled, tried string
	problem       error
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
