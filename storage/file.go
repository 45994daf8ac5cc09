package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/reprise/reprise/internal/shellquote"
)

// A source provides the logs from a file, a running recorder or a recovery scan. It is used by one
// goroutine at a time, inside catchFaults.
type source interface {
	// readSummary returns the latest info frame.
	readSummary() ([]byte, error)
	// readBlock returns the block that contains offset. If there is none, it may return any other
	// block.
	readBlock(log logID, offset int64) (block, error)
	close()
}

// lockTimeout is how long a file may be locked with no recorder listening on its socket, which
// occurs while a recorder starts or stops.
const lockTimeout = 2 * time.Second

func openSource(path string) (source, error) {
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(10 * time.Millisecond) {
		file, err := openFile(path)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, bolterrors.ErrTimeout) {
			return nil, err
		}
		if live, err := dialLive(path); err == nil {
			return live, nil
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%s is locked by a process that does not respond; try again after it has stopped recording", path)
		}
	}
}

// catchFaults converts the panics and memory faults that a corrupt file causes in bbolt to an
// error.
func catchFaults(path string, read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = newDamagedError(path, "its page structure is invalid")
		}
	}()
	return read()
}

// isBolt reports whether a file starts with bbolt's magic number.
func isBolt(path string) bool { return hasBoltSignature(readStart(path, 20)) }

func hasBoltSignature(prefix []byte) bool {
	return len(prefix) >= 20 && le.Uint32(prefix[16:]) == 0xED0CDAED
}

// readStart returns the first n bytes of a regular file, or nil. Opening a named pipe would block.
func readStart(path string, n int64) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, n))
	return start
}

// A fileSource reads from bbolt's memory map, in one transaction.
type fileSource struct {
	file *os.File
	db   *bolt.DB
	tx   *bolt.Tx
}

func statFile(path string) (int64, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, missingError(path)
	case err != nil:
		return 0, fmt.Errorf("cannot read %s: %w", path, unwrapPathError(err))
	case !info.Mode().IsRegular():
		return 0, fmt.Errorf("%s is not a file", path)
	case info.Size() == 0:
		return 0, fmt.Errorf("%s is empty: nothing was recorded in it", path)
	}
	return info.Size(), nil
}

type missingError string

func (missingError) Unwrap() error { return fs.ErrNotExist }

func (e missingError) Error() string {
	path := string(e)
	given := strings.TrimSuffix(path, Ext)
	if info, err := os.Stat(given); err == nil && info.Mode().IsRegular() {
		return newWrongFormatError(given).Error()
	}
	return fmt.Sprintf("no session %q: %s does not exist; 'reprise list' shows the sessions in a directory", Name(path), path)
}

func newWrongFormatError(path string) error {
	if strings.EqualFold(filepath.Ext(path), ".har") || isText(path) {
		return fmt.Errorf("%s is not a Reprise session file; create one with 'reprise import %s NAME'", path, shellquote.Path(path))
	}
	return fmt.Errorf("%s is not a Reprise session", path)
}

// newUnreadableError distinguishes a corrupt session from another kind of file by searching for a
// block label.
func newUnreadableError(path, reason string) error {
	if bytes.Contains(readStart(path, 4<<20), []byte(labelMagic)) {
		return newDamagedError(path, "%s", reason)
	}
	return newWrongFormatError(path)
}

func openFile(path string) (*fileSource, error) {
	if _, err := statFile(path); err != nil {
		return nil, err
	}
	s := new(fileSource)
	err := catchFaults(path, func() error { return s.open(path) })
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *fileSource) open(path string) (err error) {
	s.db, err = bolt.Open(path, 0, &bolt.Options{
		ReadOnly: true, Timeout: time.Nanosecond,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			s.file, err = os.OpenFile(name, flag, mode)
			return s.file, err
		},
	})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return err
	case s.file == nil:
		return fmt.Errorf("cannot read %s: %w", path, unwrapPathError(err))
	case err != nil && isBolt(path):
		return newDamagedError(path, "%v", err)
	case err != nil:
		return newUnreadableError(path, "its first pages are unreadable")
	}
	if s.tx, err = s.db.Begin(false); err != nil {
		return newDamagedError(path, "%v", err)
	}
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	if s.tx.Size() > info.Size() {
		return newDamagedError(path, "it is truncated after %d of %d bytes", info.Size(), s.tx.Size())
	}
	if !s.isTree(s.tx.Cursor().Bucket()) {
		return newDamagedError(path, "its page structure is invalid")
	}
	meta := s.tx.Bucket(metaBucket)
	if meta == nil {
		return newUnreadableError(path, "its description is missing")
	}
	for _, name := range append(logBuckets[:], metaBucket) {
		if !s.isTree(s.tx.Bucket(name)) {
			return newDamagedError(path, "its page structure is invalid")
		}
	}
	switch version, _ := strconv.Atoi(string(meta.Get(versionKey))); {
	case version > formatVersion:
		return fmt.Errorf("%s has format version %d, and this Reprise reads up to %d; upgrade it", path, version, formatVersion)
	case version < 1:
		return newDamagedError(path, "its version is unreadable")
	}
	return nil
}

// isTree reports whether no page of a bucket is reachable twice. bbolt would follow a cycle until
// the stack overflows, which cannot be recovered.
func (s *fileSource) isTree(b *bolt.Bucket) bool {
	const pageHeaderSize, element, branchFlag = 16, 16, 1
	if b == nil {
		return false
	}
	if b.Root() == 0 {
		return true // inline
	}
	pageSize, seen := int64(s.db.Info().PageSize), map[uint64]bool{}
	for next := []uint64{uint64(b.Root())}; len(next) > 0; next = next[1:] {
		var header [pageHeaderSize]byte
		id := next[0]
		if _, err := s.file.ReadAt(header[:], int64(id)*pageSize); err != nil || seen[id] || le.Uint64(header[:]) != id {
			return false
		}
		seen[id] = true
		if le.Uint16(header[8:]) != branchFlag {
			continue
		}
		elements := make([]byte, element*int(le.Uint16(header[10:])))
		if _, err := s.file.ReadAt(elements, int64(id)*pageSize+pageHeaderSize); err != nil || len(elements) == 0 {
			return false
		}
		for ; len(elements) > 0; elements = elements[element:] {
			next = append(next, le.Uint64(elements[8:]))
		}
	}
	return true
}

func (s *fileSource) readSummary() ([]byte, error) { return s.tx.Bucket(metaBucket).Get(infoKey), nil }

func (s *fileSource) readBlock(log logID, offset int64) (block, error) {
	return findBlock(s.tx, log, offset), nil
}

// findBlock returns a block whose memory is valid for the lifetime of tx.
func findBlock(tx *bolt.Tx, log logID, offset int64) block {
	c := tx.Bucket(logBuckets[log]).Cursor()
	key, value := c.Seek(encodeBlockKey(offset))
	if key == nil {
		_, value = c.Last()
	} else if !bytes.Equal(key, encodeBlockKey(offset)) {
		_, value = c.Prev()
	}
	l, ok := parseLabel(value)
	if !ok || l.log != log || len(value) != l.length+2*labelSize {
		return block{}
	}
	return block{l.offset, value[labelSize : labelSize+l.length]}
}

func (s *fileSource) close() {
	if s.tx != nil {
		_ = s.tx.Rollback()
	}
	if s.db != nil {
		_ = s.db.Close()
	} else if s.file != nil {
		_ = s.file.Close()
	}
}
