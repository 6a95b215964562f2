package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// Room for a JWT with hundreds of groups.
	maxHeaderBytes = 64 << 10
	// Headers fit in a packet or two.
	headerTimeout = 10 * time.Second
	// Longer than the 60 seconds for which load balancers keep a connection, so
	// that they never reuse one that is being closed.
	idleTimeout = 2 * time.Minute
	// gRPC streams have no heartbeats of their own. A ping keeps a quiet one open
	// through a load balancer, and finds a peer that has died.
	pingAfter = 30 * time.Second
	// lastWords is the time that requests get to say that they were cut off.
	lastWords = 2 * time.Second
)

// Serve answers HTTP/1.1 and HTTP/2 on listener, the latter without TLS too, so
// that gRPC shares the port. When ctx ends it drains: it reports that it is not
// ready, ends streams, lets other requests finish, and returns nil.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	requests, cancelRequests := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancelRequests(nil)
	server := &http.Server{
		Handler:           s,
		BaseContext:       func(net.Listener) context.Context { return requests },
		TLSConfig:         s.config.TLS,
		Protocols:         new(http.Protocols),
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: s.config.Limits.CallerRequests, WriteByteTimeout: s.config.Limits.Stall, SendPingTimeout: pingAfter},
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: min(headerTimeout, s.config.Limits.Stall),
		IdleTimeout:       idleTimeout,
		// What it logs is the fault of clients, such as failed TLS handshakes.
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	closeUnusedOnShutdown(server)
	defer server.Close()

	failed := make(chan error, 1)
	go func() {
		if s.config.TLS != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	s.stopping.Store(true)
	time.Sleep(s.config.DrainDelay)
	s.stopStreaming()
	if !shutDown(server, s.config.Limits.Drain) {
		open, _ := s.Load()
		s.log.Warn("cutting off requests that did not finish in time", "requests", open)
		cancelRequests(shuttingDown())
		shutDown(server, lastWords)
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// shutDown reports whether every request finished in time.
func shutDown(server *http.Server, within time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	return !errors.Is(server.Shutdown(ctx), context.DeadlineExceeded)
}

// closeUnusedOnShutdown closes the spare connections that clients open ahead of
// need. Shutdown would wait five seconds for each to send its first request.
func closeUnusedOnShutdown(server *http.Server) {
	var unused sync.Map
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else {
			unused.Delete(conn)
		}
	}
	server.RegisterOnShutdown(func() {
		for conn := range unused.Range {
			conn.(net.Conn).Close()
		}
	})
}
