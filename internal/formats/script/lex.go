package script

import (
	"bytes"

	"github.com/reprise/reprise/codecs"
)

// maxAfterLength bounds the identifier that is repeated on every following literal.
const maxAfterLength = 64

var (
	stringName, numberName = []byte("string"), []byte("number")
	afterName, quoteName   = []byte("after"), []byte("quote")
	single, template       = []byte("'"), []byte("template")
)

// A lexer finds literals without parsing. It treats invalid syntax as code up to the end of the
// line, so that an error neither propagates nor causes a rescan.
type lexer struct {
	src     []byte
	visitor codecs.Visitor
	stopped bool
	done    int // the offset up to which src has been reported

	after         []byte
	previous      byte   // the last punctuation, or 0 after any other token
	regexOK       bool   // a slash here would start a regular expression
	templates     []int  // for each open "${", the braces open inside it
	controlParens uint64 // one bit per open parenthesis, set if it follows if, for or while
}

func isWordPart(c byte) bool {
	return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' || c == '$' || c >= 0x80
}

func (l *lexer) run() {
	src := l.src
	for i := 0; i < len(src) && !l.stopped; {
		switch c := src[i]; {
		case c <= ' ':
			i++
		case startsNumber(src, i):
			end := findNumberEnd(src, i)
			l.reportLiteral(numberName, nil, i, end, 0, number)
			i = end
		case isWordPart(c):
			i = l.scanWord(i)
		case c == '"' || c == '\'':
			i = l.scanString(i)
		case c == '`':
			i = l.scanTemplate(i + 1)
		case c == '/':
			i = l.scanSlash(i)
		default:
			i = l.scanPunctuation(i)
		}
	}
	l.reportCode(len(src))
}

func (l *lexer) scanWord(start int) int {
	end := start
	for end < len(l.src) && isWordPart(l.src[end]) {
		end++
	}
	l.after, l.regexOK = l.src[start:end], false
	if l.previous != '.' {
		switch string(l.after) {
		case "return", "typeof", "case", "in", "of", "else", "do", "void", "delete", "throw", "new", "yield", "await", "instanceof":
			l.regexOK = true
		}
	}
	l.previous = 0
	return end
}

func (l *lexer) scanPunctuation(i int) int {
	c, open := l.src[i], len(l.templates)-1
	l.regexOK = c != ']'
	switch {
	case c == '(':
		if l.controlParens <<= 1; l.previous == 0 && (string(l.after) == "if" || string(l.after) == "for" || string(l.after) == "while") {
			l.controlParens |= 1
		}
	case c == ')':
		l.regexOK = l.controlParens&1 != 0
		l.controlParens >>= 1
	case (c == '+' || c == '-') && i > 0 && l.src[i-1] == c:
		l.regexOK = false
	case c == '{' && open >= 0:
		l.templates[open]++
	case c == '}' && open >= 0:
		if l.templates[open]--; l.templates[open] < 0 {
			l.templates = l.templates[:open]
			return l.scanTemplate(i + 1)
		}
	}
	l.previous = c
	return i + 1
}

// findStringEnd returns the end of the string content that starts at i: its closing quote, "${" in
// a template, the end of the line in other strings, or the end of src.
func findStringEnd(src []byte, i int, quote byte) int {
	for ; i < len(src); i++ {
		switch c := src[i]; {
		case c == quote, c == '\n' && quote != '`', c == '$' && quote == '`' && i+1 < len(src) && src[i+1] == '{':
			return i
		case c == '\\':
			if i++; bytes.HasPrefix(src[i:], []byte("\r\n")) {
				i++
			}
		}
	}
	return len(src)
}

func (l *lexer) scanString(start int) int {
	src, quote := l.src, l.src[start]
	end := findStringEnd(src, start+1, quote)
	if end == len(src) || src[end] != quote {
		return end
	}
	var kind []byte
	if quote == '\'' {
		kind = single
	}
	mayBeKey := l.previous == '{' || l.previous == ',' || l.previous == '['
	l.reportLiteral(stringName, kind, start+1, end, 1, String)
	// A key is a string in {"key": 1} or object["key"].
	if rest := bytes.TrimLeft(src[end+1:], " "); mayBeKey && len(rest) > 0 && (rest[0] == ':' || rest[0] == ']' && src[start-1] == '[') {
		l.after = src[start+1 : end]
	}
	return end + 1
}

