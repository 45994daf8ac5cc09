// Package protobuf decodes and encodes Protocol Buffers. With a [Schema], fields have their
// declared names and types. Without one, and where the bytes do not conform to it, a field is
// <field-N> and its type is inferred from the wire type.
package protobuf

import (
	"cmp"
	"fmt"
	"mime"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
	"github.com/reprise/reprise/session"
)

// Codec is the protobuf format. The zero Codec has no schema.
type Codec struct {
	Schema *Schema
	// Message is the message type of a body whose URL matches no method of the schema. If it is empty,
	// the type is taken from the Content-Type header, if present.
	Message string
}

// The attributes of the tree.
const (
	typeAttr   = "proto"      // the full name of a message's type, where no field declares it
	tagBytes   = "tag-bytes"  // the size of a non-minimal tag
	endBytes   = "end-bytes"  // the size of a group's non-minimal end tag
	valueBytes = "wire-bytes" // the size of a non-minimal varint or length
)

// NewPredicate matches protobuf by media type or subprotocol, and untyped content that satisfies [Sniff].
var NewPredicate = codecs.ContentType("*/protobuf", "*/x-protobuf", "*/x-protobuffer", "*/x-google-protobuf",
	"*/vnd.google.protobuf", "*/proto", "*+proto", "*+protobuf").And(codecs.Not(codecs.ContentType("*/json+protobuf"))).Or(
	nodes.HasSubprotocol("protobuf").And(nodes.IsBinaryMessage),
	func(e *codecs.Entity) bool { return nodes.IsUntyped(e) && Sniff(e.Body) },
)

// Decode decodes one message. It decodes length-delimited messages if the Content-Type declares
// them or the body is not a single message.
func (c Codec) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	params := parseMediaParams(e)
	md, err := c.TypeOf(e)
	if err != nil {
		return nil, err
	}
	if params["delimited"] == "true" || params["encoding"] == "delimited" {
		return c.newDecoder(ctx, e.Body).decodeDelimited(md)
	}
	root, err := c.DecodeMessage(ctx, e.Body, md)
	if err != nil {
		if list, listErr := c.newDecoder(ctx, e.Body).decodeDelimited(md); listErr == nil {
			return list, nil
		}
	}
	return root, err
}

// DecodeMessage decodes one message of type md, which may be nil.
func (c Codec) DecodeMessage(ctx *codecs.Context, src []byte, md protoreflect.MessageDescriptor) (*codecs.Node, error) {
	d := c.newDecoder(ctx, src)
	root := d.NewNode("message")
	if err := d.decodeMessage(root, md, 0, len(src), 0); err != nil {
		return nil, err
	}
	return root, nil
}

func parseMediaParams(e *codecs.Entity) map[string]string {
	contentType := e.Header.Get("Content-Type")
	if !strings.Contains(contentType, ";") {
		return nil
	}
	_, params, _ := mime.ParseMediaType(contentType) // without parameters, the format is inferred from the content
	return params
}

// TypeOf returns the message type of an entity, or nil if the schema does not determine it.
func (c Codec) TypeOf(e *codecs.Entity) (protoreflect.MessageDescriptor, error) {
	if c.Schema == nil && c.Message == "" {
		return nil, nil
	}
	if method := c.Schema.findMethod(Method(e.Target)); method != nil {
		if e.From == session.Server {
			return method.Output(), nil
		}
		return method.Input(), nil
	}
	if c.Message != "" {
		return c.Schema.Message(c.Message)
	}
	params := parseMediaParams(e)
	return c.Schema.findMessage(cmp.Or(params["messagetype"], params["proto"], e.Header.Get("X-Protobuf-Message"))), nil
}

// Method returns the last two segments of a request target, which are
// "package.Service/Method" in gRPC, Twirp and Connect.
func Method(target string) string {
	path, _, _ := strings.Cut(target, "?")
	last := strings.LastIndexByte(path, '/')
	return path[strings.LastIndexByte(path[:max(last, 0)], '/')+1:]
}

// Name returns the service and the method, if the schema defines them.
func (c Codec) Name(_ *codecs.Context, e *codecs.Entity, _ *codecs.Node) string {
	if name := Method(e.Target); c.Schema.findMethod(name) != nil {
		return name
	}
	return ""
}

// Encode encodes the message or the delimited messages, and recomputes every length.
func (c Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	e := encoder{schema: c.Schema, out: make([]byte, 0, 128)}
	if root.Attr("delimited") != "true" {
		err := e.encodeMessage(root)
		return e.finish(), err
	}
	for _, message := range root.Children {
		if err := e.writeLengthPrefixed(message, func() error { return e.encodeMessage(message) }); err != nil {
			return nil, err
		}
	}
	return e.finish(), nil
}

const unknownPrefix = "field-" // schema names cannot contain a hyphen

var unknownNames = func() (names [128]string) {
	for i := range names {
		names[i] = fmt.Sprint(unknownPrefix, i)
	}
	return names
}()

func formatUnknownName(number protowire.Number) string {
	if int(number) < len(unknownNames) {
		return unknownNames[number]
	}
	return fmt.Sprint(unknownPrefix, int32(number))
}
