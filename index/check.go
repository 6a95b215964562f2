package index

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Check says why the index in dir, which must not be open, would be rebuilt.
// It changes nothing.
func Check(dir string) error {
	files, err := os.ReadDir(filepath.Join(dir, "store"))
	if err != nil {
		return errors.New("there is none")
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".zap" && !intact(filepath.Join(dir, "store", file.Name())) {
			return fmt.Errorf("the segment %s is damaged", file.Name())
		}
	}
	return nil
}
