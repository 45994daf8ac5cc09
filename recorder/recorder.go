// Package recorder runs a proxy and stores its traffic as a session, with each body and message
// decoded to XML and each exchange named.
//
// One goroutine decodes from a queue, so traffic does not wait for decoding. Traffic blocks only
// when that queue is full, which bounds memory.
package recorder

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// saveInterval is how often unfinished exchanges are stored. Together with the commit interval, it
// limits the loss from a crash to less than a second.
const saveInterval = 150 * time.Millisecond

// Options configure a recording. The zero value listens on a free loopback port,
// with this install's CA and the built-in codecs.
type Options struct {
	Proxy  proxy.Options
	Binder *codecs.Binder
	// Framing splits TCP streams into messages: "length:4", "length:2le", "digits:8",
	// `delimiter:\n` or "idle:50ms". If it is empty, it is inferred for each stream.
	Framing string
	// Ignore, if set, excludes exchanges from the session. It receives an exchange that has only its
	// request line and headers, and is called concurrently.
	Ignore func(*session.Exchange) bool
}

// A Recorder is a running recording. It is safe for concurrent use.
type Recorder struct {
	proxy   *proxy.Proxy
	store   *storage.Writer
	binder  *codecs.Binder
	framing *wire.Framing // nil to infer it
	ignore  func(*session.Exchange) bool
	queue   *queue

	pause        atomic.Pointer[pauseInterval]
	bufferedSize atomic.Int64 // bytes of large bodies that are buffered for decoding
	subscribers  atomic.Pointer[[]*func(Event)]

	mu     sync.Mutex
	lastID int
	open   map[*tap]struct{} // exchanges whose final state is not yet stored

	stop    chan struct{}
	running sync.WaitGroup
	close   func() error
}

// Start records into the new session name, until Close.
func Start(name string, o Options) (r *Recorder, err error) {
	r = &Recorder{binder: o.Binder, ignore: o.Ignore, queue: newQueue(), open: map[*tap]struct{}{}, stop: make(chan struct{})}
	if r.binder == nil {
		r.binder = builtin.Binder()
	}
	if o.Framing != "" {
		framing, err := wire.ParseFraming(o.Framing)
		if err != nil {
			return nil, err
		}
		r.framing = &framing
	}
	if o.Proxy.CA == nil {
		if o.Proxy.CA, err = certs.Default(); err != nil {
			return nil, err
		}
	}
	// The file is created first, so that the session is readable as soon as the port is open.
	if r.store, err = storage.Create(name); err != nil {
		return nil, err
	}
	if r.proxy, err = proxy.Listen(o.Proxy); err != nil {
		r.store.Discard()
		return nil, err
	}
	r.subscribers.Store(new([]*func(Event)))
	r.close = sync.OnceValue(r.shutDown)
	r.running.Go(r.runWorker)
	r.running.Go(r.saveOpenExchanges)
	r.proxy.Start((*observer)(r))
	return r, nil
}

// Addr returns the proxy's host:port.
func (r *Recorder) Addr() string { return r.proxy.Addr() }

// Forwarded returns the host:port of each forwarded port.
func (r *Recorder) Forwarded() []string { return r.proxy.Forwarded() }

// Path returns the session's file, which the storage package can read at any time.
func (r *Recorder) Path() string { return r.store.Path() }

// Info describes the session so far.
func (r *Recorder) Info() session.Info { return r.store.Info() }

// Step marks the start of a step, which names the exchanges up to the next.
func (r *Recorder) Step(name string) { r.store.Mark(session.Mark{Kind: session.StepMark, Text: name}) }

// Note adds a note at the current time.
func (r *Recorder) Note(text string) { r.store.Mark(session.Mark{Kind: session.NoteMark, Text: text}) }

// Failed is closed when the session can no longer be written. Close returns the error.
func (r *Recorder) Failed() <-chan struct{} { return r.store.Failed() }

// Close stops the proxy, stores the remaining data and finishes the session. It is idempotent.
func (r *Recorder) Close() error { return r.close() }

// Discard closes the recording and removes its file.
func (r *Recorder) Discard() {
	_ = r.Close()
	r.store.Discard()
}

func (r *Recorder) shutDown() error {
	r.proxy.Close()
	close(r.stop)
	r.queue.close()
	r.running.Wait()
	return r.store.Close()
}

// An Event is a change to the session.
type Event struct {
	Kind     EventKind
	Exchange *session.Exchange // without its messages; nil for a MessageStored
	Message  *session.Message  // of a MessageStored
	ID       int               // of the exchange
}

// EventKind identifies the kind of an Event.
type EventKind int

// The kinds of event. An exchange that ends quickly has only a Finished event.
const (
	Started EventKind = iota + 1
	MessageStored
	Finished
)

// Subscribe calls f with each event until cancel is called. Calls may be concurrent, and they
// block the recording. An event's pointers are valid only during the call. Its bodies have no XML;
// read that from the session.
func (r *Recorder) Subscribe(f func(Event)) (cancel func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribers.Store(new(append(slices.Clip(*r.subscribers.Load()), &f)))
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.subscribers.Store(new(slices.DeleteFunc(slices.Clone(*r.subscribers.Load()), func(g *func(Event)) bool { return g == &f })))
	}
}

func (r *Recorder) publish(e Event) {
	for _, f := range *r.subscribers.Load() {
		(*f)(e)
	}
}

// observer implements the proxy's observer interface without adding to Recorder's methods.
type observer Recorder

func (o *observer) Begin(x *session.Exchange) proxy.Tap {
	r := (*Recorder)(o)
	isPaused := r.Paused()
	if isPaused && !mayOutlastPause(x) || r.ignore != nil && r.ignore(x) {
		return nil
	}
	t := newTap(r, x)
	t.isSuspended = isPaused
	r.register(t)
	return t
}

// register adds t to the open exchanges and, unless it is dormant, assigns its ID.
func (r *Recorder) register(t *tap) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !t.isSuspended {
		r.lastID++
		t.x.ID = r.lastID
	}
	t.x.Start = time.Now()
	r.open[t] = struct{}{}
}

func (r *Recorder) unregister(t *tap) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, t)
}

// saveOpenExchanges periodically stores exchanges that are still open or are queued behind a slow
// decoder.
func (r *Recorder) saveOpenExchanges() {
	tick := time.NewTicker(saveInterval)
	defer tick.Stop()
	for {
		select {
		case <-r.stop:
			return
		case <-tick.C:
		}
		r.mu.Lock()
		open := slices.Collect(maps.Keys(r.open))
		r.mu.Unlock()
		for _, t := range open {
			t.saveProgress(time.Now())
		}
	}
}
