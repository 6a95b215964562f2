//go:build linux

package faults

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
)

const catalogPath = "/.well-known/ard.json"

// site answers a path with a document of the size that is being tried, and
// reports whether it did.
type site func(w http.ResponseWriter, r *http.Request, size int) bool

// crawling returns a trial that crawls a new domain, and then crawls it again.
// Other paths have a signed card and its keys. The agent must outlive a refusal.
func (c *capped) crawling(answer site) func(int) error {
	return c.crawlingOver(testkit.NewPublisher(c.t, "Echo", "Repeat a message"), answer)
}

func (c *capped) crawlingOver(publisher *testkit.Publisher, answer site) func(int) error {
	t := c.t
	var size atomic.Int64
	var domain rest.DomainDetail
	origin := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); !answer(w, r, int(size.Load())) {
			publisher.Config.Handler.ServeHTTP(w, r)
		}
	})
	return func(n int) error {
		size.Store(int64(n))
		before := domain.Agents
		path, body := "/v1/domains", any(map[string]any{"domain": origin, "approve": true})
		if domain.ID != "" {
			path, body = client.Path("/v1/domains/%s/refresh", domain.ID), nil
		}
		domain = rest.DomainDetail{}
		testkit.Must(t, c.Admin.Post(t.Context(), path+"?wait=true", body, &domain))
		if len(before) > 0 && (len(domain.Agents) == 0 || domain.Agents[0].State != before[0].State || domain.Agents[0].Revision != before[0].Revision) {
			t.Errorf("a refusal changed the agent %s", before[0].ID)
		}
		var fetches rest.FetchList
		testkit.Must(t, c.Admin.Get(t.Context(), client.Path("/v1/domains/%s/fetches", domain.ID), &fetches))
		if len(fetches.Fetches) > 0 && fetches.Fetches[0].Problem {
			return errors.New(fetches.Fetches[0].Detail)
		}
		return nil
	}
}

// at serves one document.
func at(path string, document func(r *http.Request, size int) io.Reader) site {
	return func(w http.ResponseWriter, r *http.Request, size int) bool {
		if r.URL.Path == path {
			_, _ = io.Copy(w, document(r, size)) // the registry hangs up on a long one
		}
		return r.URL.Path == path
	}
}

func cardWith(r *http.Request, members string) string {
	card := `{"name":"Limited","description":"Try a limit",` + members
	if !strings.Contains(members, `"skills"`) {
		card += `,"skills":[{"id":"try","name":"Try"}]`
	}
	return strings.ReplaceAll(card+`,"url":"ORIGIN/rpc"}`, "ORIGIN", "http://"+r.Host)
}

