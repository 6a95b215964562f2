package api

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/internal/problem"
	"a2aregistry/store"
)

// Door is a handler for some paths. By default it is reached only with a good
// token, and finds the caller with [auth.CallerFrom].
//
// A handler needs no timers and no cap on the body: a read that breaks a limit
// fails with a [*problem.Problem]. Once it flushes, its reply is a stream, whose
// context ends with the token or when the server stops. The context's
// cause is then a [*problem.Problem] too.
type Door struct {
	// Paths are gin patterns, such as /a2a/*rest.
	Paths []string
	// Methods are all unless set.
	Methods []string
	Handler http.Handler
	// Public lets anybody in, without a caller. Limits then count per address.
	Public bool
	// Admin refuses callers without the admin role.
	Admin bool
	// Forbidden is told of each caller that Admin refuses, with the id in the path.
	Forbidden func(caller auth.Caller, id string)
	// Identify replaces the check of the Authorization header, as for a cookie.
	// A caller that it refuses with [auth.ErrUnauthenticated] gets a 401.
	Identify func(*http.Request) (auth.Session, error)
	// Refuse writes a refusal in the door's own protocol, not as RFC 9457.
	Refuse func(http.ResponseWriter, *http.Request, *problem.Problem)
	// Strays picks, among requests that match no route, those whose 404 or 405
	// Refuse is to write. Such a door needs no paths, and should be Public.
	Strays func(*http.Request) bool
}

// Mount adds doors. Call it before the server serves.
func (s *Server) Mount(doors ...Door) {
	for _, door := range doors {
		if door.Strays != nil {
			s.strays = append(s.strays, door)
		}
		for _, path := range door.Paths {
			if door.Methods == nil {
				s.engine.Any(path, s.admit(door), gin.WrapH(door.Handler))
			} else {
				s.engine.Match(door.Methods, path, s.admit(door), gin.WrapH(door.Handler))
			}
		}
	}
}

// refuseStray answers a request that matches no route. Errors of the REST API
// keep their form whoever asks.
func (s *Server) refuseStray(c *gin.Context, refusal *problem.Problem) {
	at := slices.IndexFunc(s.strays, func(door Door) bool { return door.Strays(c.Request) })
	if at < 0 || strings.HasPrefix(c.Request.URL.Path, "/v1/") {
		refusal.Write(c.Writer)
		return
	}
	if s.admit(s.strays[at])(c); !c.IsAborted() {
		exchangeOf(c.Request.Context()).writeRefusal(c, refusal)
	}
}

// admit returns the middleware that lets a request through a door or refuses it.
func (s *Server) admit(door Door) gin.HandlerFunc {
	if door.Identify == nil {
		door.Identify = func(r *http.Request) (auth.Session, error) {
			return s.config.Auth.Authenticate(r.Context(), r.Header.Get("Authorization"))
		}
	}
	return func(c *gin.Context) {
		e := exchangeOf(c.Request.Context())
		e.refuse = door.Refuse
		if refusal := s.check(c, e, &door); refusal != nil {
			e.writeRefusal(c, refusal)
		} else if door.Admin && c.Request.Method == http.MethodPost && s.config.AfterChange != nil {
			c.Next() // its reply is not complete until this returns
			s.config.AfterChange(c.Request.Context())
		}
	}
}

func (s *Server) check(c *gin.Context, e *exchange, door *Door) *problem.Problem {
	if !s.config.Current() {
		return outOfTouch()
	}
	var who account
	maxBody := s.config.Limits.BodyBytes
	if door.Public {
		who.address, maxBody = c.ClientIP(), min(maxBody, maxPublicBodyBytes)
	} else {
		session, err := door.Identify(c.Request)
		if err != nil {
			return s.unidentified(c, err)
		}
		e.session, who.caller = session, session.Caller.ID
		c.Request = c.Request.WithContext(auth.WithCaller(c.Request.Context(), session.Caller))
	}
	switch {
	case door.Admin && !e.session.Caller.IsAdmin():
		if door.Forbidden != nil {
			door.Forbidden(e.session.Caller, c.Param("id"))
		}
		return rest.NotAdmin(e.session.Caller)
	case c.Request.ContentLength > maxBody:
		return problem.TooLarge(maxBody)
	case !readable(c.Request.URL):
		return problem.New(http.StatusBadRequest, "the URL must be percent-encoded UTF-8 without the NUL character")
	}
	e.body.max, e.body.reserved = maxBody, max(c.Request.ContentLength, 0)
	return s.limiter.admit(&e.pass, who, e.body.reserved, e.began)
}

func (s *Server) unidentified(c *gin.Context, err error) *problem.Problem {
	switch {
	case errors.Is(err, auth.ErrUnauthenticated):
		return problem.New(http.StatusUnauthorized, "%v", err)
	case errors.Is(err, auth.ErrProviderDown):
		return problem.New(http.StatusServiceUnavailable, "%v", err).After(5 * time.Second)
	}
	s.log.ErrorContext(c.Request.Context(), "cannot identify the caller", "error", err)
	return store.Problem(err)
}

// readable reports whether all of a URL decodes to text. A query parameter that
// does not decode would otherwise be dropped in silence.
func readable(address *url.URL) bool {
	query, err := url.QueryUnescape(address.RawQuery)
	return err == nil && isText(query) && isText(address.Path)
}
