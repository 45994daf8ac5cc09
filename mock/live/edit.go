package live

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

const maxNotedValueSize = 60

// applyFilters returns e with a rule's edits for one phase, and notes the outcome. An edit that cannot be
// applied is skipped, since live traffic varies.
func (x *interception) applyFilters(m *ruleMatch, phase Phase, e *codecs.Entity) *codecs.Entity {
	var outcomes []string
	for _, f := range m.filters[phase] {
		previous, existed := f.Path.First(lang.NewSubject(m.input.Context, e))
		if f.Remove && !existed {
			continue
		}
		edited, err := applyFilter(m.input.Context, &m.input.Env, e, f)
		outcome := "set " + f.Path.String()
		switch {
		case err != nil:
			outcomes = append(outcomes, fmt.Sprintf("could not edit %s: %v", f.Path, err))
			continue
		case f.Remove:
			outcome = "removed " + f.Path.String()
		}
		if existed && canNoteValue(e, f.Path, previous) {
			outcome += fmt.Sprintf(" (was %q)", previous)
		}
		e, outcomes = edited, append(outcomes, outcome)
	}
	if len(outcomes) > 0 {
		x.noteAction(m.compiledRule, "%s", strings.Join(outcomes, "; "))
	}
	return e
}

func applyFilter(ctx *codecs.Context, env *lang.Env, e *codecs.Entity, f filter.Filter) (*codecs.Entity, error) {
	compiled, err := filter.Compile(ctx, e, []filter.Filter{f}, filter.Options{})
	if err != nil {
		return nil, err
	}
	buffer := filter.Buffer{Context: ctx}
	if err := compiled.Resolve(&buffer, env); err != nil {
		return nil, err
	}
	return buffer.Entity(), nil
}

// canNoteValue reports whether a replaced value may be stored in a note. It occurs nowhere else in the
// session, so an export could not recognize it as a secret.
func canNoteValue(e *codecs.Entity, path *lang.Path, value string) bool {
	isSecretName := func(name string) bool { return valueclass.IsSecretName(name) || valueclass.IsPasswordName(name) }
	tokens := strings.FieldsFunc(value, func(r rune) bool { return r < 0x80 && !valueclass.InToken(byte(r)) })
	return e.From == session.Server && len(value) <= maxNotedValueSize && !strings.Contains(strings.ToLower(path.String()), "cookie") &&
		!slices.ContainsFunc(strings.Split(path.String(), "/"), isSecretName) && !slices.ContainsFunc(tokens, valueclass.IsRandom)
}
