package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
)

// maxEditableSize bounds the body that a breakpoint offers for editing.
const maxEditableSize = 4 << 20

// ErrNotHeld is returned for an entity that was already released, or whose client has disconnected.
var ErrNotHeld = errors.New("it is no longer held: it was released, or its client disconnected")

// A Held is a request, response or WebSocket message that is stopped at a breakpoint.
type Held struct {
	ID    int
	Rule  string
	Phase Phase
	From  session.Side
	Codec string // if not empty, Body is the XML form of this codec
	// IsBodyEditable is false for a body that is too large, or that is neither decoded nor text.
	IsBodyEditable bool
	Editable
}

// Editable is what can be changed at a breakpoint: the method and URL of a request, the status of a
// response, the headers of both, and any body.
type Editable struct {
	Method, URL string
	Status      int
	Header      session.Header // without framing fields
	Body        string
}

type heldEntity struct {
	Held
	entity   *codecs.Entity
	released chan release
}

type release struct {
	entity  *codecs.Entity // nil to abort the exchange
	changes []string
}

// holdAtBreakpoint blocks until e is released, if the rule has a breakpoint for the phase.
func (x *interception) holdAtBreakpoint(ctx context.Context, m *ruleMatch, phase Phase, e *codecs.Entity) (*codecs.Entity, error) {
	if !slices.Contains(m.Break, phase) {
		return e, nil
	}
	i := x.interceptor
	held := &heldEntity{Held: i.describeEntity(e), entity: e, released: make(chan release, 1)}
	i.mu.Lock()
	i.lastHeldID++
	held.ID, held.Rule, held.Phase = i.lastHeldID, m.label, phase
	i.held = append(i.held, held)
	i.mu.Unlock()
	select {
	case outcome := <-held.released:
		if outcome.entity == nil {
			x.noteAction(m.compiledRule, "the %s was aborted at a breakpoint", phase)
			return nil, proxy.FaultClose
		}
		x.noteAction(m.compiledRule, "the %s was held at a breakpoint; changed: %s", phase, cmp.Or(strings.Join(outcome.changes, ", "), "nothing"))
		return outcome.entity, nil
	case <-ctx.Done():
		_ = i.finishHeld(held.ID, release{}) // it may have been released meanwhile
		return nil, ctx.Err()
	}
}

func (i *Interceptor) describeEntity(e *codecs.Entity) Held {
	held := Held{From: e.From, Method: e.Method, URL: e.URL(), Status: e.Status}
	if e.Type == "" {
		held.Header = e.Header.Without("Content-Length", "Transfer-Encoding")
	}
	plain, err := e.Inflated()
	if err != nil || len(plain.Body) > maxEditableSize {
		return held
	}
	ctx := i.binder.NewContext()
	defer ctx.Close()
	if document, err := ctx.Decode(e); err == nil {
		held.Codec, held.Body, held.IsBodyEditable = document.Codec, string(codecs.AppendXML(nil, document.Root)), true
	} else if utf8.Valid(plain.Body) {
		held.Body, held.IsBodyEditable = string(plain.Body), true
	}
	return held
}

// ListHeld returns what is stopped at breakpoints, oldest first.
func (i *Interceptor) ListHeld() []Held {
	i.mu.Lock()
	defer i.mu.Unlock()
	list := make([]Held, len(i.held))
	for index, held := range i.held {
		list[index] = held.Held
	}
	return list
}

func (i *Interceptor) findHeld(id int) int {
	return slices.IndexFunc(i.held, func(held *heldEntity) bool { return held.ID == id })
}

func (i *Interceptor) finishHeld(id int, outcome release) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	index := i.findHeld(id)
	if index < 0 {
		return ErrNotHeld
	}
	i.held[index].released <- outcome
	i.held = slices.Delete(i.held, index, index+1)
	return nil
}

// Abort closes the client's connection instead of releasing a held entity.
func (i *Interceptor) Abort(id int) error { return i.finishHeld(id, release{}) }

// ReleaseAll allows every held entity to continue unchanged.
func (i *Interceptor) ReleaseAll() {
	for _, held := range i.ListHeld() {
		_ = i.Release(held.ID, func(*Editable) {}) // its client may have disconnected meanwhile
	}
}

