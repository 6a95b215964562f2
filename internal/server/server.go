// Package server puts the registry's parts together and runs them.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"a2aregistry/a2aproxy"
	"a2aregistry/api"
	"a2aregistry/api/web"
	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/crawler"
	"a2aregistry/credential"
	"a2aregistry/index"
	"a2aregistry/internal/datadir"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/seal"
	"a2aregistry/store"
)

// Server is a registry that is ready to run.
type Server struct {
	// URL is where callers reach it.
	URL string

	config   Config
	log      *slog.Logger
	listener net.Listener

	db       *store.DB
	box      *seal.Box
	guard    *outbound.Guard
	webhooks *outbound.Guard
	tokens   *auth.Tokens
	vault    *credential.Vault
	index    *index.Index
	catalog  *catalog.Catalog
	mirror   *store.Mirror
	crawler  *crawler.Crawler
	proxy    *a2aproxy.Proxy
	http     *api.Server
	pages    *web.Site

	// loops run beside the HTTP server. closers run after them, last first.
	loops   []func(context.Context)
	closers []func() error
}

// Open prepares a registry to serve on listener, which it takes over. The
// caller must then call [Server.Run], which releases everything.
func Open(ctx context.Context, config Config, listener net.Listener) (*Server, error) {
	s := &Server{config: config, listener: listener, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler))}
	for _, step := range []func(context.Context) error{
		s.checkConfig, s.openStorage, s.openNetwork, s.openIdentity, s.openCatalog, s.openTraffic, s.openDoors, s.leaveAddress,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, listener.Close(), s.close())
		}
	}
	return s, nil
}

// Run serves until ctx ends. It then lets calls finish, hands open tasks over
// to other replicas or to the next start, and closes the database.
func (s *Server) Run(ctx context.Context) error {
	// The loops outlast ctx, since calls that are finishing depend on them.
	working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	for _, loop := range s.loops {
		loops.Go(func() { loop(working) })
	}
	s.log.Info("serving", "url", s.URL, "data", s.config.Data, "version", s.config.Version)
	// Blocking calls would hold up the HTTP server until the proxy answers them.
	defer context.AfterFunc(ctx, func() {
		time.Sleep(s.config.DrainDelay)
		s.proxy.Drain(working)
	})()
	err := s.http.Serve(ctx, s.listener)
	stopWork()
	loops.Wait()
	return errors.Join(err, s.close())
}

func (s *Server) checkConfig(context.Context) (err error) {
	s.URL, err = s.config.publicURL(s.listener.Addr())
	return errors.Join(err, s.config.check())
}

// leaveAddress tells commands on this machine where to find the server.
func (s *Server) leaveAddress(context.Context) error {
	s.onClose(func() error { return datadir.Address.Remove(s.config.Data) })
	address := s.config.listenURL(s.listener.Addr())
	if s.config.TLSCert != "" {
		address = s.URL // the name on the certificate
	}
	return datadir.Address.Write(s.config.Data, address)
}

func (s *Server) onClose(closer func() error) { s.closers = append(s.closers, closer) }

func (s *Server) close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
