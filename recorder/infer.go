package recorder

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// A candidate is a common framing, with the number of messages that must match it to exclude a
// coincidence.
type candidate struct {
	framing         string
	minMessageCount int
	textual         bool // the framing applies only to text
}

// Ordered by increasing probability of matching by chance.
var candidates = []candidate{
	{framing: "length:4", minMessageCount: 1}, {framing: "length:4le", minMessageCount: 1},
	{framing: "length:4,inclusive", minMessageCount: 1}, {framing: "length:4le,inclusive", minMessageCount: 1},
	{framing: "length:4,offset=1", minMessageCount: 1}, {framing: "length:8", minMessageCount: 1}, {framing: "length:8le", minMessageCount: 1},
	{framing: "digits:10", minMessageCount: 1}, {framing: "digits:8", minMessageCount: 1}, {framing: "digits:6", minMessageCount: 1},
	{framing: "digits:5", minMessageCount: 1}, {framing: "digits:4", minMessageCount: 1},
	{framing: "length:2", minMessageCount: 2}, {framing: "length:2le", minMessageCount: 2},
	{framing: "length:2,inclusive", minMessageCount: 2}, {framing: "length:2le,inclusive", minMessageCount: 2},
	{framing: "length:2,offset=4", minMessageCount: 2}, {framing: "length:2,offset=1", minMessageCount: 2},
	{framing: `delimiter:\x1c\r`, minMessageCount: 1, textual: true}, {framing: `delimiter:\x00`, minMessageCount: 1, textual: true},
	{framing: `delimiter:\x1e`, minMessageCount: 1, textual: true}, {framing: `delimiter:\x03`, minMessageCount: 1, textual: true},
	{framing: `delimiter:\r\n`, minMessageCount: 1, textual: true}, {framing: `delimiter:\n`, minMessageCount: 1, textual: true},
	{framing: "length:varint", minMessageCount: 3}, {framing: "length:varint,offset=1", minMessageCount: 3},
}

// multilineStart matches the first line of a multi-line message: a Redis count, or the start of
// indented JSON or XML.
var multilineStart = regexp.MustCompile(`^([*$]\d+|[{\[]|<\?xml[^>]*>|<[^/<>]+>)\r?\n$`)

// inferFraming returns the framing that matches the start of a stream, or else the idle framing.
func inferFraming(sample []chunk) wire.Framing {
	for _, c := range candidates {
		if framing, err := wire.ParseFraming(c.framing); err == nil && c.matches(framing, sample) {
			return framing
		}
	}
	return wire.Framing{}
}

func (c candidate) matches(framing wire.Framing, sample []chunk) bool {
	matches, completeCount := true, map[session.Side]int{}
	splitter := newTCPSplitter(framing, true, func(p chunk, _ bool) {
		payload := framing.Payload(p.data)
		if len(payload) > 0 {
			completeCount[p.from]++
		}
		// MLLP and STX/ETX also begin each message with a control byte.
		if c.textual && (!isText(bytes.TrimLeft(payload, "\x02\x0b")) || multilineStart.Match(p.data)) {
			matches = false
		}
	})
	splitter.onFallback = func() { matches = false }
	for _, p := range sample {
		splitter.add(p)
	}
	minMessageCount := c.minMessageCount
	for from, side := range splitter.sides {
		if side.Pending() == 0 {
			continue
		}
		// The sample may end within a message, but only if the peer has not yet responded to it.
		minMessageCount += 2
		hasResponse := slices.ContainsFunc(sample, func(p chunk) bool { return p.from != from && p.at.After(side.last) })
		matches = matches && (!hasResponse || completeCount[from] >= 3)
	}
	return matches && completeCount[session.Client]+completeCount[session.Server] >= minMessageCount
}
