package correlator

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/correlator/internal/pathgen"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/valueclass"
)

// An analysisBuilder collects the values and edits of an analysis.
type analysisBuilder struct {
	Analysis
	ctx        *codecs.Context
	paths      *pathgen.Generator
	orders     map[*Value]int // of the source events
	nameCounts map[string]int
}

func newAnalysisBuilder(binder *codecs.Binder) analysisBuilder {
	ctx := binder.NewContext()
	return analysisBuilder{ctx: ctx, paths: pathgen.NewGenerator(ctx), orders: map[*Value]int{}, nameCounts: map[string]int{}}
}

func newLocation(e *candidates.Event, path string) Location {
	return Location{e.Exchange.ID, e.Seq, path}
}

func (b *analysisBuilder) getExactLocation(l *candidates.Location) Location {
	return newLocation(l.Event(), b.paths.ExactPath(l))
}

// getSubstringLocation returns the location of l.Text[start:end], or that of l if no pattern selects it.
func (b *analysisBuilder) getSubstringLocation(l *candidates.Location, start, end int) Location {
	at := b.getExactLocation(l)
	at.Path += pathgen.FindSubstringStage(l.Text, start, end, pathgen.GetFieldPrefix(l.Text[:start]))
	return at
}

// splitASCII returns the words of name that a variable's name can contain.
func splitASCII(name string) []string {
	return valueclass.Split(strings.Map(func(r rune) rune { return min(r, unicode.MaxASCII) }, name))
}

// declare gives v a unique name that is derived from name, and adds it.
func (b *analysisBuilder) declare(v *Value, source *candidates.Event, name string) *Value {
	words := splitASCII(name)
	name = cmp.Or(strings.Join(words[max(0, len(words)-4):], "_"), "value")
	if name == "user" || name == "iteration" || lang.IsReservedName(name) {
		name += "_value"
	}
	b.nameCounts[name]++
	if count := b.nameCounts[name]; count > 1 {
		name += "_" + strconv.Itoa(count)
	}
	v.Name, v.Recorded, b.orders[v] = name, strings.Clone(v.Recorded), source.Order
	b.Values = append(b.Values, v)
	return v
}

func (b *analysisBuilder) addEdit(at Location, template string, uses ...*Value) {
	b.Edits = append(b.Edits, Edit{at, template})
	for _, v := range uses {
		v.Uses = append(v.Uses, at)
	}
}

func (b *analysisBuilder) build() *Analysis {
	b.ctx.Close()
	slices.SortStableFunc(b.Values, func(x, y *Value) int { return cmp.Compare(b.orders[x], b.orders[y]) })
	return new(b.Analysis)
}

// formatTemplate returns the template that renders v. A value that is used once may have no name.
func formatTemplate(v *Value) string {
	if v.Name == "" {
		return v.Template
	}
	return "{{ " + v.Name + " }}"
}

// A substitution replaces a range of a text by a value.
type substitution struct {
	start, end int
	value      *Value
}

// maxSubstringEdits is the most substitutions in one text that get an edit each.
const maxSubstringEdits = 64

// affix matches an authentication scheme, a prefix, a route or an extension.
var affix = regexp.MustCompile(`^(?:[A-Z][a-z]+ |[a-z/._-]{0,24}|W/"|[^\pL\pN]{1,4})$`)

// editSubstrings adds the edits for substitutions, which are in order, and returns the location
// of each. The text around them may be a secret, so it is written into a template only if it is
// an affix or no pattern selects them.
func (b *analysisBuilder) editSubstrings(l *candidates.Location, substitutions []substitution) (locations []Location) {
	if len(substitutions) == 0 {
		return nil
	}
	var template strings.Builder
	var uses []*Value
	at, offset, hasOnlyAffixes := b.getExactLocation(l), 0, true
	writeText := func(text string) {
		template.WriteString(lang.Quote(text))
		hasOnlyAffixes = hasOnlyAffixes && affix.MatchString(text) && !valueclass.IsRandom(text)
	}
	for _, s := range substitutions {
		writeText(l.Text[offset:s.start])
		template.WriteString(formatTemplate(s.value))
		uses, offset = append(uses, s.value), s.end
	}
	writeText(l.Text[offset:])
	if !l.IsKey && !hasOnlyAffixes && len(substitutions) <= maxSubstringEdits {
		for _, s := range substitutions {
			if substring := b.getSubstringLocation(l, s.start, s.end); substring != at {
				locations = append(locations, substring)
			}
		}
	}
	if len(locations) < len(substitutions) {
		b.addEdit(at, template.String(), uses...)
		return slices.Repeat([]Location{at}, len(substitutions))
	}
	for i, s := range substitutions {
		b.addEdit(locations[i], formatTemplate(s.value), s.value)
	}
	return locations
}

// getVariableName returns the name for a value that occurs in the given fields: the first that
// names more than an identifier.
func getVariableName(fields ...candidates.Field) string {
	for _, f := range fields {
		if words := splitASCII(f.Name); f.IsSegment && len(words) > 0 {
			return strings.TrimSuffix(f.Name, "s") + " id"
		} else if len(words) > 1 || len(words) == 1 && !valueclass.IsIdentifierName(f.Name) {
			return f.Name
		}
	}
	if owner := fields[0].Owner; len(owner) > 0 {
		return strings.TrimSuffix(owner[len(owner)-1], "s") + " " + fields[0].Name
	}
	return fields[0].Name
}
