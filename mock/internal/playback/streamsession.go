package playback

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/session"
)

// A liveStream is a stream to a live client. Its receive runs on a separate goroutine.
type liveStream interface {
	// receive returns a message that the caller may retain, or io.EOF if the client half-closed.
	receive() (session.MessageType, []byte, error)
	send(session.MessageType, []byte) error
	// closeStream ends the stream as recorded; data is the payload of the close message.
	closeStream(data []byte)
	// rejectMessage handles an unmatched message, and reports whether the stream continues.
	rejectMessage(*Miss) bool
}

// A streamSession replays a recordedStream on a liveStream.
type streamSession struct {
	*Match
	liveStream
	codecs   *codecs.Context
	peer     string
	received map[*clientMessage]bool
	reached  int // the Seq of the latest matched message
	queues   []*sendQueue
}

// A sendQueue contains the server messages that one client message triggered, in order.
type sendQueue struct {
	serverMessages []*serverMessage
	trigger        *clientMessage
	subject        *lang.Subject // the live message
	since          time.Time     // when the first message reached the front
	released       time.Time     // when its send condition was satisfied
}

// maxQueues bounds the pending output for a client that sends without reading.
const maxQueues = 4096

type receiveResult struct {
	kind session.MessageType
	data []byte
	err  error
}

