package interop

import (
	"os"
	"path/filepath"
	"testing"

	"a2aregistry/internal/testkit"
	"a2aregistry/internal/testkit/process"
)

// buildRegistry builds the registry command in a folder that lasts, so that a
// binary that is up to date is not linked again.
func buildRegistry(t *testing.T) string {
	t.Helper()
	folder, err := filepath.Abs("../.cache/interop")
	testkit.Must(t, err)
	testkit.Must(t, os.MkdirAll(folder, 0o750))
	binary, err := process.BuildRegistry(t.Context(), folder)
	testkit.Must(t, err)
	return binary
}
