package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/transport"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

const (
	// maxWaiters limits the replies that one receiver awaits concurrently.
	maxWaiters     = 1 << 20
	reconnectDelay = 250 * time.Millisecond
)

// A receiver accepts the asynchronous replies of all users, and delivers each to its waiter.
type receiver struct {
	run        *Run
	binder     *codecs.Binder
	correlator correlator.Correlator
	waiters    *correlator.Waiters
	framing    wire.Framing
	address    string // the listening address, which the scenario passes to the server
}

func (r *Run) openReceiver(ctx context.Context, source *scenario.Receiver) (_ *receiver, err error) {
	rc := &receiver{run: r, binder: r.plan.Options.Binder, waiters: correlator.NewWaiters(maxWaiters)}
	if rc.correlator, err = source.NewCorrelator(); err != nil {
		return nil, err
	}
	if rc.framing, err = wire.ParseFraming(source.Framing); err != nil {
		return nil, err
	}
	switch {
	case source.WebSocket != "":
		return rc, rc.connect(ctx, session.WebSocket, source.WebSocket)
	case source.TCP != "" && !strings.Contains(source.TCP, "://"):
		return rc, rc.connect(ctx, session.TCP, "tcp://"+source.TCP)
	case source.TCP != "":
		return rc, rc.connect(ctx, session.TCP, source.TCP)
	}
	address := cmp.Or(source.HTTP, source.Listen)
	listener, err := netio.Listen(address, r.plan.Options.ListenAnywhere)
	if errors.Is(err, netio.ErrRemote) {
		return nil, fmt.Errorf("%s is not a loopback address; allow it with --listen-anywhere", address)
	} else if err != nil {
		return nil, err
	}
	rc.address = listener.Addr().String()
	if source.HTTP != "" {
		rc.address = "http://" + rc.address
		rc.serveCallbacks(ctx, listener)
		return rc, nil
	}
	r.workers.Go(func() {
		netio.Serve(ctx, listener, func(conn net.Conn) {
			rc.readReplies(codecs.Entity{Kind: session.TCP}, transport.NewMessages(conn, rc.framing))
		})
	})
	return rc, nil
}

func (rc *receiver) serveCallbacks(ctx context.Context, listener net.Listener) {
	server := &http.Server{Handler: rc, ReadHeaderTimeout: compile.DefaultTimeout, MaxHeaderBytes: wire.MaxHeaderBytes, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	rc.run.workers.Go(func() { _ = server.Serve(listener) }) // it returns when the run is closed
	rc.run.workers.Go(func() {
		<-ctx.Done()
		// The response to the last callback may still be unsent.
		shutdownContext, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		_ = server.Shutdown(shutdownContext)
		server.Close()
	})
}

// ServeHTTP accepts a callback.
func (rc *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, codecs.MaxSize))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	context := rc.binder.NewContext()
	defer context.Close()
	rc.deliverReply(context, &codecs.Entity{
		Kind: session.HTTP, From: session.Client, Origin: "http://" + request.Host, Method: request.Method, Target: request.RequestURI,
		Header: wire.AppendSortedFields(nil, request.Header), Body: body,
	})
}

func (rc *receiver) deliverReply(context *codecs.Context, reply *codecs.Entity) {
	at := time.Now()
	if rc.binder.IsStateful(context.SelectCodec(reply)) {
		reply.Decoded, _ = context.Decode(reply) // in the context that decoded the previous messages
	}
	if key, found := rc.correlator.ReplyKey(reply, context); found {
		rc.waiters.Deliver(key, correlator.Reply{Entity: reply, At: at})
	} else {
		rc.waiters.CountUnmatched()
	}
}

// readReplies delivers the messages of source until it ends. prototype has their common fields.
func (rc *receiver) readReplies(prototype codecs.Entity, source transport.Source) {
	context := rc.binder.NewContext()
	defer context.Close()
	prototype.From = session.Server
	for {
		message := new(prototype)
		var err error
		if message.Type, message.Body, err = source.Next(); err != nil {
			return
		}
		if message.Kind == session.TCP {
			message.Body = rc.framing.Payload(message.Body)
		}
		rc.deliverReply(context, message)
	}
}

// connect opens a stream of replies, and reconnects whenever it ends.
func (rc *receiver) connect(ctx context.Context, kind session.Kind, address string) error {
	plan := rc.run.plan
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	configuredOrigin, err := filter.ParseOrigin(parsed.Scheme + "://" + parsed.Host)
	if err != nil {
		return err
	}
	origin, err := transport.NewOrigin(plan.OriginMapping.Origin(configuredOrigin), netio.Dialer(plan.Options.Upstream))
	if err != nil {
		return err
	}
	_, host, _ := strings.Cut(origin.URL, "://")
	handshake := wire.AppendHeader(wire.AppendRequestLine(nil, http.MethodGet, parsed.RequestURI(), "HTTP/1.1"), session.Header{{Name: "Host", Value: host}})
	client := new(transport.Client)
	openStream := func() (transport.Stream, context.CancelFunc, error) {
		ctx, cancel := context.WithCancel(ctx)
		stream := client.NewStream(kind, &transport.Request{Origin: origin, Wire: handshake, Start: time.Now(), Timeout: plan.Options.Timeout}, rc.framing)
		response, err := stream.Open(ctx)
		if err == nil && response != nil && response.Status != http.StatusSwitchingProtocols {
			err = fmt.Errorf("the WebSocket handshake with %s returned status %d, expected 101", origin.URL, response.Status)
		}
		return stream, cancel, err
	}
	stream, cancel, err := openStream()
	if err != nil {
		cancel()
		return err
	}
	rc.run.workers.Go(func() {
		for err := error(nil); ; stream, cancel, err = openStream() {
			if err == nil {
				rc.readReplies(codecs.Entity{Kind: kind, Origin: origin.URL, Target: parsed.RequestURI()}, stream)
			}
			cancel()
			select {
			case <-ctx.Done():
				return
			case <-time.After(reconnectDelay):
			}
		}
	})
	return nil
}
