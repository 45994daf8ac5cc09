package scenario

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// An event is a recorded request or message: an exchange, and a message's Seq or 0.
type event struct{ exchange, message int }

func (st *Step) getEvent() event { return event{st.Exchange, cmp.Or(st.Send, st.Receive)} }

func toEvent(l correlator.Location) event { return event{l.Exchange, l.Message} }

// A correlationMerger adds an analysis to steps that may have correlations of their own.
type correlationMerger struct {
	// isAutomatic is false if the steps write out their correlations. Only guards, and the edits
	// that depend on one, are added then.
	isAutomatic bool
	analysis    *correlator.Analysis
	steps       map[event][]*Step
	values      map[string]*correlator.Value // by the analysis's name
	renamed     map[string]string            // where the scenario uses that name for something else
	overrides   map[*Step]pathSet            // what each step sets or removes itself
	// firstUse has the values that edits need, each with the earliest step that needs it.
	firstUse map[*correlator.Value]*Step
	probed   map[*correlator.Value]bool // the values that only guards need
	isEdited map[correlator.Location]bool
}

// Calibrate returns the bound scenario of a recording, with the correlations that a second
// recording of the same flow proves, and the request values that no source explains.
func Calibrate(d *Definition, first, second *session.Session, b *codecs.Binder) (*Scenario, []correlator.Location, error) {
	firstExchanges, _ := selectApplicationTraffic(first.Exchanges, d.Include)
	secondExchanges, _ := selectApplicationTraffic(second.Exchanges, d.Include)
	analysis, err := correlator.Calibrate(firstExchanges, secondExchanges, b, listTypedTexts(first)...)
	if err != nil {
		return nil, nil, err
	}
	calibrated := *d
	calibrated.analysis = analysis
	s, err := calibrated.Bind(first, b)
	return s, analysis.Unexplained, err
}

// listTypedTexts omits a token that the client had sent before the tester entered it, since the
// tester then copied it from the page.
func listTypedTexts(rec *session.Session) (texts []string) {
	for _, action := range rec.Actions {
		isSentEarlier := func(x *session.Exchange) bool {
			return x.Start.Before(action.At) && (strings.Contains(x.Request.Target, action.Value) || bytes.Contains(x.Request.Body.Data, []byte(action.Value)))
		}
		if action.Kind == session.ActionFill && (action.Secret || !valueclass.IsHighEntropy(action.Value) || !slices.ContainsFunc(rec.Exchanges, isSentEarlier)) {
			texts = append(texts, action.Value)
		}
	}
	return texts
}

// addCorrelations adds the guards and, unless the scenario disables them, the automatic
// correlations. It analyzes all the application's traffic and not only the steps, so that a value
// whose step was removed is missing instead of stale.
func (s *Scenario) addCorrelations() error {
	m := &correlationMerger{
		isAutomatic: s.Correlate == nil || *s.Correlate, analysis: s.analysis,
		steps: map[event][]*Step{}, values: map[string]*correlator.Value{}, renamed: map[string]string{}, overrides: map[*Step]pathSet{},
		firstUse: map[*correlator.Value]*Step{}, probed: map[*correlator.Value]bool{}, isEdited: map[correlator.Location]bool{},
	}
	s.Correlate = new(false)
	exchanges, _ := selectApplicationTraffic(s.Session.Exchanges, s.Include)
	for st := range s.All() {
		if st.Exchange != 0 && st.Message == nil && st.Until == "" {
			m.steps[st.getEvent()] = append(m.steps[st.getEvent()], st)
			exchanges = append(exchanges, st.RecordedExchange)
		}
	}
	if m.analysis == nil {
		slices.SortFunc(exchanges, func(a, b *session.Exchange) int { return cmp.Compare(a.ID, b.ID) })
		m.analysis = correlator.Analyze(slices.Compact(exchanges), s.binder, listTypedTexts(s.Session)...)
	}
	s.evidenceByName = map[string]string{}
	for _, v := range m.analysis.Values {
		m.values[v.Name], s.evidenceByName[v.Name] = v, v.Evidence
	}
	m.addConstants(s)
	written := m.renameConflicts(s)
	if err := m.addEdits(s); err != nil {
		return err
	}
	m.addMerges()
	// What the user wrote may read the automatic variables, too.
	for _, src := range written {
		if src.kind == expression {
			src.text = "{{" + src.text + "}}"
		}
		for _, v := range m.listValues(src.text) {
			if m.isAutomatic && m.renamed[v.Name] == "" && m.steps[toEvent(v.Source)] != nil {
				m.require(v, src.step)
			}
		}
	}
	m.addGuards(s)
	m.addVariables()
	return nil
}

