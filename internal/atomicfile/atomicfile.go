// Package atomicfile writes output files. A reader sees the old content or the complete new
// content, and a file is never replaced by one of another [Kind].
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Write replaces or creates the file at path with the output of write. An existing file must be
// empty or of the same kind, and keeps its permissions. A symbolic link is followed. A device or
// pipe, such as /dev/stdout, is written directly.
func Write(path string, kind Kind, write func(io.Writer) error) error {
	return replaceFile(path, kind, kind.isPrivate(), write)
}

// WritePrivate is [Write] for content with credentials. The file gets mode 0600.
func WritePrivate(path string, kind Kind, write func(io.Writer) error) error {
	return replaceFile(path, kind, true, write)
}

func replaceFile(path string, kind Kind, isPrivate bool, write func(io.Writer) error) error {
	if isDevice(path) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			err = errors.Join(write(file), file.Close())
		}
		return wrapError(path, err)
	}
	if err := checkKind(path, kind); err != nil {
		return err
	}
	target := resolveLinks(path)
	return wrapError(path, writeTemporary(target, isPrivate, write, func(temporary string) error {
		if info, err := os.Stat(target); err == nil && !isPrivate {
			if err := os.Chmod(temporary, info.Mode().Perm()); err != nil {
				return err
			}
		}
		return os.Rename(temporary, target)
	}))
}

// WriteBytes is [Write] for content that is in memory.
func WriteBytes(path string, kind Kind, content []byte) error {
	return Write(path, kind, copyBytes(content))
}

// Create is [WriteBytes] for a new file. If path exists, the error matches [fs.ErrExist].
func Create(path string, kind Kind, content []byte) error {
	if err := checkName(path, kind); err != nil {
		return err
	}
	return wrapError(path, writeTemporary(path, kind.isPrivate(), copyBytes(content), func(temporary string) error {
		// Exclusive creation reserves the name, also on file systems without hard links.
		reserved, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if err = errors.Join(reserved.Close(), os.Rename(temporary, path)); err != nil {
			_ = os.Remove(path)
		}
		return err
	}))
}

// Check returns the error that [Write] would return for path, and changes nothing. A command calls
// it before a long run.
func Check(path string, kind Kind) error {
	if isDevice(path) {
		return nil
	}
	if err := checkKind(path, kind); err != nil {
		return err
	}
	return wrapError(path, writeTemporary(resolveLinks(path), true, copyBytes(nil), func(string) error { return nil }))
}

func copyBytes(content []byte) func(io.Writer) error {
	return func(output io.Writer) error {
		_, err := output.Write(content)
		return err
	}
}

// writeTemporary writes a temporary file in the directory of path and passes its name to commit.
func writeTemporary(path string, isPrivate bool, write func(io.Writer) error, commit func(string) error) error {
	mode := fs.FileMode(0o644)
	if isPrivate {
		mode = 0o600
	}
	temporary := filepath.Join(filepath.Dir(path), ".reprise-"+rand.Text()+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	buffered := bufio.NewWriterSize(file, 64<<10)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return commit(temporary)
}

func resolveLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// isDevice is also true for /dev/stdout when the shell has redirected it to a regular file.
func isDevice(path string) bool {
	if path == "/dev/stdout" || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// wrapError names path instead of the temporary file.
func wrapError(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok && filepath.Dir(pathError.Path) == filepath.Dir(resolveLinks(path)) {
		return fmt.Errorf("cannot write %s: %w", path, pathError.Err)
	}
	return err
}
