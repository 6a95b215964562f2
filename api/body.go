package api

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"a2aregistry/internal/problem"
)

// body is a request's body under the limits on its size, on the bytes in flight
// and on how slowly it may come.
type body struct {
	io.ReadCloser
	exchange *exchange
	// max and reserved are set when the request is admitted.
	max, reserved int64
	// Reading past stride earns the client more time.
	read, stride int64
	err          error
}

// open starts the clock at once, since net/http drains even a refused body.
func (b *body) open(e *exchange, source io.ReadCloser) {
	b.exchange, b.ReadCloser = e, source
	b.extend()
	b.stride = 0 // so the first read starts it again: huma clears the deadline before it reads
}

func (b *body) extend() {
	b.stride = b.read + strideBytes
	// This fails only on a connection that is closed, which the next read reports.
	_ = b.exchange.control.SetReadDeadline(time.Now().Add(b.exchange.server.config.Limits.Stall))
}

func (b *body) Read(buffer []byte) (n int, err error) {
	if b.err != nil {
		return 0, b.err
	}
	if b.read >= b.stride {
		b.extend()
	}
	n, b.err = b.ReadCloser.Read(buffer)
	b.read += int64(n)
	if refusal := b.check(); refusal != nil {
		n, b.err = 0, refusal
	}
	return n, b.err
}

func (b *body) check() *problem.Problem {
	server := b.exchange.server
	switch {
	case errors.Is(b.err, os.ErrDeadlineExceeded):
		return problem.New(http.StatusRequestTimeout, "the request came too slowly: each %d bytes must arrive within %s", strideBytes, server.config.Limits.Stall)
	case b.read > b.max:
		return problem.TooLarge(b.max)
	case b.read > b.reserved:
		more := b.read - b.reserved
		b.reserved = b.read
		return server.limiter.grow(&b.exchange.pass, more)
	}
	return nil
}
