package stomp

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

type decoder struct {
	nodes.Arena
	ctx  *codecs.Context
	body []byte
	src  string
	pos  int
}

// Decode decodes the frames and heartbeats of a message.
func (Codec) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	d := decoder{Arena: nodes.NewArena(ctx, len(e.Body)/2), ctx: ctx, body: e.Body, src: string(e.Body)}
	root := new(codecs.Node)
	if ends := d.readLineEnds(); ends != "" {
		heartbeatNode := d.NewNode(heartbeat)
		if root.Add(heartbeatNode); ends != "\n" {
			heartbeatNode.Set("end", ends)
		}
	}
	for d.pos < len(d.src) {
		frame, err := d.decodeFrame()
		if err != nil {
			return nil, err
		}
		if ends := d.readLineEnds(); ends != "" {
			frame.Set("end", ends)
		}
		root.Add(frame)
	}
	return root, nil
}

func (d *decoder) readLineEnds() string {
	start := d.pos
	d.pos = len(d.src) - len(strings.TrimLeft(d.src[start:], "\r\n"))
	return d.src[start:d.pos]
}

// readLine returns the next line without its terminator, and the terminator's name.
func (d *decoder) readLine(description string) (line, eol string, err error) {
	line, _, ok := strings.Cut(d.src[d.pos:], "\n")
	if !ok {
		return "", "", codecs.Expected(d.pos, "%s and a line feed", description)
	}
	err = d.CheckLimits(d.pos, 0)
	d.pos += len(line) + 1
	if line, ok = strings.CutSuffix(line, "\r"); ok {
		return line, "crlf", err
	}
	return line, "lf", err
}

func (d *decoder) decodeFrame() (*codecs.Node, error) {
	start := d.pos
	name, eol, err := d.readLine("a command")
	if err != nil || !isCommand(name) {
		return nil, codecs.Expected(start, "a command in upper case, on a line of its own")
	}
	frame := d.NewNode("frame").Add(d.NewNode("command"))
	frame.Children[0].Text = name
	if eol != "lf" {
		frame.Set("eol", eol)
	}
	header, err := d.decodeHeader(hasEscapes(name), eol)
	if err != nil {
		return nil, err
	}
	frame.Add(header)
	start = d.pos
	end := start + strings.IndexByte(d.src[start:], 0)
	declared := header.FindChild(contentLength)
	if declared != nil {
		size, err := strconv.ParseUint(nodes.TrimText(declared), 10, 30)
		if end = start + int(size); err != nil || end >= len(d.src) || d.src[end] != 0 {
			return nil, codecs.Expected(start, "content-length (%.20s) bytes and a NUL", declared.Text)
		}
		// The length is recomputed after an edit, and a different one is not a mismatch, so it is not
		// content.
		if declared.Text != strconv.Itoa(end-start) {
			declared.Set("spelled", declared.Text)
		}
		declared.Text, declared.Span = "", codecs.Span{}
	} else if end < start {
		return nil, codecs.Expected(len(d.src), "the NUL that ends a frame")
	}
	if d.pos = end + 1; end > start {
		content := d.decodeContent(start, end)
		if frame.Add(content); declared != nil {
			content.DropSpans()
		}
	}
	return frame, nil
}

func isCommand(name string) bool {
	return name != "" && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}

func (d *decoder) decodeHeader(escapes bool, defaultEOL string) (*codecs.Node, error) {
	header, mark := d.NewNode("header"), d.BeginList()
	for {
		start := d.pos
		line, eol, err := d.readLine("a header or an empty line")
		if err != nil {
			return nil, err
		}
		n := header
		if line != "" {
			name, value, ok := strings.Cut(line, ":")
			if !ok {
				return nil, codecs.Expected(start, "a header as NAME:VALUE")
			}
			n = d.decodeField(name, value, start+len(name)+1, escapes)
			d.Push(n)
		}
		if eol != defaultEOL {
			n.Set("eol", eol)
		}
		if line == "" {
			header.Children = d.EndList(mark)
			return header, nil
		}
	}
}

func (d *decoder) decodeField(name, value string, at int, escapes bool) *codecs.Node {
	n := d.NewNode(name)
	if n.Text = value; !escapes {
		return n
	}
	if strings.ContainsAny(name, "\\\r") || strings.ContainsAny(value, ":\\\r") {
		n.Name, n.Text = unescaper.Replace(name), unescaper.Replace(value)
		if escaper.Replace(n.Name) != name || escaper.Replace(n.Text) != value {
			n.Name, n.Text = name, value
			return n.Set("escaped", "false") // STOMP 1.0 has no escapes
		}
	}
	n.Span = codecs.Span{Start: int32(at), End: int32(at + len(value)), Escaping: escaping}
	return n
}

func (d *decoder) decodeContent(start, end int) *codecs.Node {
	data := d.src[start:end]
	if data[0] == '{' || data[0] == '[' {
		if n, err := d.Embed(d.ctx, "json", d.body, start, end); err == nil {
			n.Name = "content"
			return n
		}
	}
	n := d.NewNode("content")
	if n.Text = data; !utf8.ValidString(data) || strings.Contains(data, "\x00") {
		nodes.SetBase64(n, data)
	}
	return n
}
