package ui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// A location is a path in one step.
type location struct {
	ID       int    `json:"id"`
	Message  int    `json:"message"`
	Step     string `json:"step"`
	Path     string `json:"path"`
	Template string `json:"template"` // the template of a use, or of a generated value
}

func newLocation(st *scenario.Step, path, template string) location {
	id := getStepID(st)
	return location{id.Exchange, id.Message, st.Name, path, template}
}

func (p location) getStepID() scenario.StepID {
	return scenario.StepID{Exchange: p.ID, Message: p.Message}
}

// A variable is a dynamic value of a scenario, from its source to its uses.
type variable struct {
	Name      string     `json:"name"`
	IsEnabled bool       `json:"isEnabled"`
	Source    location   `json:"source"`
	Uses      []location `json:"uses"`
	Recorded  string     `json:"recorded"`
	Evidence  string     `json:"evidence"`
	Optional  bool       `json:"optional"`
}

func listVariables(sc *scenario.Scenario, binder *codecs.Binder) (values []*variable) {
	ctx, scope, byName := binder.NewContext(), lang.NewScopeOf(sc), map[string]*variable{}
	defer ctx.Close()
	listUsedNames := func(template string) (names []string) {
		if t, err := scope.Template(template); err == nil { // Bind has checked it
			for _, slot := range t.Uses() {
				names = append(names, scope.Name(slot))
			}
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
	addVariable := func(v *variable) {
		if byName[v.Name] == nil {
			byName[v.Name], values = v, append(values, v)
		}
	}
	for st := range sc.All() {
		for _, p := range st.Let {
			addVariable(&variable{Name: p.Key, Source: newLocation(st, "", p.Value), Evidence: p.Evidence})
		}
		for _, p := range st.Set {
			for _, name := range listUsedNames(p.Value) {
				if v := byName[name]; v != nil {
					v.Uses = append(v.Uses, newLocation(st, p.Key, p.Value))
				}
			}
		}
		if len(st.Extract) == 0 {
			continue
		}
		// A subject decodes its entity once, for all the extractors of the step.
		response, own := lang.NewSubject(ctx, codecs.ResponseOf(st.RecordedExchange)), lang.NewSubject(ctx, st.Entity())
		for _, x := range st.Extract {
			v := &variable{Name: x.Name, Source: newLocation(st, x.Paths[0], ""), Evidence: x.Evidence, Optional: x.Optional}
			received := response
			if st.IsReceive() || strings.HasPrefix(x.Paths[0], "request/") {
				received = own
			}
			if x.Row() != nil {
				v.Source.Path = x.Value + " of a row in " + x.Paths[0]
			} else if path, err := lang.ParsePath(x.Paths[0]); err == nil && received.Entity() != nil {
				v.Recorded, _ = path.First(received)
			}
			addVariable(v)
		}
	}
	return values
}

// bindAllVariables binds the file as if no variable were disabled, and returns those that are.
func (f *scenarioFile) bindAllVariables() (_ *scenario.Scenario, disabled []string, err error) {
	if f.bound != nil && len(f.bound.Disabled) == 0 {
		return f.bound, nil, nil
	}
	definition, err := f.parseSource(f.source)
	if err != nil {
		return nil, nil, err
	}
	disabled, definition.Disabled = definition.Disabled, nil
	bound, err := definition.Bind(f.recording, f.binder)
	return bound, disabled, err
}

// listSortedVariables returns the variables of bound, in the order of their sources.
func (f *scenarioFile) listSortedVariables(bound *scenario.Scenario, disabled []string) []*variable {
	variables := listVariables(bound, f.binder)
	for _, v := range variables {
		v.Evidence, v.IsEnabled = cmp.Or(v.Evidence, bound.GetEvidence(v.Name)), !slices.Contains(disabled, v.Name)
	}
	slices.SortStableFunc(variables, func(a, b *variable) int {
		return cmp.Or(a.Source.ID-b.Source.ID, a.Source.Message-b.Source.Message, strings.Compare(a.Name, b.Name))
	})
	return variables
}

type scenarioView struct {
	File      string      `json:"file"`
	Exists    bool        `json:"exists"`
	Text      string      `json:"text"`
	Error     string      `json:"error"` // why the file cannot be replayed
	Variables []*variable `json:"variables"`
	Tables    []dataTable `json:"tables"`
	Columns   []string    `json:"columns"` // the expression of each column of each table
	UndoCount int         `json:"undoCount"`
}

func (s *Server) getScenarioView(_ context.Context, in sessionRef) (scenarioView, error) {
	file, err := s.openScenarioFile(in.Session)
	if err != nil {
		return scenarioView{}, err
	}
	view := scenarioView{File: in.Session + scenarioExt, Exists: file.exists, Text: string(file.source), UndoCount: s.countUndoableEdits(in.Session)}
	bound, disabled, err := file.bindAllVariables()
	if err != nil {
		view.Error = s.directory.formatError(err)
		return view, nil
	}
	view.Variables, view.Tables = file.listSortedVariables(bound, disabled), listTables(in.Session, bound)
	for _, table := range slices.Sorted(maps.Keys(bound.Data)) {
		for _, column := range bound.Data[table].Columns() {
			view.Columns = append(view.Columns, formatColumnExpression(table, column))
		}
	}
	return view, nil
}

type switchCall struct {
	sessionRef
	Name      string `json:"name"`
	IsEnabled bool   `json:"isEnabled"`
}

// switchVariable changes only the scenario's disabled list, so no extractor or template is lost.
func (s *Server) switchVariable(_ context.Context, in switchCall) (noContent, error) {
	return s.editScenario(in.Session, func(editor *scenario.Editor, _ *scenarioFile) error {
		editor.SetDisabled(in.Name, !in.IsEnabled)
		return nil
	})
}

type usesCall struct {
	stepRef
	Value string `json:"value"`
}

// minPartLength is the length from which a value also matches as part of a field.
const minPartLength = 8

// findUses lists where the client sent a value after it had received it.
func (s *Server) findUses(_ context.Context, in usesCall) (uses []location, err error) {
	sc, err := s.openScenarioFile(in.Session)
	if err != nil {
		return nil, err
	}
	bound, err := sc.getBound()
	if err != nil {
		return nil, err
	}
	ctx, received := s.options.Binder.NewContext(), false
	defer ctx.Close()
	for st := range bound.All() {
		if e := st.Entity(); received && in.Value != "" && e != nil && e.From == session.Client && st.Exchange > 0 {
			for _, f := range listLeaves(lang.NewSubject(ctx, e).View(), lang.RootOf(e)) {
				if path := findPathToText(f, in.Value); path != "" {
					uses = append(uses, newLocation(st, path, ""))
				}
			}
		}
		received = received || getStepID(st) == in.getStepID()
	}
	if !received {
		return nil, fmt.Errorf("the scenario does not replay exchange %d, so no value can be extracted from it", in.ID)
	}
	return uses, nil
}

// findPathToText returns the path to a text in a field, or "". The pattern for a part of a field
// counts characters, since the text around it may be secret.
func findPathToText(f field, text string) string {
	before, after, found := strings.Cut(f.Value, text)
	switch {
	case !found || slices.Contains([]string{"request/url", "request/path", "request/header/cookie", "request/header/content-length"}, f.Path):
		return "" // their parts are fields too, or they are automatic
	case before+after == "":
		return f.Path
	case len(text) < minPartLength || len(before) > 1000 || len(after) > 1000: // the maximum repeat count of a regular expression
		return ""
	}
	return fmt.Sprintf("%s >> regex('(?s)^.{%d}(.*).{%d}$')", f.Path, len([]rune(before)), len([]rune(after)))
}

type correlateCall struct {
	stepRef
	Name string     `json:"name"`
	Path string     `json:"path"`
	Uses []location `json:"uses"`
}

func (s *Server) addCorrelation(_ context.Context, in correlateCall) (noContent, error) {
	return s.editScenario(in.Session, func(e *scenario.Editor, sc *scenarioFile) error {
		bound, err := sc.getBound()
		if err != nil {
			return err
		}
		if _, exists := lang.NewScopeOf(bound).Lookup(in.Name); exists {
			return fmt.Errorf("the scenario already has a variable %s; choose another name", in.Name)
		}
		if err := e.Extract(in.getStepID(), scenario.Extract{Name: in.Name, Paths: []string{in.Path}}); err != nil {
			return err
		}
		for _, use := range in.Uses {
			e.Set(use.getStepID(), use.Path, "{{ "+in.Name+" }}")
		}
		return nil
	})
}
