// Package artifact turns what an agent made into files with safe names.
package artifact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"path"
	"regexp"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"a2aregistry/internal/printable"
	"a2aregistry/wire"
)

// Common file systems take 255 bytes; this leaves room for a number and a type.
const maxNameBytes = 200

// deviceName matches the names that Windows takes for devices.
var deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

// maxIndented is the deepest nesting that is laid out. Each level adds to every
// line within it, so a small document could otherwise become a huge one.
const maxIndented = 24

// File is one file's worth of an artifact.
type File struct {
	Name    string
	Kind    wire.PartKind
	Content []byte
}

// Of returns what an agent made, in a task or else in a bare message.
func Of(task *wire.Task, message *wire.Message) []wire.Artifact {
	switch {
	case task != nil:
		return task.Artifacts
	case message != nil:
		return []wire.Artifact{{Name: "reply", Parts: message.Parts}}
	}
	return nil
}

// Files joins the chunks of a text or a file, and gives data its own file.
// Parts that are links have none.
func Files(artifact wire.Artifact) ([]File, error) {
	var files []File
	for _, part := range artifact.Parts {
		file := File{Name: fileName(artifact, part), Kind: part.Kind}
		switch part.Kind {
		case wire.KindText:
			file.Content = []byte(part.Text())
		case wire.KindData:
			file.Content = append([]byte(Indent(part.Content)), '\n')
		case wire.KindRaw:
			var err error
			if file.Content, err = part.Bytes(); err != nil {
				return nil, fmt.Errorf("%s cannot be saved, since the agent sent broken base64: %w", file.Name, err)
			}
		default:
			continue
		}
		last := len(files) - 1
		if last >= 0 && file.Kind != wire.KindData && file.Kind == files[last].Kind &&
			(file.Name == files[last].Name || part.Filename == "" && part.MediaType == "") {
			files[last].Content = append(files[last].Content, file.Content...)
		} else {
			files = append(files, file)
		}
	}
	return files, nil
}

func fileName(artifact wire.Artifact, part wire.Part) string {
	name := safeName(cmp.Or(part.Filename, artifact.Name))
	switch known, _ := mime.ExtensionsByType(part.MediaType); { // a bad type has none
	case part.Kind == wire.KindData && path.Ext(name) != ".json":
		return name + ".json"
	case path.Ext(name) != "":
		return name
	case part.Kind == wire.KindText:
		return name + ".txt"
	case len(known) > 0 && part.Filename == "":
		return name + known[0]
	}
	return name
}

// safeName keeps the last element of a path, and of that only what means nothing
// to a shell or a file system.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if printable.Invisible(r) || !unicode.In(r, unicode.L, unicode.N, unicode.M) && r != '.' && r != '-' {
			return '_'
		}
		return r
	}, name[strings.LastIndexAny(name, `/\`)+1:])
	if len(name) > maxNameBytes {
		name = strings.ToValidUTF8(name[:maxNameBytes/2]+name[len(name)-maxNameBytes/2:], "")
	}
	name = cmp.Or(strings.Trim(name, "._-"), "artifact")
	if deviceName.MatchString(name) {
		return "artifact-" + name
	}
	return name
}

// Indent lays JSON out for reading, unless it is nested too deep to read.
func Indent(document []byte) string {
	for tokens := jsontext.NewDecoder(bytes.NewReader(document), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); ; {
		if _, err := tokens.ReadToken(); err != nil || tokens.StackDepth() > maxIndented {
			return string(document)
		}
		if tokens.StackDepth() == 0 {
			break
		}
	}
	var laidOut bytes.Buffer
	if json.Indent(&laidOut, document, "", "  ") != nil {
		return string(document)
	}
	return laidOut.String()
}