// addConstants adds the constants that calibration proved, and removes the edits of all constants.
func (m *correlationMerger) addConstants(s *Scenario) {
	for _, d := range m.analysis.Dependencies {
		for _, st := range m.steps[toEvent(d.Use)] {
			if d.Decision == correlator.Constant {
				st.Constant = append(st.Constant, d.Use.Path)
			}
		}
	}
	for st := range s.All() {
		constants := newPathSet(st.Constant)
		st.Set = slices.DeleteFunc(st.Set, func(p Pair) bool { return constants.covers(p.Key) })
		st.Merge = slices.DeleteFunc(st.Merge, func(p Pair) bool { return constants.covers(p.Key) })
		m.overrides[st] = st.listOverrides()
	}
}

// renameConflicts renames the automatic variables whose names the scenario uses for something
// else, and returns the scenario's templates and expressions.
func (m *correlationMerger) renameConflicts(s *Scenario) (written []source) {
	isTaken := map[string]bool{}
	for src := range s.listSources() {
		isTaken[src.text] = isTaken[src.text] || src.kind == variable
	}
	for src := range s.listSources() {
		// A variable that is set where the analysis would set it replaces the automatic one.
		v := m.values[src.text]
		if src.kind == variable && v != nil && (!m.isAutomatic || src.step == nil || src.step.getEvent() != toEvent(v.Source)) {
			name := v.Name + "_auto"
			for isTaken[name] {
				name += "_"
			}
			m.renamed[v.Name] = name
		} else if src.kind == template || src.kind == expression {
			written = append(written, src)
		}
	}
	return written
}

// A pathSet is a set of paths, each of which also covers the paths below it.
type pathSet map[string]bool

func newPathSet(paths []string) pathSet {
	set := pathSet{}
	for _, path := range paths {
		set[normalizePath(path)] = true
	}
	return set
}

func normalizePath(path string) string {
	path = strings.ToLower(strings.TrimSpace(path))
	if path == "request/text" || path == "message/text" {
		return strings.TrimSuffix(path, "text") + "body"
	}
	return path
}

var targetPart = regexp.MustCompile(`^request/(segment|query|path)\b`)

// find returns the member that covers a path, or "".
func (set pathSet) find(path string) string {
	if len(set) == 0 {
		return ""
	}
	path = normalizePath(path)
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], "/ ") {
		if set[path[:end]] {
			return path[:end]
		}
	}
	if set["request/url"] && targetPart.MatchString(path) {
		return "request/url"
	}
	return ""
}

func (set pathSet) covers(path string) bool { return set.find(path) != "" }

// listOverrides returns the paths that the step sets, removes or declares constant.
func (st *Step) listOverrides() pathSet {
	set := newPathSet(slices.Concat(st.Remove, st.Constant))
	for _, p := range st.Set {
		set[normalizePath(p.Key)] = true
	}
	return set
}

// addCondition adds to the condition on which the step runs.
func (st *Step) addCondition(condition string) {
	if st.If == "" {
		st.If = condition
	} else if !strings.Contains(st.If, condition) {
		st.If = condition + " && (" + st.If + ")"
	}
}

// isTentative reports whether a substitution is correct only as long as its guard agrees. It is
// not written to a scenario file, where it would count as confirmed.
func isTentative(d *correlator.Dependency) bool {
	return d.Decision == correlator.Guess || d.Decision == correlator.Substitute && len(d.Candidates) > 1
}

