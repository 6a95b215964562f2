package hub_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"a2aregistry/internal/embed/hub"
)

const (
	commit      = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
	weightsPath = "model.safetensors"
	// configBlob is what `git hash-object` gives for the two bytes {}.
	configBlob = "9e26dfeeb6e641a33dae4961196235bdb965b21b"
)

// mockHub answers as the hub does: a small file directly, a large one by a
// redirect to storage.
type mockHub struct {
	cache   hub.Cache
	log     bytes.Buffer
	weights []byte

	mu sync.Mutex
	// downloads holds the Range header of each request to storage.
	downloads []string
	requests  int
	// storage, if set, answers in place of the storage server.
	storage func(w http.ResponseWriter, r *http.Request, attempt int)
}

func newHub(t *testing.T) *mockHub {
	h := &mockHub{weights: bytes.Repeat([]byte("0123456789"), 200_000)}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	h.cache = hub.Cache{Dir: t.TempDir(), Endpoint: server.URL + "/", Log: slog.New(slog.NewTextHandler(&h.log, nil))}
	return h
}

func (h *mockHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests++
	w.Header().Set("X-Repo-Commit", commit)
	switch strings.Replace(r.URL.Path, "/main/", "/"+commit+"/", 1) {
	case "/acme/tiny/resolve/" + commit + "/sub/config.json":
		w.Header().Set("ETag", `W/"`+configBlob+`"`)
		fmt.Fprint(w, "{}")
	case "/acme/tiny/resolve/" + commit + "/" + weightsPath:
		w.Header().Set("X-Linked-Etag", `"`+h.digest()+`"`)
		http.Redirect(w, r, "/storage", http.StatusFound)
	case "/storage":
		h.downloads = append(h.downloads, r.Header.Get("Range"))
		w.Header().Set("ETag", `"of-the-storage"`)
		if h.storage != nil {
			h.storage(w, r, len(h.downloads))
			return
		}
		h.serveWeights(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (h *mockHub) serveWeights(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(h.weights))
}

func (h *mockHub) digest() string { return fmt.Sprintf("%x", sha256.Sum256(h.weights)) }

func (h *mockHub) pinned() hub.Repository {
	return hub.Repository{Name: "acme/tiny", Revision: commit, Files: []hub.File{{Path: weightsPath, Digest: h.digest()}}}
}

func (h *mockHub) path(name string) string {
	return filepath.Join(h.cache.Dir, "acme--tiny@"+commit, name)
}

// fetch checks that the repository arrives with the right weights.
func (h *mockHub) fetch(t *testing.T, repository hub.Repository) string {
	t.Helper()
	dir, err := h.cache.Fetch(t.Context(), repository)
	if err != nil {
		t.Error(err)
	} else if got, err := os.ReadFile(filepath.Join(dir, weightsPath)); !bytes.Equal(got, h.weights) {
		t.Errorf("the cache holds %d wrong bytes: %v", len(got), err)
	}
	return dir
}

func (h *mockHub) wantDownloads(t *testing.T, ranges ...string) {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Equal(h.downloads, ranges) {
		t.Errorf("the downloads were %q, want %q", h.downloads, ranges)
	}
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
		t.Fatal(err)
	}
}

func TestConcurrentFetchesDownloadOnceAndReportProgress(t *testing.T) {
	h := newHub(t)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { h.fetch(t, h.pinned()) })
	}
	group.Wait()
	h.wantDownloads(t, "")
	if !strings.Contains(h.log.String(), "2 of 2 MB") {
		t.Errorf("the log is %s", &h.log)
	}
}

func TestACompleteCacheNeedsNoNetworkAndNoLock(t *testing.T) {
	h := newHub(t)
	write(t, h.path(weightsPath), h.weights)
	h.fetch(t, h.pinned())
	if files, _ := os.ReadDir(h.path("")); h.requests != 0 || len(files) != 1 {
		t.Errorf("it made %d requests and left %v", h.requests, files)
	}
}

func TestWhatACrashLeftIsResumedOrReplaced(t *testing.T) {
	weights := newHub(t).weights
	const partial = weightsPath + ".partial"
	for name, c := range map[string]struct {
		file      string
		content   []byte
		downloads []string
	}{
		"half a download":       {partial, weights[:1000], []string{"bytes=1000-"}},
		"a whole one, unplaced": {partial, weights, []string{"bytes=2000000-"}},
		"a damaged half":        {partial, []byte("damaged"), []string{"bytes=7-", ""}},
		"a damaged file":        {weightsPath, make([]byte, len(weights)), []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t)
			write(t, h.path(c.file), c.content)
			h.fetch(t, h.pinned())
			h.wantDownloads(t, c.downloads...)
		})
	}
}

