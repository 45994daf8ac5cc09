package storage

import (
	"errors"
	"io"
	"io/fs"
	"sync"
)

// A logReader reads checksummed frames from a source. It follows a recording from the recorder's
// socket to the finished file.
type logReader struct {
	path string

	mu     sync.Mutex
	source source // nil once closed
	recent [logCount][4]block
}

func openLogs(path string) (*logReader, error) {
	source, err := openSource(path)
	if err != nil {
		return nil, err
	}
	return &logReader{path: path, source: source}, nil
}

// withLock runs f, which may call the methods below. The bytes that they return are valid only
// until f returns.
func (l *logReader) withLock(f func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.source == nil {
		return fs.ErrClosed
	}
	return catchFaults(l.path, f)
}

func (l *logReader) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.source != nil {
		l.source.close()
	}
	l.source = nil
}

func (l *logReader) isLive() bool {
	_, ok := l.source.(*liveSource)
	return ok
}

// querySource calls query on the source and, if its recorder has stopped, again on the file.
func querySource[T any](l *logReader, request func(source) (T, error)) (T, error) {
	response, err := request(l.source)
	if !errors.Is(err, errRecorderStopped) {
		return response, err
	}
	next, err := openSource(l.path)
	if err != nil {
		return response, err
	}
	l.source.close()
	l.source = next
	return request(next)
}

func (l *logReader) readSummary() (summary, error) {
	frame, err := querySource(l, source.readSummary)
	if err != nil {
		return summary{}, err
	}
	_, payload, _ := parseFrame(frame)
	d := decoder{rest: string(payload)}
	s := d.readSummary()
	if d.failed {
		return s, newDamagedError(l.path, "its description fails its checksum")
	}
	s.Name, s.Paused = Name(l.path), s.Paused && l.isLive()
	return s, nil
}

// readFrom returns the bytes of a log from offset to the end of that block.
func (l *logReader) readFrom(log logID, offset int64) ([]byte, error) {
	recent := l.recent[log][:]
	i := 0
	for i < len(recent)-1 && !recent[i].contains(offset) {
		i++
	}
	b := recent[i]
	if !b.contains(offset) {
		var err error
		if b, err = querySource(l, func(s source) (block, error) { return s.readBlock(log, offset) }); err != nil {
			return nil, err
		}
		if !b.contains(offset) {
			return nil, newDamagedError(l.path, "its %s are missing at byte %d", logNames[log], offset)
		}
	}
	copy(recent[1:], recent[:i])
	recent[0] = b
	return b.frames[offset-b.offset:], nil
}

var logNames = [logCount]string{"records", "bodies"}

func (l *logReader) readFrame(log logID, offset int64) (kind byte, payload []byte, err error) {
	data, err := l.readFrom(log, offset)
	if err != nil {
		return 0, nil, err
	}
	kind, payload, ok := parseFrame(data)
	if !ok {
		return 0, nil, newDamagedError(l.path, "its %s fail their checksum at byte %d", logNames[log], offset)
	}
	return kind, payload, nil
}

// decodeRecord decodes the record at offset with f.
func (l *logReader) decodeRecord(offset int64, f func(*decoder)) error {
	_, payload, err := l.readFrame(recordLog, offset)
	if err != nil {
		return err
	}
	d := decoder{rest: string(payload)}
	if f(&d); d.failed {
		return newDamagedError(l.path, "the record at byte %d is malformed", offset)
	}
	return nil
}

func (l *logReader) appendContent(dst []byte, refs ...ref) ([]byte, error) {
	if sumSizes(refs) > maxResponseSize {
		return dst, newDamagedError(l.path, "a message or its XML claims more than %d MiB", maxResponseSize>>20)
	}
	for _, r := range refs {
		kind, payload, err := l.readFrame(contentLog, r.offset)
		if err != nil {
			return dst, err
		}
		var isValid bool
		if dst, isValid = appendChunk(dst, kind, payload, int(r.size)); !isValid {
			return dst, newDamagedError(l.path, "the body at byte %d does not match its record", r.offset)
		}

	}
	return dst, nil
}

// newStreamOpener returns a Body.Stream function. It reopens the session, so it remains valid
// after its Reader is closed.
func newStreamOpener(path string, refs []ref) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		l, err := openLogs(path)
		if err != nil {
			return nil, err
		}
		return &bodyReader{logs: l, refs: refs}, nil
	}
}

type bodyReader struct {
	logs   *logReader
	refs   []ref
	buffer []byte
	unread []byte
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if len(b.unread) == 0 {
		if len(b.refs) == 0 {
			return 0, io.EOF
		}
		if err := b.logs.withLock(func() (err error) {
			b.buffer, err = b.logs.appendContent(b.buffer[:0], b.refs[0])
			return err
		}); err != nil {
			return 0, err
		}
		b.refs, b.unread = b.refs[1:], b.buffer
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *bodyReader) Close() error {
	b.logs.close()
	return nil
}
