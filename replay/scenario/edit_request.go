package scenario

import (
	"slices"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/yamlconf"
)

// ConstantEdits are the edits of a request or message that read no variable and call no function.
type ConstantEdits struct {
	Set    Pairs
	Remove []string
}

func isConstantTemplate(node *yamlconf.Node) bool {
	template, err := lang.NewScope().Template(node.Text)
	if err != nil {
		return false
	}
	_, isConstant := template.Constant()
	return isConstant
}

// findStepMappings returns the entries of steps and changes that select the step id.
func findStepMappings(lists []*yamlconf.Node, id StepID) (mappings []*yamlconf.Node) {
	for _, list := range lists {
		for _, st := range list.Children {
			if getInt(st, "exchange") == id.Exchange && getInt(st, "send")+getInt(st, "receive") == id.Message && st.Field("message") == nil && st.Field("until") == nil {
				mappings = append(mappings, st)
			}
		}
	}
	return mappings
}

// GetConstantEdits returns the constant edits that the file has for a step.
func (e *Editor) GetConstantEdits(id StepID) (edits ConstantEdits) {
	for _, st := range findStepMappings(e.listStepSequences(), id) {
		if set := st.Field("set"); set != nil {
			for _, entry := range set.Children {
				if isConstantTemplate(entry) {
					edits.Set = append(edits.Set, Pair{Key: entry.Key, Value: entry.Text})
				}
			}
		}
		if remove := st.Field("remove"); remove != nil {
			for _, entry := range remove.Items() {
				edits.Remove = append(edits.Remove, entry.Text)
			}
		}
	}
	return edits
}

// SetConstantEdits replaces the constant edits of a step. They are written under changes, where
// they override the step's correlations without deleting them.
func (e *Editor) SetConstantEdits(id StepID, edits ConstantEdits) {
	for _, st := range findStepMappings(e.listStepSequences(), id) {
		st.Field("set").DeleteFunc(isConstantTemplate)
		st.DeleteFunc(func(n *yamlconf.Node) bool { return n.Key == "remove" || n.Key == "set" && len(n.Children) == 0 })
	}
	changes := e.doc.Root.Ensure("changes", yamlconf.Sequence)
	entries := findStepMappings([]*yamlconf.Node{changes}, id)
	if entries == nil {
		entries = append(entries, changes.Add("", encodeNode(&Step{Exchange: id.Exchange, Send: id.Message})))
	}
	change := entries[0]
	changes.Flow, change.Flow = false, false
	for _, pair := range edits.Set {
		change.Ensure("set", yamlconf.Mapping).Put(pair.Key, yamlconf.NewString(pair.Value))
	}
	for _, path := range edits.Remove {
		change.Ensure("remove", yamlconf.Sequence).Add("", yamlconf.NewString(path))
	}
	if !slices.ContainsFunc(change.Children, func(n *yamlconf.Node) bool { return !slices.Contains(selectorKeys, n.Key) }) {
		changes.DeleteFunc(func(n *yamlconf.Node) bool { return n == change })
	}
	e.doc.Root.DeleteFunc(func(n *yamlconf.Node) bool { return n == changes && len(n.Children) == 0 })
}

// AddChanges appends the entries of source, a YAML document with a changes list, to the file's own.
func (e *Editor) AddChanges(source string) error {
	added, err := yamlconf.Parse("changes", []byte(source))
	if err != nil {
		return err
	}
	changes := e.doc.Root.Ensure("changes", yamlconf.Sequence)
	changes.Flow = false
	for _, change := range added.Root.Ensure("changes", yamlconf.Sequence).Children {
		changes.Add("", change)
	}
	return nil
}
