package web

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"

	"a2aregistry/internal/printable"
)

//go:embed templates
var templateFiles embed.FS

// templates holds each page, joined with the layout and the shared parts.
type templates map[string]*template.Template

func parseTemplates(assets *assets) (templates, error) {
	shared, err := template.New("layout.html").Funcs(functions(assets)).ParseFS(templateFiles, "templates/shared/*.html")
	if err != nil {
		return nil, err
	}
	files, err := fs.Glob(templateFiles, "templates/*.html")
	if err != nil {
		return nil, err
	}
	all := templates{}
	for _, file := range files {
		own, err := shared.Clone()
		if err != nil {
			return nil, err
		}
		if all[strings.TrimSuffix(path.Base(file), ".html")], err = own.ParseFS(templateFiles, file); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// page is what a template is given.
type page struct {
	*visit
	Data    any
	Menu    []menuItem
	Notice  string
	Version string
}

type menuItem struct {
	Label, Path string
	Count       int
	Current     bool
}

func (s *Site) menu(v *visit) []menuItem {
	var menu []menuItem
	add := func(label, path string, count int) {
		here := v.r.URL.Path
		menu = append(menu, menuItem{label, path, count, here == path || strings.HasPrefix(here, path+"/")})
	}
	if v.SignedIn || s.config.Public {
		add("Search", "/", 0)
		add("Agents", "/agents", 0)
	}
	if v.SignedIn {
		add("Try it", "/try", 0)
		add("Tasks", "/tasks", 0)
		add("Check", "/check", 0)
		add("API", "/reference", 0)
	}
	if v.Caller.IsAdmin() {
		add("Review", "/admin/review", s.config.Catalog.Waiting())
		add("Domains", "/admin/domains", 0)
		add("Audit", "/admin/audit", 0)
	}
	return menu
}

// noticeField is the parameter that names a notice.
const noticeField = "done"

// notice words what was just done. The address only picks among these, so no
// link can put words in the registry's mouth.
func notice(what string) string {
	return map[string]string{
		"approve":  "The revision was approved.",
		"reject":   "The revision was rejected.",
		"block":    "The agent is blocked. Callers no longer see it.",
		"unblock":  "The block was lifted.",
		"remove":   "The domain and its agents were removed.",
		"sign-out": "You have signed out.",
	}[what]
}

// render writes a whole page or nothing.
func (s *Site) render(v *visit, name string, data any) error {
	var html strings.Builder
	if err := s.templates[name].Execute(&html, page{v, data, s.menu(v), notice(v.Get(noticeField)), s.config.Version}); err != nil {
		return fmt.Errorf("render %s: %w", name, err)
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if v.Problem != nil {
		v.w.WriteHeader(v.Problem.Status)
	}
	// Characters that hide or reorder text are made visible here, so that no
	// template can forget to.
	_, _ = io.WriteString(v.w, printable.Text(html.String())) // it fails only when the client has gone
	return nil
}

// attach makes the reply a file to save, which a browser never shows or runs.
func attach(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
}

func (v *visit) download(name string, content []byte) error {
	attach(v.w, name)
	_, _ = v.w.Write(content) // it fails only when the client has gone
	return nil
}
