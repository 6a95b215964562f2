// Package sse writes server-sent events. An idle stream holds no buffer, and no
// goroutine beside its request's.
package sse

import (
	"bufio"
	"bytes"
	"net/http"
	"sync"
	"time"
)

// MediaType is the content type of a stream.
const MediaType = "text/event-stream"

// DefaultHeartbeat is well under the 60 seconds of silence after which common
// load balancers hang up.
const DefaultHeartbeat = 15 * time.Second

// heartbeatLine has no blank line after it. Once a stream has had an id, Python's
// httpx-sse takes a blank line for an empty event, which ends the 0.3 SDK's subscription.
const heartbeatLine = ": keep-alive\n"

// Writer writes one stream. The reply begins with its first batch or heartbeat.
type Writer struct {
	w        http.ResponseWriter
	interval time.Duration

	mu        sync.Mutex // the heartbeat writes from a timer
	heartbeat *time.Timer
	opened    bool
}

// New returns a writer that sends a comment after each interval of silence,
// until [Writer.Stop].
func New(w http.ResponseWriter, interval time.Duration) *Writer {
	s := &Writer{w: w, interval: interval}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heartbeat = time.AfterFunc(interval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.heartbeat != nil {
			// A client that has gone ends the request's context.
			_ = s.send(func(b Batch) { _, _ = b.buffer.WriteString(heartbeatLine) })
		}
	})
	return s
}

// Stop ends the heartbeat, and reports whether the reply has begun. It must be
// called before the handler returns, and may be called again.
func (s *Writer) Stop() (opened bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.heartbeat != nil {
		s.heartbeat.Stop()
		s.heartbeat = nil
	}
	return s.opened
}

// Send writes the events that fill adds, and flushes them together.
func (s *Writer) Send(fill func(Batch)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.send(fill)
}

// Header lets set add to the reply's header, unless the reply has begun.
func (s *Writer) Header(set func(http.Header)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.opened {
		set(s.w.Header())
	}
}

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 32<<10) }}

func (s *Writer) send(fill func(Batch)) error {
	if !s.opened {
		s.opened = true
		header := s.w.Header()
		header.Set("Content-Type", MediaType)
		header.Set("Cache-Control", "no-store")
		header.Set("X-Accel-Buffering", "no") // or nginx holds events back
		s.w.WriteHeader(http.StatusOK)
	}
	buffer := buffers.Get().(*bufio.Writer)
	buffer.Reset(s.w)
	fill(Batch{buffer})
	err := buffer.Flush()
	buffer.Reset(nil)
	buffers.Put(buffer)
	if err != nil {
		return err
	}
	if s.heartbeat != nil {
		defer s.heartbeat.Reset(s.interval)
	}
	return http.NewResponseController(s.w).Flush()
}

// Batch collects events into one write.
type Batch struct{ buffer *bufio.Writer }

// Event adds an event whose data is the pieces of one JSON value. Its name and
// its id may be empty.
//
//nolint:errcheck // a bufio.Writer keeps its first error for Flush
func (b Batch) Event(name, id string, pieces ...[]byte) {
	for _, field := range [...][2]string{{"event: ", name}, {"id: ", id}} {
		if field[1] != "" {
			b.buffer.WriteString(field[0])
			b.buffer.WriteString(field[1])
			b.buffer.WriteByte('\n')
		}
	}
	b.buffer.WriteString("data: ")
	for _, piece := range pieces {
		b.buffer.Write(without(without(piece, '\n'), '\r'))
	}
	b.buffer.WriteString("\n\n")
}

// without drops a kind of line break, which would end the event. In JSON it can
// only be the layout of a payload.
func without(piece []byte, lineBreak byte) []byte {
	if bytes.IndexByte(piece, lineBreak) < 0 {
		return piece
	}
	return bytes.ReplaceAll(piece, []byte{lineBreak}, nil)
}
