package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"a2aregistry/internal/printable"
)

const (
	// Quick work shows nothing, since the first frame comes after one interval.
	spinnerInterval = 150 * time.Millisecond
	// A log gets a line often enough to show life without filling up.
	progressLogInterval = 5 * time.Second
)

// progress shows on standard error that long work is going on.
type progress struct {
	status atomic.Pointer[string]
	// stop removes the display. Call it before printing anything else.
	stop func()
}

// progress starts a spinner on a terminal, and elsewhere an occasional line.
func (a *app) progress(format string, args ...any) *progress {
	width := terminalWidth(a.stderr)
	interval := progressLogInterval
	if width > 0 {
		interval = spinnerInterval
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	p := &progress{stop: sync.OnceFunc(func() { close(stopping); <-stopped })}
	p.update(format, args...)
	go func() {
		defer close(stopped)
		const clearLine = "\r\x1b[K"
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for frame := 0; ; frame++ {
			select {
			case <-stopping:
				if width > 0 && frame > 0 {
					fmt.Fprint(a.stderr, clearLine)
				}
				return
			case <-ticker.C:
			}
			if width > 0 {
				fmt.Fprintf(a.stderr, "%s%c %s", clearLine, frames[frame%len(frames)], printable.Truncate(*p.status.Load(), width-3))
			} else {
				fmt.Fprintln(a.stderr, *p.status.Load())
			}
		}
	}()
	return p
}

// update changes what is shown. Any goroutine may call it.
func (p *progress) update(format string, args ...any) {
	p.status.Store(new(fmt.Sprintf(format, safe(args)...)))
}
