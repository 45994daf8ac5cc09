// Package gwt decodes and encodes GWT-RPC requests and responses, versions 5 to 8.
//
// A message is a string table and a token list without field names, in which a number is
// indistinguishable from a table index. Arguments and results of JDK types are decoded as values.
// From the first application class onward the tokens are listed, with each string at its first
// occurrence.
package gwt

import (
	"bytes"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
)

// HasMediaType matches the media type of requests.
var HasMediaType = codecs.ContentType("text/x-gwt-rpc")

// Detect matches responses, whose media type is JSON.
func Detect(e *codecs.Entity) bool {
	return bytes.HasPrefix(e.Body, []byte("//OK[")) || bytes.HasPrefix(e.Body, []byte("//EX["))
}

// Codec is the codec "gwt-rpc".
type Codec struct{}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (_ *codecs.Node, err error) {
	defer graph.Catch(&err)
	root := new(codecs.Node)
	if r := graph.NewReader(e.Body); r.Accept("//") {
		root.Children = interpretTokens(readResponse(r, root))
	} else {
		root.Children = interpretTokens(readRequest(r, root))
	}
	return root, nil
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) (_ []byte, err error) {
	defer graph.Catch(&err)
	m := flattenTree(root)
	if m.outcome != "" {
		return m.writeResponse(root), nil
	}
	return m.writeRequest(root), nil
}

// Name names a request by its service and method.
func (Codec) Name(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) string {
	service, method := root.FindChild("service").Value(), root.FindChild("method").Value()
	if method == "" {
		return ""
	}
	return getSimpleName(service) + "." + method
}

// A message is a parsed request or response.
type message struct {
	outcome        string // of a response: "result" or "exception"
	version, flags int64
	strings        []entry
	tokens         []token // in reading order
}

type entry struct{ text, escapes string }

type token struct {
	text   string
	quoted bool // true for a long in a response
}

const (
	firstVersion  = 5
	lastVersion   = 8
	base64Version = 6 // the first version in which a long is one token
	flagRPCToken  = 2
)
