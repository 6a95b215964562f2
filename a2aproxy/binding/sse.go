package binding

import (
	"bufio"
	"bytes"
	"net/http"
	"strings"
	"sync"
	"time"

	"a2aregistry/wire"
)

// stream answers with server-sent events, or with err if that is set.
func (s *Server) stream(w http.ResponseWriter, r *http.Request, f format, call *wire.Call, request wire.Request, err error) {
	out := &eventWriter{w: w, format: f, interval: s.heartbeat}
	if err == nil {
		out.startHeartbeat()
		defer out.stopHeartbeat() // in case of a panic
		err = s.pump(r.Context(), call, request, func(events []wire.Event) error { return out.send(call, events) })
		out.stopHeartbeat()
	}
	if err == nil {
		out.open()
		return
	}
	failure := s.public(r.Context(), err)
	// 0.3 clients that ask for a stream can read nothing else with a 200.
	wantsEvent := f.version == wire.V03 && f.status(failure) == http.StatusOK && strings.Contains(r.Header.Get("Accept"), eventStream)
	if !out.opened && !wantsEvent {
		f.writeError(w, failure)
		return
	}
	_ = out.write(func(b *bufio.Writer) { out.event(b, "", f.wrapError(failure)) }) // there is no one else to tell
}

const eventStream = "text/event-stream"

// eventWriter writes one stream. An idle one holds no buffer and no goroutine
// beside its request's.
type eventWriter struct {
	w        http.ResponseWriter
	format   format
	interval time.Duration

	mu        sync.Mutex // the heartbeat writes from a timer
	heartbeat *time.Timer
	opened    bool
}

// batches holds buffers in which many small events become one write.
var batches = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 32<<10) }}

func (e *eventWriter) startHeartbeat() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.heartbeat = time.AfterFunc(e.interval, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.heartbeat != nil {
			// A client that has gone ends the request's context.
			_ = e.write(func(b *bufio.Writer) { _, _ = b.WriteString(": keep-alive\n\n") })
		}
	})
}

func (e *eventWriter) stopHeartbeat() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.heartbeat != nil {
		e.heartbeat.Stop()
		e.heartbeat = nil
	}
}

func (e *eventWriter) open() {
	if e.opened {
		return
	}
	e.opened = true
	header := e.w.Header()
	header.Set("Content-Type", eventStream)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no") // or nginx holds events back
	e.w.WriteHeader(http.StatusOK)
}

func (e *eventWriter) send(call *wire.Call, events []wire.Event) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.opened {
		e.format.version.SetExtensions(e.w.Header(), call.Activated)
	}
	return e.write(func(b *bufio.Writer) {
		for i := range events {
			e.event(b, events[i].ID, e.format.wrap(&events[i]))
		}
	})
}

// write sends at once what fill writes.
func (e *eventWriter) write(fill func(*bufio.Writer)) error {
	e.open()
	b := batches.Get().(*bufio.Writer)
	b.Reset(e.w)
	fill(b)
	err := b.Flush()
	b.Reset(nil)
	batches.Put(b)
	if err != nil {
		return err
	}
	if e.heartbeat != nil {
		defer e.heartbeat.Reset(e.interval)
	}
	return http.NewResponseController(e.w).Flush()
}

//nolint:errcheck // a bufio.Writer keeps its first error for Flush
func (e *eventWriter) event(b *bufio.Writer, id string, value wire.Value) {
	if id != "" {
		b.WriteString("id: ")
		b.WriteString(id)
		b.WriteByte('\n')
	}
	b.WriteString("data: ")
	e.format.encode(value, func(pieces [][]byte) {
		for _, piece := range pieces {
			b.Write(without(without(piece, '\n'), '\r'))
		}
	})
	b.WriteString("\n\n")
}

// without drops a kind of line break, which would end the event. In JSON it can
// only be the layout of a payload.
func without(piece []byte, lineBreak byte) []byte {
	if bytes.IndexByte(piece, lineBreak) < 0 {
		return piece
	}
	return bytes.ReplaceAll(piece, []byte{lineBreak}, nil)
}