func TestADroppedConnectionIsResumed(t *testing.T) {
	for _, honoursRange := range []bool{true, false} {
		h := newHub(t)
		h.storage = func(w http.ResponseWriter, r *http.Request, attempt int) {
			if attempt == 1 {
				w.Header().Set("Content-Length", fmt.Sprint(len(h.weights)))
				fmt.Fprint(w, string(h.weights[:5000]))
				return
			}
			if !honoursRange {
				r.Header.Del("Range")
			}
			h.serveWeights(w, r)
		}
		h.fetch(t, h.pinned())
		h.wantDownloads(t, "", "bytes=5000-")
	}
}

func TestABadDownloadNeverEntersTheCache(t *testing.T) {
	for want, storage := range map[string]func(http.ResponseWriter){
		"does not match its digest": func(w http.ResponseWriter) { fmt.Fprint(w, "other weights") },
		"403 Forbidden":             func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) },
		"limit of 2 GiB":            func(w http.ResponseWriter) { w.Header().Set("Content-Length", "9000000000") },
	} {
		h := newHub(t)
		h.storage = func(w http.ResponseWriter, _ *http.Request, _ int) { storage(w) }
		if _, err := h.cache.Fetch(t.Context(), h.pinned()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := os.Stat(h.path(weightsPath)); err == nil {
			t.Errorf("after %q the file is in place", want)
		}
		h.wantDownloads(t, "")
	}
}

func TestWaitingForAnotherProcessEndsWithTheContext(t *testing.T) {
	h := newHub(t)
	write(t, h.path(".lock"), nil)
	other := flock.New(h.path(".lock"))
	if err := other.Lock(); err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := h.cache.Fetch(ctx, h.pinned()); !errors.Is(err, context.DeadlineExceeded) || h.requests > 0 {
		t.Errorf("got %v after %d requests", err, h.requests)
	}
}

func TestAnUnpinnedRepositoryIsPinnedByItsFirstFetch(t *testing.T) {
	h := newHub(t)
	repository := hub.Repository{Name: "acme/tiny", Files: []hub.File{
		{Path: "sub/config.json"}, {Path: weightsPath}, {Path: "absent.json", Optional: true},
	}}
	dir := h.fetch(t, repository)
	if config, err := os.ReadFile(filepath.Join(dir, "sub", "config.json")); string(config) != "{}" {
		t.Errorf("got %q, %v", config, err)
	}
	h.requests = 0
	if h.fetch(t, repository); h.requests > 0 {
		t.Errorf("the second fetch made %d requests", h.requests)
	}

	repository.Name = "acme/tinny"
	if _, err := h.cache.Fetch(t.Context(), repository); err == nil || !strings.Contains(err.Error(), "check the model's name") {
		t.Errorf("got %v", err)
	}
}

func TestTheHubsRequestForAPauseIsHonoured(t *testing.T) {
	for name, value := range map[string]string{"Retry-After": "1", "RateLimit": `"resolvers";r=0;t=1`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, began := newHub(t), time.Now()
			h.storage = func(w http.ResponseWriter, r *http.Request, attempt int) {
				if attempt == 1 {
					w.Header().Set(name, value)
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
				h.serveWeights(w, r)
			}
			if h.fetch(t, h.pinned()); time.Since(began) < time.Second {
				t.Error("the hub was asked again at once")
			}
			h.wantDownloads(t, "", "")
		})
	}
}

func TestTheTokenGoesOnlyToAHubThatAsksForIt(t *testing.T) {
	storage := newHub(t)
	storage.storage = func(w http.ResponseWriter, r *http.Request, attempt int) {
		if token := r.Header.Get("Authorization"); token != "" {
			t.Errorf("the storage got %q", token)
		}
		if attempt == 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		storage.serveWeights(w, r)
	}
	gated := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer hf_secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("X-Linked-Etag", storage.digest())
		http.Redirect(w, r, storage.cache.Endpoint+"storage", http.StatusFound)
	}))
	defer gated.Close()
	cache, repository := storage.cache, hub.Repository{Name: "acme/tiny", Files: []hub.File{{Path: weightsPath}}}
	cache.Endpoint = gated.URL
	if _, err := cache.Fetch(t.Context(), repository); !strings.Contains(fmt.Sprint(err), "HF_TOKEN") {
		t.Errorf("without a token: %v", err)
	}
	cache.Token = "hf_secret"
	if _, err := cache.Fetch(t.Context(), repository); err == nil {
		t.Error("the storage's own refusal was not reported")
	}
	if _, err := cache.Fetch(t.Context(), repository); err != nil {
		t.Error(err)
	}
}
