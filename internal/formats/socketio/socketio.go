// Package socketio decodes and encodes Engine.IO 3 and 4 and the Socket.IO packets within them: a
// WebSocket message, or a polling body with several packets.
//
// Each packet is an element named by its type. Engine.IO has open, close, ping, pong, message,
// upgrade and noop; Socket.IO has connect, disconnect, event, ack, connect-error, binary-event and
// binary-ack; binary data is an attachment.
package socketio

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/reprise/reprise/codecs"
)

// Codec is the codec "socketio". Its binder must have the codecs "json" and "msgpack".
type Codec struct{}

// When matches the exchanges that have Engine.IO's query parameters, except for JSONP.
func When(e *codecs.Entity) bool {
	if !strings.Contains(e.Target, "EIO=") || e.Status >= 300 {
		return false
	}
	q := parseQuery(e)
	return q.Has("EIO") && q.Has("transport") && !q.Has("j")
}

func parseQuery(e *codecs.Entity) url.Values {
	_, raw, _ := strings.Cut(e.Target, "?")
	values, _ := url.ParseQuery(raw) // malformed pairs are ignored
	return values
}

var (
	engineTypes = []string{"open", "close", "ping", "pong", "message", "upgrade", "noop"}
	socketTypes = []string{"connect", "disconnect", "event", "ack", "connect-error", "binary-event", "binary-ack"}
)

const (
	engineMessage = '4'
	separator     = 0x1e // between the packets of a version 4 payload
)

// socketHeader matches the type, attachment count, namespace and id of a Socket.IO packet.
var socketHeader = regexp.MustCompile(`^(?:[0-4]|[56]([0-9]+)-)(?:(/[^,]*)(,?))?([0-9]*)`)

// Name returns the namespace of the first packet, followed by its event or else its type.
func (Codec) Name(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) string {
	if len(root.Children) == 0 {
		return ""
	}
	packet := root.Children[0]
	name := packet.Name
	if event := packet.FindChild("data").FindChild("item"); event != nil && (strings.HasSuffix(name, "event") || name == "packet") {
		name = cmp.Or(event.Text, name)
	}
	namespace, _, _ := strings.Cut(packet.FindChild("namespace").Value(), "?")
	return strings.TrimSpace(namespace + " " + name)
}

// Batch returns the node whose children are independent packets.
func (Codec) Batch(root *codecs.Node) *codecs.Node { return root }
