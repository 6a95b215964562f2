// Package layering checks that the imports match docs/architecture.md.
package layering

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "a2aregistry/"

// documentedLayers reads the table of packages and gives each its row, the
// top one being 0.
func documentedLayers(t *testing.T) map[string]int {
	t.Helper()
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	layers := map[string]int{}
	for row, cells := range regexp.MustCompile(`(?m)^\| (\d+) \| ([^|]+) \|`).FindAllStringSubmatch(string(page), -1) {
		for _, name := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cells[2], -1) {
			layers[name[1]] = row
		}
	}
	return layers
}

// imports lists what each package of the module imports, tests aside.
func imports(t *testing.T) map[string][]string {
	t.Helper()
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{join .Imports \" \"}}", module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	graph := map[string][]string{}
	for line := range strings.Lines(string(listing)) {
		names := strings.Fields(line)
		graph[strings.TrimPrefix(names[0], module)] = names[1:]
	}
	return graph
}

// family is the documented package that name is, or is a sub-package of.
func family(layers map[string]int, name string) string {
	for documented := range layers {
		if strings.HasPrefix(name+"/", documented+"/") {
			return documented
		}
	}
	return ""
}

func TestEachPackageImportsOnlyFromLayersBelowIt(t *testing.T) {
	layers := documentedLayers(t)
	for name, imported := range imports(t) {
		own := family(layers, name)
		if own == "" {
			t.Errorf("%s is missing from the table in docs/architecture.md", name)
			continue
		}
		for _, path := range imported {
			local, ours := strings.CutPrefix(path, module)
			if other := family(layers, local); ours && other != own && layers[other] <= layers[own] {
				t.Errorf("%s imports %s, which is not in a layer below it", name, local)
			}
		}
	}
}

func TestEachConfinedLibraryHasOneImporter(t *testing.T) {
	importers := map[string]string{
		"github.com/lestrrat-go/jwx":   "verify",
		"github.com/blevesearch/bleve": "index",
		"gorm.io/":                     "store",
	}
	for name, imported := range imports(t) {
		if name == "bench/peer" {
			continue // It runs the libraries as they come, to compare the registry with.
		}
		for _, path := range imported {
			for library, importer := range importers {
				if strings.HasPrefix(path, library) && !strings.HasPrefix(name+"/", importer+"/") {
					t.Errorf("%s imports %s; only %s may", name, path, importer)
				}
			}
		}
	}
}
