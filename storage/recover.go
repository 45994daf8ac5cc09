package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sort"

	"github.com/reprise/reprise/session"
)

// A RecoveryReport is the result of [Recover].
type RecoveryReport struct {
	Exchanges int   // the number recovered
	Recorded  int   // the number that the file is known to have contained
	Partial   int   // recovered exchanges that lost some of their content
	Unread    int64 // bytes of records that are corrupt or missing
	Ended     bool  // the session's final record was found
}

// Recover copies everything that is intact in a session's file to a new session. It does not
// depend on bbolt's structure, and does not modify the file.
func Recover(name, newName string) (RecoveryReport, error) {
	path := Path(name)
	if _, err := statFile(path); err != nil {
		return RecoveryReport{}, err
	}
	if live, err := dialLive(path); err == nil {
		live.close()
		return RecoveryReport{}, fmt.Errorf("%s is being recorded; stop that first", path)
	}
	scanned, err := scanFile(path)
	if err != nil {
		return RecoveryReport{}, err
	}
	r := &Reader{logs: &logReader{path: path, source: scanned}}
	defer r.Close()
	s := &recoverer{Reader: r}
	if err := s.buildIndex(scanned); err != nil {
		return RecoveryReport{}, err
	}
	if s.to, err = Create(newName); err != nil {
		return RecoveryReport{}, err
	}
	if err = s.copyAll(); err == nil {
		err = s.to.Close()
	}
	if err != nil {
		s.to.Discard()
	}
	return s.RecoveryReport, err
}

// A scannedFile is the set of blocks that a scan for labels found in a file.
type scannedFile struct {
	file   *os.File
	size   int64
	blocks [logCount][]locatedBlock // in order of offset
}

type locatedBlock struct {
	label
	position int64 // of the frames in the file
}

func scanFile(path string) (*scannedFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, unwrapPathError(err))
	}
	w := &scannedFile{file: file}
	found, err := w.scan()
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s contains no Reprise session data", path)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	// A stale copy of a block may be partly overwritten, so select the copy with the most valid bytes.
	type blockID struct {
		log    logID
		offset int64
	}
	best := map[blockID]locatedBlock{}
	for _, s := range found {
		id := blockID{s.log, s.offset}
		if other, ok := best[id]; s.tag == found[0].tag && (!ok || other.position != s.position && w.countValidBytes(s) > w.countValidBytes(other)) {
			best[id] = s
		}
	}
	for _, s := range slices.SortedFunc(maps.Values(best), func(a, b locatedBlock) int { return cmp.Compare(a.offset, b.offset) }) {
		w.blocks[s.log] = append(w.blocks[s.log], s)
	}
	return w, nil
}

func (w *scannedFile) scan() (found []locatedBlock, err error) {
	const step = 1 << 20
	window := make([]byte, step+labelSize)
	for start := int64(0); ; start += step {
		n, err := w.file.ReadAt(window, start)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		for at := 0; ; at++ {
			i := bytes.Index(window[at:n], []byte(labelMagic))
			if at += i; i < 0 || at >= step {
				break
			}
			l, ok := parseLabel(window[at:n])
			position := start + int64(at+labelSize)
			if l.closing {
				position = start + int64(at-l.length)
			}
			if ok && position >= 0 {
				found = append(found, locatedBlock{l, position})
			}
		}
		if n <= step {
			w.size = start + int64(n)
			return found, nil
		}
	}
}

// readLocatedBlock returns the part of a block that the file contains.
func (w *scannedFile) readLocatedBlock(s locatedBlock) block {
	frames := make([]byte, max(0, min(int64(s.length), w.size-s.position)))
	n, _ := w.file.ReadAt(frames, s.position)
	return block{s.offset, frames[:n]}
}

func (w *scannedFile) countValidBytes(s locatedBlock) (size int) {
	visitValidFrames(w.readLocatedBlock(s), func(_ int64, _ byte, payload []byte) { size += frameHeaderSize + len(payload) })
	return size
}

