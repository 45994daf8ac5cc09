package yamlconf

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Bytes returns the document as YAML with its comments, indented by two spaces. The root
// collection is written in block style.
func (d *Document) Bytes() []byte {
	var p printer
	if d.Root != nil && len(d.Root.Children) == 0 {
		p.WriteString(d.Root.formatInline(false) + "\n")
	} else if d.Root != nil {
		p.writeMembers(d.Root, 0, false)
	}
	p.writeLines(d.CommentsBelow, 0)
	return p.Bytes()
}

type printer struct{ bytes.Buffer }

func (p *printer) writeIndent(width int) { p.WriteString(strings.Repeat(" ", width)) }

func (p *printer) writeLines(lines []string, indent int) {
	for _, line := range lines {
		if line != "" {
			p.writeIndent(indent)
		}
		p.WriteString(line + "\n")
	}
}

// writeMembers writes a collection in block style. If afterDash is set, the first member
// continues the current line.
func (p *printer) writeMembers(n *Node, indent int, afterDash bool) {
	for i, child := range n.Children {
		isBlock := !child.isInline()
		startsAfterDash := isBlock && n.Kind == Sequence && child.Kind == Mapping && child.LineComment == ""
		if i > 0 || !afterDash {
			p.writeLines(child.CommentsAbove, indent)
			if startsAfterDash {
				p.writeLines(child.Children[0].CommentsAbove, indent)
			}
			p.writeIndent(indent)
		}
		if n.Kind == Mapping {
			p.WriteString(formatString(child.Key, false) + ":")
		} else {
			p.WriteString("-")
		}
		if startsAfterDash {
			p.WriteString(" ")
			p.writeMembers(child, indent+2, true)
			continue
		}
		header, lines := child.formatLiteralBlock()
		if !isBlock && lines == nil {
			header = child.formatInline(false)
		}
		if header != "" {
			p.WriteString(" " + header)
		}
		if child.LineComment != "" {
			p.WriteString("  " + child.LineComment)
		}
		p.WriteString("\n")
		p.writeLines(lines, indent+2)
		if isBlock {
			p.writeMembers(child, indent+2, false)
		}
	}
}

// isInline reports whether the node can be written on one line without losing a comment.
func (n *Node) isInline() bool {
	return (n.Flow || len(n.Children) == 0) && !slices.ContainsFunc(n.Children, func(child *Node) bool {
		return child.LineComment != "" || len(child.CommentsAbove) > 0 || !child.isInline()
	})
}

// formatLiteralBlock returns a multi-line scalar as a literal block, or nil lines if that
// style cannot represent it exactly.
func (n *Node) formatLiteralBlock() (header string, lines []string) {
	text, endsInNewline := strings.CutSuffix(n.Text, "\n")
	if n.Kind != Scalar || !strings.Contains(n.Text, "\n") || text == "" || text != strings.TrimSpace(text) || strings.Contains(text, " \n") ||
		!isPrintable(strings.ReplaceAll(text, "\n", "")) {
		return "", nil
	}
	if endsInNewline {
		return "|", strings.Split(text, "\n")
	}
	return "|-", strings.Split(text, "\n")
}

func (n *Node) formatInline(inFlow bool) string {
	switch {
	case n.Kind == Null || n.Bare:
		return n.Text
	case n.Kind == Scalar:
		return formatString(n.Text, inFlow)
	}
	members := make([]string, len(n.Children))
	for i, child := range n.Children {
		if members[i] = child.formatInline(true); members[i] == "" {
			members[i] = `""`
		}
		if n.Kind == Mapping {
			members[i] = formatString(child.Key, true) + ": " + members[i]
		}
	}
	if n.Kind == Mapping {
		return "{" + strings.Join(members, ", ") + "}"
	}
	return "[" + strings.Join(members, ", ") + "]"
}

var (
	plainScalar = regexp.MustCompile(`^(?:[\pL/_]|\d[\d.]*[a-z]+$)(?:[^#]*[^ #]#+)*[^#]*$`)
	// nonStringScalar matches the plain scalars that some YAML parser does not read as a string.
	nonStringScalar = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|y|n|0x.*|0o.*|0b.*|_[\d_.]*)$`)
)

func isPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// formatString returns text as a scalar, with the least quoting that preserves it.
func formatString(text string, inFlow bool) string {
	switch {
	case !isPrintable(text):
		return strconv.Quote(text)
	case plainScalar.MatchString(text) && !nonStringScalar.MatchString(text) && !strings.Contains(text+" ", ": ") && !strings.HasSuffix(text, " ") &&
		!strings.Contains(text, "{{") && !strings.HasSuffix(text, "<<") && (!inFlow || !strings.ContainsAny(text, ",[]{}:'\"")):
		return text
	case !strings.ContainsAny(text, `"\`):
		return `"` + text + `"`
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
