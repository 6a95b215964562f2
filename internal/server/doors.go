package server

import (
	"context"
	"net/http"

	"a2aregistry/a2aproxy/binding"
	"a2aregistry/a2aproxy/proxycard"
	"a2aregistry/api"
	"a2aregistry/api/ard"
	"a2aregistry/api/mcp"
	"a2aregistry/api/metrics"
	"a2aregistry/api/rest"
	"a2aregistry/auth"
)

func (s *Server) openDoors(ctx context.Context) (err error) {
	settings := api.Config{
		Auth: &auth.Authenticator{Tokens: s.tokens}, Current: s.mirror.Current, AfterChange: s.mirror.AwaitReplicas, Limits: s.config.Limits,
		TrustedProxies: s.config.TrustedProxies, DrainDelay: s.config.DrainDelay, Version: s.config.Version, Log: s.log,
	}
	if settings.Auth.OIDC, err = s.config.openOIDC(); err != nil {
		return err
	}
	if s.config.TLSCert != "" {
		if settings.TLS, err = api.LoadTLS(s.config.TLSCert, s.config.TLSKey, s.log); err != nil {
			return err
		}
	}
	if settings.Tracing, err = s.openTracing(ctx); err != nil {
		return err
	}
	counts := metrics.New()
	settings.Observe = counts.Observe
	s.http = api.New(settings)
	s.http.Mount(counts.Door(metrics.Sources{Server: s.http, Catalog: s.catalog, Crawler: s.crawler, Index: s.index, Proxy: s.proxy}))
	s.mountREST()
	if err := s.mountPages(settings.Auth); err != nil {
		return err
	}
	tools := mcp.New(mcp.Config{Catalog: s.catalog, Proxy: s.proxy, Version: s.config.Version, Log: s.log})
	s.http.Mount(mcp.Doors(tools, mcp.SignIn{Auth: settings.Auth, PublicURL: s.URL, Scopes: s.config.Login.Scopes})...)
	s.http.Mount(ard.Doors(ard.Config{Catalog: s.catalog, PublicURL: s.URL, Log: s.log})...)
	return s.mountA2A(ctx)
}

func (s *Server) mountREST() {
	routes := s.http.REST()
	rest.Status(routes, s.catalog, s.crawler, s.index)
	rest.Search(routes, s.catalog, s.URL)
	rest.Agents(routes, s.catalog, s.URL)
	rest.Tasks(routes, s.proxy)
	rest.Domains(routes, s.crawler, s.catalog, s.URL)
	rest.Review(routes, s.catalog)
	rest.Policy(routes, s.catalog, s.tokens)
	rest.Audit(routes, s.catalog)
	rest.Tokens(routes, s.tokens)
	rest.Credentials(routes, s.vault, s.catalog, s.URL)
	s.http.Mount(api.Door{Paths: []string{rest.CallbackPath + "/:server"}, Methods: []string{http.MethodGet}, Handler: rest.Callback(routes, s.vault), Public: true})
}

func (s *Server) mountA2A(ctx context.Context) error {
	cards, err := proxycard.New(ctx, proxycard.Config{DB: s.db, Box: s.box, Catalog: s.catalog, PublicURL: s.URL, Version: s.config.Version})
	if err != nil {
		return err
	}
	bindings := binding.New(binding.Config{Service: s.proxy, Cards: cards, Log: s.log})
	s.http.Mount(
		api.Door{Paths: binding.Paths(), Handler: bindings, Refuse: binding.Refuse},
		api.Door{Paths: binding.PublicPaths(), Handler: bindings, Public: true},
	)
	return nil
}
