package netio

import (
	"bytes"
	"regexp"
	"time"

	"github.com/reprise/reprise/internal/wire"
)

// A Protocol is what a client's first bytes indicate.
type Protocol int

// The protocols that [SniffProtocol] distinguishes.
const (
	UnknownProtocol Protocol = iota
	TLS
	HTTP1
	HTTP2
)

const (
	// sniffTimeout is how long an incomplete first line may stall before it is classified as it is.
	sniffTimeout  = 250 * time.Millisecond
	maxSniffBytes = 2 << 10
)

var (
	completeRequestLine = regexp.MustCompile(`^[A-Z_-]+ \S+ HTTP/1\.[01]\r?\n`)
	partialRequestLine  = regexp.MustCompile(`^[A-Z_-]+( \S*( [HTP/1.02]*\r?)?)?$`)
	commonRequestStart  = regexp.MustCompile(`^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) /`)
)

// SniffProtocol waits for the client's first bytes and classifies them. It consumes nothing.
func SniffProtocol(conn *wire.Conn) (Protocol, error) {
	if len(conn.Buffered()) == 0 {
		if err := conn.Fill(); err != nil {
			return UnknownProtocol, err
		}
	}
	for {
		prefix := conn.Buffered()
		switch {
		case bytes.HasPrefix(prefix, []byte("\x16\x03")):
			return TLS, nil
		case bytes.HasPrefix(prefix, []byte("PRI * HTTP/2.0")):
			return HTTP2, nil
		case completeRequestLine.Match(prefix):
			return HTTP1, nil
		case string(prefix) != "\x16" && !partialRequestLine.Match(prefix):
			return UnknownProtocol, nil
		}
		fallback := UnknownProtocol
		if commonRequestStart.Match(prefix) {
			fallback = HTTP1
		}
		if len(prefix) > maxSniffBytes || conn.FillWithin(sniffTimeout) != nil {
			return fallback, nil
		}
	}
}
