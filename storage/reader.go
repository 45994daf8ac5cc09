package storage

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/session"
)

// A Reader reads a finished or unfinished session, and is safe for concurrent use. It presents a
// snapshot from [Open] or the last [Reader.Refresh]. Its results belong to the caller and remain
// valid after Close.
type Reader struct {
	logs *logReader // its lock also guards the fields below
	info session.Info
	live bool
	index
}

// Detail specifies how much of an exchange to read.
type Detail int

// Each level includes the preceding ones.
const (
	Headers Detail = iota // everything but content and messages; bodies have their Size and a Stream
	Bodies                // bodies of up to MaxLoaded bytes, and messages
	XML                   // the decoded form of each
)

// Open opens a session by name or path.
func Open(name string) (*Reader, error) {
	l, err := openLogs(Path(name))
	if err != nil {
		return nil, err
	}
	r := &Reader{logs: l}
	if _, err := r.Refresh(); err != nil {
		l.close()
		return nil, err
	}
	return r, nil
}

// Stat describes a session without reading its traffic, and reports whether it is being recorded.
func Stat(name string) (info session.Info, live bool, err error) {
	l, err := openLogs(Path(name))
	if err != nil {
		return info, false, err
	}
	defer l.close()
	err = l.withLock(func() error {
		s, err := l.readSummary()
		info, live = s.Info, l.isLive()
		return err
	})
	return info, live, err
}

// Close releases the file.
func (r *Reader) Close() error {
	r.logs.close()
	return nil
}

// Refresh indexes what was recorded since the previous snapshot, and reports whether there was
// anything.
func (r *Reader) Refresh() (changed bool, err error) {
	err = r.logs.withLock(func() error {
		s, err := r.logs.readSummary()
		if err != nil {
			return err
		}
		changed = r.scanned < s.ends[recordLog] || r.live != r.logs.isLive()
		r.info, r.live = s.Info, r.logs.isLive()
		if changed {
			err = r.scan(s.ends[recordLog])
		}
		r.info.Count = len(r.entries)
		return err
	})
	return changed, err
}

func (r *Reader) scan(end int64) error {
	defer r.sortEntries()
	for r.scanned < end {
		kind, payload, err := r.logs.readFrame(recordLog, r.scanned)
		if err != nil {
			return err
		}
		if !r.add(r.scanned, kind, payload) {
			return newDamagedError(r.logs.path, "the record at byte %d is malformed", r.scanned)
		}
		r.scanned += int64(frameHeaderSize + len(payload))
	}
	return nil
}

// Path returns the session's file.
func (r *Reader) Path() string { return r.logs.path }

// Info describes the session. Its name is derived from the file name.
func (r *Reader) Info() session.Info {
	r.logs.mu.Lock()
	defer r.logs.mu.Unlock()
	return r.info
}

// Live reports whether the session is being recorded.
func (r *Reader) Live() bool {
	r.logs.mu.Lock()
	defer r.logs.mu.Unlock()
	return r.live
}

// Marks returns the marks in order of time.
func (r *Reader) Marks() []session.Mark {
	r.logs.mu.Lock()
	defer r.logs.mu.Unlock()
	return slices.Clone(r.marks)
}

// MessageCount returns the number of messages of an exchange.
func (r *Reader) MessageCount(id int) int {
	r.logs.mu.Lock()
	defer r.logs.mu.Unlock()
	return len(r.messages[id])
}

// Page returns the metadata of up to n exchanges in order of ID, after skipping the first skip.
func (r *Reader) Page(skip, n int) (page []*session.Exchange, err error) {
	err = r.logs.withLock(func() error {
		entries := r.entries[min(max(skip, 0), len(r.entries)):]
		page, err = r.loadExchanges(entries[:min(max(n, 0), len(entries))], &loader{Reader: r})
		return err
	})
	return page, err
}

// Exchange returns one exchange with its bodies, messages and XML.
func (r *Reader) Exchange(id int) (*session.Exchange, error) { return r.Read(id, XML) }

// Read returns one exchange in the given detail.
func (r *Reader) Read(id int, detail Detail) (x *session.Exchange, err error) {
	err = r.logs.withLock(func() error {
		i, ok := r.find(id)
		if !ok {
			return fmt.Errorf("%s has no exchange %d; 'reprise show %s' lists the %d it has", r.info.Name, id, shellquote.Path(r.logs.path), len(r.entries))
		}
		x, err = (&loader{Reader: r, detail: detail}).loadExchange(r.entries[i])
		return err
	})
	return x, err
}

// Messages returns up to n messages of an exchange, with their XML, after skipping the first skip.
func (r *Reader) Messages(id, skip, n int) (messages []session.Message, err error) {
	err = r.logs.withLock(func() error {
		offsets := r.messages[id]
		offsets = offsets[min(max(skip, 0), len(offsets)):]
		messages, err = (&loader{Reader: r, detail: XML}).loadMessages(offsets[:min(max(n, 0), len(offsets))])
		return err
	})
	return messages, err
}

