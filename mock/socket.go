package mock

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/session"
)

// A socket is a port whose messages are matched like request bodies.
type socket struct {
	rule.Socket
	name     string
	framing  wire.Framing
	header   session.Header // declares the charset to codecs
	greeting []byte
	listener net.Listener
}

func newSocket(name string, config rule.Socket, binder *codecs.Binder) (k *socket, err error) {
	k = &socket{Socket: config, name: name}
	if k.framing, err = wire.ParseFraming(config.Framing); err != nil {
		return nil, err
	}
	if config.Codec != "" && binder.Decoder(config.Codec) == nil {
		return nil, fmt.Errorf("unknown codec %q", config.Codec)
	}
	if config.Charset != "" {
		k.header = session.Header{{Name: "Content-Type", Value: "text/plain; charset=" + config.Charset}}
	}
	k.greeting, err = binder.NewContext().ApplyEncodings(&codecs.Entity{}, new(codecs.Node).Set("charset", config.Charset), []byte(config.Greeting))
	return k, err
}

// decodePayload decodes with the socket's codec, or with the one that the first byte indicates.
func (k *socket) decodePayload(ctx *codecs.Context, e *codecs.Entity) *codecs.Document {
	message := *e
	message.Type = session.Binary
	codec := k.Codec
	if text := bytes.TrimSpace(e.Body); codec == "" && len(text) > 0 {
		codec = map[byte]string{'{': "json", '[': "json", '<': "xml"}[text[0]]
	}
	if d, err := ctx.DecodeAs(cmp.Or(codec, "text"), &message); err == nil && (codec != "" || k.Charset != "") {
		return d
	}
	d, _ := ctx.Decode(&message) // a payload that does not decode is matched as text
	return d
}

func (s *Server) serveSocket(k *socket, conn *serve.Conn) {
	w := newWorker(s.options.Binder.NewContext())
	defer w.input.Context.Close()
	var writing sync.Mutex
	framePayload := func(payload, template []byte) []byte {
		framed, err := k.framing.AppendFrame(nil, payload, template)
		if err != nil {
			s.logf("socket %s: %v", k.name, err)
		}
		return framed
	}
	writeFile := func(data []byte) error {
		writing.Lock()
		defer writing.Unlock()
		_, err := conn.Write(data)
		return err
	}
	if len(k.greeting) > 0 && writeFile(framePayload(k.greeting, nil)) != nil {
		return
	}
	// A client that has half-closed the connection may still be waiting for a callback.
	var lastDue time.Time
	defer func() { serve.Sleep(s.ctx, time.Until(lastDue)) }()
	call := &serve.Call{Conn: conn}
	for messages := wire.NewMessageReader(conn, k.framing); ; {
		message, err := messages.Next()
		if err != nil {
			if errors.Is(err, wire.ErrMalformed) || errors.Is(err, wire.ErrTooLarge) {
				s.logf("socket %s: %v", k.name, err)
			}
			return
		}
		call.Entity = codecs.Entity{Kind: session.TCP, From: session.Client, Origin: "tcp://" + k.name, Method: MessageMethod, Header: k.header, Body: k.framing.Payload(message)}
		c, response, callbacks := s.selectSocketResponse(k, call, w)
		if c == nil || !serve.Sleep(s.ctx, c.Response.Delay.Sample()) {
			return
		}
		formatResult := framePayload(response.Body, message)
		if c.Response.Fault != "" {
			injectSocketFault(conn, c.Response.Fault, formatResult)
			return
		}
		if len(response.Body) > 0 && writeFile(formatResult) != nil {
			return
		}
		if len(callbacks) > 0 {
			template := bytes.Clone(message)
			s.scheduleCallbacks(c, callbacks, func(payload []byte) error { return writeFile(framePayload(payload, template)) })
		}
		for _, d := range callbacks {
			if due := time.Now().Add(d.after + 100*time.Millisecond); d.url == "" && due.After(lastDue) {
				lastDue = due
			}
		}
	}
}

// selectSocketResponse returns nil if the message has no response, which closes the connection.
func (s *Server) selectSocketResponse(k *socket, call *serve.Call, w *worker) (*compiledRule, *serve.Response, []pendingCallback) {
	w.input.Context.Recycle()
	call.Decoded = k.decodePayload(w.input.Context, &call.Entity)
	w.input.Reset(&call.Entity, match.Endpoints{Socket: k.name, Client: call.Conn.Client})
	e := s.rules.getSnapshot()
	c, err := w.selectRule(e, s.store)
	if c == nil {
		if response, err := s.callPlugins(call); response != nil {
			return new(compiledRule), response, nil
		} else if err != nil {
			return nil, nil, nil
		}
		miss := s.findNearestRule(w, e)
		s.journal.add(call, outcome{miss: miss})
		s.logMiss(s.describeRequest(call), miss)
		return nil, nil, nil
	}
	c.hits.Add(1)
	s.journal.add(call, outcome{rule: c})
	response, callbacks, err := w.renderRule(c, err)
	if err != nil {
		s.logf("socket %s: rule %q: %v", k.name, c.label, err)
		return nil, nil, nil
	}
	return c, response, callbacks
}

// injectSocketFault simulates a fault. The connection closes afterwards, so write errors are
// ignored.
func injectSocketFault(conn *serve.Conn, fault rule.Fault, formatResult []byte) {
	switch fault {
	case rule.Reset:
		conn.Reset()
	case rule.Hang:
		_, _ = io.Copy(io.Discard, conn)
	case rule.Cut:
		_, _ = conn.Write(formatResult[:len(formatResult)/2])
	case rule.Garbage:
		_, _ = conn.Write(generateGarbage())
	}
}
