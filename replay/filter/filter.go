// Package filter converts a recorded request, response or message into the one that is
// sent, in three stages.
//
// A [Filter] is configured with a path, never an offset. [Compile] maps filters onto
// one recorded entity, giving a [Map] of literal and computed segments that all users share
// without locks. The map is resolved for each send: the user's filters first, the
// automatic ones (Host, cookies, correlation ID) next, and Content-Length last.
//
// Bytes that no filter addresses are sent as recorded. Resolving allocates nothing,
// unless the body must be encoded again: for a format with length fields, a content
// encoding, a charset or a renamed key.
package filter

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/session"
)

// A Filter sets or removes what a path addresses in the recorded entity.
//
// Setting changes the first match, and adds a header, cookie, query field or leaf of
// the body that is missing. A path that ends in /name() renames a key. Removing deletes
// every match. Where filters overlap, the later one applies.
type Filter struct {
	Path   *Path
	Value  *Template
	Remove bool
	Label  string // where it was configured, for errors

	isAddition bool // it adds its location, so an optional variable has no recorded value to fall back to
}

func (f *Filter) wrapError(err error) error {
	if f.Label != "" {
		return fmt.Errorf("%s: %s: %w", f.Label, f.Path, err)
	}
	return fmt.Errorf("%s: %w", f.Path, err)
}

// Options configure the automatic filters.
type Options struct {
	// Origins maps the entity's origin, and every origin named in it, to another address.
	Origins *Origins
	// Jar, if not nil, gives a request the cookies of Env.Jar. Recorded cookies for
	// which it returns true are omitted; the others are sent unless the jar has their name.
	Jar func(name string) bool
	// IDHeader names a header that carries a new UUID each time, unless a filter sets it.
	IDHeader string
	// Drop names the recorded headers to omit.
	Drop []string
	// Reason is a response's reason phrase; "" gives the standard one.
	Reason string
	// Large is the body, if it is not loaded. The caller streams it after the headers.
	Large *session.Body
	// Transform, if not nil, rewrites the body after the filters and before its content encoding.
	Transform func(ctx *codecs.Context, env *Env, body []byte) ([]byte, error)
}

// A Map is a recorded entity divided into literal and computed segments. It is immutable.
type Map struct {
	binder   *codecs.Binder
	recorded *codecs.Entity
	origin   string
	method   string
	reason   string
	large    *session.Body
	filters  []Filter
	uses     []Slot
	deferred []deferredHeader

	// start is the method or the status. The header and trailer lines include their CRLF.
	start, target, headerBlock, trailer, body rope

	status     int    // 0 unless it is constant
	statusLine []byte // likewise
	bodyFirst  bool   // the target reads the finished body
}

// A compiler maps filters onto one entity.
type compiler struct {
	Options
	ctx     *codecs.Context
	entity  *codecs.Entity // the recorded one, with its origins rewritten
	root    string
	subject *lang.Subject // of the entity without its body
	m       *Map
	isUsed  map[Slot]bool
}

// Compile maps filters onto a recorded request, response or message. A message of a
// Stateful codec is decoded once with ctx, unless recorded.Decoded is set.
func Compile(ctx *codecs.Context, recorded *codecs.Entity, filters []Filter, o Options) (*Map, error) {
	c := &compiler{Options: o, ctx: ctx, root: lang.RootOf(recorded), isUsed: map[Slot]bool{}}
	c.m = &Map{
		binder: ctx.Binder(), recorded: recorded, filters: filters,
		origin: o.Origins.Origin(recorded.Origin), method: recorded.Method, reason: o.Reason, large: o.Large,
	}
	c.entity = o.Origins.rewriteHeaders(recorded)
	headerBlock := *c.entity
	headerBlock.Body, headerBlock.Decoded = nil, nil
	c.subject = lang.NewSubject(ctx, &headerBlock)

	var headerFilters, bodyFilters []*Filter
	for _, f := range filters {
		if err := c.prepareFilter(&f); err != nil {
			return nil, f.wrapError(err)
		}
		if f.Path.NeedsBody() {
			bodyFilters = append(bodyFilters, &f)
		} else {
			headerFilters = append(headerFilters, &f)
		}
	}
	if err := c.mapBody(bodyFilters); err != nil {
		return nil, err
	}
	if c.root != "message" {
		if err := c.mapHeaders(headerFilters); err != nil {
			return nil, err
		}
	}
	return c.m, nil
}

// prepareFilter validates f and rewrites the origins in it, like those of the entity.
func (c *compiler) prepareFilter(f *Filter) (err error) {
	switch {
	case cmp.Or(f.Path.Root(), c.root) != c.root:
		return fmt.Errorf("this is a %s, so the path must start with %[1]s/", c.root)
	case f.Remove == (f.Value != nil):
		return errors.New("a filter has either a value or Remove")
	case f.Path.NeedsBody() && f.Value != nil && f.Value.NeedsSent():
		return errors.New("a part of the body cannot read the finished body; put the shared values in variables with let")
	}
	if err := f.Path.CheckWritable(); err != nil {
		return err
	}
	if f.Value != nil {
		f.Value = f.Value.MapText(c.Origins.Rewrite)
		for _, slot := range f.Value.Uses() {
			if !c.isUsed[slot] {
				c.m.uses, c.isUsed[slot] = append(c.m.uses, slot), true
			}
		}
	}
	c.m.deferHeader(f)
	if rewritten := c.Origins.rewritePath(f.Path.String()); rewritten != f.Path.String() {
		if p, err := lang.ParsePath(rewritten); err == nil {
			f.Path = p
		}
	}
	return nil
}

func (c *compiler) newNoMatchError(f *Filter) error {
	return f.wrapError(fmt.Errorf("%w in the recorded %s; 'reprise show' prints its tree", lang.ErrNoMatch, c.root))
}

// Origin returns the origin to which the entity is sent.
func (m *Map) Origin() string { return m.origin }

// Method returns a request's method, as far as it is known before resolving.
func (m *Map) Method() string { return m.method }

// Uses returns the variables that the map reads.
func (m *Map) Uses() []Slot { return m.uses }

// Large returns the body if it is not part of the output, and must be streamed.
func (m *Map) Large() *session.Body { return m.large }
