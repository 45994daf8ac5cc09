package stomp

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// Encode encodes the frames. It recomputes content-length, and adds it if the content contains a
// NUL.
func (Codec) Encode(ctx *codecs.Context, _ *codecs.Entity, root *codecs.Node) (out []byte, err error) {
	for _, frame := range root.Children {
		if frame.Name == heartbeat {
			out = append(out, cmp.Or(frame.Attr("end"), "\n")...)
		} else if out, err = appendFrame(ctx, out, frame); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func appendFrame(ctx *codecs.Context, out []byte, frame *codecs.Node) ([]byte, error) {
	command := frame.FindChild("command").Value()
	if !isCommand(command) {
		return nil, fmt.Errorf("<%s> has the command %.40q: expected a <command> in upper case", frame.Name, command)
	}
	for _, child := range frame.Children {
		if child.Name != "command" && child.Name != "header" && child.Name != "content" || child != frame.FindChild(child.Name) {
			return nil, fmt.Errorf("<%s> contains <%s>: expected one command, one header and at most one content", frame.Name, child.Name)
		}
	}
	content, err := nodes.EncodeContent(ctx, frame.FindChild("content"))
	if err != nil {
		return nil, err
	}
	endLine := func(n *codecs.Node, line string) {
		if out = append(out, line...); cmp.Or(n.Attr("eol"), frame.Attr("eol")) == "crlf" {
			out = append(out, '\r')
		}
		out = append(out, '\n')
	}
	endLine(frame, command)
	header := cmp.Or(frame.FindChild("header"), new(codecs.Node))
	declared := header.FindChild(contentLength)
	for _, field := range header.Children {
		name, value := field.Name, field.Text
		switch {
		case field == declared:
			value = field.Attr("spelled")
			if size, err := strconv.Atoi(strings.TrimSpace(value)); err != nil || size != len(content) {
				value = strconv.Itoa(len(content))
			}
		case hasEscapes(command) && field.Attr("escaped") != "false":
			name, value = escaper.Replace(name), escaper.Replace(value)
		case strings.ContainsAny(name, ":\n") || strings.Contains(value, "\n"):
			return nil, nodes.NewTextError(field, "one line, as this header has no escapes")
		}
		endLine(field, name+":"+value)
	}
	if declared == nil && bytes.IndexByte(content, 0) >= 0 {
		endLine(frame, contentLength+":"+strconv.Itoa(len(content)))
	}
	endLine(header, "")
	return append(append(append(out, content...), 0), frame.Attr("end")...), nil
}
