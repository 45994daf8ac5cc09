package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang"
)

// The variables that the replay engine sets. Both count from 1.
const (
	userVar      = "user"
	iterationVar = "iteration"
)

type sourceKind uint8

const (
	template sourceKind = iota
	expression
	path
	variable // the name of a variable that is assigned here
)

// A source is a template, expression, path or variable name that occurs in the scenario.
type source struct {
	kind     sourceKind
	text     string
	pos      Pos
	step     *Step  // nil outside the steps
	root     string // for a path: the required root element, or ""
	optional bool   // for a variable
}

// listSources yields every source in execution order.
func (s *Scenario) listSources() iter.Seq[source] {
	return func(yield func(source) bool) {
		var step *Step
		more := true
		emit := func(src source) {
			if src.step = step; more && (src.text != "" || src.kind >= path) {
				more = yield(src)
			}
		}
		assign := func(kind sourceKind, pairs Pairs) {
			for _, p := range pairs {
				emit(source{kind: kind, text: p.Value, pos: p.Pos})
				emit(source{kind: variable, text: p.Key, pos: p.Pos})
			}
		}
		checkPaths := func(pos Pos, root string, texts ...string) {
			for _, text := range texts {
				emit(source{kind: path, text: text, pos: pos, root: root})
			}
		}
		receive := func(root string, extracts Extracts, rules []*Rule) {
			for _, e := range extracts {
				if checkPaths(e.Pos, root, e.Paths...); len(e.Paths) == 0 {
					checkPaths(e.Pos, root, "")
				}
				for _, key := range e.Where {
					emit(source{kind: template, text: key.Value, pos: key.Pos})
				}
				emit(source{kind: expression, text: e.Excluding, pos: e.Pos})
				emit(source{kind: variable, text: e.Name, pos: e.Pos, optional: e.Optional})
			}
			for _, r := range rules {
				emit(source{kind: expression, text: r.If, pos: r.Pos})
				emit(source{kind: expression, text: r.Expect, pos: r.Pos})
				assign(expression, r.Store)
			}
		}
		inherit := func(names []string) {
			for _, name := range names {
				emit(source{kind: variable, text: name, pos: s.Pos})
			}
		}
		inherit(s.listInheritedVariables())
		assign(template, s.Vars)
		inherit(s.Lifecycle.Login.listExportedVariables())
		for _, p := range s.Digest.ListTemplates() {
			emit(source{kind: template, text: p.Value, pos: p.Pos})
		}
		for _, a := range s.Actions {
			for _, text := range a.listTemplates() {
				emit(source{kind: template, text: *text, pos: a.Pos})
			}
		}
		checkPaths(s.Pos, "", s.Ignore...)
		for step = range withMembers(s.Steps) {
			sent, received := "request", ""
			if step.IsSend() || step.IsReceive() {
				sent, received = "message", "message"
			}
			emit(source{kind: expression, text: step.If, pos: step.KeyPos("if")})
			assign(template, step.Let)
			for _, p := range step.Set {
				checkPaths(p.Pos, sent, p.Key)
				emit(source{kind: template, text: p.Value, pos: p.Pos})
			}
			for _, p := range step.Merge {
				checkPaths(p.Pos, sent, p.Key)
				emit(source{kind: expression, text: p.Value, pos: p.Pos})
			}
			checkPaths(step.KeyPos("remove"), sent, step.Remove...)
			checkPaths(step.KeyPos("constant"), sent, step.Constant...)
			receive(received, step.Probes, nil)
			checkPaths(step.KeyPos("ignore"), "", step.Ignore...)
			emit(source{kind: expression, text: step.Until, pos: step.KeyPos("until")})
			if receive(received, step.Extract, step.Rules); step.Await != nil {
				receive("", step.Await.Extract, step.Await.Rules)
			}
			emit(source{kind: expression, text: step.While, pos: step.KeyPos("while")})
		}
	}
}

// A Variable is a name that the scenario's templates and expressions may read.
type Variable = struct {
	Name string
	// Optional is set if the locations that use the variable keep their recorded values while it is unset.
	Optional bool
}

// Variables returns the scenario's variables in a fixed order. They include "user",
// "iteration" and "receivers.NAME" (each receiver's address), which the engine sets, and
// "TABLE.COLUMN" for data. A variable occurs once for each assignment.
func (s *Scenario) Variables() []Variable {
	variables := []Variable{{Name: userVar}, {Name: iterationVar}}
	for _, name := range slices.Sorted(maps.Keys(s.Receivers)) {
		variables = append(variables, Variable{Name: "receivers." + name})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Data)) {
		for _, column := range s.Data[name].columns {
			variables = append(variables, Variable{Name: name + "." + column})
		}
	}
	for src := range s.listSources() {
		if src.kind == variable {
			variables = append(variables, Variable{src.text, src.optional})
		}
	}
	return variables
}

// checkSources compiles every source, so that errors are reported before any request is sent.
func (s *Scenario) checkSources() error {
	scope := lang.NewScopeOf(s)
	set := map[string]bool{userVar: true, iterationVar: true}
	for src := range s.listSources() {
		var err error
		switch src.kind {
		case variable:
			if err := checkName(src.pos, src.text); err != nil {
				return err
			}
			set[src.text] = true
		case path:
			var p *lang.Path
			if p, err = lang.ParsePath(src.text); err == nil && src.root != "" && cmp.Or(p.Root(), src.root) != src.root {
				err = fmt.Errorf("path %s: in this key, the path must start with %s/", p, src.root)
			} else if first, _, _ := strings.Cut(src.text, "/"); err == nil && p.Root() == "" && identifier.MatchString(first) {
				err = fmt.Errorf("path %s: the path must start with request/, response/ or message/", p)
			}
		case expression:
			if _, err = scope.Expr(src.text); err != nil && strings.Contains(src.text, "{{") {
				err = fmt.Errorf("%s: this key takes an expression, not a template; remove the {{ }}", src.text)
			}
		case template:
			err = checkTemplate(scope, src.text, set)
		}
		if unset, ok := errors.AsType[*lang.NameError](err); ok && unset.Suggestion == "" {
			err = fmt.Errorf("%w; add an extract to an earlier step", err)
		}
		if err != nil && src.step != nil {
			return src.pos.Errorf("step %q: %w", cmp.Or(src.step.Name, src.step.Group), err)
		} else if err != nil {
			return src.pos.Errorf("%w", err)
		}
	}
	return nil
}

func checkTemplate(scope *lang.Scope, text string, set map[string]bool) error {
	t, err := scope.Template(text)
	if err != nil {
		return err
	}
	for _, part := range t.Parts() {
		if part.Expr == nil || !part.Expr.Required() {
			continue
		}
		if slot, bare := part.Expr.Variable(); bare && !set[scope.Name(slot)] && !strings.Contains(scope.Name(slot), ".") {
			return fmt.Errorf("%s is not set until later; move the step that sets it before this one, or give it an initial value under vars", scope.Name(slot))
		}
	}
	return nil
}