func (q *Match) runStream(ctx context.Context, ch liveStream, peer string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &streamSession{Match: q, liveStream: ch, peer: peer, codecs: q.player.Binder.NewContext(), received: map[*clientMessage]bool{}}
	defer c.codecs.Close()
	incoming := make(chan receiveResult)
	go func() { // exits when the caller closes the connection
		for {
			var r receiveResult
			r.kind, r.data, r.err = ch.receive()
			select {
			case incoming <- r:
				if r.err == nil {
					continue
				}
			case <-ctx.Done():
			}
			return
		}
	}()
	c.enqueue(c.exchange.stream.unsolicited, nil, nil)
	for open := true; ; {
		wake, changed, ended := c.sendDueMessages()
		// After a half-close, only the pending messages are sent.
		if ended || !open && wake == nil && (c.exchange.Kind == session.TCP || len(c.queues) == 0 && c.exchange.Failure == nil) {
			if !ended {
				c.closeStream(nil)
			}
			return
		}
		select {
		case r := <-incoming:
			if open = r.err == nil; errors.Is(r.err, io.EOF) {
				c.handleHalfClose()
			} else if r.err != nil || !c.handleMessage(r) {
				return
			}
		case <-wake:
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (c *streamSession) enqueue(serverMessages []*serverMessage, by *clientMessage, subject *lang.Subject) {
	if len(serverMessages) > 0 && len(c.queues) < maxQueues {
		c.queues = append(c.queues, &sendQueue{serverMessages: serverMessages, trigger: by, subject: subject, since: time.Now()})
	}
}

// getDueTime returns when a queue's first message is due, or false if it waits for the client
// indefinitely.
func (c *streamSession) getDueTime(t *sendQueue) (time.Time, bool) {
	l := t.serverMessages[0]
	if c.reached > l.Seq && !c.player.Latency { // the client has already advanced beyond it
		return t.since, true
	}
	due := t.since
	if !l.cause.isSatisfied(c.clientState) {
		if l.cause.timeout == 0 {
			return due, false
		}
		due = due.Add(l.cause.timeout)
	} else if l.cause.timeout == 0 && !l.cause.at.IsZero() {
		if t.released.IsZero() {
			t.released = time.Now()
		}
		due = t.released
	}
	pause := time.Duration(0)
	// A client reconnects if the stream closes too early.
	if c.player.Latency || l.pause >= streams.MinTimerDelay || l.Type == session.Close && l.pause >= streams.MaxCauseDelay {
		pause = l.pause
	}
	if l.predecessor != nil && !c.received[l.predecessor] && c.reached < l.predecessor.Seq {
		pause = max(pause, gracePeriod)
	}
	return due.Add(pause), true
}

// sendDueMessages sends the messages that are due, and returns the channels to wait on.
func (c *streamSession) sendDueMessages() (wake <-chan time.Time, changed <-chan struct{}, ended bool) {
	for {
		var first *sendQueue
		var soonest time.Time
		c.clientState.Lock()
		now := time.Now()
		for _, t := range c.queues {
			switch due, known := c.getDueTime(t); {
			case !known:
			case due.After(now):
				if soonest.IsZero() || due.Before(soonest) {
					soonest = due
				}
			case first == nil || t.serverMessages[0].Seq < first.serverMessages[0].Seq:
				first = t
			}
		}
		if first == nil {
			changed = c.clientState.getChangeSignal()
			c.clientState.Unlock()
			if !soonest.IsZero() {
				wake = time.After(time.Until(soonest))
			}
			return wake, changed, false
		}
		l := first.serverMessages[0]
		data := c.render(l, first)
		c.clientState.Unlock()
		if first.serverMessages, first.since, first.released = first.serverMessages[1:], now, (time.Time{}); len(first.serverMessages) == 0 {
			c.queues = slices.DeleteFunc(c.queues, func(t *sendQueue) bool { return t == first })
		}
		if l.Type == session.Close {
			c.closeStream(data)
			return nil, nil, true
		}
		if c.send(l.Type, data) != nil {
			return nil, nil, true
		}
	}
}

func (c *streamSession) render(l *serverMessage, t *sendQueue) []byte {
	if !l.IsData() {
		return l.Body.Data
	}
	f := c.player.getVariant(l.response, c.codecs, c.origin)
	if f.splices != nil && t.subject != nil {
		// The same message may have been received again, on this or another connection.
		extractFields(&c.clientState.env, t.trigger.extractors, t.subject)
	}
	return c.rewriteEntity(f.resolve(c.codecs, &c.clientState.env), l.response, c.clientState.listBindings(l.response)).Body
}

// handleMessage processes a client message, and reports whether the stream continues.
func (c *streamSession) handleMessage(r receiveResult) bool {
	e := codecs.MessageOf(c.exchange.Exchange, &session.Message{From: session.Client, Type: r.kind, Body: session.NewBody(r.data)})
	subject := newSubject(c.codecs, e)
	live := c.player.getLiveFields(e, e.Decoded, c.origin)
	c.clientState.Lock()
	p, miss := c.findMessage(live)
	if p != nil {
		p.bindTokens(live, c.clientState.generated)
		extractFields(&c.clientState.env, p.extractors, subject)
		if !p.isHeartbeat {
			c.clientState.advanceClock(p.At)
			c.reached = max(c.reached, p.Seq)
		}
	}
	c.clientState.Unlock()
	if p == nil {
		c.player.OnMessageMiss(c.peer, c.exchange.Exchange, r.data, miss)
		return c.rejectMessage(miss)
	}
	replies := p.replies
	if c.received[p] { // a repeated message gets its direct replies again, but not the later messages
		if i := slices.IndexFunc(replies, func(l *serverMessage) bool { return l.pause >= streams.MaxCauseDelay && l != replies[0] || !l.IsData() }); i >= 0 {
			replies = replies[:i]
		}
	}
	c.received[p] = true
	c.enqueue(replies, p, subject)
	return true
}

func (c *streamSession) handleHalfClose() {
	if clientMessages := c.exchange.stream.clientMessages; len(clientMessages) > 0 && !clientMessages[len(clientMessages)-1].IsData() {
		p := clientMessages[len(clientMessages)-1]
		if len(clientMessages) > 1 && !c.received[clientMessages[len(clientMessages)-2]] && c.exchange.Kind == session.TCP {
			return // the client closed before its last recorded message
		}
		c.received[p], c.reached = true, p.Seq
		c.enqueue(p.replies, p, nil)
	}
}

// findMessage returns the recorded message that matches a live one. If this stream has none, the
// session switches to another stream of the same route that has.
func (c *streamSession) findMessage(live map[string]string) (*clientMessage, *Miss) {
	nearest, minCost := c.findNearestMessage(c.exchange, live)
	from := c.exchange
	if minCost >= mismatchCost {
		for _, k := range c.exchange.group.exchanges {
			if k == c.exchange || k.stream == nil {
				continue
			}
			if p, cost := c.findNearestMessage(k, live); cost < minCost || cost == minCost && cost < mismatchCost && c.clientState.hasUsed(from) {
				from, nearest, minCost = k, p, cost
			}
			if minCost == 0 && !c.clientState.hasUsed(from) {
				break
			}
		}
	}
	if nearest == nil {
		return nil, &Miss{}
	}
	if minCost >= mismatchCost && !c.player.Loose {
		var first mismatch
		nearest.computeDistance(live, c.clientState.generated, &first)
		return nil, c.player.describeMiss(from, first)
	}
	if from != c.exchange {
		if len(c.received) == 0 && !c.isRepeat {
			c.clientState.setUsed(c.exchange, 0)
		}
		c.clientState.setUsed(from, 1)
		c.exchange, c.queues, c.reached = from, nil, 0
	}
	return nearest, nil
}

// findNearestMessage prefers, among ties, the first message not yet received, and else the last.
func (c *streamSession) findNearestMessage(k *recordedExchange, live map[string]string) (best *clientMessage, minCost int) {
	clientMessages, minCost := k.stream.clientMessages, math.MaxInt
	next := 0
	if k == c.exchange {
		next, _ = slices.BinarySearchFunc(clientMessages, c.reached+1, func(p *clientMessage, seq int) int { return p.Seq - seq })
	}
	if next < len(clientMessages) && clientMessages[next].IsData() && clientMessages[next].computeDistance(live, c.clientState.generated, nil) == 0 &&
		(next == 0 || c.received[clientMessages[next-1]] && len(c.received) >= next) {
		return clientMessages[next], 0 // fast path: the next message in recorded order
	}
	for _, p := range clientMessages {
		if p.IsData() {
			if cost := p.computeDistance(live, c.clientState.generated, nil); cost < minCost || cost == minCost && c.received[best] {
				best, minCost = p, cost
			}
		}
	}
	return best, minCost
}
