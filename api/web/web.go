// Package web serves the registry's pages. They are rendered on the server from
// embedded templates, and ask the catalog, crawler and proxy as every door does.
package web

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/sync/semaphore"

	"a2aregistry/a2aproxy"
	"a2aregistry/api"
	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/crawler"
	"a2aregistry/internal/outbound"
)

// Config holds the parts that the pages show.
type Config struct {
	Catalog  *catalog.Catalog
	Proxy    *a2aproxy.Proxy
	Crawler  *crawler.Crawler
	Guard    *outbound.Guard
	Sessions *auth.Sessions
	// Login, if it has a client id, offers sign-in at the identity provider.
	Login auth.LoginConfig
	// API is read when the reference is first asked for.
	API *huma.OpenAPI
	// Public opens search and agent pages to visitors, as [auth.Public].
	Public    bool
	PublicURL string
	Version   string
	Log       *slog.Logger
}

// Site is the set of pages.
type Site struct {
	config    Config
	login     *auth.Login
	origins   *http.CrossOriginProtection
	checks    *semaphore.Weighted
	assets    *assets
	templates templates
	reference func() reference
}

// New prepares the pages. Mount [Site.Doors] to serve them.
func New(config Config) (s *Site, err error) {
	s = &Site{config: config, origins: http.NewCrossOriginProtection(), checks: semaphore.NewWeighted(maxChecks)}
	s.reference = sync.OnceValue(func() reference { return referenceOf(config.API) })
	if err := s.origins.AddTrustedOrigin(config.PublicURL); err != nil {
		return nil, err
	}
	if config.Login.ClientID != "" {
		if s.login, err = auth.NewLogin(config.Sessions, config.Login, config.PublicURL+callbackPath); err != nil {
			return nil, err
		}
	}
	if s.assets, err = loadAssets(); err != nil {
		return nil, err
	}
	s.templates, err = parseTemplates(s.assets)
	return s, err
}

// access is who may open a page.
type access int

const (
	anyone access = iota
	callers
	admins
)

type route struct {
	pattern string
	access  access
	handle  func(*visit) error
}

func (s *Site) routes() []route {
	browsers := callers
	if s.config.Public {
		browsers = anyone
	}
	return []route{
		{"GET /sign-in", anyone, s.signInForm},
		{"POST /sign-in", anyone, s.signInWithToken},
		{"GET " + linkPath, anyone, s.signInWithLink},
		{"GET /sign-in/provider", anyone, s.startLogin},
		{"GET " + callbackPath, anyone, s.finishLogin},
		{"POST /sign-out", anyone, s.signOut},

		{"GET /{$}", browsers, s.search},
		{"GET /agents", browsers, s.listAgents},
		{"GET /agents/{id}", browsers, s.showAgent},
		{"GET /agents/{id}/card", browsers, s.downloadCard},

		{"GET /try", callers, s.tryForm},
		{"POST /try", callers, s.try},
		{"GET /tasks", callers, s.listTasks},
		{"GET /tasks/{id}", callers, s.showTask},
		{"GET /tasks/{id}/changes", callers, s.watchTask},
		{"GET /tasks/{id}/files/{artifact}/{file}", callers, s.downloadFile},
		{"POST /tasks/{id}", callers, s.answerTask},
		{"POST /tasks/{id}/cancel", callers, s.cancelTask},
		{"GET /check", callers, s.checkForm},
		{"POST /check", callers, s.check},
		{"GET /reference", callers, s.showReference},

		{"GET /admin/domains", admins, s.listDomains},
		{"POST /admin/domains", admins, s.addDomains},
		{"GET /admin/domains/{id}", admins, s.showDomain},
		{"POST /admin/domains/{id}/refresh", admins, s.refreshDomain},
		{"POST /admin/domains/{id}/remove", admins, s.removeDomain},
		{"GET /admin/review", admins, s.listReviews},
		{"GET /admin/review/{id}", admins, s.showReview},
		{"POST /admin/review/{id}", admins, s.rule},
		{"GET /admin/agents/{id}/diff", admins, s.compareRevisions},
		{"POST /admin/agents/{id}/block", admins, s.block},
		{"POST /admin/agents/{id}/unblock", admins, s.unblock},
		{"GET /admin/audit", admins, s.showAudit},
		{"GET /admin/audit.csv", admins, s.exportAudit},
	}
}

// Doors returns a door for each page.
func (s *Site) Doors() []api.Door {
	doors := []api.Door{
		{Paths: []string{assetPath + ":name"}, Methods: []string{http.MethodGet, http.MethodHead}, Handler: s.assets, Public: true},
		{Public: true, Refuse: s.refuse, Strays: func(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }},
	}
	ginPattern := strings.NewReplacer("{$}", "", "{", ":", "}", "")
	for _, route := range s.routes() {
		// A mux gives the handler the values in its path. One that was shared could
		// read a path differently from the server, and lead from one door to another's page.
		mux := http.NewServeMux()
		mux.Handle(route.pattern, s.handler(route))
		method, path, _ := strings.Cut(route.pattern, " ")
		doors = append(doors, api.Door{
			Paths: []string{ginPattern.Replace(path)}, Methods: []string{method}, Handler: mux,
			Public: route.access == anyone, Admin: route.access == admins, Identify: s.identify, Refuse: s.refuse,
			Forbidden: func(caller auth.Caller, id string) {
				s.config.Catalog.RefuseBecause(caller, id, route.pattern, rest.NotAdminReason)
			},
		})
	}
	return doors
}

// SignInLink returns an address that signs one browser in with a token, once.
func (s *Site) SignInLink(ctx context.Context, token string) (string, error) {
	code, err := s.config.Sessions.Link(ctx, token)
	return s.config.PublicURL + linkPath + "?code=" + code, err
}
