// Package java decodes and encodes Java object serialization streams, such as those of Spring's
// HttpInvoker. It needs neither a JVM nor the classes.
//
// Decoding parses the bytes into a graph of values and converts that to a tree. Encoding builds
// the graph from the tree and writes it, so handles, sizes and block lengths are recomputed after
// an edit.
package java

import (
	"bytes"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
)

const magic = "\xac\xed\x00\x05"

// Detect matches content that starts with a stream header, regardless of its media type.
func Detect(e *codecs.Entity) bool { return bytes.HasPrefix(e.Body, []byte(magic)) }

// HasMediaType matches the media types of Java serialization.
var HasMediaType = codecs.ContentType("application/x-java-serialized-object", "application/x-java-object")

// Codec is the codec "java-serialization".
type Codec struct{}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (root *codecs.Node, err error) {
	defer graph.Catch(&err)
	r := reader{Reader: graph.NewReader(e.Body)}
	contents := r.readStream()
	return (&treeBuilder{Reader: r.Reader}).buildStream(contents, indexHandles(r.handles)), nil
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) (_ []byte, err error) {
	defer graph.Catch(&err)
	return writeStream(buildStream(root)), nil
}

// Name names an HttpInvoker call by its service and method.
func (Codec) Name(_ *codecs.Context, e *codecs.Entity, root *codecs.Node) string {
	return graph.FormatCallName(e, root.FindChild("object").FindChild("methodName").Value())
}
