package scenario

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// If a scenario replaces a value that the tester typed, such as the name in a registration,
// every other request that sent that value must send the replacement. Otherwise the login
// that follows would succeed as the recorded user, and test nothing.

// A replacement is a manual edit of a value that the client may have originated.
type replacement struct {
	step      *Step
	stepIndex int
	pair      *Pair
	recorded  string
	field     string // the last name in the path
	// isAlsoPassword is set if the request has this value both as a password and as something else.
	isAlsoPassword bool
	uses           []typedUse
}

// A typedUse is another occurrence of a replaced value.
type typedUse struct {
	step      *Step
	stepIndex int
	path      string
	offset    int  // in the value at path
	isExact   bool // it is the entire value of a field with the same name
}

type typedEdit struct {
	typedUse
	pair Pair
}

// propagateTypedValues extends each manual edit of a typed value to its other occurrences.
func (s *Scenario) propagateTypedValues() {
	ctx := s.binder.NewContext()
	defer ctx.Close()
	steps := slices.Collect(s.All())
	replacements := s.findReplacements(ctx, steps)
	if len(replacements) == 0 {
		return
	}
	serverCookies := s.listServerCookies()
	for i, st := range steps {
		if e := st.Entity(); st.Exchange != 0 && e != nil && e.From == session.Client {
			findTypedUses(st, i, lang.NewSubject(ctx, e), serverCookies, replacements)
		}
	}
	// The edits are added last, because that invalidates the pointers to pairs.
	var edits []typedEdit
	for i, r := range replacements {
		if len(r.uses) == 0 {
			continue
		}
		isOffered, isMentioned := s.findInEarlierResponses(ctx, r)
		if isOffered && !slices.ContainsFunc(s.Session.Actions, func(a *session.Action) bool { return a.Kind == session.ActionFill && a.Value == r.recorded }) {
			continue
		}
		// A word that the server also uses, such as admin, may mean something else in another field.
		r.uses = slices.DeleteFunc(r.uses, func(use typedUse) bool { return isMentioned && !use.isExact })
		name := fmt.Sprintf("typed_%d", i+1)
		if s.scrubber.IsSensitive(r.pair.Key, r.recorded) {
			name += "_secret" // reports hide the value of a variable with such a name
		}
		s.shareReplacement(r, name)
		for _, use := range r.uses {
			edits = append(edits, typedEdit{use, Pair{Key: use.path, Value: r.pair.Value, Evidence: "the typed value that " + r.pair.Pos.String() + " replaces"}})
		}
	}
	// Edits inside an encoded value apply sequentially. From right to left, their offsets remain valid.
	slices.SortStableFunc(edits, func(a, b typedEdit) int { return a.offset - b.offset })
	for _, edit := range edits {
		edit.step.Set = slices.Concat(Pairs{edit.pair}, edit.step.Set)
	}
}

var lastName = regexp.MustCompile(`([\pL_][\pL\d_-]*)[^\pL_]*$`)

func getFieldName(path string) string {
	if m := lastName.FindStringSubmatch(strings.TrimSuffix(path, "/@value")); m != nil {
		return m[1]
	}
	return ""
}

// isDistinctive reports whether equal occurrences of a value are unlikely to be a
// coincidence, as they are for a quantity or a flag.
func isDistinctive(value string) bool {
	if !strings.ContainsFunc(value, unicode.IsLetter) {
		return len(value) >= 6 && !strings.Contains(value, ".")
	}
	return len(value) >= 3 && !slices.Contains([]string{"true", "false", "null", "yes", "off"}, strings.ToLower(value))
}

func (s *Scenario) findReplacements(ctx *codecs.Context, steps []*Step) (replacements []*replacement) {
	generated := s.Lock.parseGenerated()
	for index, st := range steps {
		if st.Exchange == 0 || st.IsReceive() || st.expectsDifferentReply() || st.Propagate != nil && !*st.Propagate {
			continue
		}
		st.Set = slices.Clone(st.Set) // static steps may share it
		subject := lang.NewSubject(ctx, st.Entity())
		for i, p := range st.Set {
			if p.implied || p.Pos == (Pos{}) || generated[hashPair(st.getID(), "set", p)] || strings.Contains(p.Value, "shifted(") {
				continue
			}
			path, err := lang.ParsePath(p.Key)
			if err != nil || path.FieldName() != "" || path.Part() != "" && path.Part() != "segment" || strings.HasSuffix(p.Key, "/@type") {
				continue // checkSources reports an invalid path
			}
			if value, _ := path.First(subject); isDistinctive(value) {
				r := &replacement{step: st, stepIndex: index, pair: &st.Set[i], recorded: value, field: getFieldName(p.Key)}
				for other, ref := range walkValues(subject.View()) {
					if ref.Value() == value && valueclass.IsPasswordName(getFieldName(other)) != valueclass.IsPasswordName(r.field) {
						r.isAlsoPassword = true
					}
				}
				replacements = append(replacements, r)
			}
		}
	}
	return replacements
}

// protocolHeader matches the headers that the client fills in without the tester's input.
var protocolHeader = regexp.MustCompile(`^request/(method|header/(host|origin|user-agent|connection|accept.*|content-.*|sec-.*))$`)

