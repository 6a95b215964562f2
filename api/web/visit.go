package web

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"a2aregistry/auth"
	"a2aregistry/internal/problem"
)

const (
	// maxFormBytes has room for the largest card once it is percent-encoded,
	// and for a document to try an agent with.
	maxFormBytes = 8 << 20
	// pageSize is the number of rows on a page of any list.
	pageSize = 50
	// contentPolicy lets a page use the registry's own files and nothing else.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// visit is one request. Templates can use what it exports.
type visit struct {
	w http.ResponseWriter
	r *http.Request
	// Caller is [auth.Public] unless SignedIn.
	Caller   auth.Caller
	Name     string
	SignedIn bool
	// Form holds the URL's query and what was posted.
	Form url.Values
	// Problem is why the form on the page was refused.
	Problem *problem.Problem
}

func begin(w http.ResponseWriter, r *http.Request) *visit {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("X-DNS-Prefetch-Control", "off") // or a link would make the browser look its publisher up
	return &visit{w: w, r: r, Caller: auth.Caller{ID: auth.Public, Role: auth.RoleCaller}}
}

// recognise replaces the visitor with whoever has signed in.
func (s *Site) recognise(v *visit) error {
	person, err := s.config.Sessions.Resume(v.r.Context(), s.cookie(v.r, sessionCookie))
	if err == nil {
		v.Caller, v.Name, v.SignedIn = person.Caller, person.Name, true
	}
	return err
}

func (s *Site) identify(r *http.Request) (auth.Session, error) {
	person, err := s.config.Sessions.Resume(r.Context(), s.cookie(r, sessionCookie))
	return person.Session, err
}

func (s *Site) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := begin(w, r)
		err := s.recognise(v)
		if route.access == anyone && errors.Is(err, auth.ErrUnauthenticated) {
			err = nil
		}
		if err == nil {
			err = s.checkOrigin(r)
		}
		if err == nil {
			err = v.readForm()
		}
		if err == nil {
			err = route.handle(v)
		}
		if err != nil {
			s.fail(v, err)
		}
	}
}

// checkOrigin refuses a form that another site made the browser send. Every
// browser says where a form comes from, so one that does not is refused too.
func (s *Site) checkOrigin(r *http.Request) error {
	unsaid := r.Method == http.MethodPost && r.Header.Get("Sec-Fetch-Site") == "" && r.Header.Get("Origin") == ""
	if unsaid || s.origins.Check(r) != nil {
		return problem.New(http.StatusForbidden, "the form was not sent from one of the registry's pages, so nothing was done")
	}
	return nil
}

func (v *visit) readForm() error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	err := v.r.ParseForm()
	if err == nil {
		err = v.r.ParseMultipartForm(maxFormBytes)
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return problem.New(http.StatusRequestEntityTooLarge, "the form is over the limit of %d MiB", maxFormBytes>>20)
	}
	if refusal, ok := errors.AsType[*problem.Problem](err); ok {
		return refusal
	}
	if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return problem.New(http.StatusBadRequest, "the form cannot be read; go back and send it again")
	}
	for _, values := range v.r.Form {
		for i, value := range values {
			if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
				return problem.New(http.StatusBadRequest, "a form takes UTF-8 text without the NUL character")
			}
			values[i] = strings.ReplaceAll(value, "\r\n", "\n") // browsers send every line break so
		}
	}
	v.Form = v.r.Form
	return nil
}

// Get returns a field without the spaces around it.
func (v *visit) Get(name string) string { return strings.TrimSpace(v.Form.Get(name)) }

// number reads a field that is absent or counts from zero.
func (v *visit) number(name string) (int, error) {
	if v.Get(name) == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(v.Get(name))
	if err != nil || n < 0 || n > 1<<53 {
		return 0, problem.New(http.StatusBadRequest, "%s in the address must be a whole number", name)
	}
	return n, nil
}

// With returns this page's address with one parameter changed, or without it
// if the value is empty.
func (v *visit) With(name string, value any) string {
	query := v.r.URL.Query()
	query.Del(noticeField)
	query.Set(name, fmt.Sprint(value))
	return address(v.r.URL.EscapedPath(), query)
}

// Here is this page's address.
func (v *visit) Here() string { return v.r.URL.RequestURI() }

// address joins a path and those parameters that have a value.
func address(path string, query url.Values) string {
	maps.DeleteFunc(query, func(_ string, values []string) bool { return strings.Join(values, "") == "" })
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

func (v *visit) id() string { return v.r.PathValue("id") }

func (v *visit) redirect(address string) error {
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

// done sends the browser to a page that says what was done. See [notice].
func (v *visit) done(path, what string) error {
	return v.redirect(path + "?" + noticeField + "=" + what)
}