func (m *correlationMerger) addEdits(s *Scenario) error {
	tentative, edits, constantValues := map[correlator.Location]bool{}, map[event][]correlator.Edit{}, map[*correlator.Value]bool{}
	for _, d := range m.analysis.Dependencies {
		tentative[d.Use] = tentative[d.Use] || isTentative(d)
	}
	for _, e := range m.analysis.Edits {
		edits[toEvent(e.Location)] = append(edits[toEvent(e.Location)], e)
		for _, st := range m.steps[toEvent(e.Location)] {
			// A generated value is the same in all its uses, so one declaration covers them.
			if len(st.Constant) > 0 && newPathSet(st.Constant).covers(e.Path) {
				for _, v := range m.listValues(e.Template) {
					constantValues[v] = v.Kind == correlator.Generated
				}
			}
		}
	}
	for st := range s.All() {
		if st.Message != nil || st.Until != "" {
			continue
		}
		var set Pairs
		indexes := map[string]int{}
		for _, e := range edits[st.getEvent()] {
			if !m.isAutomatic && !tentative[e.Location] || m.overrides[st].covers(e.Path) {
				continue
			}
			values := m.listValues(e.Template)
			unavailable := m.findUnavailable(values)
			// A Referer changes nothing on the server, so it may remain as recorded.
			isDispensable := tentative[e.Location] || strings.HasPrefix(e.Path, "request/header/referer") || unavailable != nil && unavailable.Optional && len(values) == 1
			if unavailable != nil && isDispensable || slices.ContainsFunc(values, func(v *correlator.Value) bool { return constantValues[v] }) {
				continue
			} else if unavailable != nil {
				return st.Pos.Errorf("step %q needs %s for %s, and exchange %d, which provides it, is not replayed; add that step, or set the path yourself",
					st.Name, unavailable.Name, e.Path, unavailable.Source.Exchange)
			}
			for _, v := range values {
				m.require(v, st)
				if v.SkipRequestsIfMissing {
					st.addCondition("isSet(" + m.getName(v) + ")")
				}
			}
			if _, exists := indexes[e.Path]; !exists { // a mapping has each key once
				indexes[e.Path], set = len(set), append(set, Pair{})
			}
			set[indexes[e.Path]], m.isEdited[e.Location] = Pair{Key: e.Path, Value: m.rename(e.Template), implied: tentative[e.Location]}, true
		}
		st.Set = slices.Concat(set, st.Set)
	}
	return nil
}

// addMerges also adds the merges that a file with written-out correlations lacks, since the
// recorded document would overwrite the live one.
func (m *correlationMerger) addMerges() {
	for _, merge := range m.analysis.Merges {
		for _, st := range m.steps[toEvent(merge.Location)] {
			if len(st.Merge) == 0 && !m.overrides[st].covers(merge.Path) && m.steps[toEvent(merge.Document.Source)] != nil {
				m.require(merge.Document, st)
				st.Merge = Pairs{{Key: merge.Path, Value: m.getName(merge.Document), implied: !m.isAutomatic}}
			}
		}
	}
}

// listInputs returns the values that v is computed from, or by which its row is identified.
func (m *correlationMerger) listInputs(v *correlator.Value) []*correlator.Value {
	inputs := m.listValues(v.Template)
	if v.Row != nil {
		for _, key := range v.Row.Where {
			inputs = append(inputs, m.listValues(key.Template)...)
		}
		if excluded := m.values[v.Row.Excluded]; excluded != nil && m.steps[toEvent(excluded.Source)] != nil {
			inputs = append(inputs, excluded)
		}
	}
	return inputs
}

// findUnavailable returns a value that the given ones need, but that no step provides.
func (m *correlationMerger) findUnavailable(values []*correlator.Value) *correlator.Value {
	for _, v := range values {
		if v.Source.Path != "" && m.steps[toEvent(v.Source)] == nil {
			return v
		}
		if unavailable := m.findUnavailable(m.listInputs(v)); unavailable != nil {
			return unavailable
		}
	}
	return nil
}

