package scenario

import (
	"slices"

	"github.com/reprise/reprise/internal/yamlconf"
)

// removeDisabledEdits deletes the edits that read a disabled variable, directly or through let.
// Their locations are then sent as recorded.
func (s *Scenario) removeDisabledEdits() {
	disabled := slices.Clone(s.Disabled)
	readsDisabled := func(pair Pair) bool {
		return slices.ContainsFunc(namesIn(pair.Value), func(name string) bool { return slices.Contains(disabled, name) })
	}
	for st := range s.All() {
		for _, pair := range st.Let {
			if readsDisabled(pair) {
				disabled = append(disabled, pair.Key)
			}
		}
		if slices.ContainsFunc(st.Set, readsDisabled) {
			st.Set = slices.DeleteFunc(slices.Clone(st.Set), readsDisabled)
		}
	}
}

// SetDisabled adds a variable to the disabled list, or removes it from there.
func (e *Editor) SetDisabled(name string, isDisabled bool) {
	list := e.doc.Root.Ensure("disabled", yamlconf.Sequence)
	list.DeleteFunc(func(n *yamlconf.Node) bool { return n.Text == name })
	if isDisabled {
		list.Add("", yamlconf.NewString(name))
	}
	e.doc.Root.DeleteFunc(func(n *yamlconf.Node) bool { return n == list && len(n.Children) == 0 })
}
