package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"a2aregistry/api/rest"
	"a2aregistry/catalog"
	"a2aregistry/credential"
	"a2aregistry/index"
	"a2aregistry/internal/datadir"
	"a2aregistry/internal/seal"
	"a2aregistry/policy"
	"a2aregistry/store"
)

const (
	// lowDisk is what a few of the largest messages take, with their replies.
	lowDisk = 512 << 20
	// Automatic renewal starts a month before the end, so this means it is failing.
	certificateNotice = 14 * 24 * time.Hour
)

// Finding is the result of one check by [Diagnose].
type Finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// doctor examines a registry's settings and data, and changes nothing.
type doctor struct {
	Config
	listen string
	status func(context.Context) (rest.RegistryStatus, error)
	source *store.Source
}

// Diagnose checks what a registry with these settings depends on. If one is
// running on the data folder, status is called to ask it about its index.
func Diagnose(ctx context.Context, config Config, listen string, status func(context.Context) (rest.RegistryStatus, error)) []Finding {
	d := &doctor{Config: config, listen: listen, status: status}
	var findings []Finding
	for _, check := range []struct {
		name string
		run  func(context.Context) (string, error)
	}{
		{"settings", d.settings}, {"policy", d.policy}, {"certificate", d.certificate}, {"data folder", d.folder},
		{"database", d.database}, {"keys", d.keys}, {"index", d.index},
	} {
		detail, err := check.run(ctx)
		if err != nil {
			detail = err.Error()
		}
		findings = append(findings, Finding{check.name, err == nil, detail})
	}
	if d.source != nil {
		d.source.Close()
	}
	return findings
}

func (d *doctor) settings(context.Context) (string, error) {
	address, err := net.ResolveTCPAddr("tcp", d.listen)
	if err != nil {
		return "", fmt.Errorf("--listen: %w", err)
	}
	if address.IP == nil {
		address.IP = net.IPv4zero
	}
	public, err := d.publicURL(address)
	_, oidcErr := d.openOIDC()
	roots, rootsErr := d.roots()
	_, webhookErr := d.openWebhookGuard(roots)
	return "callers reach it at " + public, errors.Join(err, d.check(), oidcErr, rootsErr, webhookErr)
}

func (d *doctor) policy(context.Context) (string, error) {
	if d.PolicyFile == "" {
		return "no --policy file", nil
	}
	text, err := catalog.ReadPolicy(d.PolicyFile)
	if err == nil {
		_, err = policy.Parse(text)
	}
	return d.PolicyFile + " is valid", err
}

func (d *doctor) certificate(context.Context) (string, error) {
	if d.TLSCert == "" {
		return "none; beyond this machine, serve it behind a proxy that has TLS", nil
	}
	pair, err := tls.LoadX509KeyPair(d.TLSCert, d.TLSKey)
	if err != nil {
		return "", fmt.Errorf("check --tls-cert and --tls-key: %w", err)
	}
	ends := pair.Leaf.NotAfter
	if time.Until(ends) < certificateNotice {
		return "", fmt.Errorf("it is valid only until %s; renew it", ends.Format(time.DateOnly))
	}
	return "valid until " + ends.Format(time.DateOnly), nil
}

func (d *doctor) folder(context.Context) (string, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(d.Data, &disk); errors.Is(err, os.ErrNotExist) {
		return d.Data + " will be made at the first start", nil
	} else if err != nil {
		return "", err
	}
	if err := unix.Access(d.Data, unix.W_OK); err != nil {
		return "", fmt.Errorf("%s: %w; run as its owner", d.Data, err)
	}
	free := disk.Bavail * uint64(disk.Bsize)
	if free < lowDisk {
		return "", fmt.Errorf("only %d MiB are free; make room, or lower --task-retention", free>>20)
	}
	for _, name := range []string{store.FileName, string(secretFile), string(datadir.AdminToken)} {
		path := filepath.Join(d.Data, name)
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			return "", fmt.Errorf("others may read %s; run chmod 600 on it", path)
		}
	}
	return fmt.Sprintf("%s has %d MiB free", d.Data, free>>20), nil
}

func (d *doctor) database(ctx context.Context) (detail string, err error) {
	d.source, err = store.Attach(ctx, d.Config.database())
	if errors.Is(err, store.ErrNoDatabase) {
		return "none yet; the first start makes it", nil
	}
	if err != nil {
		return "", err
	}
	if err := d.source.Check(ctx); err != nil {
		return "", fmt.Errorf("it is damaged (%w); restore a backup into a new folder", err)
	}
	format, outdated := d.source.Format()
	if outdated {
		return "format " + format + "; the next start migrates it, so take a backup first", nil
	}
	return "format " + format, nil
}

func (d *doctor) keys(ctx context.Context) (string, error) {
	if d.source == nil {
		return "not checked without a database", nil
	}
	saved, err := secretFile.Read(d.Data)
	secret := cmp.Or(d.Secret, saved)
	if secret == "" {
		return "", errors.Join(err, errors.New("the sealing secret is missing; set REGISTRY_SECRET to the one that the registry ran with"))
	}
	if err := checkSecret(ctx, d.source, secret, d.EarlierSecrets...); err != nil {
		return "", err
	}
	box, err := seal.New(secret, d.EarlierSecrets...)
	if err != nil {
		return "", err
	}
	stored, err := credential.Check(d.source.Read(ctx), box)
	return fmt.Sprintf("the secret opens the signing key and every credential (%d)", stored), err
}

func (d *doctor) index(ctx context.Context) (string, error) {
	if !d.running() {
		if problem := index.Check(filepath.Join(d.Data, index.DirName)); problem != nil {
			return fmt.Sprintf("the next start builds it from the database (%v)", problem), nil
		}
		return "intact", nil
	}
	status, err := d.status(ctx)
	switch {
	case err != nil:
		return "", fmt.Errorf("a registry runs on this folder, but asking it failed: %w", err)
	case status.Semantic == index.Failed:
		return "", fmt.Errorf("search goes by keyword only, since the model did not load: %s; check --embedding, or set it to off", status.Problem)
	}
	return fmt.Sprintf("%d of %d skills still to index; search by meaning is %s", status.Indexing, status.Skills, status.Semantic), nil
}

func (d *doctor) running() bool {
	lock := flock.New(filepath.Join(d.Data, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	locked, err := lock.TryRLock()
	return err == nil && !locked
}
