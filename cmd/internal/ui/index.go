package ui

import (
	"os"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/cmd/internal/inspect"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

const (
	maxIndexes = 4 // sessions that are kept open
	// timeSlice limits how long one call reads or searches. The page shows the partial result and
	// calls again, so a session of any size has a first screen immediately.
	timeSlice = 80 * time.Millisecond
	pageSize  = 512
)

// An entry is the part of an exchange that filtering and grouping use.
type entry struct {
	id               int
	class            namer.Class
	start            time.Time
	duration         time.Duration
	isStream, isOpen bool
	isFailed         bool
	filterText       string // in lower case

	isSearched bool         // for the query of the index
	hit        *inspect.Hit // the first match, or nil
}

func newEntry(x *session.Exchange) entry {
	return entry{
		id: x.ID, class: namer.Classify(x), start: x.Start, duration: x.Timing.End,
		isStream: x.Kind != session.HTTP, isOpen: x.Timing.End == 0 && x.Failure == nil,
		isFailed:   isFailedExchange(x),
		filterText: strings.ToLower(x.Request.Method + " " + x.URL() + " " + x.Name + " " + inspect.FormatOutcome(x)),
	}
}

// isFailedExchange reports an error status, a transport failure or a truncated response. A stream
// that the client or the recorder closed has not failed.
func isFailedExchange(x *session.Exchange) bool {
	if x.Response != nil && x.Response.Status >= 400 {
		return true
	}
	if x.IsStream() && (x.Response != nil || x.Kind == session.TCP) {
		return x.Failure != nil && x.Failure.By == session.Server
	}
	return x.Failure != nil || x.Response != nil && x.Response.Body.Truncated
}

// An index is an open session, with an entry for each exchange that has been read so far.
type index struct {
	*storage.Reader
	file os.FileInfo

	mu      sync.Mutex
	entries []entry
	query   string
}

// indexes are the sessions that were viewed most recently, newest first.
type indexes struct {
	mu   sync.Mutex
	open []*index
}

func (s *Server) openIndex(name string) (*index, error) {
	path, err := s.directory.resolvePath(name, storage.Ext)
	if err != nil {
		return nil, err
	}
	x, err := s.indexes.get(path)
	if err != nil {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x, x.refreshIfLive()
}

func (c *indexes) get(path string) (*index, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file, _ := os.Stat(path) // Open reports the error
	var x *index
	if i := slices.IndexFunc(c.open, func(x *index) bool { return x.Path() == path && os.SameFile(x.file, file) }); i >= 0 {
		x = c.open[i]
		c.open = slices.Delete(c.open, i, i+1)
	} else if reader, err := storage.Open(path); err != nil {
		return nil, err
	} else {
		x = &index{Reader: reader, file: file}
	}
	if c.open = slices.Insert(c.open, 0, x); len(c.open) > maxIndexes {
		c.open[maxIndexes].Close()
		c.open = c.open[:maxIndexes]
	}
	return x, nil
}

func (c *indexes) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, x := range c.open {
		x.Close()
	}
	c.open = nil
}

// readEntries adds entries for one time slice, and reports whether there are more.
func (x *index) readEntries() (more bool, err error) {
	for started, first := time.Now(), len(x.entries) == 0; len(x.entries) < x.Info().Count; {
		// One page fills the first screen.
		if first && len(x.entries) > 0 || time.Since(started) > timeSlice {
			return true, nil
		}
		exchanges, err := x.Page(len(x.entries), pageSize)
		if err != nil || len(exchanges) == 0 {
			return false, err
		}
		for _, exchange := range exchanges {
			x.entries = append(x.entries, newEntry(exchange))
		}
	}
	return false, nil
}

// refreshIfLive follows a recording, in which exchanges end and late ones are inserted between others.
func (x *index) refreshIfLive() error {
	if !x.Live() {
		return nil
	}
	if changed, err := x.Refresh(); !changed || err != nil {
		return err
	}
	x.entries = x.entries[:sort.Search(len(x.entries), func(i int) bool {
		exchanges, _ := x.Page(i, 1) // reading it again reports the error
		return len(exchanges) == 0 || exchanges[0].ID != x.entries[i].id
	})]
	for i, e := range x.entries {
		if e.isOpen {
			exchange, err := x.Read(e.id, storage.Headers)
			if err != nil {
				return err
			}
			x.entries[i] = newEntry(exchange)
		}
	}
	return nil
}

// searchEntries searches headers, bodies and messages for one time slice, and returns the number
// of entries that remain.
func (x *index) searchEntries(text string) (remaining int, err error) {
	isNewQuery := text != x.query
	x.query = text
	query, started := inspect.NewQuery(text), time.Now()
	for i := range x.entries {
		e := &x.entries[i]
		if isNewQuery {
			e.isSearched, e.hit = false, nil
		}
		if e.isSearched {
			continue
		}
		if remaining > 0 || err != nil || time.Since(started) > timeSlice {
			remaining++
			continue
		}
		var exchange *session.Exchange
		if exchange, err = x.Exchange(e.id); err == nil {
			var hits []inspect.Hit
			hits, err = query.Find(exchange)
			if e.isSearched = true; len(hits) > 0 {
				e.hit = &hits[0]
			}
		}
	}
	return remaining, err
}
