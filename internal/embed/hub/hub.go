// Package hub keeps checked copies of files from the Hugging Face Hub. A file
// appears in the cache whole or not at all, an interrupted download resumes, and
// processes that share a cache take turns.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	defaultEndpoint = "https://huggingface.co"
	// manifestFile records what an unpinned repository resolved to.
	manifestFile = "manifest.json"
	lockPoll     = 200 * time.Millisecond
)

// Repository is a set of files in a model's repository.
type Repository struct {
	// Name has the form owner/name.
	Name string
	// Revision is a commit. Without one, the first Fetch pins the cache to the
	// main branch as it is then, and takes each file's digest from the hub.
	Revision string
	Files    []File
}

// File is one file of a Repository.
type File struct {
	Path string
	// Digest is a SHA-256 or, for a small file, a Git blob id, in hexadecimal.
	Digest string
	// Optional lets a repository without a Revision lack the file.
	Optional bool `json:"-"`
}

// Cache is a folder of downloads.
type Cache struct {
	Dir string
	// Endpoint is the hub or a mirror of it. Empty means huggingface.co.
	Endpoint string
	// Token is for a model that is private or gated, or a hub that limits anonymous use.
	Token string
	Log   *slog.Logger
}

// Fetch returns a folder in which each of the repository's files has its digest.
// It uses the network only for files that are missing or damaged, and does not
// write to a cache that is complete.
func (c Cache) Fetch(ctx context.Context, repository Repository) (string, error) {
	dir := filepath.Join(c.Dir, strings.ReplaceAll(repository.Name, "/", "--"))
	if repository.Revision != "" {
		dir += "@" + repository.Revision
	}
	if pinned, ok := pin(dir, repository); ok && len(missing(dir, pinned)) == 0 {
		return dir, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	defer lock.Close()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		c.Log.Info("waiting for another process to download the embedding model", "model", repository.Name)
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	pinned, ok := pin(dir, repository)
	if !ok {
		if pinned, err = c.resolve(ctx, dir, repository); err != nil {
			return "", err
		}
	}
	for _, file := range missing(dir, pinned) {
		d := download{client: &http.Client{Transport: c.transport()}, url: c.url(pinned, file), path: filepath.Join(dir, file.Path), digest: file.Digest,
			log: c.Log.With("model", pinned.Name, "file", file.Path)}
		if err := c.patiently(ctx, func() error { return d.run(ctx) }); err != nil {
			return "", fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	return dir, nil
}

// pin returns the repository with a revision and digests, if they are known.
func pin(dir string, repository Repository) (Repository, bool) {
	if repository.Revision != "" {
		return repository, true
	}
	var pinned Repository
	raw, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if err != nil || json.Unmarshal(raw, &pinned) != nil || pinned.Revision == "" {
		return repository, false
	}
	return pinned, true
}

func missing(dir string, repository Repository) []File {
	return slices.DeleteFunc(slices.Clone(repository.Files), func(file File) bool {
		return verify(filepath.Join(dir, file.Path), file.Digest) == nil
	})
}

func (c Cache) transport() tokenTransport {
	return tokenTransport{cmp.Or(c.Endpoint, defaultEndpoint), c.Token}
}

func (c Cache) url(repository Repository, file File) string {
	return strings.Join([]string{
		strings.TrimRight(cmp.Or(c.Endpoint, defaultEndpoint), "/"),
		repository.Name, "resolve", cmp.Or(repository.Revision, "main"), file.Path,
	}, "/")
}

// resolve asks the hub for the current commit and its files' digests.
func (c Cache) resolve(ctx context.Context, dir string, repository Repository) (Repository, error) {
	pinned := Repository{Name: repository.Name}
	for _, file := range repository.Files {
		var header http.Header
		err := c.patiently(ctx, func() (err error) {
			header, err = c.describe(ctx, c.url(pinned, file))
			return err
		})
		if refusal, ok := errors.AsType[statusError](err); ok && refusal.status == http.StatusNotFound && file.Optional {
			continue
		}
		if err != nil {
			return pinned, fmt.Errorf("%s: %w", file.Path, err)
		}
		pinned.Revision = cmp.Or(pinned.Revision, header.Get("X-Repo-Commit"))
		file.Digest = strings.Trim(strings.TrimPrefix(cmp.Or(header.Get("X-Linked-Etag"), header.Get("ETag")), "W/"), `"`)
		if pinned.Revision == "" || len(file.Digest) != sha256Digits && len(file.Digest) != gitDigits {
			return pinned, fmt.Errorf("%s: the hub gave no commit or digest to check it by", file.Path)
		}
		pinned.Files = append(pinned.Files, file)
	}
	raw, err := json.MarshalIndent(pinned, "", "  ")
	if err != nil {
		return pinned, err
	}
	// A torn manifest does not parse, and is then made again.
	return pinned, os.WriteFile(filepath.Join(dir, manifestFile), raw, 0o644)
}

// describe returns the hub's headers for a file. It stops at the redirect that
// carries them, since the storage behind it has ETags of its own.
func (c Cache) describe(ctx context.Context, url string) (http.Header, error) {
	const maxRedirects = 10
	client := http.Client{Transport: c.transport(), Timeout: stallTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.Response.Header.Get("X-Linked-Etag") != "" || len(via) >= maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return nil, refusalOf(response)
	}
	return response.Header, nil
}
