package redact

import (
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// redactedText is what a Scrubber writes instead of a secret.
const redactedText = "[redacted]"

// A Scrubber hides secrets in text for people: output, reports, comments and logs. It is immutable
// and safe for concurrent use. A nil Scrubber has no recorded values, and uses names and shapes alone.
type Scrubber struct {
	getRecorded func() *recordedSecrets
	live        []*matcher
}

// recordedSecrets contains the secrets that a Scrubber found in a session.
type recordedSecrets struct {
	global        *matcher
	localValues   map[string]bool // passwords that are too common to be searched for
	passwordNames map[string]bool // fields that carried a password
}

// NewScrubber returns a Scrubber for the secrets of s, whose bodies are loaded. It analyzes s on
// first use, so it costs nothing if nothing is shown.
func NewScrubber(s *session.Session, binder *codecs.Binder) *Scrubber {
	if s == nil {
		return nil
	}
	return &Scrubber{getRecorded: sync.OnceValue(func() *recordedSecrets {
		f := findSecrets(s, binder, false)
		recorded := &recordedSecrets{global: f.newGlobalMatcher(), localValues: map[string]bool{}, passwordNames: f.passwordInputs}
		for _, secret := range f.secrets {
			if !secret.isGlobal && secret.hint == valueclass.PasswordHint {
				recorded.localValues[secret.value] = true
			}
			for _, name := range secret.fieldNames {
				recorded.passwordNames[name] = !isPositional(name)
			}
		}
		return recorded
	})}
}

func makeScrubPatterns(value string) (patterns []*pattern) {
	for _, l := range unescapeLayers(value) {
		patterns = append(patterns, &pattern{text: l.text, placeholder: redactedText, isWord: !isSearchable(value)})
	}
	if isSearchable(value) {
		patterns = append(patterns, &pattern{text: hex.EncodeToString([]byte(value)), placeholder: redactedText})
	}
	return patterns
}

// With returns a Scrubber that also hides those of values that have at least four bytes. Its cost
// depends on values alone.
func (s *Scrubber) With(values ...string) *Scrubber {
	var patterns []*pattern
	for _, value := range values {
		patterns = append(patterns, makeScrubPatterns(value)...)
	}
	var extended Scrubber
	if s != nil {
		extended = *s
	}
	extended.live = append(slices.Clip(extended.live), newMatcher(patterns))
	return &extended
}

func (s *Scrubber) loadRecorded() *recordedSecrets {
	if s == nil || s.getRecorded == nil {
		return &recordedSecrets{global: &matcher{}}
	}
	return s.getRecorded()
}

// Scrub returns text with "[redacted]" for each known secret, however it is escaped, and for each
// value that its name or shape identifies, as in "?access_token=…".
func (s *Scrubber) Scrub(text string) string {
	recorded := s.loadRecorded()
	hints := &hintCache{passwordNames: recorded.passwordNames}
	r := replacer{matchers: []*matcher{recorded.global}, findByContext: func(l *layer) (matches []match) {
		for _, c := range slices.AppendSeq(slices.Collect(scanPairs(l.text, hints, false)), scanShapes(l.text)) {
			if c.isSecret(true) {
				matches = append(matches, l.newMatch(c.start, c.end, edit{c.start, c.end, redactedText}))
			}
		}
		return matches
	}}
	if s != nil {
		r.matchers = append(r.matchers, s.live...)
	}
	return r.replace(text)
}

// ScrubTarget is [Scrubber.Scrub] for the path or URL of a live request. It also hides unknown
// high-entropy tokens other than UUIDs.
func (s *Scrubber) ScrubTarget(target string) string {
	target = s.Scrub(target)
	var matches []match
	for start, end := range iterateRuns(target, valueclass.InToken) {
		if token := target[start:end]; valueclass.HasKeyEntropy(token) && (len(token) != 36 || uuid.Validate(token) != nil) {
			matches = append(matches, match{start, end, []edit{{start, end, redactedText}}})
		}
	}
	return applyMatches(target, matches, false)
}

// IsSensitive reports whether value, which is at path, is or contains a secret. Neither it nor a
// value that is compared with it may then be shown. path is a field name or has "/" between names.
func (s *Scrubber) IsSensitive(path, value string) bool {
	return s.isSecretField(path, value) || s.Scrub(value) != value
}

func (s *Scrubber) isSecretField(path, value string) bool {
	recorded := s.loadRecorded()
	names := strings.Split(path, "/")
	if len(names) > 1 && (names[len(names)-2] == "cookie" || recorded.localValues[value] && !strings.HasPrefix(path, "response")) {
		return true
	}
	hints := hintCache{passwordNames: recorded.passwordNames}
	for _, name := range slices.Backward(names) {
		if bare, _, _ := strings.Cut(name, "["); !isPositional(bare) {
			return candidate{value: value, hint: max(hints.get(name), hints.get(bare))}.isSecret(true)
		}
	}
	return recorded.localValues[value]
}

// Field is [Scrubber.Scrub] for a value that is shown without its name or path.
func (s *Scrubber) Field(path, value string) string {
	if s.isSecretField(path, value) {
		return redactedText
	}
	return s.Scrub(value)
}
