package api

import (
	"context"
	"net/http"
	"runtime"
	"time"

	"github.com/gin-gonic/gin"

	"a2aregistry/auth"
	"a2aregistry/internal/problem"
)

const (
	// strideBytes is what a client must send or take within [Limits.Stall].
	strideBytes = 256 << 10
	// net/http buffers this much of a reply, so writing it cannot block.
	bufferedBytes = 2048
	// largeBodyBytes is worth a collection of its own. Left to its pace, the
	// collector keeps a finished body until two more have come.
	largeBodyBytes = 8 << 20
	// streamGrace lets a reply that is all but finished, such as that of a unary
	// gRPC call, end by itself before streams are cut for a shutdown.
	streamGrace = 250 * time.Millisecond
)

// exchange is one request and its reply. As the reply's writer it sets a
// deadline for each write and none in between, so a client that stops reading
// is cut and an idle stream is not.
type exchange struct {
	http.ResponseWriter
	control http.ResponseController
	server  *Server
	id      string
	began   time.Time
	cancel  context.CancelCauseFunc
	body    body

	session auth.Session
	pass    pass
	refuse  func(http.ResponseWriter, *http.Request, *problem.Problem)
	refusal *problem.Problem

	unflushed int
	// unwatch is set once the reply is a stream.
	unwatch []func() bool
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	e, _ := ctx.Value(exchangeKey{}).(*exchange)
	return e
}

func (s *Server) begin(w http.ResponseWriter, r *http.Request) (*exchange, *http.Request) {
	e := &exchange{ResponseWriter: w, control: *http.NewResponseController(w), server: s, id: s.requestID(r), began: time.Now()}
	ctx, cancel := context.WithCancelCause(r.Context())
	e.cancel = cancel
	r = r.WithContext(context.WithValue(ctx, exchangeKey{}, e))
	if r.ContentLength != 0 {
		e.body.open(e, r.Body)
		r.Body = &e.body
	}
	header := w.Header()
	header[problem.RequestIDHeader] = []string{e.id}
	header["X-Content-Type-Options"] = []string{"nosniff"}
	return e, r
}

func (e *exchange) end() {
	for _, stop := range e.unwatch {
		stop()
	}
	e.cancel(nil)
	e.server.limiter.release(&e.pass)
	e.startWrite() // for what net/http sends after the handler
	if e.body.read >= largeBodyBytes {
		go runtime.GC()
	}
}

// writeRefusal answers in the protocol of the door, and ends the request.
func (e *exchange) writeRefusal(c *gin.Context, refusal *problem.Problem) {
	e.refusal = refusal
	c.Abort()
	if e.refuse == nil {
		refusal.Write(c.Writer)
		return
	}
	refusal.SetHeaders(c.Writer.Header())
	e.refuse(c.Writer, c.Request, refusal)
}

func (e *exchange) Write(content []byte) (written int, err error) {
	if e.unflushed += len(content); e.unflushed <= bufferedBytes {
		return e.ResponseWriter.Write(content)
	}
	defer e.endWrite()
	for written < len(content) && err == nil {
		var n int
		e.startWrite()
		n, err = e.ResponseWriter.Write(content[written:min(written+strideBytes, len(content))])
		written += n
	}
	return written, err
}

func (e *exchange) Flush() {
	if e.unwatch == nil {
		e.becomeStream()
	}
	e.unflushed = 0
	e.startWrite()
	defer e.endWrite()
	if err := e.control.Flush(); err != nil {
		e.cancel(err)
	}
}

// Unwrap lets an [http.ResponseController] reach the connection.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

// Setting a deadline fails only on a connection that is closed, which the next
// write reports.
func (e *exchange) startWrite() {
	_ = e.control.SetWriteDeadline(time.Now().Add(e.server.config.Limits.Stall))
}

func (e *exchange) endWrite() { _ = e.control.SetWriteDeadline(time.Time{}) }

// becomeStream prepares for a reply that may last for hours.
func (e *exchange) becomeStream() {
	e.server.limiter.releaseBytes(&e.pass)
	e.unwatch = append(e.unwatch, context.AfterFunc(e.server.streaming, func() {
		time.AfterFunc(streamGrace, func() { e.cancel(shuttingDown()) })
	}))
	if e.session.Standing != nil {
		e.unwatch = append(e.unwatch, context.AfterFunc(e.session.Standing, func() {
			e.cancel(problem.New(http.StatusUnauthorized, "the token was revoked or has expired"))
		}))
	}
}
