package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"a2aregistry/internal/printable"
	"a2aregistry/wire"
)

// Common file systems take 255 bytes; this leaves room for a number and a type.
const maxNameBytes = 200

// deviceName matches the names that Windows takes for devices.
var deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

// artifactFile is one file's worth of an artifact.
type artifactFile struct {
	name    string
	kind    wire.PartKind
	content []byte
}

// artifactsOf returns what an agent made, in a task or else in a bare message.
func artifactsOf(task *wire.Task, message *wire.Message) []wire.Artifact {
	if task != nil {
		return task.Artifacts
	}
	return []wire.Artifact{{Name: "reply", Parts: partsOf(message)}}
}

// saveArtifacts writes artifacts into a folder and returns the paths. The agent
// chose the names, so no file leaves the folder, hides, or replaces another.
func saveArtifacts(dir string, artifacts []wire.Artifact) ([]string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	var saved []string
	var errs []error
	for _, artifact := range artifacts {
		files, err := filesOf(artifact)
		errs = append(errs, err)
		for _, file := range files {
			path, err := createNew(dir, file.name, file.content)
			if errs = append(errs, err); err == nil {
				saved = append(saved, path)
			}
		}
	}
	return saved, errors.Join(errs...)
}

// filesOf joins the chunks of a text or a file, and gives data its own file.
func filesOf(artifact wire.Artifact) ([]artifactFile, error) {
	var files []artifactFile
	for _, part := range artifact.Parts {
		file := artifactFile{name: fileName(artifact, part), kind: part.Kind}
		switch part.Kind {
		case wire.KindText:
			file.content = []byte(part.Text())
		case wire.KindData:
			file.content = []byte(describe(part) + "\n")
		case wire.KindRaw:
			var err error
			if file.content, err = part.Bytes(); err != nil {
				return nil, fmt.Errorf("%s was not saved, since the agent sent broken base64: %w", file.name, err)
			}
		default:
			continue
		}
		last := len(files) - 1
		if last >= 0 && file.kind != wire.KindData && file.kind == files[last].kind &&
			(file.name == files[last].name || part.Filename == "" && part.MediaType == "") {
			files[last].content = append(files[last].content, file.content...)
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

// createNew writes a file under name, or name-2 and so on if that is taken.
func createNew(dir, name string, content []byte) (string, error) {
	extension := path.Ext(name)
	for n, next := 2, name; ; n++ {
		file, err := os.OpenFile(filepath.Join(dir, next), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			next = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(name, extension), n, extension)
			continue
		}
		if err != nil {
			return "", err
		}
		_, err = file.Write(content)
		if err := errors.Join(err, file.Close()); err != nil {
			return "", errors.Join(err, os.Remove(file.Name()))
		}
		return file.Name(), nil
	}
}
