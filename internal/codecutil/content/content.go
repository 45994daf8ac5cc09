// Package content represents the payload of a part in a container format: JSON or XML as a
// subtree, text as text, and other bytes as base64.
package content

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/codecs/xml"
)

// NewTextLeaf returns the leaf for the escaped text raw, which starts at offset.
func NewTextLeaf(name string, raw []byte, offset int, escaping *codecs.Escaping) *codecs.Node {
	token := codecs.Token{Raw: raw, Start: offset, Escaping: escaping}
	return &codecs.Node{Name: name, Text: string(token.AppendText(nil)), Span: token.Span()}
}

// NewBytesLeaf returns the leaf for binary data.
func NewBytesLeaf(name string, data []byte) *codecs.Node {
	return codecs.Leaf(name, base64.StdEncoding.EncodeToString(data)).Set("encoding", "base64")
}

// Append appends the payload of n. If a subtree was replaced by text, the text is the entire
// payload.
func Append(dst []byte, n *codecs.Node) ([]byte, error) {
	switch codec := n.Attr("codec"); {
	case n.Attr("encoding") == "base64":
		dst, err := base64.StdEncoding.AppendDecode(dst, []byte(strings.TrimSpace(n.Text)))
		if err != nil {
			return nil, fmt.Errorf(`<%s>: %w; remove encoding="base64" to use plain text`, n.Name, err)
		}
		return dst, nil
	case len(n.Children) == 0 && (codec == "" || strings.TrimSpace(n.Text) != ""):
		return append(dst, n.Text...), nil
	case codec == "xml":
		return xml.Append(dst, n)
	case codec == "json" || codec == "":
		return json.Append(dst, n), nil
	default:
		return nil, fmt.Errorf("<%s> has codec=%q: expected json or xml", n.Name, codec)
	}
}
