package server

import (
	"context"

	"a2aregistry/api/web"
	"a2aregistry/auth"
)

func (s *Server) mountPages(authenticator *auth.Authenticator) (err error) {
	s.pages, err = web.New(web.Config{
		Catalog: s.catalog, Proxy: s.proxy, Crawler: s.crawler, Guard: s.guard, API: s.http.REST().OpenAPI(),
		Sessions: &auth.Sessions{DB: s.db, Auth: authenticator}, Login: s.config.Login, Public: s.config.PublicPages,
		PublicURL: s.URL, Version: s.config.Version, Log: s.log,
	})
	if err != nil {
		return err
	}
	s.http.Mount(s.pages.Doors()...)
	return nil
}

// SignInLink returns an address that signs one browser in with a token, once.
func (s *Server) SignInLink(ctx context.Context, token string) (string, error) {
	return s.pages.SignInLink(ctx, token)
}
