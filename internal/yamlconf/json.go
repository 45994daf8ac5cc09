package yamlconf

import (
	"bytes"
	"encoding/json/jsontext"
	"regexp"
	"strings"
)

var jsonNumber = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$`)

// AppendJSON appends the node as compact JSON. Member order and the text of numbers are
// preserved. A number that is invalid in JSON, such as 007, becomes a string.
func (n *Node) AppendJSON(dst []byte) []byte {
	switch {
	case n.Kind == Null:
		return append(dst, "null"...)
	case n.Bare && jsonNumber.MatchString(n.Text):
		return append(dst, n.Text...)
	case n.Bare && (strings.EqualFold(n.Text, "true") || strings.EqualFold(n.Text, "false")):
		return append(dst, strings.ToLower(n.Text)...)
	case n.Kind == Scalar:
		return appendJSONString(dst, n.Text)
	}
	brackets := "[]"
	if n.Kind == Mapping {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, child := range n.Children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.Kind == Mapping {
			dst = append(appendJSONString(dst, child.Key), ':')
		}
		dst = child.AppendJSON(dst)
	}
	return append(dst, brackets[1])
}

func appendJSONString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // invalid UTF-8 is written as U+FFFD
	return dst
}

// FromJSON converts a JSON value to nodes in block style, as the inverse of [Node.AppendJSON].
func FromJSON(src []byte) (*Node, error) {
	return readJSONValue(jsontext.NewDecoder(bytes.NewReader(src), jsontext.AllowInvalidUTF8(true)))
}

func readJSONValue(d *jsontext.Decoder) (*Node, error) {
	t, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &Node{Kind: Sequence}
	switch t.Kind() {
	case 'n':
		return &Node{Text: "null"}, nil
	case '{':
		n.Kind = Mapping
	case '[':
	default:
		return &Node{Kind: Scalar, Text: t.String(), Bare: t.Kind() != '"'}, nil
	}
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		key := ""
		if n.Kind == Mapping {
			if t, err = d.ReadToken(); err != nil {
				return nil, err
			}
			key = t.String()
		}
		child, err := readJSONValue(d)
		if err != nil {
			return nil, err
		}
		n.Add(key, child)
	}
	_, err = d.ReadToken()
	return n, err
}
