//go:build unix

package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// getSocketDirectory returns a directory that only this user can access. /tmp is preferred because
// its path is short and equal in every terminal.
func getSocketDirectory() (string, error) {
	for _, parent := range []string{"/tmp", os.TempDir()} {
		dir := filepath.Join(parent, fmt.Sprintf("reprise-%d", os.Getuid()))
		_ = os.Mkdir(dir, 0o700)
		info, err := os.Lstat(dir)
		if err != nil || !info.IsDir() || info.Mode().Perm() != 0o700 {
			continue
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) == os.Getuid() {
			return dir, nil
		}
	}
	return "", errors.New("no private directory for sockets")
}
