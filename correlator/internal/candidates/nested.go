package candidates

import (
	"regexp"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// WalkNested visits the values of the document, URL or field list that the text is, and reports
// whether it is one.
func (l *Location) WalkNested(ctx *codecs.Context, visit func(Location)) bool {
	if inner := l.decodeNested(ctx); inner != nil {
		inner.Walk(visit)
		return true
	}
	return l.walkParts(false, visit)
}

// decodeNested returns the document that the text encodes, or nil.
func (l *Location) decodeNested(ctx *codecs.Context) *Document {
	if l.IsKey || len(l.Text) < 4 || l.Depth() >= maxNestingDepth {
		return nil
	}
	for _, codec := range l.listNestedCodecs() {
		d, err := ctx.DecodeAs(codec, &codecs.Entity{Body: []byte(l.Text)})
		if err == nil && (len(d.Root.Children) > 0 || codec == "base64" && isPrintable(d.Root.Text)) {
			return &Document{Event: l.Event(), Outer: l.Retain(), Codec: codec, Root: d.Root}
		}
	}
	return nil
}

var endTag = regexp.MustCompile(`</(?:a|div|tr|li|form|span)>`)

// listNestedCodecs returns the codecs whose syntax the text may have.
func (l *Location) listNestedCodecs() []string {
	text := strings.TrimSpace(l.Text)
	if len(text) < 4 {
		return nil
	}
	first, last := text[0], text[len(text)-1]
	isDataLeaf := l.Outer == nil && !l.IsInPage()
	switch {
	case l.isScript() && first == '<': // a client-side template
		return []string{"html"}
	case l.isScript():
		return []string{"json", "script"}
	case first == '{' && last == '}', first == '[' && last == ']':
		return []string{"json"}
	case strings.HasPrefix(text, "<?xml") || first == '<' && strings.Contains(text[:min(len(text), 200)], " xmlns"):
		return []string{"xml"}
	case first == '<' && last == '>':
		return []string{"html"}
	case IsJWT(text):
		return []string{"jwt"}
	case len(text) >= 12 && len(text) <= 1<<16 && isBase64(text):
		return []string{"base64"}
	case isDataLeaf && len(text) > 24 && l.Document.Codec != "script" && strings.Contains(text, ");") && strings.ContainsAny(text, `"'`):
		return []string{"script"}
	case isDataLeaf && strings.Contains(text, "</") && endTag.MatchString(text):
		return []string{"html"}
	}
	return nil
}

// isScript reports whether the text is JavaScript in a page.
func (l *Location) isScript() bool {
	return l.Outer == nil && l.IsInPage() &&
		(l.Attr == "" && l.Node().Name == "script" || strings.HasPrefix(l.Attr, "on") || strings.HasPrefix(l.Text, "javascript:"))
}

// IsJWT reports whether text has the syntax of a JSON Web Token.
func IsJWT(text string) bool { return strings.HasPrefix(text, "eyJ") && strings.Count(text, ".") == 2 }

func isBase64(text string) bool {
	hasUpper, hasLower := false, false
	for i := range len(text) {
		c := text[i]
		if !valueclass.InToken(c) && c != '+' && c != '/' && c != '=' {
			return false
		}
		hasUpper, hasLower = hasUpper || i > 0 && valueclass.IsUpper(c), hasLower || valueclass.IsLower(c)
	}
	return hasUpper && hasLower && text[0] != '/'
}

func isPrintable(text string) bool {
	return len(text) >= 4 && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' && r != '\r' || r == 0xFFFD })
}
