package ledger

import (
	"context"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"a2aregistry/internal/period"
)

const (
	// maxInbox is how many bytes of entries wait in memory for one slow reader.
	// Past it the reader goes to the database, and holds up nobody.
	maxInbox = 1 << 20
	// sweepInterval bounds the delay when another replica's notice is missed.
	sweepInterval = 5 * time.Second
)

// Watch reads a log as it grows, wherever its holder is. One goroutine uses it.
type Watch struct {
	ledger *Ledger
	id     string
	wake   chan struct{}

	mu sync.Mutex
	// after numbers the last entry returned, and end the last there will be.
	after, end int64
	inbox      []Entry
	inboxSize  int
	// stale says that the database may have entries that the inbox lacks.
	stale bool
}

// Watch returns the entries of a task after the given one. Close it.
func (l *Ledger) Watch(id string, after int64) *Watch {
	return l.watch(id, after, true)
}

// Watch returns the entries after the request that began the task. Called
// before the first Append, it has no need to read the database.
func (s *Lease) Watch() *Watch {
	return s.ledger.watch(s.id, 0, s.Row.Seq > 0)
}

func (l *Ledger) watch(id string, after int64, stale bool) *Watch {
	w := &Watch{ledger: l, id: id, wake: make(chan struct{}, 1), after: after, end: math.MaxInt64, stale: stale}
	l.watchers.add(w)
	return w
}

// Close stops the watch.
func (w *Watch) Close() { w.ledger.watchers.remove(w) }

// Next waits for entries and returns those that are ready. It returns [io.EOF]
// after the log's last, and store.ErrNotFound if the task was deleted. After
// any other error it can be called again.
func (w *Watch) Next(ctx context.Context) ([]Entry, error) {
	for {
		w.mu.Lock()
		entries, after, stale, ended := w.inbox, w.after, w.stale, w.after >= w.end
		w.inbox, w.inboxSize, w.stale = nil, 0, false
		w.mu.Unlock()
		if ended {
			return nil, io.EOF
		}
		for len(entries) > 0 && entries[0].Seq <= after {
			entries = entries[1:]
		}
		if stale || len(entries) > 0 && entries[0].Seq > after+1 {
			var err error
			if entries, err = w.read(ctx, after); err != nil {
				w.expire()
				return nil, err
			}
			stale = true
		}
		if len(entries) > 0 {
			w.mu.Lock()
			w.after = entries[len(entries)-1].Seq
			w.mu.Unlock()
			return entries, nil
		}
		if stale {
			continue // the read may have found the end
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Behind reports whether more entries are known or suspected to be ready.
func (w *Watch) Behind() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stale || len(w.inbox) > 0 && w.inbox[len(w.inbox)-1].Seq > w.after
}

func (w *Watch) read(ctx context.Context, after int64) ([]Entry, error) {
	task, err := w.ledger.db.Read(ctx).Task(w.id)
	if err != nil {
		return nil, err
	}
	entries, err := w.ledger.Read(ctx, &task, after, task.Seq)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if ended(task.State) {
		w.end = task.Seq
	}
	if len(entries) > 0 && entries[len(entries)-1].Seq < task.Seq {
		w.stale = true
	}
	return entries, nil
}

func (w *Watch) deliver(c *commit) {
	w.mu.Lock()
	switch n := len(w.inbox); {
	case n == 0:
		w.inbox, w.inboxSize = slices.Clip(c.entries), c.text.size
	case w.inboxSize < maxInbox && w.inbox[n-1].Seq+1 == c.entries[0].Seq:
		w.inbox, w.inboxSize = append(w.inbox, c.entries...), w.inboxSize+c.text.size
	default:
		w.inbox, w.inboxSize, w.stale = nil, 0, true
	}
	if ended(c.progress.State) {
		w.end = c.progress.Seq
	}
	w.mu.Unlock()
	signal(w.wake)
}

func (w *Watch) expire() {
	w.mu.Lock()
	w.stale = true
	w.mu.Unlock()
	signal(w.wake)
}

func (w *Watch) position() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.after
}

// watchers holds the open watches by task.
type watchers struct {
	mu     sync.Mutex
	byTask map[string][]*Watch
}

func (ws *watchers) add(w *Watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byTask == nil {
		ws.byTask = map[string][]*Watch{}
	}
	ws.byTask[w.id] = append(ws.byTask[w.id], w)
}

func (ws *watchers) remove(w *Watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if others := slices.DeleteFunc(ws.byTask[w.id], func(other *Watch) bool { return other == w }); len(others) > 0 {
		ws.byTask[w.id] = others
	} else {
		delete(ws.byTask, w.id)
	}
}

func (ws *watchers) each(id string, do func(*Watch)) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byTask[id] {
		do(w)
	}
}

func (ws *watchers) publish(id string, c *commit) { ws.each(id, func(w *Watch) { w.deliver(c) }) }

func (ws *watchers) expire(id string) { ws.each(id, (*Watch).expire) }

func (ws *watchers) tasks() []string {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.Collect(maps.Keys(ws.byTask))
}

// listen wakes the watchers of logs that other replicas add to.
func (l *Ledger) listen(ctx context.Context) {
	for {
		err := l.db.ListenForTasks(ctx, l.watchers.expire)
		if !period.Sleep(ctx, retryInterval) {
			return
		}
		l.log.Debug("listening again for other replicas' tasks", "error", err)
	}
}

// sweep wakes the watchers that a missed notice left behind.
func (l *Ledger) sweep(ctx context.Context) {
	for period.Sleep(ctx, sweepInterval) {
		ids := l.watchers.tasks()
		seqs, err := l.db.Read(ctx).TaskSeqs(ids)
		if err != nil {
			continue // the store reports an outage
		}
		for _, id := range ids {
			seq, exists := seqs[id]
			l.watchers.each(id, func(w *Watch) {
				if !exists || w.position() < seq {
					w.expire()
				}
			})
		}
	}
}
