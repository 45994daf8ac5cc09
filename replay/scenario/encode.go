package scenario

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/reprise/reprise/internal/yamlconf"
)

// Marshal returns the scenario as YAML, with each correlation's evidence as a comment.
// Consecutive static resources share a step.
func (s *Scenario) Marshal() ([]byte, error) {
	d := s.Definition
	d.Version, d.Steps = Version, s.compact(s.Steps)
	d.Lock = nil
	root := encodeNode(d)
	if s.Session != nil {
		root.Add("lock", encodeLock(s.buildCompleteLock()))
	}
	if steps := root.Get("steps"); steps != nil {
		steps.CommentsAbove = []string{""}
		if len(s.Excluded) > 0 {
			steps.CommentsAbove = append(steps.CommentsAbove, "# Recorded, but not replayed:")
		}
		for _, excluded := range s.Excluded {
			steps.CommentsAbove = append(steps.CommentsAbove, yamlconf.FormatComment(fmt.Sprintf("  %s: %d (%s)", excluded.Origin, excluded.Count, excluded.Reason)))
		}
	}
	if correlate := root.Get("correlate"); correlate != nil && !*s.Correlate {
		correlate.LineComment = "# every correlation is written out below"
	}
	return (&yamlconf.Document{Root: root}).Bytes(), nil
}

// compact merges consecutive static resources that have the same edits into one step,
// and removes secrets from recorded names.
func (s *Scenario) compact(steps []*Step) (compacted []*Step) {
	if steps != nil {
		compacted = []*Step{}
	}
	for _, st := range steps {
		st = new(*st)
		st.Steps = s.compact(st.Steps)
		bare := &Step{Pos: st.Pos, Name: st.Name, Exchange: st.Exchange, Set: st.Set, RecordedExchange: st.RecordedExchange, Static: true, keys: st.keys, Probes: st.Probes, Guards: st.Guards}
		if !st.Static || st.Name != getName(st.RecordedExchange, nil) || !reflect.DeepEqual(st, bare) {
			if compacted = append(compacted, st); st.Exchange != 0 && s.scrubber != nil {
				st.Name = s.scrubber.Scrub(st.Name)
			}
		} else if last := len(compacted) - 1; last >= 0 && compacted[last].Resources != nil && slices.EqualFunc(compacted[last].Set, st.Set, isSamePair) {
			compacted[last].Resources = append(compacted[last].Resources, st.Exchange)
		} else {
			compacted = append(compacted, &Step{Resources: []int{st.Exchange}, Set: st.Set})
		}
	}
	return compacted
}

func isSamePair(a, b Pair) bool { return a.Key == b.Key && a.Value == b.Value }

func encodeNode(value any) *yamlconf.Node {
	return yamlconf.Encoder{Hook: encodeSpecial}.Encode(value)
}

// encodeSpecial is the encoder hook for ordered mappings and shorthands.
func encodeSpecial(value any) *yamlconf.Node {
	switch value := value.(type) {
	case Duration, Think:
		return yamlconf.NewString(fmt.Sprint(value))
	case Pairs:
		n := &yamlconf.Node{Kind: yamlconf.Mapping}
		for _, p := range value {
			if !p.implied {
				member := n.Add(p.Key, yamlconf.NewString(p.Value))
				member.KeyPos, member.LineComment = p.Pos, yamlconf.FormatComment(p.Evidence)
			}
		}
		return n
	case Extracts:
		n := &yamlconf.Node{Kind: yamlconf.Mapping}
		for _, e := range value {
			if !e.implied {
				member := n.Add(e.Name, encodeExtract(e))
				member.KeyPos, member.LineComment = e.Pos, yamlconf.FormatComment(e.Evidence)
			}
		}
		return n
	case Rule:
		if value.Use != "" && reflect.DeepEqual(value, Rule{Pos: value.Pos, Use: value.Use}) {
			return yamlconf.NewString(value.Use)
		}
	}
	return nil
}

// encodeExtract returns only the paths if the extractor has no other key.
func encodeExtract(e Extract) *yamlconf.Node {
	paths := encodeNode(e.Paths)
	paths.Flow = false
	if len(e.Paths) == 1 {
		paths = paths.Children[0]
	}
	n := encodeNode(e)
	n.Flow = false
	n.Put("from", paths)
	if len(n.Children) == 1 {
		return paths
	}
	return n
}

// SaveAs sets the path that the scenario will be written to, and makes the path of its
// recording relative to that.
func (d *Definition) SaveAs(file string) {
	recording := d.ResolvePath(d.Recording)
	d.File = file
	if d.Recording != "" {
		d.Recording = makeRelative(recording, file)
	}
}

// makeRelative returns path as a scenario stored at file must write it.
func makeRelative(path, file string) string {
	absolute, errPath := filepath.Abs(path)
	directory, errDirectory := filepath.Abs(filepath.Dir(file))
	if errPath == nil && errDirectory == nil {
		path = absolute
		if relative, err := filepath.Rel(directory, absolute); err == nil {
			path = relative
		}
	}
	return filepath.ToSlash(path)
}