func (m *correlationMerger) require(v *correlator.Value, user *Step) {
	if _, isRequired := m.firstUse[v]; !isRequired {
		m.firstUse[v] = user
		for _, input := range m.listInputs(v) {
			m.require(input, user)
		}
	}
}

// addVariables puts the automatic variables before each step's own, and each before those that read it.
func (m *correlationMerger) addVariables() {
	lets, extracts, ownNames := map[*Step]Pairs{}, map[*Step]Extracts{}, map[*Step]map[string]bool{}
	for _, v := range m.analysis.Values {
		user, isRequired := m.firstUse[v]
		steps := m.steps[toEvent(v.Source)]
		if steps == nil && user != nil {
			steps = []*Step{user} // any step can generate a value
		}
		for _, st := range steps {
			if ownNames[st] == nil {
				ownNames[st] = map[string]bool{}
				for _, p := range st.Let {
					ownNames[st][p.Key] = true
				}
				for _, e := range st.Extract {
					ownNames[st][e.Name] = true
				}
			}
			switch name := m.getName(v); {
			case ownNames[st][name] || !isRequired && !m.probed[v]:
			case v.Source.Path == "":
				lets[st] = append(lets[st], Pair{Key: name, Value: m.rename(v.Template), Evidence: v.Evidence, implied: !m.isAutomatic})
			case isRequired:
				extracts[st] = append(extracts[st], m.newExtract(v))
				extracts[st][len(extracts[st])-1].implied = !m.isAutomatic
			default:
				st.Probes = append(st.Probes, m.newExtract(v))
			}
		}
	}
	for st := range ownNames {
		st.Let, st.Extract = slices.Concat(lets[st], st.Let), slices.Concat(extracts[st], st.Extract)
	}
}

func (m *correlationMerger) newExtract(v *correlator.Value) Extract {
	e := Extract{Name: m.getName(v), Paths: []string{v.Source.Path}, Optional: v.Optional && len(v.Uses) > 0, Evidence: v.Evidence}
	if row := v.Row; row != nil {
		e.Value, e.Newest, e.RecordedRow = row.From, string(row.Newest), row.RecordedRow
		for _, key := range row.Where {
			e.Where = append(e.Where, Pair{Key: key.Path, Value: m.rename(key.Template)})
		}
		if excluded := m.values[row.Excluded]; excluded != nil && m.steps[toEvent(excluded.Source)] != nil {
			e.Excluding = m.getName(excluded)
		}
	}
	return e
}

func (m *correlationMerger) getName(v *correlator.Value) string {
	return cmp.Or(m.renamed[v.Name], v.Name)
}

var (
	templateExpressions = regexp.MustCompile(`(?s)\{\{(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|.)*?\}\}`)
	// expressionTokens matches strings, calls, columns and plain names, of which only the last are variables.
	expressionTokens = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\pL_][\pL\d_]*(?:\(|\.[\pL_][\pL\d_]*|\[\s*(?:"[^"]*"|'[^']*')\s*\])?`)
)

// namesIn returns the tokens of a template's expressions.
func namesIn(template string) (names []string) {
	for _, expression := range templateExpressions.FindAllString(template, -1) {
		names = append(names, expressionTokens.FindAllString(expression, -1)...)
	}
	return names
}

// listValues returns the analysis's values that a template reads.
func (m *correlationMerger) listValues(template string) (values []*correlator.Value) {
	for _, name := range namesIn(template) {
		if v := m.values[name]; v != nil {
			values = append(values, v)
		}
	}
	return values
}

func (m *correlationMerger) rename(template string) string {
	if len(m.renamed) == 0 {
		return template
	}
	return templateExpressions.ReplaceAllStringFunc(template, func(expression string) string {
		return expressionTokens.ReplaceAllStringFunc(expression, func(name string) string { return cmp.Or(m.renamed[name], name) })
	})
}
