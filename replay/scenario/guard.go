package scenario

import (
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/yamlconf"
)

// A Guard is checked before its step is sent.
type Guard struct {
	correlator.Guard
	// Variables has the variable of each candidate.
	Variables []string
	// IsAdvisory is set for a safe request, which is sent with a note instead of being stopped.
	IsAdvisory bool

	merger *correlationMerger
}

// Row returns the selector of an extractor that selects a row, and otherwise nil.
func (e *Extract) Row() *correlator.RowSelector {
	if e.Value == "" || len(e.Paths) == 0 {
		return nil
	}
	row := &correlator.RowSelector{Rows: e.Paths[0], From: e.Value, Newest: correlator.RowOrder(e.Newest), Excluded: e.Excluding, RecordedRow: e.RecordedRow}
	for _, p := range e.Where {
		row.Where = append(row.Where, correlator.RowKey{Path: p.Key, Template: p.Value})
	}
	return row
}

func (e *Extract) checkRow() error {
	orders := []correlator.RowOrder{"", correlator.Highest, correlator.First, correlator.Last, correlator.UnknownOrder}
	switch {
	case e.Value == "" && (len(e.Where) > 0 || e.Newest != "" || e.Excluding != "" || e.RecordedRow != 0):
		return e.Pos.Errorf("extractor %s selects a row, so it needs value: the path from the row to the value", e.Name)
	case e.Value != "" && len(e.Paths) != 1:
		return e.Pos.Errorf("extractor %s selects a row, so from must be one path: that of the rows", e.Name)
	case !slices.Contains(orders, correlator.RowOrder(e.Newest)):
		return e.Pos.Errorf("invalid newest %q: expected highest, first, last or unknown", e.Newest)
	}
	return nil
}

// A listPath is an extractor of the scenario that takes the first match of a path.
type listPath struct {
	step    *Step
	extract *Extract
}

// addGuards guards each write whose value may be stale, guessed or another row's.
func (m *correlationMerger) addGuards(s *Scenario) {
	ctx := s.binder.NewContext()
	defer ctx.Close()
	extractors, templates, sets := map[string]listPath{}, map[string]string{}, map[*Step]map[string]string{}
	for st := range s.All() {
		sets[st] = map[string]string{}
		for i, e := range st.Extract {
			extractors[e.Name] = listPath{st, &st.Extract[i]}
		}
		for _, p := range st.Let {
			templates[p.Key] = p.Value
		}
		for _, p := range st.Set {
			sets[st][normalizePath(p.Key)] = p.Value
		}
	}
	for _, d := range m.analysis.Dependencies {
		users := m.steps[toEvent(d.Use)]
		if users == nil || d.Decision == correlator.Constant {
			continue
		}
		g := Guard{Guard: correlator.Guard{Dependency: new(*d)}, merger: m}
		switch override := m.overrides[users[0]].find(d.Use.Path); {
		case override != "":
			g.Mode = correlator.SendsExtracted
			if d.Candidates[0].Value.Row == nil || !mayReadOtherRow(ctx, d, sets[users[0]][override], extractors, templates) {
				continue
			}
		case m.isEdited[d.Use] && !isTentative(d):
			continue
		case m.isEdited[d.Use] && d.Decision == correlator.Substitute:
			g.Mode = correlator.SendsFirstCandidate
		}
		g.Candidates = slices.DeleteFunc(slices.Clone(d.Candidates), func(c correlator.Candidate) bool {
			return m.findUnavailable([]*correlator.Value{c.Value}) != nil
		})
		if len(g.Candidates) > 0 {
			m.attachGuard(g, users)
		}
	}
}

// mayReadOtherRow reports whether a template correlates the recorded value by a path that does
// not report which row it expects.
func mayReadOtherRow(ctx *codecs.Context, d *correlator.Dependency, template string, extractors map[string]listPath, templates map[string]string) bool {
	names := namesIn(template)
	for _, name := range slices.Clone(names) {
		names = append(names, namesIn(templates[name])...)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		p, isExtracted := extractors[name]
		if !isExtracted || p.extract.Value != "" || p.extract.AnyRow || len(p.extract.Paths) == 0 || p.step.RecordedReply() == nil {
			return false
		}
		path, err := lang.ParsePath(p.extract.Paths[0])
		if err != nil {
			return false
		}
		recorded, _ := path.First(lang.NewSubject(ctx, p.step.RecordedReply()))
		return correlator.ContainsValue(recorded, d.Recorded)
	})
}

func (m *correlationMerger) attachGuard(g Guard, users []*Step) {
	var probe func(v *correlator.Value)
	probe = func(v *correlator.Value) {
		m.probed[v] = true
		for _, input := range m.listInputs(v) {
			probe(input)
		}
	}
	for _, c := range g.Candidates {
		probe(c.Value)
		g.Variables = append(g.Variables, m.getName(c.Value))
	}
	isWrite := false
	for _, write := range g.Writes {
		isWrite = isWrite || toEvent(write) == toEvent(g.Use)
		for _, st := range m.steps[toEvent(write)] {
			st.Guards = append(st.Guards, g)
		}
	}
	if g.IsAdvisory = true; !isWrite {
		for _, st := range users {
			st.Guards = append(st.Guards, g)
		}
	}
}

func newChange(st *Step) *Step {
	return &Step{Exchange: st.Exchange, Send: st.Send, Receive: st.Receive}
}

func formatChanges(changes []*Step) string {
	return string((&yamlconf.Document{Root: encodeNode(Definition{Changes: changes})}).Bytes())
}

// FormatLink returns the scenario lines that take the value from the candidate with an index,
// or "" if that candidate only indicates a conflict.
func (g *Guard) FormatLink(index int) string {
	m, value := g.merger, g.Candidates[index].Value
	if value.Kind == correlator.Snapshot {
		return ""
	}
	var changes []*Step
	var addExtractor func(v *correlator.Value)
	addExtractor = func(v *correlator.Value) {
		for _, input := range m.listInputs(v) {
			addExtractor(input)
		}
		change := newChange(m.steps[toEvent(v.Source)][0])
		change.Extract = Extracts{m.newExtract(v)}
		change.Extract[0].Evidence, changes = "", append(changes, change)
	}
	addExtractor(value)
	use := newChange(m.steps[toEvent(g.Use)][0])
	use.Set = Pairs{{Key: g.Use.Path, Value: "{{ " + m.getName(value) + " }}"}}
	return formatChanges(append(changes, use))
}

// FormatConstant returns the scenario lines that send the value as recorded.
func (g *Guard) FormatConstant() string {
	use := newChange(g.merger.steps[toEvent(g.Use)][0])
	use.Constant = []string{g.Use.Path}
	return formatChanges([]*Step{use})
}