// All yields every exchange in order of ID, keeping one in memory at a time. It stops after an
// error.
func (r *Reader) All(detail Detail) iter.Seq2[*session.Exchange, error] {
	return func(yield func(*session.Exchange, error) bool) {
		r.logs.mu.Lock()
		entries := slices.Clone(r.entries)
		r.logs.mu.Unlock()
		l := &loader{Reader: r, detail: detail}
		for _, entry := range entries {
			var x *session.Exchange
			err := r.logs.withLock(func() (err error) {
				x, err = l.loadExchange(entry)
				return err
			})
			if !yield(x, err) || err != nil {
				return
			}
		}
	}
}

// Session reads the entire session into memory. Identical bodies share their bytes.
func (r *Reader) Session(detail Detail) (*session.Session, error) {
	s := new(session.Session)
	err := r.logs.withLock(func() (err error) {
		s.Info, s.Marks = r.info, slices.Clone(r.marks)
		if s.Actions, err = (&loader{Reader: r, detail: detail}).loadActions(); err != nil {
			return err
		}
		s.Exchanges, err = r.loadExchanges(r.entries, &loader{Reader: r, detail: detail, shared: map[ref]sharedContent{}})
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (r *Reader) loadExchanges(entries []exchangeEntry, l *loader) ([]*session.Exchange, error) {
	exchanges := make([]*session.Exchange, len(entries))
	for i, entry := range entries {
		var err error
		if exchanges[i], err = l.loadExchange(entry); err != nil {
			return nil, err
		}
	}
	return exchanges, nil
}

// A loader assembles exchanges while the Reader's lock is held.
type loader struct {
	*Reader
	detail Detail
	shared map[ref]sharedContent // keyed by first chunk; nil disables sharing
}

type sharedContent struct {
	refs []ref
	data []byte
}

// readExchangeRecord returns an exchange with the locations of its bodies.
func (r *Reader) readExchangeRecord(entry exchangeEntry) (h exchangeRecord, err error) {
	if err := r.logs.decodeRecord(entry.offset, func(d *decoder) { h = d.readExchange() }); err != nil {
		return h, err
	}
	interrupted := h.isOpen && !r.live
	locate := func(from session.Side, b *session.Body, at *bodyLocation) {
		if at.data == nil {
			at.data = r.listStreamedChunks(bodyID{h.ID, from})
			b.Truncated = b.Truncated || interrupted && at.data != nil && (from == session.Server || h.Timing.Sent == 0)
		}
		size := sumSizes(at.data)
		b.Size, b.Truncated = size, b.Truncated || size < b.Size && !h.isOpen
	}
	locate(session.Client, &h.Request.Body, &h.request)
	if h.Response != nil {
		locate(session.Server, &h.Response.Body, &h.response)
	}
	if interrupted && h.Failure == nil {
		h.Failure = &session.Failure{By: session.Client, Cause: session.CauseRecordingStopped + " before this exchange ended"}
	}
	return h, nil
}

func sumSizes(refs []ref) (size int64) {
	for _, r := range refs {
		size += r.size
	}
	return size
}

func (l *loader) loadExchange(entry exchangeEntry) (*session.Exchange, error) {
	h, err := l.readExchangeRecord(entry)
	if err == nil {
		err = l.loadBody(&h.Request.Body, h.request)
	}
	if err == nil && h.Response != nil {
		err = l.loadBody(&h.Response.Body, h.response)
	}
	if err == nil && l.detail >= Bodies {
		h.Messages, err = l.loadMessages(l.messages[h.ID])
	}
	if err != nil {
		return nil, err
	}
	return h.Exchange, nil
}

func (l *loader) loadMessages(offsets []int64) ([]session.Message, error) {
	if len(offsets) == 0 {
		return nil, nil
	}
	messages := make([]session.Message, len(offsets))
	for i, offset := range offsets {
		var at bodyLocation
		m := &messages[i]
		if err := l.logs.decodeRecord(offset, func(d *decoder) { *m, at = d.readMessage() }); err != nil {
			return nil, err
		}
		m.Body.Size = sumSizes(at.data)
		if err := l.loadBody(&m.Body, at); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(messages, func(a, b session.Message) int { return cmp.Compare(a.Seq, b.Seq) })
	return messages, nil
}

func (l *loader) loadBody(b *session.Body, at bodyLocation) (err error) {
	if l.detail >= Bodies && b.Size <= MaxLoaded {
		b.Data, err = l.loadContent(at.data)
	} else if b.Size > 0 {
		b.Stream = newStreamOpener(l.logs.path, at.data)
	}
	if err == nil && l.detail >= XML {
		b.XML, err = l.loadContent(at.xml)
	}
	return err
}

func (l *loader) loadContent(refs []ref) ([]byte, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	if known, ok := l.shared[refs[0]]; ok && slices.Equal(known.refs, refs) {
		return known.data, nil
	}
	data, err := l.logs.appendContent(make([]byte, 0, min(sumSizes(refs), MaxLoaded)), refs...)
	if l.shared != nil && err == nil {
		l.shared[refs[0]] = sharedContent{refs, data}
	}
	return data, err
}
