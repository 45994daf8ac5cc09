package scenario

import (
	"errors"
	"slices"
	"strconv"

	"github.com/reprise/reprise/internal/yamlconf"
)

// An Editor modifies a scenario file and preserves its comments, key order and empty
// lines. Indentation and quoting are normalized, and aliases are expanded.
type Editor struct{ doc *yamlconf.Document }

// A StepID identifies a recorded step: an exchange, and a message's Seq or 0.
type StepID struct{ Exchange, Message int }

// Edit returns an editor for the scenario in src.
func Edit(src []byte) (*Editor, error) {
	doc, err := yamlconf.Parse("scenario", src)
	if err == nil {
		_, err = decodeDefinition("scenario", doc.Root)
	}
	return &Editor{doc}, err
}

// Bytes returns the edited file. [Parse] and [Definition.Bind] validate it.
func (e *Editor) Bytes() []byte { return e.doc.Bytes() }

// getInt returns the integer at a key of a step that has been validated, or 0.
func getInt(step *yamlconf.Node, key string) (value int) {
	_ = decodeNode(step.Field(key), &value)
	return value
}

// listStepSequences returns the sequences that contain steps.
func (e *Editor) listStepSequences() (lists []*yamlconf.Node) {
	var visit func(parent *yamlconf.Node, key string)
	visit = func(parent *yamlconf.Node, key string) {
		if parent.Field(key) != nil {
			list := parent.Ensure(key, yamlconf.Sequence)
			lists = append(lists, list)
			for _, st := range list.Children {
				visit(st, "steps")
			}
		}
	}
	visit(e.doc.Root, "steps")
	visit(e.doc.Root, "changes")
	return lists
}

// ensureStep returns the mapping of a step. A static resource that shares an entry with
// others is given its own, and a step that the file does not list is added to changes.
func (e *Editor) ensureStep(id StepID, receives bool) *yamlconf.Node {
	for _, list := range e.listStepSequences() {
		for i, st := range list.Children {
			if getInt(st, "exchange") == id.Exchange && getInt(st, "send")+getInt(st, "receive") == id.Message && st.Field("message") == nil && st.Field("until") == nil {
				st.Flow = false
				return st
			}
			if st.Field("static") != nil && id.Message == 0 {
				if own := splitResources(list, i, id.Exchange); own != nil {
					return own
				}
			}
		}
	}
	change := &Step{Exchange: id.Exchange, Send: id.Message}
	if receives {
		change.Send, change.Receive = 0, id.Message
	}
	st := e.doc.Root.Ensure("changes", yamlconf.Sequence).Add("", encodeNode(change))
	st.Flow = false
	return st
}

// splitResources splits the step at index i around one of its static resources, and
// returns the step of that resource, or nil if the step does not list it.
func splitResources(list *yamlconf.Node, i, exchange int) *yamlconf.Node {
	shared := list.Children[i]
	ids := shared.Ensure("static", yamlconf.Sequence).Children
	at := slices.IndexFunc(ids, func(id *yamlconf.Node) bool { return id.Text == strconv.Itoa(exchange) })
	if at < 0 {
		return nil
	}
	own := shared.Clone()
	own.Flow = false
	*own.Field("static") = yamlconf.Node{Kind: yamlconf.Scalar, Key: "exchange", Text: ids[at].Text, Bare: true}
	var parts []*yamlconf.Node
	for side, ids := range [][]*yamlconf.Node{ids[:at], ids[at+1:]} {
		if side == 1 {
			parts = append(parts, own)
		}
		if len(ids) > 0 {
			parts = append(parts, shared.Clone())
			parts[len(parts)-1].Field("static").Children = ids
		}
	}
	for _, part := range parts[1:] {
		part.CommentsAbove, part.LineComment = nil, ""
	}
	list.Children = slices.Replace(list.Children, i, i+1, parts...)
	return own
}

// Extract adds an extractor to a step, or replaces the one of that name.
// With [Editor.Set] on a later step, that is a correlation.
func (e *Editor) Extract(id StepID, x Extract) error {
	if err := checkName(Pos{}, x.Name); err != nil {
		return err
	}
	if len(x.Paths) == 0 {
		return errors.New("an extract needs a path")
	}
	extracts := e.ensureStep(id, true).Ensure("extract", yamlconf.Mapping)
	if extracts.Put(x.Name, encodeExtract(x)); x.Evidence != "" {
		extracts.Get(x.Name).LineComment = yamlconf.FormatComment(x.Evidence)
	}
	return nil
}

// Set assigns a template to a path of a step's request or message. The path request/text
// or message/text is the entire body.
func (e *Editor) Set(id StepID, path, template string) {
	e.ensureStep(id, false).Ensure("set", yamlconf.Mapping).Put(path, yamlconf.NewString(template))
}

// SetSkip excludes or includes a step. receives is true for a server message.
func (e *Editor) SetSkip(id StepID, receives, skip bool) {
	st := e.ensureStep(id, receives)
	if st.DeleteFunc(func(n *yamlconf.Node) bool { return n.Key == "skip" }); skip {
		st.Add("skip", encodeNode(true))
	}
}

// AddRule appends an assertion to a step.
func (e *Editor) AddRule(id StepID, r *Rule) {
	rules := e.ensureStep(id, true).Ensure("rules", yamlconf.Sequence)
	rules.Add("", encodeNode(r))
	rules.Flow = false
}

// AddData adds a table, or replaces the one of that name. Its columns can then be set
// as "{{ name.column }}".
func (e *Editor) AddData(name string, d *Data) error {
	if err := d.check(name); err != nil {
		return err
	}
	root := e.doc.Root
	if steps := slices.Index(root.Children, root.Field("steps")); steps >= 0 && root.Field("data") == nil {
		root.Children = slices.Insert(root.Children, steps, &yamlconf.Node{Key: "data"})
	}
	root.Ensure("data", yamlconf.Mapping).Put(name, encodeNode(d))
	return nil
}
