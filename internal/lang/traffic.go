package lang

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// The functions that read traffic.

// A cache memoizes the compilation of sources that are known only at run time.
type cache[T any] struct {
	compile func(string) (T, error)
	entries sync.Map
	size    atomic.Int32
}

const maxCached = 1024

func newCache[T any](compile func(string) (T, error)) *cache[T] { return &cache[T]{compile: compile} }

func (c *cache[T]) get(source string) (T, error) {
	if compiled, ok := c.entries.Load(source); ok {
		return compiled.(T), nil
	}
	compiled, err := c.compile(source)
	if err == nil {
		if c.size.Add(1) > maxCached {
			c.entries.Clear()
			c.size.Store(0)
		}
		c.entries.Store(source, compiled)
	}
	return compiled, err
}

var (
	computedPaths = newCache(ParsePath)
	bodyTextPaths = []*Path{MustParsePath("request/text"), MustParsePath("response/text"), MustParsePath("message/text")}
)

// withPath adapts a function of a path. A literal path is compiled once.
func withPath(f func(*Env, *Path) Value, outgoing bool) func([]string, *requirements) (Func, error) {
	return func(constants []string, n *requirements) (Func, error) {
		if len(constants) == 0 {
			n.paths = append(n.paths, bodyTextPaths...)
			return func(env *Env, args []Value) (Value, error) {
				p, err := computedPaths.get(Text(args[0]))
				if err != nil {
					return nil, err
				}
				return f(env, p), nil
			}, nil
		}
		p, err := ParsePath(constants[0])
		if err == nil && !outgoing {
			n.paths = append(n.paths, p)
		}
		return func(env *Env, _ []Value) (Value, error) { return f(env, p), nil }, err
	}
}

func findFirstOrNil(p *Path, s *Subject) Value {
	var buffer [64]byte
	if text, ok := p.Append(buffer[:0], s); ok {
		return string(text)
	}
	return nil
}

func readFirst(env *Env, p *Path) Value { return findFirstOrNil(p, env.getSubject(p.root)) }
func readAll(env *Env, p *Path) Value   { return toList(p.All(env.getSubject(p.root))) }
func readSent(env *Env, p *Path) Value  { return findFirstOrNil(p, env.Sent) }

func appendAt(constants []string) appender {
	p, err := ParsePath(constants[0])
	if err != nil {
		return nil // bind reports the error
	}
	absent := newMissingError(fmt.Sprintf("at(%q)", p))
	return func(dst []byte, env *Env) ([]byte, error) {
		if out, ok := p.Append(dst, env.getSubject(p.root)); ok {
			return out, nil
		}
		return dst, absent
	}
}

func readRecorded(env *Env, p *Path) Value { return findFirstOrNil(p, env.getRecordedSubject(p.root)) }

// getRecordedSubject returns the recorded entity that a path with that root reads, or nil.
func (e *Env) getRecordedSubject(root string) *Subject {
	if live := e.getReceived(); live != nil && e.Recorded != nil && root == RootOf(e.Recorded) {
		return NewSubject(live.ctx, e.Recorded)
	}
	if e.outgoing == nil {
		return nil
	}
	return NewSubject(e.Sent.ctx, e.outgoing.Recorded())
}

// readRaw returns a sent field before rendering: its template, or else its recorded value.
func readRaw(env *Env, p *Path) Value {
	if env.outgoing != nil {
		if source, ok := env.outgoing.Raw(p.source); ok {
			return source
		}
	}
	return readRecorded(env, p)
}

var errNothingSent = errors.New("no request or message is being sent in this context")

func readBody(env *Env, _ []Value) (Value, error) {
	if env.outgoing == nil {
		return nil, errNothingSent
	}
	return string(env.outgoing.Body()), nil
}

func getSentLength(env *Env, _ []Value) (Value, error) {
	if env.outgoing == nil {
		return nil, errNothingSent
	}
	return len(env.outgoing.Body()), nil
}

func getReceivedLength(_ []string, n *requirements) (Func, error) {
	n.paths = append(n.paths, bodyTextPaths[1:]...)
	return func(env *Env, _ []Value) (Value, error) {
		s := env.getReceived()
		if s == nil {
			s = env.Request // a request to a mock, or a callback
		}
		if s.Entity() == nil {
			return nil, nil
		}
		return len(s.Entity().Body), nil
	}, nil
}

func toUnixMilli(t time.Time) Value {
	if t.IsZero() {
		return nil
	}
	return narrowToInt(NumberOf(t.UnixMilli()))
}

func readCookie(env *Env, args []Value) (Value, error) {
	if value, ok := env.appendCookie(nil, Text(args[0])); ok {
		return string(value), nil
	}
	return nil, nil
}

func appendCookie(constants []string) appender {
	absent := fmt.Errorf("no cookie %s has been set for this URL", constants[0])
	return func(dst []byte, env *Env) ([]byte, error) {
		if out, ok := env.appendCookie(dst, constants[0]); ok {
			return out, nil
		}
		return dst, absent
	}
}

// appendCookie appends the value that the jar has for the request being sent.
func (e *Env) appendCookie(dst []byte, name string) ([]byte, bool) {
	if e.Jar == nil || e.outgoing == nil {
		return dst, false
	}
	start := len(dst)
	dst = e.Jar.AppendCookies(dst, e.outgoing.Origin(), e.outgoing.Target())
	for pair := range bytes.SplitSeq(dst[start:], []byte("; ")) {
		if key, value, _ := bytes.Cut(pair, []byte("=")); string(key) == name {
			return append(dst[:start], value...), true
		}
	}
	return dst[:start], false
}
