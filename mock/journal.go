package mock

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/session"
)

// Journal limits, beyond which the oldest requests are evicted.
const (
	DefaultJournal  = 10_000   // requests
	maxJournalBytes = 64 << 20 // total of all entries
	MaxJournalBody  = 1 << 20  // longer bodies are truncated
)

// MessageMethod is the Method of an Entry for a socket or stream message.
const MessageMethod = "MESSAGE"

// An Entry is a request that the mock received. It is not redacted.
type Entry struct {
	Seq                    int64 // from 1
	At                     time.Time
	Client                 string
	Method, Origin, Target string
	Header                 session.Header
	Body                   []byte
	Truncated              bool   // the body exceeded MaxJournalBody
	Status                 int    // 0 if unknown when the request was logged
	By                     string // the rule or recorded exchange that responded
	Rule                   string // the ID of that rule
	Miss                   *Miss  // nil if the request matched
}

type outcome struct {
	responder string
	rule      *compiledRule
	status    int
	miss      *Miss
}

// A journal is a ring buffer of raw requests, which are parsed only when they are read. Slots
// reuse their buffers, so that add does not allocate.
type journal struct {
	sync.Mutex
	slots       []slot
	limit       int
	first, next int64 // the zero-based sequence numbers of the oldest and the next entry
	cleared     int64 // the value of next at the last clear
	size        int
}

type slot struct {
	outcome
	data           []byte // the header section, then the body
	headerLength   int
	truncated      bool
	at             time.Time
	client, origin string
}

// maxReusedBuffer is the capacity of the largest buffer that a slot retains after eviction.
const maxReusedBuffer = 4 << 10

func newJournal(limit int) *journal { return &journal{limit: limit} }

func (j *journal) add(call *serve.Call, o outcome) {
	if j.limit <= 0 {
		return
	}
	now := time.Now()
	j.Lock()
	defer j.Unlock()
	for j.next-j.first == int64(j.limit) || j.size > maxJournalBytes {
		j.evictOldest()
	}
	at := int(j.next % int64(j.limit))
	if at == len(j.slots) {
		j.slots = append(j.slots, slot{})
	}
	s := &j.slots[at]
	data := append(s.data[:0], call.RawHeaders...)
	if call.RawHeaders == "" {
		data = wire.AppendHeader(wire.AppendRequestLine(data, call.Method, cmp.Or(call.Target, "/"), "HTTP/1.1"), call.Header)
	}
	body := call.Body[:min(len(call.Body), MaxJournalBody)]
	*s = slot{o, append(data, body...), len(data), len(body) < len(call.Body), now, call.Conn.Client, call.Origin}
	j.next, j.size = j.next+1, j.size+len(s.data)
}

func (j *journal) evictOldest() {
	s := &j.slots[j.first%int64(j.limit)]
	if j.first, j.size = j.first+1, j.size-len(s.data); cap(s.data) > maxReusedBuffer {
		s.data = nil
	}
}

func (j *journal) clear() {
	j.Lock()
	defer j.Unlock()
	for j.first < j.next {
		j.evictOldest()
	}
	j.cleared = j.next
}

// listAfter returns the entries after seq, oldest first, and the number of evicted entries.
func (j *journal) listAfter(seq int64) (entries []Entry, evictedCount int64) {
	j.Lock()
	first, evictedCount := max(j.first, seq), j.first-j.cleared
	var slots []slot
	for i := first; i < j.next; i++ {
		s := j.slots[i%int64(j.limit)]
		s.data = bytes.Clone(s.data)
		slots = append(slots, s)
	}
	j.Unlock()
	for i, s := range slots {
		var headerBlock wire.HeaderBlock
		_, _ = headerBlock.ParseRequest(s.data[:s.headerLength]) // the server has already parsed it
		_, target, _ := rawurl.Split(headerBlock.Target)
		var id string
		if s.rule != nil {
			s.responder, id = s.rule.label, s.rule.ID
		}
		entries = append(entries, Entry{
			Seq: first + int64(i) + 1, At: s.at, Client: s.client, Method: headerBlock.Method, Origin: s.origin, Target: target,
			Header: headerBlock.Header, Body: s.data[s.headerLength:], Truncated: s.truncated, Status: s.status, By: s.responder, Rule: id, Miss: s.miss,
		})
	}
	return entries, evictedCount
}

// Journal returns the requests whose Seq is greater than after, oldest first.
func (s *Server) Journal(after int64) []Entry {
	entries, _ := s.journal.listAfter(after)
	return entries
}

// CountEvicted returns the number of requests evicted from the journal since it was cleared.
func (s *Server) CountEvicted() int64 {
	_, evictedCount := s.journal.listAfter(1 << 62)
	return evictedCount
}

// ClearJournal deletes all journal entries.
func (s *Server) ClearJournal() { s.journal.clear() }

// Find returns the journal's requests that match a pattern, oldest first.
func (s *Server) Find(pattern rule.Request) (found []Entry, err error) {
	err = s.withMatcher(pattern, func(matches func(*Entry) bool) {
		found = slices.DeleteFunc(s.Journal(0), func(e Entry) bool { return !matches(&e) })
	})
	return found, err
}

// withMatcher compiles pattern and calls use with its predicate.
func (s *Server) withMatcher(pattern rule.Request, use func(matches func(*Entry) bool)) error {
	in := match.Input{Context: s.options.Binder.NewContext()}
	defer in.Context.Close()
	scope := lang.NewScope()
	hideEnvironment(scope)
	m, err := match.Compile(&pattern, in.Context, scope)
	if err != nil {
		return err
	}
	use(func(e *Entry) bool {
		_, host, _ := strings.Cut(e.Origin, "://")
		contextHeader := match.Endpoints{Host: host, Client: e.Client}
		if e.Method == MessageMethod && s.sockets[host] != nil {
			contextHeader.Socket = host
		}
		in.Reset(&codecs.Entity{Kind: session.HTTP, From: session.Client, Origin: e.Origin, Method: e.Method, Target: e.Target, Header: e.Header, Body: e.Body}, contextHeader)
		return m.Match(&in)
	})
	return nil
}
