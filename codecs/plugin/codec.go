package plugin

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
)

// Bind adds the plug-in's codec to b, with the rules that the plug-in declared.
func (p *Plugin) Bind(b *codecs.Binder) {
	p.bindFunctions(b)
	if (p.description.Answers || p.description.Functions != nil) && p.description.When == nil {
		return
	}
	when := codecs.Never
	for _, r := range p.description.When {
		when = when.Or(r.newPredicate())
	}
	b.Bind(p.Name(), when, codec{p})
}

type codec struct{ plugin *Plugin }

// nameAttr is the root attribute that stores the name returned with a decoded tree.
const nameAttr = "name"

// A lease binds a context to the worker whose process has its state.
type lease struct {
	id       uint64
	worker   *worker
	last     *process
	channels map[int]*process // for a stateful codec: the process that received each channel's first message
}

type leases map[*Plugin]*lease

var errStateLost = errors.New("the plug-in was restarted, and has lost the state of this channel")

func (p *Plugin) getLease(ctx *codecs.Context) *lease {
	all := codecs.State[leases](ctx)
	if l := (*all)[p]; l != nil {
		return l
	}
	l := &lease{worker: p.acquire(p.codecWorkerCount), channels: map[int]*process{}}
	p.mu.Lock()
	p.contextCount++
	l.id = p.contextCount
	p.mu.Unlock()
	if *all == nil {
		*all = leases{}
	}
	(*all)[p] = l
	ctx.OnClose(func() {
		defer p.release(l.worker)
		if l.last != nil && l.last.isRunning() {
			// There is no caller to which a failure could be reported.
			_, _ = p.call(l.worker, &call{Op: "close", Context: l.id}, func(*process) error { return nil }, nil)
		}
	})
	return l
}

func (c codec) call(ctx *codecs.Context, e *codecs.Entity, request *call) (*reply, error) {
	l := c.plugin.getLease(ctx)
	request.Context, request.Entity = l.id, newEntity(e)
	return c.plugin.call(l.worker, request, func(now *process) error {
		if l.last = now; c.Stateful() {
			if first := l.channels[e.Channel]; first != nil && first != now {
				return errStateLost
			}
			l.channels[e.Channel] = now
		}
		return nil
	}, nil)
}

func (c codec) Stateful() bool { return c.plugin.description.Stateful }

func (c codec) Name(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) string {
	return root.Attr(nameAttr)
}

func (c codec) Decode(ctx *codecs.Context, e *codecs.Entity) (root *codecs.Node, err error) {
	r, err := c.call(ctx, e, &call{Op: "decode", Body: ensureNonNil(e.Body)})
	switch {
	case err != nil:
		return nil, err
	case r.Pass:
		return nil, codecs.ErrNoCodec
	case c.plugin.description.Form == "xml":
		root, err = codecs.ParseXML([]byte(r.XML))
	default:
		root, err = parseValue(r.Value)
	}
	if err != nil {
		return nil, fmt.Errorf("the plug-in's tree: %w", err)
	}
	if r.Name != "" {
		root.Set(nameAttr, r.Name)
	}
	return root, nil
}

// ensureNonNil makes an empty body appear in the JSON of a call.
func ensureNonNil(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// parseValue parses a JSON value and discards its layout, which depends on the plug-in's JSON
// library.
func parseValue(value []byte) (*codecs.Node, error) {
	root, err := json.Parse(value)
	if err != nil {
		return nil, err
	}
	for n := range root.All() {
		n.Span = codecs.Span{}
		n.Attrs = slices.DeleteFunc(n.Attrs, func(a codecs.Attr) bool { return a.Name != "type" })
	}
	return root, nil
}

func (c codec) Encode(ctx *codecs.Context, e *codecs.Entity, root *codecs.Node) ([]byte, error) {
	request := &call{Op: "encode"}
	if c.plugin.description.Form == "xml" {
		request.XML = string(codecs.AppendXML(nil, root))
	} else {
		request.Value = json.Append(nil, root)
	}
	r, err := c.call(ctx, e, request)
	if err != nil {
		return nil, err
	}
	if r.Body == nil {
		return nil, errors.New(`the plug-in's reply to "encode" has no "body"`)
	}
	return r.Body, nil
}