func (l *lexer) scanTemplate(start int) int {
	end := findStringEnd(l.src, start, '`')
	if end == len(l.src) {
		return end
	}
	if end > start {
		l.reportLiteral(stringName, template, start, end, 0, String)
	}
	if l.previous, l.regexOK = 0, l.src[end] == '$'; l.regexOK {
		l.templates = append(l.templates, 0)
		return end + 2
	}
	return end + 1
}

// scanSlash skips a comment, a regular expression or a division operator.
func (l *lexer) scanSlash(i int) int {
	src, terminator := l.src, ""
	switch {
	case bytes.HasPrefix(src[i:], []byte("//")):
		terminator = "\n"
	case bytes.HasPrefix(src[i:], []byte("/*")):
		terminator = "*/"
	case !l.regexOK || i > 0 && src[i-1] == '<': // a closing tag of JSX
		return l.scanPunctuation(i)
	}
	if terminator != "" {
		_, rest, _ := bytes.Cut(src[i+2:], []byte(terminator))
		return len(src) - len(rest)
	}
	l.previous, l.regexOK = 0, false
	inClass := false
	for i++; i < len(src) && src[i] != '\n'; i++ {
		switch c := src[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			inClass = c == '['
		case c == '/' && !inClass:
			for i++; i < len(src) && isWordPart(src[i]); { // skip the flags, which are not an identifier
				i++
			}
			return i
		}
	}
	return i
}

func startsNumber(src []byte, i int) bool {
	return i < len(src) && (src[i]-'0' < 10 || src[i] == '.' && i+1 < len(src) && src[i+1]-'0' < 10)
}

func findNumberEnd(src []byte, i int) int {
	skipDigits := func(hex bool) {
		for i < len(src) && (src[i]-'0' < 10 || src[i] == '_' || hex && src[i]|0x20-'a' < 6) {
			i++
		}
	}
	if i+1 < len(src) && src[i] == '0' && (src[i+1]|0x20 == 'x' || src[i+1]|0x20 == 'o' || src[i+1]|0x20 == 'b') {
		i += 2
		skipDigits(true)
		return i
	}
	if skipDigits(false); i < len(src) && src[i] == '.' {
		i++
		skipDigits(false)
	}
	if i+1 < len(src) && src[i]|0x20 == 'e' {
		exponent := i + 1
		if src[exponent] == '+' || src[exponent] == '-' {
			exponent++
		}
		if exponent < len(src) && src[exponent]-'0' < 10 {
			i = exponent
			skipDigits(false)
		}
	}
	return i
}

// reportCode reports the text between literals, up to end.
func (l *lexer) reportCode(end int) {
	if end > l.done && !l.stopped {
		l.stopped = l.visitor.Text(codecs.Token{Raw: l.src[l.done:end], Start: -1}) == codecs.Stop
	}
}

// reportLiteral reports the value src[start:end], which has quoteCount quotes on each side.
func (l *lexer) reportLiteral(name, quote []byte, start, end, quoteCount int, escaping *codecs.Escaping) {
	l.reportCode(start - quoteCount)
	l.done, l.previous, l.regexOK = end+quoteCount, 0, false
	if l.stopped {
		return
	}
	action := l.visitor.Open(name)
	if action == codecs.Continue && len(l.after) > 0 {
		action = l.visitor.Attr(afterName, codecs.Token{Raw: l.after[:min(len(l.after), maxAfterLength)], Start: -1})
	}
	if action == codecs.Continue && quote != nil {
		action = l.visitor.Attr(quoteName, codecs.Token{Raw: quote, Start: -1})
	}
	if action == codecs.Continue {
		if action = l.visitor.Text(codecs.Token{Raw: l.src[start:end], Start: start, Escaping: escaping}); action != codecs.Stop {
			action = l.visitor.Close()
		}
	}
	l.stopped = action == codecs.Stop
}
