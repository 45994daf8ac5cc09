// Package grpc decodes and encodes the length-prefixed frames of gRPC, gRPC-Web and Connect
// streams, and fetches a server's schema by reflection.
//
// A body is a list of <message> elements. gRPC-Web ends it with a <trailer>, and Connect with an
// <end>.
package grpc

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/protobuf"
	"github.com/reprise/reprise/internal/codecutil/nodes"
	"github.com/reprise/reprise/session"
)

// Codec is the codec "grpc". For JSON messages, its binder must have the codec "json".
type Codec struct{ Messages protobuf.Codec }

var (
	// When matches gRPC and Connect streams.
	When = codecs.ContentType("application/grpc", "application/grpc+*", "application/connect+*").Or(
		func(e *codecs.Entity) bool { return e.Kind == session.GRPC && e.Type != "" })
	// WhenWeb matches binary and text gRPC-Web.
	WhenWeb = codecs.ContentType("application/grpc-web*")
)

// Bind adds the codecs "protobuf", "grpc" and "grpc-web", replacing any with those names.
func Bind(b *codecs.Binder, messages protobuf.Codec) {
	b.Bind("protobuf", protobuf.NewPredicate, messages)
	b.Bind("grpc", When, Codec{messages})
	b.Bind("grpc-web", WhenWeb, Web{Codec{messages}})
}

const (
	prefixSize = 5

	flagCompressed = 0x01
	flagEnd        = 0x02
	flagTrailer    = 0x80
)

// Name returns the service and the method.
func (Codec) Name(_ *codecs.Context, e *codecs.Entity, _ *codecs.Node) string {
	return protobuf.Method(e.Target)
}

type decoder struct {
	nodes.Arena
	Codec
	ctx           *codecs.Context
	messageType   protoreflect.MessageDescriptor
	format        string // the suffix after "+" in the media type
	compression   string
	isSingleFrame bool // the limits of its message are then those of the body
}

// Decode decodes the frames of a body, or the single frame of a recorded message.
func (c Codec) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	md, err := c.Messages.TypeOf(e)
	if err != nil {
		return nil, err
	}
	d := decoder{Codec: c, ctx: ctx, messageType: md}
	d.compression = cmp.Or(e.Header.Get("Grpc-Encoding"), e.Header.Get("Connect-Content-Encoding"))
	_, d.format, _ = strings.Cut(e.Header.MediaType(), "+")
	root, src := new(codecs.Node), e.Body
	for pos := 0; pos < len(src); {
		if len(src)-pos < prefixSize {
			return nil, codecs.Expected(pos, "a frame's prefix of 5 bytes")
		}
		start, size := pos+prefixSize, binary.BigEndian.Uint32(src[pos+1:])
		if int64(size) > int64(len(src)-start) {
			return nil, codecs.Expected(start, "a frame of %d bytes, not %d", size, len(src)-start)
		}
		d.isSingleFrame = prefixSize+int(size) == len(src)
		n, err := d.decodeFrame(src[pos], src[start:start+int(size)], start)
		if err != nil {
			return nil, err
		}
		if err := d.CheckLimits(pos, 0); err != nil {
			return nil, err
		}
		root.Add(n)
		pos = start + int(size)
	}
	return root, nil
}

func (d *decoder) decodeFrame(flags byte, data []byte, at int) (*codecs.Node, error) {
	kind := flags &^ flagCompressed
	if kind != 0 && kind != flagEnd && kind != flagTrailer {
		return nil, codecs.Expected(at-prefixSize, "a frame's flags, not 0x%02x", flags)
	}
	if flags == kind {
		n, err := d.decodeContent(kind, data)
		return n, nodes.ShiftError(err, at)
	}
	if d.compression == "" || d.compression == "identity" {
		return nil, codecs.Expected(at-prefixSize, "a grpc-encoding header, as this frame is compressed")
	}
	plain, err := codecs.Inflate(d.compression, data)
	if err != nil {
		return nil, codecs.Expected(at, "a compressed message (%v)", err)
	}
	d.AddSharedSize(len(plain))
	n, err := d.decodeContent(kind, plain)
	if err != nil {
		return nil, codecs.Expected(at, "a compressed message (once inflated, %v)", err)
	}
	// Compressor output is not reproducible, so the original bytes are kept until an edit.
	return n.Set("compression", d.compression).Set("compressed", base64.StdEncoding.EncodeToString(data)), nil
}

func (d *decoder) decodeContent(kind byte, data []byte) (n *codecs.Node, err error) {
	switch {
	case kind == flagTrailer:
		return d.decodeTrailer(string(data))
	case kind == flagEnd || d.format == "json" && len(data) > 0:
		if n, err = d.Embed(d.ctx, "json", data, 0, len(data)); err != nil {
			return nil, err
		}
		n.DropSpans()
	case d.format == "" || strings.HasPrefix(d.format, "proto"):
		if n, err = d.Messages.DecodeMessage(d.ctx, data, d.messageType); err != nil {
			return nil, err
		}
		if !d.isSingleFrame {
			d.AddSubtree(n)
		}
	default:
		n = d.NewNode("").Set("type", "bytes")
		nodes.SetBytes(n, string(data))
	}
	if n.Name = "message"; kind == flagEnd {
		n.Name = "end"
	}
	return n, nil
}

// Encode encodes the frames and recomputes their lengths.
func (c Codec) Encode(ctx *codecs.Context, _ *codecs.Entity, root *codecs.Node) (out []byte, err error) {
	for _, n := range root.Children {
		var flags byte
		var data []byte
		switch {
		case n.Name == "trailer":
			flags = flagTrailer
			data, err = encodeTrailer(n)
		case n.Name == "end":
			flags = flagEnd
			data, err = nodes.EncodeContent(ctx, n)
		case n.Name != "message":
			err = fmt.Errorf("invalid frame <%s>: expected message, trailer or end", n.Name)
		case n.Attr("codec") != "" || n.Attr("type") == "bytes":
			data, err = nodes.EncodeContent(ctx, n)
		default:
			data, err = c.Messages.Encode(ctx, nil, n)
		}
		if err == nil && n.Attr("compression") != "" {
			flags |= flagCompressed
			data, err = compressMessage(n, data)
		}
		if err != nil {
			return nil, err
		}
		out = append(binary.BigEndian.AppendUint32(append(out, flags), uint32(len(data))), data...)
	}
	return out, nil
}

// compressMessage returns the recorded bytes if they still decompress to plain.
func compressMessage(n *codecs.Node, plain []byte) ([]byte, error) {
	compression := n.Attr("compression")
	if recorded, ok := n.Lookup("compressed"); ok {
		if data, err := base64.StdEncoding.DecodeString(recorded); err == nil {
			if recordedPlain, err := codecs.Inflate(compression, data); err == nil && bytes.Equal(recordedPlain, plain) {
				return data, nil
			}
		}
	}
	return codecs.Deflate(compression, plain)
}
