package storage

import (
	"os"
	"path/filepath"
)

// getSocketDirectory returns a subdirectory of the user's temporary directory.
func getSocketDirectory() (string, error) {
	dir := filepath.Join(os.TempDir(), "reprise")
	return dir, os.MkdirAll(dir, 0o700)
}
