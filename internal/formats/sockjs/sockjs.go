// Package sockjs decodes and encodes SockJS frames, over WebSocket and XHR. A STOMP or JSON
// message is a subtree of its <item>.
package sockjs

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
	"github.com/reprise/reprise/internal/formats/stomp"
)

// Codec is the codec "sockjs". Its binder must have the codecs "json" and "stomp".
type Codec struct{}

var transport = regexp.MustCompile(`/[0-9]{3}/[^/.]+/(?:websocket|xhr|xhr_send|xhr_streaming)$`)

// When matches frames on SockJS session URLs.
func When(e *codecs.Entity) bool {
	path, _, _ := strings.Cut(e.Target, "?")
	return startsWithFrame(e.Body) && e.Status < 300 && transport.MatchString(path)
}

var frameStart = regexp.MustCompile(`^(?:(?:o|h+)(?:\n|$)|[ac]?\[|m?")`)

func startsWithFrame(src []byte) bool {
	// Every body is sniffed, and the first byte excludes most without the regular expression.
	return len(src) > 0 && strings.IndexByte(`ohacm["`, src[0]) >= 0 && frameStart.Match(src)
}

// frameNames maps a frame's first letter to its name. Client frames have no letter.
var frameNames = map[string]string{"o": "open", "h": "heartbeat", "a": "messages", "m": "message", "c": "close", "": "send"}

// prelude is the 2 KiB heartbeat that starts a streamed response.
var prelude = strings.Repeat("h", 2048)

// Decode decodes one frame per line.
func (Codec) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	var arena nodes.Arena
	root, start := new(codecs.Node), 0
	for line := range bytes.Lines(e.Body) {
		end := start + len(bytes.TrimSuffix(line, []byte("\n")))
		frame, err := decodeFrame(ctx, &arena, e.Body, start, end)
		if err != nil {
			return nil, err
		}
		if start += len(line); end < start {
			frame.Set("eol", "lf")
		}
		root.Add(frame)
	}
	return root, nil
}

func decodeFrame(ctx *codecs.Context, arena *nodes.Arena, src []byte, start, end int) (*codecs.Node, error) {
	switch line := src[start:end]; {
	case string(line) == prelude:
		return arena.NewNode("prelude"), arena.CheckLimits(start, 0)
	case string(line) == "o", string(line) == "h":
		return arena.NewNode(frameNames[string(line)]), arena.CheckLimits(start, 0)
	case !startsWithFrame(line) || line[0] == 'h':
		return nil, codecs.Expected(start, `a frame: o, h, a[...], m"...", c[...] or an array of strings`)
	}
	letter := strings.Trim(string(src[start:start+1]), `["`)
	frame, err := arena.Embed(ctx, "json", src, start+len(letter), end)
	if err != nil {
		return nil, err
	}
	if frame.Name = frameNames[letter]; letter != "c" {
		for _, message := range listMessages(frame) {
			decodeNested(ctx, arena, message)
		}
	}
	return frame, arena.CheckLimits(start, 0)
}

// listMessages returns the strings of a frame, which is an array or a single string.
func listMessages(frame *codecs.Node) []*codecs.Node {
	if frame.Attr("type") == "array" {
		return frame.Children
	}
	return []*codecs.Node{frame}
}

// decodeNested replaces the text of a message with its tree, if it is STOMP or JSON.
func decodeNested(ctx *codecs.Context, arena *nodes.Arena, message *codecs.Node) {
	text, codec := []byte(message.Text), "json"
	if stomp.Sniff(text) || message.Text == "\n" {
		codec = "stomp"
	} else if len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return
	}
	if inner, err := arena.Embed(ctx, codec, text, 0, len(text)); err == nil {
		inner.Name, message.Text = codec, ""
		message.Add(inner).DropSpans()
	}
}

// getNested returns the tree that replaced a message's text, or nil.
func getNested(message *codecs.Node) *codecs.Node {
	if len(message.Children) == 1 && message.Children[0].Attr("codec") != "" {
		return message.Children[0]
	}
	return nil
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(ctx *codecs.Context, _ *codecs.Entity, root *codecs.Node) (out []byte, err error) {
	for i, frame := range root.Children {
		if out, err = appendFrame(ctx, out, frame); err != nil {
			return nil, err
		}
		if frame.Attr("eol") != "" || i < len(root.Children)-1 {
			out = append(out, '\n')
		}
	}
	return out, nil
}

func appendFrame(ctx *codecs.Context, out []byte, frame *codecs.Node) ([]byte, error) {
	if frame.Name == "prelude" {
		return append(out, prelude...), nil
	}
	for letter, name := range frameNames {
		if name == frame.Name {
			data, err := encodeFrameData(ctx, frame)
			return append(append(out, letter...), data...), err
		}
	}
	return nil, fmt.Errorf("invalid frame <%s>: expected open, heartbeat, prelude, messages, message, send or close", frame.Name)
}

// encodeFrameData returns the JSON of a frame, with each nested tree encoded as a string.
func encodeFrameData(ctx *codecs.Context, frame *codecs.Node) ([]byte, error) {
	frame = frame.Clone()
	for _, message := range listMessages(frame) {
		if inner := getNested(message); inner != nil {
			text, err := nodes.EncodeContent(ctx, inner)
			if err != nil {
				return nil, err
			}
			message.Text, message.Children = string(text), nil
		}
	}
	return nodes.EncodeContent(ctx, frame)
}

// Name returns the name of the first message that has one, or else the kind of the first frame.
func (Codec) Name(ctx *codecs.Context, e *codecs.Entity, root *codecs.Node) string {
	for _, frame := range root.Children {
		for _, message := range listMessages(frame) {
			if inner := getNested(message); inner != nil {
				if name := ctx.Name(e, inner); name != "" {
					return name
				}
			}
		}
	}
	if len(root.Children) == 0 || e.Type == "" {
		return ""
	}
	return root.Children[0].Name
}

// Batch returns the node whose children are independent: the array of a single frame, or else the
// root.
func (Codec) Batch(root *codecs.Node) *codecs.Node {
	if len(root.Children) == 1 && root.Children[0].Name != "close" && root.Children[0].Attr("type") == "array" {
		return root.Children[0]
	}
	return root
}

// STOMP is the codec "stomp". Servers offer STOMP both directly and inside SockJS frames.
type STOMP struct{}

type framing interface {
	codecs.Codec
	codecs.Namer
	Batch(root *codecs.Node) *codecs.Node
}

// selectFraming returns the codec that decoded a tree.
func selectFraming(root *codecs.Node) framing {
	if root.Attr("in") == "sockjs" {
		return Codec{}
	}
	return stomp.Codec{}
}

// Decode decodes STOMP frames. A root with in="sockjs" contains the enclosing SockJS frames.
func (STOMP) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	if !startsWithFrame(e.Body) {
		return stomp.Codec{}.Decode(ctx, e)
	}
	root, err := Codec{}.Decode(ctx, e)
	if err != nil {
		return nil, err
	}
	return root.Set("in", "sockjs"), nil
}

// Encode implements [codecs.Encoder].
func (STOMP) Encode(ctx *codecs.Context, e *codecs.Entity, root *codecs.Node) ([]byte, error) {
	return selectFraming(root).Encode(ctx, e, root)
}

// Name returns the command and the destination of the first frame.
func (STOMP) Name(ctx *codecs.Context, e *codecs.Entity, root *codecs.Node) string {
	return selectFraming(root).Name(ctx, e, root)
}

// Batch returns the node whose children are independent frames or messages.
func (STOMP) Batch(root *codecs.Node) *codecs.Node { return selectFraming(root).Batch(root) }
