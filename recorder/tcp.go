package recorder

import (
	"bytes"
	"time"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

const (
	// A stream's framing is inferred from its first sampleSize bytes or sampleDuration.
	sampleSize     = 64 << 10
	sampleDuration = 450 * time.Millisecond
	// Data with no idle gap is split at this size or after sampleDuration, so that it reaches the
	// disk.
	maxBurst = 4 << 20
)

// A chunk is the result of one read.
type chunk struct {
	from session.Side
	data []byte
	at   time.Time
}

// A tcpStream splits both sides of a raw stream into messages.
type tcpStream struct {
	tap      *tap
	sample   []chunk // until the framing is known
	sampled  int
	splitter *tcpSplitter
}

func newTCPStream(t *tap, framing *wire.Framing) *tcpStream {
	s := &tcpStream{tap: t}
	if framing != nil {
		s.start(*framing, false)
	}
	return s
}

func (s *tcpStream) start(framing wire.Framing, isInferred bool) {
	s.tap.x.Framing, s.tap.changed = framing.String(), true
	s.splitter = newTCPSplitter(framing, isInferred, func(p chunk, truncated bool) {
		kind, content := session.Binary, session.NewBody(p.data)
		if content.Truncated = truncated; isText(p.data) {
			kind = session.Text
		}
		s.tap.enqueueMessage(p.from, kind, content, p.at)
	})
	s.splitter.onFallback = func() {
		s.tap.addNote("after message %d the stream does not match %s, and is split at idle gaps; set --framing to override", s.tap.messageCount, framing)
		s.tap.x.Framing = wire.Framing{}.String()
	}
	for _, p := range s.sample {
		s.splitter.add(p)
	}
	s.sample = nil
}

func (s *tcpStream) resolveFraming() {
	if s.splitter == nil {
		s.start(inferFraming(s.sample), true)
	}
}

func (s *tcpStream) add(from session.Side, p []byte) {
	if s.splitter != nil {
		s.splitter.add(chunk{from, p, time.Now()})
		return
	}
	s.sample = append(s.sample, chunk{from, bytes.Clone(p), time.Now()})
	if s.sampled += len(p); s.sampled >= sampleSize {
		s.resolveFraming()
	}
}

func (s *tcpStream) flushPending(now time.Time) {
	if len(s.sample) > 0 && now.Sub(s.sample[0].at) >= sampleDuration {
		s.resolveFraming()
	}
	if s.splitter != nil {
		s.splitter.flushIdle(now)
	}
}

func (s *tcpStream) end(from session.Side, clean bool) {
	s.resolveFraming()
	if s.splitter.framing.Idle() > 0 {
		s.splitter.flush(getPeer(from))
	}
	if s.splitter.flush(from); clean {
		s.tap.enqueueMessage(from, session.Close, session.Body{}, time.Now())
	}
}

func getPeer(side session.Side) session.Side {
	if side == session.Client {
		return session.Server
	}
	return session.Client
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' })
}

// A tcpSplitter applies a framing while the traffic matches it, and then splits at idle gaps.
type tcpSplitter struct {
	framing    wire.Framing
	isInferred bool
	sides      map[session.Side]*tcpSide
	emit       func(p chunk, truncated bool)
	onFallback func()
}

type tcpSide struct {
	wire.Splitter
	first, last time.Time // of the pending bytes
}

func newTCPSplitter(framing wire.Framing, isInferred bool, emit func(chunk, bool)) *tcpSplitter {
	return &tcpSplitter{framing: framing, isInferred: isInferred, emit: emit, sides: map[session.Side]*tcpSide{
		session.Client: {Splitter: wire.Splitter{Framing: framing}},
		session.Server: {Splitter: wire.Splitter{Framing: framing}},
	}}
}

func (c *tcpSplitter) add(p chunk) {
	side, peer := c.sides[p.from], c.sides[getPeer(p.from)]
	// A response to an incomplete message indicates that the inferred framing is wrong.
	if c.isInferred && c.framing.Idle() == 0 && peer.Pending() > 0 && side.last.Before(peer.first) && p.at.Sub(peer.last) > wire.DefaultIdle {
		c.fallBackToIdle()
	}
	if c.framing.Idle() > 0 {
		c.flush(getPeer(p.from))
		c.flushIdle(p.at)
	}
	if side.last = p.at; side.Pending() == 0 {
		side.first = p.at
	}
	for side.Add(p.data); ; {
		message, err := side.Next()
		if err != nil {
			c.fallBackToIdle()
		}
		if message == nil {
			return
		}
		c.emit(chunk{p.from, message, p.at}, false)
		side.first = p.at
	}
}

func (c *tcpSplitter) fallBackToIdle() {
	c.onFallback()
	c.framing = wire.Framing{}
	for _, side := range c.sides {
		side.Framing = c.framing
	}
}

// flushIdle completes, under an idle framing, each message that has received no data for the idle
// time.
func (c *tcpSplitter) flushIdle(now time.Time) {
	idle := c.framing.Idle()
	for from, side := range c.sides {
		if idle > 0 && (now.Sub(side.last) >= idle || now.Sub(side.first) >= idle+sampleDuration || side.Pending() >= maxBurst) {
			c.flush(from)
		}
	}
}

func (c *tcpSplitter) flush(from session.Side) {
	if side := c.sides[from]; side.Pending() > 0 {
		c.emit(chunk{from, side.TakeRemainder(), side.last}, c.framing.Idle() == 0)
	}
}