// Release allows a held entity to continue, after edit has changed it. What is not changed keeps its exact
// bytes. If the result is invalid, the entity remains held.
func (i *Interceptor) Release(id int, edit func(*Editable)) error {
	i.mu.Lock()
	var held *heldEntity
	if index := i.findHeld(id); index >= 0 {
		held = i.held[index]
	}
	i.mu.Unlock()
	if held == nil {
		return ErrNotHeld
	}
	edited := held.Editable
	edited.Header = slices.Clone(edited.Header)
	edit(&edited)
	outcome := release{entity: new(*held.entity)}
	if err := cmp.Or(outcome.editHeaders(held, edited), outcome.editStartLine(held, edited), outcome.editBody(i.binder, held, edited)); err != nil {
		return err
	}
	return i.finishHeld(id, outcome)
}

func (r *release) editHeaders(held *heldEntity, edited Editable) error {
	if held.Phase == MessagePhase || slices.Equal(edited.Header, held.Header) {
		return nil
	}
	for _, f := range slices.Concat(edited.Header, held.Header) {
		change := "header " + strings.ToLower(f.Name)
		if slices.Equal(edited.Header.Values(f.Name), held.Header.Values(f.Name)) || slices.Contains(r.changes, change) {
			continue
		}
		if !httpguts.ValidHeaderFieldName(f.Name) {
			return fmt.Errorf("invalid header name %q", f.Name)
		}
		r.changes = append(r.changes, change)
	}
	r.entity.Header = edited.Header
	return nil
}

func (r *release) editStartLine(held *heldEntity, edited Editable) error {
	if held.Phase == ResponsePhase && edited.Status != held.Status {
		if edited.Status < 200 || edited.Status > 999 {
			return fmt.Errorf("invalid status %d: expected 200 to 999", edited.Status)
		}
		r.entity.Status, r.changes = edited.Status, append(r.changes, fmt.Sprintf("status (was %d)", held.Status))
	}
	if held.Phase != RequestPhase {
		return nil
	}
	if edited.Method != held.Method {
		if !httpguts.ValidHeaderFieldName(edited.Method) { // both are tokens
			return fmt.Errorf("invalid method %q", edited.Method)
		}
		r.entity.Method, r.changes = edited.Method, append(r.changes, "method (was "+held.Method+")")
	}
	if edited.URL == held.URL {
		return nil
	}
	origin, err := netio.ParseURLOrigin(edited.URL)
	if err != nil || !origin.IsHTTP() {
		return fmt.Errorf("invalid URL %q: expected an absolute http or https URL", edited.URL)
	}
	_, target, _ := rawurl.Split(edited.URL)
	r.entity.Target, r.changes = string(lang.AppendTarget(nil, []byte(target), "")), append(r.changes, "URL")
	if origin.String() != r.entity.Origin {
		r.entity = withOrigin(r.entity, origin)
	}
	return nil
}

func (r *release) editBody(binder *codecs.Binder, held *heldEntity, edited Editable) (err error) {
	if !held.IsBodyEditable || edited.Body == held.Body {
		return nil
	}
	if held.Codec == "" {
		r.entity.Body, r.entity.Header, r.changes = []byte(edited.Body), r.entity.Header.Without("Content-Encoding"), append(r.changes, "body")
		return nil
	}
	root, err := codecs.ParseXML([]byte(edited.Body))
	if err != nil {
		return fmt.Errorf("invalid XML in the body: %w", err)
	}
	ctx := binder.NewContext()
	defer ctx.Close()
	if r.entity.Body, err = ctx.Encode(r.entity, root); err != nil {
		return fmt.Errorf("encoding the body as %s: %w", held.Codec, err)
	}
	original, _ := codecs.ParseXML([]byte(held.Body)) // AppendXML wrote it
	r.changes = append(r.changes, listChangedElements(nil, "body", original, root)...)
	return nil
}

// listChangedElements appends the paths of the innermost elements that differ, up to a limit.
func listChangedElements(paths []string, path string, before, after *codecs.Node) []string {
	const maxPathCount = 5
	isSameElement := func(a, b *codecs.Node) bool { return a.Name == b.Name }
	switch {
	case len(paths) > maxPathCount:
	case before.Text != after.Text || !slices.Equal(before.Attrs, after.Attrs) || !slices.EqualFunc(before.Children, after.Children, isSameElement):
		if len(paths) == maxPathCount {
			path = "and more"
		}
		paths = append(paths, path)
	default:
		for index, child := range before.Children {
			paths = listChangedElements(paths, path+"/"+cmp.Or(child.Name, "text()"), child, after.Children[index])
		}
	}
	return paths
}
