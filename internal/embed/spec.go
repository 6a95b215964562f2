package embed

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"a2aregistry/internal/embed/hub"
)

// Off is the spec that turns embeddings off.
const Off = "off"

var repositoryName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)

// source is where a model comes from. One of its fields is set.
type source struct {
	repository hub.Repository
	dir        string
	endpoint   *url.URL
}

// CheckSpec reports a spec that Open could never load. It uses no network, so a
// server can refuse a mistyped flag before it starts.
func CheckSpec(spec string) error {
	if _, err := parseSpec(spec); !errors.Is(err, ErrOff) {
		return err
	}
	return nil
}

func parseSpec(spec string) (source, error) {
	spec = strings.TrimSpace(spec)
	if strings.EqualFold(spec, Off) {
		return source{}, ErrOff
	}
	if repository, ok := builtIn(spec); ok {
		return source{repository: repository}, nil
	}
	if strings.Contains(spec, "://") {
		endpoint, err := url.Parse(spec)
		if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
			// The URL is not repeated, since it may hold a key.
			return source{}, errors.New("an embedding URL must look like https://host/v1?model=NAME")
		}
		return source{endpoint: endpoint}, nil
	}
	if info, err := os.Stat(spec); err == nil && info.IsDir() {
		return source{dir: spec}, checkFolder(spec)
	}
	if repositoryName.MatchString(spec) {
		return source{repository: hub.Repository{Name: spec, Files: modelFiles()}}, nil
	}
	return source{}, fmt.Errorf("no embedding model or folder %q: use %s, %s, a Hugging Face owner/name, a folder, a URL or %s",
		spec, Default, Multilingual, Off)
}
