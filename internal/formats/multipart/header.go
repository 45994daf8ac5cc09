package multipart

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
)

// A partHeader is a part's header lines, each preceded by a newline, and the locations in them of
// the values that appear in the tree.
type partHeader struct {
	lines                               string
	name, filename, contentType, length location
}

// The zero location denotes an absent value.
type location struct {
	start, end int
	unquoted   bool
}

func (p location) isPresent() bool { return p.end > 0 }

// A backslash escapes a quote only if more follows: old browsers send "C:\dir\".
var parameter = regexp.MustCompile(`;\s*([\w*-]+)=(?:"((?:\\"[^;\r\n]|[^"])*)"|([^;"\s]+))`)

func parseHeader(lines string) partHeader {
	h, pos := partHeader{lines: lines}, 0
	for line := range strings.Lines(lines) {
		field, value, _ := strings.Cut(line, ":")
		start := pos + len(line) - len(strings.TrimLeft(value, " \t"))
		valueLocation := location{start: start, end: start + len(strings.TrimRight(lines[start:pos+len(line)], " \t\r\n"))}
		switch strings.ToLower(field) {
		case "content-type":
			h.contentType = valueLocation
		case "content-length":
			h.length = valueLocation
		case "content-disposition":
			h.findParameters(line, pos)
		}
		pos += len(line)
	}
	return h
}

func (h *partHeader) findParameters(line string, offset int) {
	for _, m := range parameter.FindAllStringSubmatchIndex(line, -1) {
		value := location{start: offset + m[4], end: offset + m[5]}
		if m[4] < 0 {
			value = location{offset + m[6], offset + m[7], true}
		}
		switch strings.ToLower(line[m[2]:m[3]]) {
		case "name":
			h.name = value
		case "filename":
			h.filename = value
		}
	}
}

var (
	quoter   = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A")
	unquoter = strings.NewReplacer("%22", `"`, "%0D", "\r", "%0A", "\n", `\"`, `"`)
	oneLine  = strings.NewReplacer("\r", " ", "\n", " ")

	quoted = &codecs.Escaping{
		Name:     "multipart-name",
		Escape:   func(dst, text []byte) []byte { return append(dst, quoter.Replace(string(text))...) },
		Unescape: func(dst, raw []byte) []byte { return append(dst, unquoter.Replace(string(raw))...) },
	}
)

func (h *partHeader) getText(p location) string { return h.lines[p.start:p.end] }

func (h *partHeader) getFieldName() string {
	if !h.name.isPresent() {
		return "part"
	}
	return unquoter.Replace(h.getText(h.name))
}

// setAttrs sets the attributes of the part n, whose header starts at offset.
func (h *partHeader) setAttrs(n *codecs.Node, offset, size int, newline string) {
	if h.length.isPresent() && h.getText(h.length) == strconv.Itoa(size) {
		n.Set("counted", "true").DropSpans()
	}
	if p := h.filename; p.isPresent() {
		attr := codecs.Attr{Name: "filename", Value: unquoter.Replace(h.getText(p))}
		if !p.unquoted {
			attr.Span = codecs.Span{Start: int32(offset + p.start), End: int32(offset + p.end), Escaping: quoted}
		}
		n.Attrs = append(n.Attrs, attr)
	}
	if h.contentType.isPresent() {
		n.Set("content-type", h.getText(h.contentType))
	}
	if h.lines != formatDefaultHeader(n, newline) {
		n.Set("head", h.lines)
	}
}

func formatDefaultHeader(n *codecs.Node, newline string) string {
	lines := newline + `Content-Disposition: form-data; name="` + quoter.Replace(n.Name) + `"`
	if filename, ok := n.Lookup("filename"); ok {
		lines += `; filename="` + quoter.Replace(filename) + `"`
	}
	if contentType, ok := n.Lookup("content-type"); ok {
		lines += newline + "Content-Type: " + oneLine.Replace(contentType)
	}
	return lines
}

// formatHeader returns the header lines of a part: the original lines with the edits applied, or
// the default lines if an edit has no location in the original.
func formatHeader(n *codecs.Node, size int, newline string) string {
	lines, hasOriginal := n.Lookup("head")
	filename, isFile := n.Lookup("filename")
	contentType, isTyped := n.Lookup("content-type")
	h := parseHeader(lines)
	if !hasOriginal || isFile != h.filename.isPresent() || isTyped != h.contentType.isPresent() || !h.name.isPresent() && n.Name != "part" {
		return formatDefaultHeader(n, newline)
	}
	type change struct {
		location
		text string
	}
	var changes []change
	for _, c := range []change{{h.name, n.Name}, {h.filename, filename}} {
		if c.isPresent() && unquoter.Replace(h.getText(c.location)) != c.text {
			if c.text = quoter.Replace(c.text); c.unquoted {
				c.text = `"` + c.text + `"`
			}
			changes = append(changes, c)
		}
	}
	if isTyped && h.getText(h.contentType) != contentType {
		changes = append(changes, change{h.contentType, oneLine.Replace(contentType)})
	}
	if h.length.isPresent() && n.Attr("counted") != "" {
		changes = append(changes, change{h.length, strconv.Itoa(size)})
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(b.start, a.start) })
	for _, c := range changes {
		lines = lines[:c.start] + c.text + lines[c.end:]
	}
	return lines
}
