package codecs

import "reflect"

// A Context contains codec state. A recording has one for its duration, in which
// Entity.Channel distinguishes the channels. A replay or a mock has one per channel and virtual
// user. A Context is used by one goroutine at a time, so codecs need no locks.
type Context struct {
	binder    *Binder
	state     map[reflect.Type]any
	onClose   []func()
	candidate Entity     // the entity passed to predicates
	stream    *xmlStream // the reusable buffers of WriteXML
	slabs     *slabs     // non-nil once Recycle has been called
}

// NewContext returns an empty context whose methods use b's rules.
func (b *Binder) NewContext() *Context { return &Context{binder: b} }

// State returns the context's single value of type T, which is initially zero. A codec declares
// its own type for this purpose.
func State[T any](c *Context) *T {
	key := reflect.TypeFor[T]()
	state, ok := c.state[key].(*T)
	if !ok {
		if c.state == nil {
			c.state = map[reflect.Type]any{}
		}
		state = new(T)
		c.state[key] = state
	}
	return state
}

// OnClose registers a function that Close calls.
func (c *Context) OnClose(release func()) { c.onClose = append(c.onClose, release) }

// Close releases the context's state. The context may then be reused.
func (c *Context) Close() {
	for _, release := range c.onClose {
		release()
	}
	c.state, c.onClose = nil, nil
}
