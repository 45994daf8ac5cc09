package scenario

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/session"
)

// In a redacted recording, each secret is replaced by a placeholder: the name of the environment
// variable that supplies it.

// decodeCredentials returns the text of a value that may contain placeholders, and the path stages
// that decode it.
func decodeCredentials(value string) (text, stages string) {
	if encoded, ok := strings.CutPrefix(value, "Basic "); ok {
		if credentials, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return string(credentials), " >> regex('Basic (.*)') >> base64"
		}
	}
	return value, ""
}

func hasSecret(value string) bool {
	text, _ := decodeCredentials(value)
	return strings.Contains(text, redact.Prefix)
}

// fillSecrets adds an edit for each placeholder that no correlation replaces, which reads it from
// the environment.
func (s *Scenario) fillSecrets() {
	ctx := s.binder.NewContext()
	defer ctx.Close()
	serverCookies := s.listServerCookies()
	for st := range s.All() {
		e := st.Entity()
		if e == nil || e.From != session.Client || !containsPlaceholder(e) {
			continue
		}
		subject := lang.NewSubject(ctx, e)
		var set Pairs
		numberCounts := map[string]int{}
		for path, ref := range walkUnsetValues(st, subject, serverCookies) {
			text, stages := decodeCredentials(ref.Value())
			// Edits inside an encoded value apply sequentially. From right to left, their indexes remain valid.
			for i, at := range slices.Backward(redact.Placeholder.FindAllStringIndex(text, -1)) {
				name := text[at[0]:at[1]]
				variable, isNumber := strings.CutSuffix(name, redact.NumberSuffix)
				p := Pair{Key: path + stages, Value: `{{ env("` + variable + `") }}`, Evidence: "redacted from the recording"}
				if isNumber {
					// Replacing the quotes too restores the data type.
					index := bytes.Count(subject.Text(), []byte(name)) - numberCounts[name]
					numberCounts[name]++
					p.Key = subject.View().Name + "/text >> regex(" + codecs.QuoteXPath(`("`+name+`")`) + ", " + strconv.Itoa(index) + ")"
				} else if name != text {
					p.Key += " >> regex(" + codecs.QuoteXPath("("+redact.Placeholder.String()+")") + ", " + strconv.Itoa(i+1) + ")"
					if stages == "" {
						p.Key += selectInnerEscaping(text, at[0], at[1])
					}
				}
				// An existing edit inside this value may already replace this placeholder.
				if !slices.ContainsFunc(st.Set, func(own Pair) bool { return own.Key == p.Key || replacesText(own.Key, path, name, subject) }) {
					set = append(set, p)
				}
			}
		}
		st.Set = slices.Concat(set, st.Set)
	}
}

var endsInQueryName = regexp.MustCompile(`(^|[?&])[\w.%\[\]-]+=$`)

// selectInnerEscaping returns the path stage that escapes a secret inside a value that is itself
// JSON, XML or a query string.
func selectInnerEscaping(text string, start, end int) string {
	before, after := text[:start], text[end:]
	switch {
	case jsonStart.MatchString(text) && json.Valid([]byte(text)):
		return " >> unquote('js')"
	case xmlStart.MatchString(text):
		return " >> unquote('html')"
	case strings.ContainsAny(text, "?&") && endsInQueryName.MatchString(before) && (after == "" || after[0] == '&' || after[0] == '#'):
		return " >> unquote('percent')"
	}
	return ""
}

// replacesText reports whether an edit at path, inside the value at outer, replaces text.
func replacesText(path, outer, text string, subject *lang.Subject) bool {
	p, err := lang.ParsePath(path)
	if err != nil || len(p.Stages()) == 0 {
		return false
	}
	inner, _ := p.First(subject)
	a, b := p.Select(subject), lang.MustParsePath(outer).Select(subject)
	return strings.Contains(inner, text) && len(b) > 0 && slices.Contains(a, b[0])
}

func containsPlaceholder(e *codecs.Entity) bool {
	if plain, err := e.Inflated(); err == nil && bytes.Contains(plain.Body, []byte(redact.Prefix)) {
		return true
	}
	return e.Type == "" && (strings.Contains(e.Target, redact.Prefix) ||
		slices.ContainsFunc(e.Header, func(f session.Field) bool { return hasSecret(f.Value) }))
}
