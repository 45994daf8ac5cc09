package lang

import (
	"time"

	"github.com/expr-lang/expr/vm"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A Slot is the index of a variable of a Scope in an Env.
type Slot int

// An Env is the evaluation context of expressions: the variables and the current traffic of one
// virtual user. The zero Env has nothing set.
type Env struct {
	// at() reads Request, Response or Message, according to the root of its path. If that subject is
	// nil or empty, it reads Sent.
	Request, Response, Message *Subject
	// Sent is the most recently assembled entity; see [Env.SetOutgoing].
	Sent *Subject
	// Recorded is the recorded counterpart of Response or Message, for recorded(), or nil.
	Recorded *codecs.Entity

	Shift              time.Duration // now minus the step's recorded time, for shifted()
	Jar                Jar
	SentAt, ReceivedAt time.Time
	Host               any // caller-defined state for the functions that it adds with Scope.Func

	slots    []slot
	outgoing Outgoing
	scratch  []byte
	vm       *vm.VM
	running  bool // vm is in use by an enclosing expression
}

type slot struct {
	value []byte
	set   bool
}

// A Jar stores the cookies of one virtual user.
type Jar interface {
	// AppendCookies appends the value of the Cookie header for a URL.
	AppendCookies(dst []byte, origin string, target []byte) []byte
}

// Outgoing is a partly or fully assembled request, response or message.
type Outgoing interface {
	Origin() string
	Target() []byte
	Body() []byte
	Entity() *codecs.Entity
	// Recorded returns the recorded entity that it is based on.
	Recorded() *codecs.Entity
	// Raw returns the source of the template that path was set to.
	Raw(path string) (string, bool)
}

// SetOutgoing sets the entity that body(), sent(), raw() and cookie() refer to.
func (e *Env) SetOutgoing(ctx *codecs.Context, o Outgoing) {
	if e.Sent == nil {
		e.Sent = new(Subject)
	}
	e.Sent.decodeState, e.outgoing = decodeState{ctx: ctx, source: o}, o
}

func (e *Env) getSlot(s Slot) *slot {
	if int(s) >= len(e.slots) {
		e.slots = append(e.slots, make([]slot, int(s)+1-len(e.slots))...)
	}
	return &e.slots[s]
}

// Set copies a value into a slot.
func (e *Env) Set(s Slot, value []byte) {
	v := e.getSlot(s)
	v.value, v.set = append(v.value[:0], value...), true
}

// SetString is Set for a string.
func (e *Env) SetString(s Slot, value string) { e.Set(s, zerocopy.ToBytes(value)) }

// Get returns a slot's value, which is valid until the slot is set again.
func (e *Env) Get(s Slot) ([]byte, bool) {
	if int(s) >= len(e.slots) || !e.slots[s].set {
		return nil, false
	}
	return e.slots[s].value, true
}

// Unset removes a slot's value.
func (e *Env) Unset(s Slot) { e.getSlot(s).set = false }

// Clear unsets every slot and keeps the buffers for reuse.
func (e *Env) Clear() {
	for i := range e.slots {
		e.slots[i].set = false
	}
}

// Extract sets a slot to the first match of the first path that has one. If no path matches, the
// slot is unset, so that a stale value is never used.
func (e *Env) Extract(s Slot, from *Subject, paths ...*Path) bool {
	v := e.getSlot(s)
	v.set = false
	for i := 0; i < len(paths) && !v.set; i++ {
		v.value, v.set = paths[i].Append(v.value[:0], from)
	}
	return v.set
}

// Let sets a slot to the rendered template, which may read that slot.
func (e *Env) Let(s Slot, t *Template) (err error) {
	if e.scratch, err = t.Append(e.scratch[:0], e); err != nil {
		e.Unset(s)
		return err
	}
	e.Set(s, e.scratch)
	return nil
}

// getSubject returns what a path with that root reads.
func (e *Env) getSubject(root string) *Subject {
	var s *Subject
	switch root {
	case "request":
		s = e.Request
	case "response":
		s = e.Response
	case "message":
		s = e.Message
	default:
		if s = e.getReceived(); s == nil {
			s = e.Request
		}
	}
	if s.Entity() == nil {
		return e.Sent
	}
	return s
}

// getReceived returns the message or else the response, or nil.
func (e *Env) getReceived() *Subject {
	switch {
	case e.Message.Entity() != nil:
		return e.Message
	case e.Response.Entity() != nil:
		return e.Response
	}
	return nil
}

// An UnsetError reports that a variable was read before it had a value.
type UnsetError struct {
	Name     string
	Optional bool
}

func (e *UnsetError) Error() string { return e.Name + " has no value" }
