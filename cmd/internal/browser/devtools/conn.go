// Package devtools is a client for the Chrome DevTools Protocol over the browser's
// debugging pipe, with the commands and events of chromedp/cdproto.
//
// Unlike chromedp's own client, it delivers the events of all tabs and frames in one
// ordered sequence, and configures a new tab before that tab runs any script.
package devtools

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	json "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
)

// ErrClosed is the error of a call after the browser has closed the pipe.
var ErrClosed = errors.New("the browser closed its DevTools pipe")

// A page's strings can contain unpaired surrogates.
var jsonOptions = jsontext.AllowInvalidUTF8(true)

type message struct {
	ID        int64            `json:"id,omitzero"`
	SessionID target.SessionID `json:"sessionId,omitzero"`
	Method    string           `json:"method,omitzero"`
	Params    jsontext.Value   `json:"params,omitzero"`
	Result    jsontext.Value   `json:"result,omitzero"`
	Error     *protocolError   `json:"error,omitzero"`
}

type protocolError struct {
	Message string `json:"message"`
}

func (e *protocolError) Error() string { return e.Message }

// A conn multiplexes sessions over a pipe of NUL-terminated JSON messages.
type conn struct {
	writeMu sync.Mutex
	pipe    io.ReadWriter
	closed  chan struct{}

	mu      sync.Mutex
	lastID  int64
	replies map[int64]chan message
	// events is unbounded, so that a handler can wait for a reply that follows further events.
	events    []message
	hasEvents chan struct{}
}

func newConn(pipe io.ReadWriter) *conn {
	return &conn{pipe: pipe, closed: make(chan struct{}), replies: map[int64]chan message{}, hasEvents: make(chan struct{}, 1)}
}

func (c *conn) readMessages() {
	defer close(c.closed)
	defer close(c.hasEvents)
	for reader := bufio.NewReaderSize(c.pipe, 64<<10); ; {
		data, err := reader.ReadBytes(0)
		if err != nil {
			return
		}
		var m message
		if json.Unmarshal(data[:len(data)-1], &m, jsonOptions) == nil {
			c.routeMessage(m)
		}
	}
}

func (c *conn) routeMessage(m message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.Method != "" {
		c.events = append(c.events, m)
		select {
		case c.hasEvents <- struct{}{}:
		default:
		}
	} else if reply := c.replies[m.ID]; reply != nil {
		delete(c.replies, m.ID)
		reply <- m
	}
}

func (c *conn) dispatchEvents(handle func(message)) {
	for range c.hasEvents {
		c.mu.Lock()
		events := c.events
		c.events = nil
		c.mu.Unlock()
		for _, event := range events {
			handle(event)
		}
	}
}

// writeCommand sends a command, whose reply is sent to reply unless that is nil.
func writeCommand[P any](s *Session, method string, params P, reply chan message) (id int64, err error) {
	c := s.conn
	encoded, err := json.Marshal(params, jsonOptions)
	if err != nil {
		return 0, err
	}
	c.mu.Lock()
	c.lastID++
	id = c.lastID
	if reply != nil {
		c.replies[id] = reply
	}
	c.mu.Unlock()
	data, err := json.Marshal(message{ID: id, SessionID: s.id, Method: method, Params: encoded}, jsonOptions)
	if err != nil {
		return id, err
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if _, err := c.pipe.Write(append(data, 0)); err != nil {
		return id, ErrClosed
	}
	return id, nil
}

// Send sends a command without waiting for its result. A session runs commands in order.
func Send[P, R any](s *Session, command cdp.Command[P, R], params P) {
	_, _ = writeCommand(s, command.Method, params, nil) // the next Call reports a closed pipe
}

// ErrDetached is the error of a call whose tab or frame was closed before the reply.
var ErrDetached = errors.New("the tab was closed")

// Call sends a command and waits for its result.
func Call[P, R any](ctx context.Context, s *Session, command cdp.Command[P, R], params P) (result R, err error) {
	reply := make(chan message, 1)
	id, err := writeCommand(s, command.Method, params, reply)
	defer func() {
		s.conn.mu.Lock()
		defer s.conn.mu.Unlock()
		delete(s.conn.replies, id)
	}()
	if err != nil {
		return result, err
	}
	select {
	case m := <-reply:
		if m.Error != nil {
			return result, fmt.Errorf("%s: %w", command.Method, m.Error)
		}
		return result, json.Unmarshal(m.Result, &result, jsonOptions)
	case <-s.detached:
		return result, ErrDetached
	case <-s.conn.closed:
		return result, ErrClosed
	case <-ctx.Done():
		return result, fmt.Errorf("%s: %w", command.Method, ctx.Err())
	}
}
