package validation

import (
	"slices"

	"github.com/reprise/reprise/internal/yamlconf"
)

// baselineVersion is the version of the file format.
const baselineVersion = 1

// LoadBaseline reads a baseline file. If there is none, the error matches fs.ErrNotExist.
func LoadBaseline(path string) (*Baseline, error) {
	source, err := yamlconf.ReadFile(path, yamlconf.MaxSize)
	if err != nil {
		return nil, err
	}
	baseline, position := &Baseline{}, yamlconf.Pos{File: path}
	if err := yamlconf.Unmarshal(path, source, baseline); err != nil {
		return nil, err
	}
	if baseline.Version != baselineVersion {
		return nil, position.Errorf("unsupported baseline version %d: expected %d", baseline.Version, baselineVersion)
	}
	baseline.Steps = slices.DeleteFunc(baseline.Steps, func(step *StepBaseline) bool { return step == nil })
	for _, step := range baseline.Steps {
		for column, order := range step.Sorted {
			if order != ascending && order != descending {
				return nil, position.Errorf("exchange %d: invalid order %q for %s: expected ascending or descending", step.Exchange, order, column)
			}
		}
		for _, values := range step.Unordered {
			if len(values) != maxListLength/4+1 { // unless abbreviated
				slices.Sort(values)
			}
		}
	}
	baseline.link()
	return baseline, nil
}

// Marshal returns the content of a baseline file.
func (b *Baseline) Marshal() []byte {
	encoder := yamlconf.Encoder{Hook: func(value any) *yamlconf.Node {
		if values, isList := value.(ValueList); isList && len(values) == 1 {
			return yamlconf.NewString(values[0])
		}
		return nil
	}}
	root := encoder.Encode(b)
	root.Children[0].CommentsAbove = []string{
		"# What was stable in replays of a trusted build. 'reprise baseline' rewrites this file.",
		"# A * stands for a date, a token or a value that was sent. Delete a line to stop checking it.",
	}
	for _, step := range root.Get("steps").Items() {
		step.DeleteFunc(func(member *yamlconf.Node) bool { return member.Kind == yamlconf.Mapping && len(member.Children) == 0 })
		step.Flow = false
		for _, member := range step.Children {
			member.Flow = false
		}
	}
	return (&yamlconf.Document{Root: root}).Bytes()
}
