package web

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"net/http"
	"strings"
)

const assetPath = "/static/"

//go:embed static
var assetFiles embed.FS

// assets serves the style sheets, script and icon. Their addresses change with
// their content, so browsers keep them for good.
type assets struct{ versions map[string]string }

func loadAssets() (*assets, error) {
	entries, err := assetFiles.ReadDir("static")
	if err != nil {
		return nil, err
	}
	a := &assets{versions: map[string]string{}}
	for _, entry := range entries {
		content, err := assetFiles.ReadFile("static/" + entry.Name())
		if err != nil {
			return nil, err
		}
		digest := sha256.Sum256(content)
		a.versions[entry.Name()] = hex.EncodeToString(digest[:6])
	}
	return a, nil
}

func (a *assets) address(name string) string { return assetPath + name + "?v=" + a.versions[name] }

func (a *assets) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, assetPath)
	version, known := a.versions[name]
	if !known {
		http.NotFound(w, r)
		return
	}
	// During an upgrade, a page may ask a replica that has another version.
	if r.URL.Query().Get("v") == version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, assetFiles, "static/"+name)
}