func TestLimitsOnWhatIsCrawled(t *testing.T) {
	c := startCapped(t)
	text := func(path string, document func(*http.Request, int) string) func(int) error {
		return c.crawling(at(path, func(r *http.Request, n int) io.Reader { return strings.NewReader(document(r, n)) }))
	}
	card := func(members func(int) string) func(int) error {
		return text(testkit.CardPath, func(r *http.Request, n int) string { return cardWith(r, members(n)) })
	}
	signed := testkit.NewPublisher(t, "Echo", "Repeat a message")
	key := string(signed.Signer.KeySet().JSON())
	key = key[strings.Index(key, "[")+1 : strings.LastIndex(key, "]")]
	entry := func(r *http.Request, kind, path string) string {
		return fmt.Sprintf(`{"type":"application/%s+json","url":"http://%s%s"}`, kind, r.Host, path)
	}
	c.tryAll([]limit{
		{"card bytes", mib, 10 << 30, "limit of 1 MiB", c.crawling(at(testkit.CardPath, func(r *http.Request, n int) io.Reader { return padded(n, cardWith(r, `"version":"1"`)) }))},
		{"card depth", 63, 400_000, "limit of 64", card(func(n int) string { return `"deep":` + nested(n) })},
		{"member name bytes", 1024, 900_000, "limit of 1024", card(func(n int) string { return `"` + filler(n) + `":1` })},
		{"skills", 2000, 30_000, "limit is 2000", card(func(n int) string { return `"skills":[` + list(n, `{"id":"s#","name":"S"}`) + `]` })},
		{"endpoints", 99, 10_000, "limit is 100", card(func(n int) string {
			return `"additionalInterfaces":[` + list(n, `{"url":"ORIGIN/#","transport":"JSONRPC"}`) + `]`
		})},
		{"security schemes", 100, 10_000, "limit is 100", card(func(n int) string {
			return `"securitySchemes":{` + list(n, `"s#":{"type":"http","scheme":"bearer"}`) + `}`
		})},
		{"modes", 100, 50_000, "limit is 100", card(func(n int) string { return `"defaultInputModes":[` + list(n, `"text/x#"`) + `]` })},
		{"key set bytes", 512 * kib, 10 << 30, "524288 bytes", c.crawling(func(w http.ResponseWriter, r *http.Request, n int) bool {
			if r.URL.Path == testkit.KeysPath {
				_, _ = io.Copy(w, padded(n-kib, "")) // the keys follow
			}
			return false
		})},
		{"keys", 100, 1500, "limit is 100", c.crawlingOver(signed, at(testkit.KeysPath, func(_ *http.Request, n int) io.Reader {
			return strings.NewReader(`{"keys":[` + list(n, key) + `]}`)
		}))},
		{"linked schema bytes", 255 * kib, 10 << 30, "limit", c.crawling(func(w http.ResponseWriter, r *http.Request, n int) bool {
			skills := fmt.Sprintf(`"skills":[{"id":"s","name":"S","inputSchema":{"$ref":"ORIGIN/schema.json?%d"}}]`, n)
			return at("/schema.json", func(*http.Request, int) io.Reader { return padded(n, `{"type":"object"}`) })(w, r, n) ||
				at(testkit.CardPath, func(*http.Request, int) io.Reader { return strings.NewReader(cardWith(r, skills)) })(w, r, n)
		})},
		{"catalog bytes", 64 * mib, 10 << 30, "limit of 64 MiB", c.crawling(at(catalogPath, func(_ *http.Request, n int) io.Reader { return padded(n, `{"entries":[]}`) }))},
		{"catalog entries", 50_000, 500_000, "limit of 50000", text(catalogPath, func(r *http.Request, n int) string {
			return `{"entries":[` + list(n, entry(r, "a2a-agent-card", testkit.CardPath)) + `]}`
		})},
		{"catalogs", 99, 10_000, "limit of 100", text(catalogPath, func(r *http.Request, n int) string {
			if r.URL.RawQuery != "" {
				n = 0
			}
			return `{"entries":[` + list(n, entry(r, "ai-catalog", catalogPath+"?#")) + `]}`
		})},
		{"redirects", 5, 1000, "more than 5", c.crawling(func(w http.ResponseWriter, r *http.Request, n int) bool {
			moved := r.URL.Path == testkit.CardPath && len(r.URL.RawQuery) < n
			if moved {
				http.Redirect(w, r, r.URL.Path+"?x"+r.URL.RawQuery, http.StatusFound)
			}
			return moved
		})},
		{"URL bytes", 1900, 500_000, "2000", func(n int) error {
			return c.post("/v1/domains", map[string]string{"domain": serve(t, http.NotFound) + "/" + filler(n) + ".json"})
		}},
	})
}

// TestTenTimesTheWorkCostsAboutTenTimes allows two and a half times that, which
// a cost that grows with the square of the size is far beyond.
func TestTenTimesTheWorkCostsAboutTenTimes(t *testing.T) {
	for _, job := range []struct {
		name  string
		usual int
		do    func(c *capped, size int) error
	}{
		{"agents in a catalog", 500, func(c *capped, size int) error {
			return c.crawling(func(w http.ResponseWriter, r *http.Request, n int) bool {
				if r.URL.Path == catalogPath {
					fmt.Fprintf(w, `{"entries":[%s]}`, list(n, `{"type":"application/a2a-agent-card+json","url":"http://`+r.Host+`/cards/#"}`))
				} else if id, isCard := strings.CutPrefix(r.URL.Path, "/cards/"); isCard {
					fmt.Fprint(w, strings.Replace(cardWith(r, `"version":"1"`), "Limited", "Agent "+id, 1))
				} else {
					return false
				}
				return true
			})(size)
		}},
		{"KiB in a message", 3000, func(c *capped, size int) error {
			return c.send(rest.DelegateRequest{Agent: c.bareAgent(), Text: filler(size * kib)})
		}},
		{"tasks", 100, func(c *capped, size int) (err error) {
			for range size {
				err = errors.Join(err, c.send(rest.DelegateRequest{Text: "hello"}))
			}
			return err
		}},
	} {
		var cpu [2]float64
		var memory [2]int64
		for i, size := range []int{job.usual, 10 * job.usual} {
			c := startCapped(t)
			before := must(c.Usage())
			testkit.Must(t, job.do(c, size))
			after := must(c.Usage())
			cpu[i], memory[i] = after.CPUSeconds-before.CPUSeconds, (after.PeakMemory-before.PeakMemory)/mib
			c.kill()
		}
		t.Logf("%5d and %5d %s: %.2f and %.2f s of CPU, %d and %d MiB more", job.usual, 10*job.usual, job.name, cpu[0], cpu[1], memory[0], memory[1])
		// Figures below these floors are mostly noise.
		if cpu[1] > 25*max(cpu[0], 0.05) || memory[1] > 25*max(memory[0], 8) {
			t.Errorf("%s: the cost grows faster than the work", job.name)
		}
	}
}
