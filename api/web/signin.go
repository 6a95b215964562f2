package web

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"a2aregistry/auth"
)

const (
	callbackPath = "/sign-in/callback"
	linkPath     = "/sign-in/link"

	sessionCookie = "registry_session"
	attemptCookie = "registry_sign_in"
	// attemptLifetime leaves time to find a password and a second factor.
	attemptLifetime = 15 * time.Minute
	// maxNextBytes keeps the attempt's cookie under the 4 KiB that browsers take.
	maxNextBytes = 1200
)

func (s *Site) secure() bool { return strings.HasPrefix(s.config.PublicURL, "https://") }

// cookieName has the prefix that keeps other hosts of the domain from setting
// the cookie. Browsers allow it over HTTPS only.
func (s *Site) cookieName(name string) string {
	if s.secure() {
		return "__Host-" + name
	}
	return name
}

func (s *Site) cookie(r *http.Request, name string) string {
	if cookie, err := r.Cookie(s.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

func (s *Site) setCookie(v *visit, name, value string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: s.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		Secure: s.secure(), HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

func (s *Site) dropCookie(v *visit, name string) { s.setCookie(v, name, "", -time.Second) }

// localPage returns the address if it is a page of this site, and else the front page.
func localPage(address string) string {
	_, err := url.Parse(address) // it refuses the control characters that browsers skip
	if err != nil || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.Contains(address, `\`) {
		return "/"
	}
	return address
}

func (s *Site) signInForm(v *visit) error {
	if v.SignedIn && v.Problem == nil {
		return v.redirect(localPage(v.Get("next")))
	}
	return s.render(v, "signin", struct{ Provider bool }{s.login != nil})
}

// enter gives the browser a new session, or shows why it gets none.
func (s *Site) enter(v *visit, secret string, err error) error {
	if err != nil {
		if err := v.explain(err); err != nil {
			return err
		}
		return s.signInForm(v)
	}
	if err := s.endSession(v); err != nil {
		return err
	}
	s.setCookie(v, sessionCookie, secret, auth.SessionLifetime)
	return v.redirect(localPage(v.Get("next")))
}

func (s *Site) endSession(v *visit) error {
	if !v.SignedIn {
		return nil
	}
	return s.config.Sessions.End(v.r.Context(), s.cookie(v.r, sessionCookie))
}

func (s *Site) signInWithToken(v *visit) error {
	secret, err := s.config.Sessions.Begin(v.r.Context(), v.r.PostForm.Get("token"))
	return s.enter(v, secret, err)
}

func (s *Site) signInWithLink(v *visit) error {
	secret, err := s.config.Sessions.Redeem(v.r.Context(), v.Get("code"))
	if err != nil && v.SignedIn {
		return v.redirect("/") // a second click on the same link
	}
	return s.enter(v, secret, err)
}

func (s *Site) startLogin(v *visit) error {
	if s.login == nil {
		return v.redirect("/sign-in")
	}
	provider, attempt, err := s.login.Start(v.r.Context())
	if err != nil {
		return s.enter(v, "", err)
	}
	kept := url.Values{"state": {attempt.State}, "nonce": {attempt.Nonce}, "verifier": {attempt.Verifier}}
	if next := v.Get("next"); len(next) <= maxNextBytes {
		kept.Set("next", next)
	}
	s.setCookie(v, attemptCookie, kept.Encode(), attemptLifetime)
	return v.redirect(provider)
}

func (s *Site) finishLogin(v *visit) error {
	if s.login == nil {
		return v.redirect("/sign-in")
	}
	kept, _ := url.ParseQuery(s.cookie(v.r, attemptCookie)) // what is missing fails below
	s.dropCookie(v, attemptCookie)
	v.Form.Set("next", kept.Get("next"))
	attempt := auth.Attempt{State: kept.Get("state"), Nonce: kept.Get("nonce"), Verifier: kept.Get("verifier")}
	if refusal := v.Get("error"); refusal != "" && attempt.State != "" && v.Get("state") == attempt.State {
		return s.enter(v, "", fmt.Errorf("%w: the identity provider did not sign you in (%.60s)", auth.ErrUnauthenticated, refusal))
	}
	secret, err := s.login.Finish(v.r.Context(), attempt, v.Get("state"), v.Get("code"))
	return s.enter(v, secret, err)
}

func (s *Site) signOut(v *visit) error {
	if err := s.endSession(v); err != nil {
		return err
	}
	s.dropCookie(v, sessionCookie)
	return v.done("/sign-in", "sign-out")
}
