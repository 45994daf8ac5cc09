package compile

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/filter"
)

// randomPaths has, for each variable that like() generated and no write has sent, the path to which it was first sent.
type randomPaths map[lang.Slot]string

// listParameters returns the query parameters that filters set to such a variable. It is called for each step in order.
func (r randomPaths) listParameters(assignments []Assignment, filters []filter.Filter, isSafe bool) (names []string) {
	for _, f := range filters {
		if f.Value == nil {
			continue
		}
		if !isSafe { // the value may now identify a record
			for _, slot := range f.Value.Uses() {
				delete(r, slot)
			}
			continue
		}
		slot, isVariable := f.Value.GetVariable()
		if isVariable && slices.ContainsFunc(assignments, func(a Assignment) bool { return a.Slot == slot && isGenerator(a.Template) }) {
			r[slot] = f.Path.String()
		}
		if name, isParameter := strings.CutPrefix(f.Path.String(), "request/query/"); isParameter && isVariable && r[slot] == f.Path.String() {
			names = append(names, name)
		}
	}
	return names
}

func isGenerator(template *lang.Template) bool {
	parts := template.Parts()
	return len(parts) == 1 && parts[0].Expr != nil && parts[0].Expr.Calls() == "like"
}