// findTypedUses adds each occurrence in a request to the replacement that applies to it.
func findTypedUses(st *Step, stepIndex int, subject *lang.Subject, serverCookies map[string]bool, replacements []*replacement) {
	previousSegment := ""
	for path, ref := range walkUnsetValues(st, subject, serverCookies) {
		text, stages := decodeCredentials(ref.Value())
		field := getFieldName(path)
		// A word at the start of a path, as in /admin or /api/admin, is a route.
		isRoute := strings.HasPrefix(path, "request/segment") && len(previousSegment) <= 3 && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
		if strings.HasPrefix(path, "request/segment") {
			previousSegment = text
		}
		if isRoute || protocolHeader.MatchString(path) {
			continue
		}
		for offset := 0; offset < len(text); offset++ {
			isPassword := valueclass.IsPasswordName(field) || stages != "" && strings.Contains(text[:offset], ":")
			r := selectReplacement(replacements, stepIndex, text, offset, field, isPassword)
			if r == nil {
				continue
			}
			use := typedUse{st, stepIndex, path + stages, offset, text == r.recorded && valueclass.Fold(field) == valueclass.Fold(r.field) || stages != ""}
			if text != r.recorded {
				use.path += " >> regex('(?s)^" + formatSkip(text[:offset]) + "(" + formatSkip(r.recorded) + ")')"
				if stages == "" {
					use.path += selectInnerEscaping(text, offset, offset+len(r.recorded))
				}
			}
			if !slices.ContainsFunc(st.Set, func(own Pair) bool { return replacesText(own.Key, path, r.recorded, subject) }) {
				r.uses = append(r.uses, use)
			}
			offset += len(r.recorded) - 1
		}
	}
}

// formatSkip returns a regular expression for as many characters as text has. The text
// itself, which may be a password, must not be in a path.
func formatSkip(text string) string {
	const maxRepeat = 1000 // of package regexp
	count := utf8.RuneCountInString(text)
	return strings.Repeat(".{1000}", count/maxRepeat) + fmt.Sprintf(".{%d}", count%maxRepeat)
}

// selectReplacement returns the replacement for the word at offset in text, or nil. Of
// several, it prefers one of a field with the same name, and then the latest before the step.
func selectReplacement(replacements []*replacement, stepIndex int, text string, offset int, field string, isPassword bool) (best *replacement) {
	for _, r := range replacements {
		if !isWordAt(text, offset, r.recorded) || text != r.recorded && len(r.recorded) < 4 && !strings.HasPrefix(text[offset+len(r.recorded):], ":") {
			continue
		}
		if r.isAlsoPassword && isPassword != valueclass.IsPasswordName(r.field) {
			continue
		}
		if best == nil || r.field == field && best.field != field || r.stepIndex <= stepIndex && (r.field == field || best.field != field) {
			best = r
		}
	}
	return best
}

// isWordAt reports whether word occurs at offset in text, with no letter or digit next to it.
func isWordAt(text string, offset int, word string) bool {
	if !strings.HasPrefix(text[offset:], word) {
		return false
	}
	before, _ := utf8.DecodeLastRuneInString(text[:offset])
	after, _ := utf8.DecodeRuneInString(text[offset+len(word):])
	return !unicode.In(before, unicode.Letter, unicode.Digit) && !unicode.In(after, unicode.Letter, unicode.Digit)
}

// findInEarlierResponses reports whether the server sent the value before the client first
// did: as a complete value, such as an option of a list, or as a word in some text.
func (s *Scenario) findInEarlierResponses(ctx *codecs.Context, r *replacement) (isOffered, isMentioned bool) {
	first := r.step
	if r.uses[0].stepIndex < r.stepIndex {
		first = r.uses[0].step
	}
	for _, event := range session.Timeline(s.Session.Exchanges) {
		var e *codecs.Entity
		switch {
		case !event.At.Before(first.getRecordedTime()):
			return false, isMentioned
		case event.Kind == session.ResponseComplete:
			e = codecs.ResponseOf(event.Exchange)
		case event.Kind == session.MessageSent && event.From() == session.Server:
			e = codecs.MessageOf(event.Exchange, event.Message)
		}
		if e == nil {
			continue
		}
		subject := lang.NewSubject(ctx, e)
		if !strings.Contains(string(subject.Text()), r.recorded) && !slices.ContainsFunc(e.Header, func(f session.Field) bool { return strings.Contains(f.Value, r.recorded) }) {
			continue
		}
		isMentioned = true
		for _, ref := range walkValues(subject.View()) {
			if strings.TrimSpace(ref.Value()) == r.recorded {
				return true, true
			}
		}
	}
	return false, isMentioned
}

// shareReplacement makes the template of r usable in the steps of its uses, and drops the
// uses for which that is impossible. A template whose result may vary is rendered once,
// into the variable name.
func (s *Scenario) shareReplacement(r *replacement, name string) {
	isConstant, isMovable := true, true
	for _, token := range namesIn(r.pair.Value) {
		function, isCall := strings.CutSuffix(token, "(")
		table, _, _ := strings.Cut(strings.Replace(token, "[", ".", 1), ".")
		switch {
		case slices.Contains([]string{"body", "sent", "sentLength", "cookie"}, function) && isCall:
			r.uses = nil // it is computed from the finished request
		case slices.Contains([]string{"at", "every", "raw", "recorded"}, function) && isCall:
			isConstant, isMovable = false, false
		case isCall:
			isConstant = isConstant && function == "env"
		case token[0] == '"' || token[0] == '\'' || token == userVar || token == iterationVar || s.Data[table] != nil:
		case !slices.ContainsFunc(s.Vars, func(p Pair) bool { return p.Key == token }):
			isConstant, isMovable = false, false // a step sets it
		}
	}
	r.uses = slices.DeleteFunc(r.uses, func(use typedUse) bool { return !isMovable && use.stepIndex < r.stepIndex })
	if isConstant || len(r.uses) == 0 {
		return
	}
	first := r.step
	if r.uses[0].stepIndex < r.stepIndex {
		first = r.uses[0].step
	}
	first.Let = append(slices.Clip(first.Let), Pair{Pos: r.pair.Pos, Key: name, Value: r.pair.Value})
	r.pair.Value = "{{ " + name + " }}"
}
