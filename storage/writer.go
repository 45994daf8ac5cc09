package storage

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	bolt "go.etcd.io/bbolt"

	"github.com/reprise/reprise/session"
)

// A Writer records a session. It is safe for concurrent use.
//
// Its methods copy their arguments before they return, and the data is on disk a fraction of a
// second later. They block while the write queue is full. The first write error is permanent:
// nothing is stored after it, [Writer.Failed] is closed, and [Writer.Err] and [Writer.Close]
// return it.
type Writer struct {
	path string
	db   *bolt.DB
	tag  uint64
	seed maphash.Seed
	live *liveServer // nil if the socket could not be created

	wake    chan struct{}
	stop    chan struct{}
	stopped chan struct{}
	failed  chan struct{}
	finish  func() error

	hasNamedStep atomic.Bool

	committing sync.Mutex // held from dequeuing until the data is on disk

	mu              sync.Mutex
	capacityChanged sync.Cond // signaled when the queue shrinks or the writer ends
	info            summary
	queue           queue
	open            map[int]*encoder // unfinished exchanges; nil once their record is queued
	bodies          map[*BodyWriter]struct{}
	dedup           dedupIndex
	err             error
}

var errClosed = errors.New("the recording has ended")

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func newEncoder() *encoder {
	e := encoders.Get().(*encoder)
	*e = (*e)[:0]
	return e
}

// Create starts a session that only its owner can read. If the file exists, the error is
// [fs.ErrExist].
func Create(name string) (*Writer, error) {
	path := Path(name)
	if Name(path) == "" {
		return nil, errors.New("a session needs a name")
	}
	created := false
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		Timeout: 5 * time.Second, // another process may be listing the new file
		OpenFile: func(name string, flag int, mode os.FileMode) (*os.File, error) {
			f, err := os.OpenFile(name, flag|os.O_EXCL, mode)
			created = err == nil
			return f, err
		},
	})
	if err != nil {
		if created {
			_ = os.Remove(path)
		}
		return nil, createError(path, err)
	}
	w := &Writer{
		path: path, db: db, tag: rand.Uint64(), seed: maphash.MakeSeed(), // the tag need not be secret
		wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}), failed: make(chan struct{}),
		open: map[int]*encoder{}, bodies: map[*BodyWriter]struct{}{},
	}
	w.capacityChanged.L = &w.mu
	w.finish = sync.OnceValue(w.shutDown)
	w.UpdateInfo(session.Info{ID: uuid.Must(uuid.NewV7()).String(), Started: time.Now()})
	go w.runCommitLoop()
	if err := w.Flush(); err != nil {
		w.Discard()
		return nil, err
	}
	w.live = serveLive(w)
	return w, nil
}

type existsError string

func (e existsError) Error() string { return string(e) }
func (existsError) Unwrap() error   { return fs.ErrExist }

func createError(path string, err error) error {
	if !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot create %s: %w; choose a writable directory with free space", path, unwrapPathError(err))
	}
	if live, err := dialLive(path); err == nil {
		live.close()
		return existsError(path + " is being recorded by another process; choose another name")
	}
	return existsError(path + " already exists; choose another name, or remove that file")
}

// unwrapPathError removes the operation and the path, which the enclosing message already
// contains.
func unwrapPathError(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// Path returns the session's file.
func (w *Writer) Path() string { return w.path }

// Info describes the session so far.
func (w *Writer) Info() session.Info {
	w.mu.Lock()
	defer w.mu.Unlock()
	info := w.info.Info
	info.Name = Name(w.path)
	return info
}

// UpdateInfo sets the session's ID and times from the non-zero fields of info, and appends its
// notes.
func (w *Writer) UpdateInfo(info session.Info) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if info.ID != "" {
		w.info.ID = info.ID
	}
	if !info.Started.IsZero() {
		w.info.Started = info.Started
	}
	if !info.Ended.IsZero() {
		w.info.Ended = info.Ended
	}
	w.info.Notes = append(slices.Clip(w.info.Notes), info.Notes...)
	if w.waitForCapacity() {
		w.enqueueInfo()
	}
}

// SetPaused sets the [session.Info.Paused] that readers of the live session see.
func (w *Writer) SetPaused(isPaused bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.info.Paused = isPaused
	if w.err == nil {
		w.enqueueInfo()
	}
}

