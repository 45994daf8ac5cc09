package validation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/memo"
)

// A masker converts texts to the form in which a baseline stores them: with a placeholder for each
// volatile part, and for each tracked value that the check compares by itself.
type masker struct {
	echoes   []string
	replacer *strings.Replacer // of echoes; built when a text has one
}

// newMasker returns the masker of one body. A nil state represents the recording.
func (c *Check) newMasker(state *State) (m masker) {
	for _, e := range c.echoes {
		for _, source := range e.sources {
			if liveText, isSet := state.getValue(source); isSet && source.isDistinctive {
				m.echoes = append(m.echoes, string(liveText))
			}
			if source.isDistinctive {
				m.echoes = append(m.echoes, source.text)
			}
		}
	}
	return m
}

// recentMasks saves several regular expressions for each text that is the same in every response.
var recentMasks memo.Cache[string]

func (m *masker) maskText(text string) string {
	if !slices.ContainsFunc(m.echoes, func(echo string) bool { return strings.Contains(text, echo) }) {
		return recentMasks.Get(text, func(text string) string { return maskValue(text, text) })
	}
	if m.replacer == nil {
		// A value that was made unique contains the recorded one, so it must be tried first.
		slices.SortFunc(m.echoes, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
		var pairs []string
		for _, echo := range m.echoes {
			pairs = append(pairs, echo, placeholder)
		}
		m.replacer = strings.NewReplacer(pairs...)
	}
	return maskValue(text, m.replacer.Replace(text))
}

func (m *masker) maskTexts(texts []string) []string {
	values := make([]string, len(texts))
	for i, text := range texts {
		values[i] = m.maskText(text)
	}
	return values
}

// maskValue returns text as a baseline stores it. replaced is text with a placeholder for each echo.
func maskValue(text, replaced string) string {
	if !isNumeric(text) || hasDate(text) || replaced == placeholder {
		text = maskVolatile(replaced)
	}
	return abbreviateValue(strings.ToValidUTF8(text, "?"))
}
