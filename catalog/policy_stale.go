package catalog

import (
	"context"
	"errors"
	"slices"

	"a2aregistry/internal/datadir"
	"a2aregistry/store"
)

// maxReplaced is how far back an old policy file is recognised: years of daily edits.
const maxReplaced = 1000

var (
	errStaleFile  = errors.New("another replica has replaced the policy in this file, and its policy stays in force; update the file, or go back to it with `registry policy reload`")
	errMaybeStale = errors.New("it holds a policy that the replicas have since replaced; start with the current one, which `registry policy show` prints, or change a comment in the file to go back on purpose")
)

// replacedBy lists the policies that came before, once the text has replaced this one.
func (p storedPolicy) replacedBy(text []byte) []string {
	if p.Text == nil {
		return nil
	}
	next := digest(text)
	replaced := slices.DeleteFunc(append(p.Replaced, digest(p.Text)), func(other string) bool { return other == next })
	return replaced[max(0, len(replaced)-maxReplaced):]
}

// checkStale keeps a starting replica from putting a replaced policy back in
// force by accident. A file that changed since this replica last loaded one was
// put back on purpose. With a new data folder there is no telling.
func (c *Catalog) checkStale(ctx context.Context, text []byte) error {
	if !c.db.Shared() {
		return nil
	}
	stored, err := readStoredPolicy(c.db.Read(ctx))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if !slices.Contains(stored.Replaced, digest(text)) {
		return nil
	}
	switch last, err := datadir.Policy.Read(c.cfg.DataDir); {
	case err != nil:
		return err
	case last == "":
		return errMaybeStale
	case last == digest(text):
		return errStaleFile
	}
	return nil
}

// storePolicyFile puts the file's text in force, and notes that in the data folder.
func (c *Catalog) storePolicyFile(ctx context.Context, actor string, text []byte) error {
	if err := c.storePolicy(ctx, actor, c.cfg.PolicyFile, text); err != nil || !c.db.Shared() {
		return err
	}
	// On a full disk, no note is safer than the last one.
	if err := errors.Join(datadir.Policy.Remove(c.cfg.DataDir), datadir.Policy.Write(c.cfg.DataDir, digest(text))); err != nil {
		c.log.Warn("cannot note which policy file this replica loaded", "error", err)
	}
	return nil
}