// Progress stores an unfinished exchange, replacing its earlier state. Call it when the exchange
// begins and when its response begins. It writes nothing if [Writer.Put] follows before the next
// commit.
func (w *Writer) Progress(x *session.Exchange) {
	e := w.encodeExchange(x, true, StoredXML{}, StoredXML{})
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waitForCapacity() {
		w.supersede(x.ID)
		w.open[x.ID] = e
	}
}

// Put stores the final state of an exchange, without its Messages. Call it once per exchange; the
// caller assigns IDs. A body that is not Loaded must have been written to a [BodyWriter]; its XML,
// Codec and Truncated are still stored.
func (w *Writer) Put(x *session.Exchange) { w.PutWithXML(x, StoredXML{}, StoredXML{}) }

// PutWithXML is like Put, for bodies whose XML an [XMLWriter] has stored.
func (w *Writer) PutWithXML(x *session.Exchange, requestXML, responseXML StoredXML) {
	e := w.encodeExchange(x, false, requestXML, responseXML)
	defer encoders.Put(e)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waitForCapacity() {
		w.supersede(x.ID)
		delete(w.open, x.ID)
		w.enqueueRecord(exchangeFrame, *e)
	}
}

func (w *Writer) supersede(id int) {
	earlier, known := w.open[id]
	if !known {
		w.info.Count++
	}
	if earlier != nil {
		encoders.Put(earlier)
	}
}

func (w *Writer) encodeExchange(x *session.Exchange, open bool, requestXML, responseXML StoredXML) *encoder {
	var space [2][1]ref
	var response bodyLocation
	request := w.storeBody(&x.Request.Body, x.Request.Header, space[0][:0], requestXML)
	if x.Response != nil {
		response = w.storeBody(&x.Response.Body, x.Response.Header, space[1][:0], responseXML)
	}
	e := newEncoder()
	e.writeExchange(x, open, request, response)
	return e
}

// PutAll is like Put, but also stores the exchange's messages and copies the bodies that have a
// Stream.
func (w *Writer) PutAll(x *session.Exchange) error {
	err := w.copyBody(x.ID, session.Client, &x.Request.Body)
	if err == nil && x.Response != nil {
		err = w.copyBody(x.ID, session.Server, &x.Response.Body)
	}
	if err != nil {
		return err
	}
	w.Put(x)
	for _, m := range x.Messages {
		w.Message(x.ID, &m)
	}
	return w.Err()
}

func (w *Writer) copyBody(id int, from session.Side, b *session.Body) error {
	if b.Loaded() || b.Stream == nil {
		return nil
	}
	src, err := b.Stream()
	if err != nil {
		return err
	}
	defer src.Close()
	dst := w.Body(id, from)
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close())
}

// Message adds a message, with its Data and XML, to the exchange with that ID.
func (w *Writer) Message(id int, m *session.Message) { w.MessageWithXML(id, m, StoredXML{}) }

// MessageWithXML is like Message, for a message whose XML an [XMLWriter] has stored.
func (w *Writer) MessageWithXML(id int, m *session.Message, xml StoredXML) {
	var space [1]ref
	e := newEncoder()
	defer encoders.Put(e)
	e.writeMessage(id, m, w.storeBody(&m.Body, nil, space[:0], xml))
	w.add(messageFrame, *e)
}

// Mark adds a mark. A zero time is replaced by the current time.
func (w *Writer) Mark(m session.Mark) {
	if m.At.IsZero() {
		m.At = time.Now()
	}
	if m.Kind == session.StepMark {
		w.hasNamedStep.Store(true)
	}
	var e encoder
	e.writeMark(m)
	w.add(markFrame, e)
}

func (w *Writer) add(kind byte, payload []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waitForCapacity() {
		w.enqueueRecord(kind, payload)
	}
}

// Failed is closed when a write fails.
func (w *Writer) Failed() <-chan struct{} { return w.failed }

// Err returns the first write error, or nil.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if errors.Is(w.err, errClosed) {
		return nil
	}
	return w.err
}

// Close writes the queued data and marks the session as finished. It is idempotent.
func (w *Writer) Close() error { return w.finish() }

// Discard ends the session and removes its file.
func (w *Writer) Discard() {
	_ = w.Close()
	_ = os.Remove(w.path)
}
