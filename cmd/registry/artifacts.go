package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"a2aregistry/wire"
	"a2aregistry/wire/artifact"
)

// saveArtifacts writes artifacts into a folder and returns the paths. The agent
// chose the names, so no file leaves the folder, hides, or replaces another.
func saveArtifacts(dir string, artifacts []wire.Artifact) ([]string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	var saved []string
	var errs []error
	for _, made := range artifacts {
		files, err := artifact.Files(made)
		errs = append(errs, err)
		for _, file := range files {
			path, err := createNew(dir, file.Name, file.Content)
			if errs = append(errs, err); err == nil {
				saved = append(saved, path)
			}
		}
	}
	return saved, errors.Join(errs...)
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
