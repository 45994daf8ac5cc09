package codecs

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// ParseXML parses the XML form of a tree, as written by [AppendXML] and possibly edited. Comments
// and indentation are discarded.
func ParseXML(src []byte) (*Node, error) {
	r := xmlReader{d: xml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(src, []byte("\ufeff"))))}
	root, err := r.read()
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return nil, fmt.Errorf("XML line %d: %s", syntax.Line, syntax.Msg)
	}
	if err != nil {
		line, _ := r.d.InputPos()
		return nil, fmt.Errorf("XML line %d: %w", line, err)
	}
	return root, nil
}

type xmlReader struct {
	d     *xml.Decoder
	open  []openElement
	root  *Node
	text  []byte
	count int
}

type openElement struct {
	node           *Node
	tag            xml.Name
	escaped, mixed bool
}

func (r *xmlReader) read() (*Node, error) {
	for {
		token, err := r.d.RawToken()
		switch token := token.(type) {
		case xml.StartElement:
			err = r.handleStartElement(token)
		case xml.EndElement:
			err = r.handleEndElement(token)
		case xml.CharData:
			r.text = append(r.text, token...)
		}
		switch {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return nil, err
		case len(r.open) > 0:
			return nil, fmt.Errorf("<%s> is not closed", formatQualifiedName(r.open[len(r.open)-1].tag))
		case r.root == nil:
			return nil, errors.New("expected an element")
		default:
			return r.root, r.flushText()
		}
	}
}

func formatQualifiedName(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}

// flushText adds the pending text to the innermost element as a text node.
func (r *xmlReader) flushText() (err error) {
	text := string(r.text)
	r.text = r.text[:0]
	if len(r.open) == 0 {
		if !isSpace(text) {
			return errors.New("text outside the root element")
		}
		return nil
	}
	top := &r.open[len(r.open)-1]
	top.mixed = top.mixed || !isSpace(text)
	if top.escaped {
		text, err = unescapeBytes(text)
	}
	if text != "" {
		top.node.Add(&Node{IsText: true, Text: text})
	}
	return err
}

func (r *xmlReader) handleStartElement(t xml.StartElement) error {
	if err := r.flushText(); err != nil {
		return err
	}
	// One nesting level of a format may need several elements.
	if r.count++; len(r.open) > 8*MaxDepth || r.count > 2*MaxNodes {
		return fmt.Errorf("more than %d levels or %d elements", 8*MaxDepth, 2*MaxNodes)
	}
	e := openElement{node: &Node{Name: formatQualifiedName(t.Name)}, tag: t.Name}
	e.escaped = slices.ContainsFunc(t.Attr, func(a xml.Attr) bool { return a.Name == xml.Name{Local: escapedAttr} })
	for _, a := range t.Attr {
		value := a.Value
		if e.escaped {
			var err error
			if value, err = unescapeBytes(value); err != nil {
				return err
			}
		}
		switch name := formatQualifiedName(a.Name); name {
		case nameAttr:
			e.node.Name = value
		case mixedAttr:
			e.mixed = true
		case escapedAttr:
		default:
			e.node.Attrs = append(e.node.Attrs, Attr{Name: unescapeAttrName(name), Value: value})
		}
	}
	switch {
	case len(r.open) > 0:
		r.open[len(r.open)-1].node.Add(e.node)
	case r.root != nil:
		return errors.New("a second root element")
	default:
		r.root = e.node
	}
	r.open = append(r.open, e)
	return nil
}

func (r *xmlReader) handleEndElement(t xml.EndElement) error {
	if len(r.open) == 0 {
		return fmt.Errorf("</%s> has no matching start tag", formatQualifiedName(t.Name))
	}
	if err := r.flushText(); err != nil {
		return err
	}
	e := r.open[len(r.open)-1]
	if e.tag != t.Name {
		return fmt.Errorf("expected </%s>, not </%s>", formatQualifiedName(e.tag), formatQualifiedName(t.Name))
	}
	r.open = r.open[:len(r.open)-1]
	switch n := e.node; {
	case len(n.Children) == 1 && n.Children[0].IsText:
		n.Text, n.Children = n.Children[0].Text, nil
	case !e.mixed:
		n.Children = slices.DeleteFunc(n.Children, func(child *Node) bool { return child.IsText })
	}
	return nil
}

func unescapeBytes(s string) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(s, `\`)
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		if s, found = strings.CutPrefix(rest, `\`); found {
			out.WriteByte('\\')
			continue
		}
		c, ok := parseHexByte(strings.TrimPrefix(rest, "x"))
		if !ok || rest[0] != 'x' {
			return "", fmt.Errorf(`in an element marked %s, a backslash begins \xHH or \\`, escapedAttr)
		}
		out.WriteByte(c)
		s = rest[3:]
	}
}

func parseHexByte(s string) (byte, bool) {
	if len(s) < 2 {
		return 0, false
	}
	c, err := strconv.ParseUint(s[:2], 16, 8)
	return byte(c), err == nil
}

func unescapeAttrName(name string) string {
	s, ok := strings.CutPrefix(name, "_-")
	if !ok {
		return name
	}
	var out []byte
	for i := 0; i < len(s); i++ {
		c := s[i]
		if decoded, ok := parseHexByte(s[i+1:]); c == '_' && ok {
			c, i = decoded, i+2
		}
		out = append(out, c)
	}
	return string(out)
}
