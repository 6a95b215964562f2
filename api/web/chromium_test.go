package web_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"a2aregistry/internal/testkit"
)

// browser is a headless Chromium. Its test fails if a page asks another site for
// anything, breaks the content security policy, or throws.
type browser struct {
	t    *testing.T
	ctx  context.Context
	site string
	axe  string
}

func startBrowser(t *testing.T, r *testkit.Registry) *browser {
	t.Helper()
	axe, err := os.ReadFile(os.Getenv("AXE_SCRIPT"))
	if err != nil {
		t.Fatalf("AXE_SCRIPT must name axe.min.js, as .ci/browser has it: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, expire := context.WithTimeout(context.Background(), 15*time.Minute) // only so that a broken test ends
	ctx, release := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var watchers sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		release()
		expire()
		watchers.Wait()
	})
	b := &browser{t, ctx, r.URL, string(axe)}
	b.do(chromedp.Navigate("about:blank"))
	requests, console := chromedp.Events(ctx, network.RequestWillBeSent), chromedp.Console(ctx)
	watchers.Go(func() {
		for sent, err := range requests {
			// The browser draws some of its own controls from data: addresses.
			if address := sent.Request; err == nil && !strings.HasPrefix(address.URL, r.URL+"/") && !strings.HasPrefix(address.URL, "data:") {
				t.Errorf("%s asked for %s", sent.DocumentURL, address.URL)
			}
		}
	})
	watchers.Go(func() {
		for message, err := range console {
			if err == nil && (message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy")) {
				t.Errorf("the console says: %s", message.Text)
			}
		}
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testkit.Must(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b *browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	testkit.Must(b.t, err)
	return value
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.site + path))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// follow clicks a link or button, and waits for the page that it leads to.
func (b *browser) follow(selector string) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(selector)))
	testkit.Must(b.t, err)
}

// see waits, without reloading, until the page shows some words.
func (b *browser) see(words string) {
	b.t.Helper()
	testkit.Eventually(b.t, "the page shows "+words, func() bool {
		return strings.Contains(evaluate[string](b, "document.body.innerText"), words)
	})
}

// faults lists what axe-core finds, however minor, and what else looks wrong.
func (b *browser) faults() []string {
	b.t.Helper()
	if !evaluate[bool](b, `"axe" in window`) {
		evaluate[bool](b, b.axe+";true")
	}
	return evaluate[[]string](b, `axe.run({preload: false, resultTypes: ["violations"]}).then(found => [
		...found.violations.map(v => v.impact + " " + v.id + " at " + v.nodes[0].html),
		...(document.documentElement.scrollWidth > innerWidth ? ["it scrolls sideways"] : []),
		...(document.querySelector("#injected") ? ["a stranger's markup became an element"] : []),
	])`)
}

// inspect checks the page in a light desktop window and on a dark phone.
func (b *browser) inspect(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "dark", 375, 740}, {"desktop", "light", 1280, 800}} {
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		testkit.Must(b.t, err)
		for _, fault := range b.faults() {
			b.t.Errorf("%s, %s: %s", name, screen.name, fault)
		}
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			testkit.Must(b.t, err)
			testkit.Must(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%s.png", name, screen.name)), picture, 0o600))
		}
	}
}