// visitValidFrames skips corrupt data one byte at a time, until a checksum is valid again.
func visitValidFrames(b block, f func(offset int64, kind byte, payload []byte)) {
	for at := 0; at+frameHeaderSize <= len(b.frames); at++ {
		if b.frames[at+frameHeaderSize-1] > lastFrameKind {
			continue
		}
		if kind, payload, ok := parseFrame(b.frames[at:]); ok {
			f(b.offset+int64(at), kind, payload)
			at += frameHeaderSize + len(payload) - 1
		}
	}
}

func (w *scannedFile) readSummary() ([]byte, error) { return nil, nil }

func (w *scannedFile) readBlock(log logID, offset int64) (block, error) {
	blocks := w.blocks[log]
	i := sort.Search(len(blocks), func(i int) bool { return blocks[i].offset > offset }) - 1
	if i < 0 || offset >= blocks[i].offset+int64(blocks[i].length) {
		return block{}, nil
	}
	return w.readLocatedBlock(blocks[i]), nil
}

func (w *scannedFile) close() { _ = w.file.Close() }

type recoverer struct {
	*Reader
	RecoveryReport
	to *Writer
}

func (s *recoverer) buildIndex(w *scannedFile) error {
	var end, intact int64
	for _, located := range w.blocks[recordLog] {
		end = located.offset + int64(located.length)
		visitValidFrames(w.readLocatedBlock(located), func(offset int64, kind byte, payload []byte) {
			if d := (decoder{rest: string(payload)}); kind == infoFrame {
				s.info = d.readSummary().Info
			}
			if s.add(offset, kind, payload) {
				intact += int64(frameHeaderSize + len(payload))
			}
		})
	}
	s.sortEntries()
	s.Unread = end - intact
	if len(s.entries) == 0 {
		return fmt.Errorf("no exchange of %s is intact", s.logs.path)
	}
	return nil
}

func (s *recoverer) copyAll() error {
	for _, m := range s.marks {
		s.to.Mark(m)
	}
	s.copyActions()
	info := s.info
	for _, entry := range s.entries {
		h, err := s.readExchangeRecord(entry)
		if err != nil {
			continue
		}
		s.copyExchange(h)
		if s.Exchanges++; info.Started.IsZero() {
			info.Started = h.Start
		}
		if h.End().After(info.Ended) {
			info.Ended = h.End()
		}
	}
	s.Recorded, s.Ended = max(s.info.Count, s.Exchanges), s.info.Finished
	info.Notes = append(info.Notes, "recovered from "+Name(s.logs.path)+Ext)
	s.to.UpdateInfo(info)
	return s.to.Err()
}

func (s *recoverer) copyExchange(h exchangeRecord) {
	intact := s.copyBody(h.ID, session.Client, &h.Request.Body, h.request)
	if h.Response != nil {
		intact = s.copyBody(h.ID, session.Server, &h.Response.Body, h.response) && intact
	}
	count, last := 0, 0
	for _, offset := range s.messages[h.ID] {
		var m session.Message
		var at bodyLocation
		err := s.logs.decodeRecord(offset, func(d *decoder) { m, at = d.readMessage() })
		if last = max(last, m.Seq); err == nil {
			m.Body.Data, err = s.logs.appendContent(nil, at.data...)
		}
		if err == nil {
			s.copyXML(&m.Body, at)
			s.to.Message(h.ID, &m)
			count++
		}
	}
	if !intact || count < last {
		s.Partial++
		h.Notes = append(h.Notes, "some of its content was lost to damage in the file")
	}
	s.to.Put(h.Exchange)
}

// copyBody copies a body up to its first corrupt chunk, and reports whether it is complete.
func (s *recoverer) copyBody(id int, from session.Side, b *session.Body, at bodyLocation) bool {
	dst := s.to.Body(id, from)
	defer dst.Close()
	var chunk []byte
	var size int64
	for _, r := range at.data {
		var err error
		if chunk, err = s.logs.appendContent(chunk[:0], r); err != nil {
			*b = session.Body{Size: size, Truncated: true}
			return false
		}
		_, _ = dst.Write(chunk) // the Writer retains a write error
		size += r.size
	}
	s.copyXML(b, at)
	return true
}

// copyXML omits corrupt XML, because the bytes can be decoded again.
func (s *recoverer) copyXML(b *session.Body, at bodyLocation) {
	if xml, err := s.logs.appendContent(nil, at.xml...); err == nil {
		b.XML = xml
	}
}
