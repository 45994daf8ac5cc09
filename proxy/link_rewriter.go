package proxy

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/netio"
)

const (
	// linkDelimiters cannot occur inside a reference to an origin, so text can be split after them.
	linkDelimiters = " \t\r\n<>(){},"
	// tailFlushDelay is how long undelimited text waits for the rest of a link that it may contain.
	tailFlushDelay = 200 * time.Millisecond
	maxTailSize    = 1 << 20
)

// A linkRewriter decompresses a stream and rewrites its links, including those that span two reads.
type linkRewriter struct {
	encoded     io.Reader
	encoding    string
	origins     *netio.OriginMap
	abortSource func()

	plain       io.Reader
	buffer      []byte
	pendingRead chan readResult // non-nil while a goroutine reads into buffer
	tail        []byte          // input after the last delimiter
	output      bytes.Buffer
	err         error
}

type readResult struct {
	size int
	err  error
}

func (r *linkRewriter) Read(p []byte) (int, error) {
	for r.output.Len() == 0 {
		if r.err != nil {
			return 0, r.err
		}
		result, hasTimedOut := r.readWithFlushDelay()
		input := append(r.tail, r.buffer[:result.size]...)
		end := len(input)
		if result.err == nil && !hasTimedOut && end <= maxTailSize {
			end = 0
			if index := bytes.LastIndexAny(input[len(r.tail):], linkDelimiters); index >= 0 {
				end = len(r.tail) + index + 1
			}
		}
		r.output.Write(r.origins.Rewrite(input[:end]))
		r.tail, r.err = append(input[:0], input[end:]...), result.err
	}
	return r.output.Read(p)
}

func (r *linkRewriter) readWithFlushDelay() (result readResult, hasTimedOut bool) {
	if r.pendingRead == nil {
		if len(r.tail) == 0 {
			return r.readPlain(), false
		}
		pendingRead := make(chan readResult, 1)
		r.pendingRead = pendingRead
		go func() { pendingRead <- r.readPlain() }()
	}
	var timeout <-chan time.Time
	if len(r.tail) > 0 {
		timeout = time.After(tailFlushDelay)
	}
	select {
	case result = <-r.pendingRead:
		r.pendingRead = nil
		return result, false
	case <-timeout:
		return readResult{}, true
	}
}

func (r *linkRewriter) readPlain() (result readResult) {
	if r.plain == nil { // not earlier, because a decompressor waits for its first bytes
		r.buffer = make([]byte, copyBufferSize)
		if r.plain, result.err = codecs.InflateStream(r.encoding, r.encoded); result.err != nil {
			return result
		}
	}
	result.size, result.err = r.plain.Read(r.buffer)
	if errors.Is(result.err, io.EOF) {
		// A decompressor may stop before the source's EOF, which the tap must see.
		if _, err := io.Copy(io.Discard, r.encoded); err != nil {
			result.err = err
		}
	}
	return result
}

// Close waits for a pending read.
func (r *linkRewriter) Close() error {
	if r.pendingRead != nil {
		r.abortSource()
		<-r.pendingRead
		r.pendingRead = nil
	}
	return nil
}
