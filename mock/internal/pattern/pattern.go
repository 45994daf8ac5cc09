// Package pattern compiles the regular expressions of rules and WireMock stubs. It uses Go's
// linear-time engine if that accepts the syntax, and otherwise a backtracking engine, which adds
// lookaround, backreferences and possessive quantifiers.
package pattern

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// MatchTimeout limits one match of the backtracking engine. A match that exceeds it fails.
const MatchTimeout = time.Second

// A Regexp is a compiled regular expression. It is safe for concurrent use.
type Regexp struct {
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// Compile compiles an expression that can match anywhere in a text.
func Compile(source string) (*Regexp, error) {
	linear, linearErr := regexp.Compile(source)
	if linearErr == nil {
		return &Regexp{linear: linear}, nil
	}
	backtracking, err := regexp2.Compile(source, regexp2.RE2, regexp2.OptionMaintainCaptureOrder())
	if err != nil {
		return nil, linearErr
	}
	backtracking.MatchTimeout = MatchTimeout
	return &Regexp{backtracking: backtracking}, nil
}

// CompileAnchored compiles an expression that must match an entire text, and in which a dot
// matches a newline.
func CompileAnchored(source string) (*Regexp, error) {
	if _, err := Compile(source); err != nil { // the enclosing group could balance an unbalanced parenthesis
		return nil, err
	}
	return Compile(`(?s)\A(?:` + source + `)\z`)
}

// MatchString reports whether text contains a match.
func (r *Regexp) MatchString(text string) bool {
	if r.linear != nil {
		return r.linear.MatchString(text)
	}
	matched, _ := r.backtracking.MatchString(text) // false after a timeout
	return matched
}

// FindGroups returns the first match followed by its groups, or nil.
func (r *Regexp) FindGroups(text string) (groups []string) {
	if r.linear != nil {
		return r.linear.FindStringSubmatch(text)
	}
	if match, _ := r.backtracking.FindStringMatch(text); match != nil { // nil after a timeout
		for _, group := range match.Groups() {
			groups = append(groups, group.String())
		}
	}
	return groups
}

// GroupNames returns the name of each item of FindGroups, or "" for an unnamed one.
func (r *Regexp) GroupNames() []string {
	if r.linear != nil {
		return r.linear.SubexpNames()
	}
	names := slices.Clone(r.backtracking.GetGroupNames())
	for i, name := range names {
		if strings.Trim(name, "0123456789") == "" {
			names[i] = ""
		}
	}
	return names
}

// javaClasses maps Java's character class escapes to the content of a bracket expression.
var javaClasses = map[string]string{
	"Alpha": "a-zA-Z", "Digit": "0-9", "Alnum": "a-zA-Z0-9", "Upper": "A-Z", "Lower": "a-z", "XDigit": "0-9a-fA-F",
	"Punct": `!-/:-@\[-` + "`{-~", "Space": `\t-\r `, "Blank": `\t `, "ASCII": `\x00-\x7f`, "Print": " -~", "Graph": "!-~", "Cntrl": `\x00-\x1f\x7f`,
	"IsAlphabetic": `\p{L}`, "IsLetter": `\p{L}`, "IsDigit": `\p{Nd}`, "h": `\t\p{Zs}`,
}

var javaEscape = regexp.MustCompile(`(?s)^\\(?:Q.*?(?:\\E|$)|u[0-9a-fA-F]{4}|[pP]\{\w+\}|.|$)`)

// TranslateJava converts a java.util.regex expression to the syntax of [Compile].
func TranslateJava(java string) string {
	var out strings.Builder
	for java != "" {
		var token string
		switch java[0] {
		case '\\':
			escape := javaEscape.FindString(java)
			token, java = translateEscape(escape, false), java[len(escape):]
		case '[':
			token, java = translateClass(java[1:], 0)
		default:
			token, java = java[:1], java[1:]
		}
		out.WriteString(token)
	}
	return out.String()
}

func translateEscape(escape string, inClass bool) string {
	name := strings.Trim(escape[min(2, len(escape)):], "{}")
	if escape == `\h` {
		name = "h"
	}
	class := javaClasses[name]
	switch {
	case strings.HasPrefix(escape, `\Q`):
		return regexp.QuoteMeta(strings.TrimSuffix(escape[2:], `\E`))
	case strings.HasPrefix(escape, `\u`) && len(escape) == 6:
		return `\x{` + escape[2:] + `}`
	case escape == `\R`:
		return `(?:\r\n|[\n-\r\x{85}\x{2028}\x{2029}])`
	case class == "" && strings.HasPrefix(name, "Is"):
		return escape[:3] + escape[5:]
	case class == "" || inClass && escape[1] == 'P':
		return escape
	case inClass:
		return class
	case escape[1] == 'P':
		return "[^" + class + "]"
	}
	return "[" + class + "]"
}

const maxClassDepth = 32

// translateClass translates the bracket expression whose opening bracket precedes java. Nested
// classes become alternatives, and intersections become lookaheads.
func translateClass(java string, depth int) (translated, rest string) {
	java, isNegated := strings.CutPrefix(java, "^")
	var lookaheads, plain string
	var alternatives []string
	endOperand := func() string {
		if plain != "" {
			alternatives = append(alternatives, "["+plain+"]")
		}
		operand := "(?:" + strings.Join(alternatives, "|") + ")"
		plain, alternatives = "", nil
		return operand
	}
	for isFirst := true; java != "" && (java[0] != ']' || isFirst); isFirst = false {
		switch {
		case java[0] == '\\':
			escape := javaEscape.FindString(java)
			plain, java = plain+translateEscape(escape, true), java[len(escape):]
		case java[0] == '[' && depth < maxClassDepth:
			var nested string
			nested, java = translateClass(java[1:], depth+1)
			alternatives = append(alternatives, nested)
		case strings.HasPrefix(java, "&&"):
			lookaheads, java = lookaheads+"(?="+endOperand()+")", java[2:]
		case java[0] == ']' || java[0] == '^':
			plain, java = plain+`\`+java[:1], java[1:]
		default:
			plain, java = plain+java[:1], java[1:]
		}
	}
	rest, isClosed := strings.CutPrefix(java, "]")
	switch isSimple := lookaheads == "" && alternatives == nil; {
	case !isClosed:
		return "[" + plain, "" // Compile reports it
	case isSimple && isNegated:
		return "[^" + plain + "]", rest
	case isSimple:
		return "[" + plain + "]", rest
	case isNegated:
		return "(?:(?!" + lookaheads + endOperand() + `)[\s\S])`, rest
	}
	return "(?:" + lookaheads + endOperand() + ")", rest
}
