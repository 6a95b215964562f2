package mcp

import (
	"fmt"
	"sync"
	"time"

	"a2aregistry/internal/printable"
	"a2aregistry/wire"
)

// progressInterval is well under the silence after which clients and load
// balancers give up on a call.
const progressInterval = 10 * time.Second

// progress tells a client of each change of status, and repeats the last one
// after a silence. A nil one tells nobody.
type progress struct {
	notify func(step int, message string)

	mu      sync.Mutex
	timer   *time.Timer // nil once stopped
	step    int
	message string
}

func startProgress(notify func(step int, message string)) *progress {
	p := &progress{notify: notify, message: "Waiting for the agent."}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(progressInterval, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.send()
	})
	return p
}

func (p *progress) report(task *wire.Task) {
	if p == nil {
		return
	}
	message := fmt.Sprintf("Task %s is %s.", task.ID, task.Status.State.Short())
	if said := textOf(task.Status.Message); said != "" {
		message += fmt.Sprintf(" The agent says: %q", printable.Clip(said, maxBriefBytes))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if message != p.message {
		p.message = message
		p.send()
	}
}

func (p *progress) send() {
	if p.timer != nil {
		p.step++
		p.notify(p.step, p.message)
		p.timer.Reset(progressInterval)
	}
}

// stop returns once nothing more will be sent. It may be called again.
func (p *progress) stop() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}
