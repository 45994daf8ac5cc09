package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Phase marks the steps that run once per virtual user instead of in every iteration.
type Phase string

// The phases.
const (
	Login  Phase = "login"  // the step and all steps before it
	Logout Phase = "logout" // the step and all steps after it
)

func (p *Phase) parse(text string) error {
	if *p = Phase(strings.ToLower(text)); *p != Login && *p != Logout {
		return fmt.Errorf("invalid phase %q: expected login or logout", text)
	}
	return nil
}

// Lifecycle contains the bound files of the keys setup, login, logout and teardown. Each may be nil.
type Lifecycle struct{ Setup, Login, Logout, Teardown *Scenario }

// inheritance is what a life-cycle file receives from the scenario that refers to it.
type inheritance struct {
	variables  []string
	mainOrigin string
}

// ListLifecycleFiles returns the resolved paths of setup, login, logout and teardown, as far as they are set.
func (d *Definition) ListLifecycleFiles() (paths []string) {
	for _, file := range []string{d.Setup, d.Login, d.Logout, d.Teardown} {
		if file != "" {
			paths = append(paths, d.ResolvePath(file))
		}
	}
	return paths
}

// All returns the scenarios that are set, in execution order.
func (l *Lifecycle) All() []*Scenario {
	return slices.DeleteFunc([]*Scenario{l.Setup, l.Login, l.Logout, l.Teardown}, func(s *Scenario) bool { return s == nil })
}

// bindSetupAndLogin binds the files whose variables the steps may read.
func (s *Scenario) bindSetupAndLogin() (err error) {
	if s.inherited != nil && len(s.ListLifecycleFiles()) > 0 {
		return s.Pos.Errorf("a setup, login, logout or teardown file cannot have these keys itself; move them to the scenario that refers to it")
	}
	if s.Pacing != nil && s.Pacing.Recorded {
		return s.Pos.Errorf("invalid pacing %q: expected a duration such as 30s, or a range such as 20s..40s", s.Pacing)
	}
	if s.Lifecycle.Setup, err = s.bindLifecycleFile("setup", s.Setup, nil); err != nil {
		return err
	}
	variables := s.Lifecycle.Setup.listExportedVariables()
	for _, pair := range s.Vars {
		variables = append(variables, pair.Key)
	}
	s.Lifecycle.Login, err = s.bindLifecycleFile("login", s.Login, variables)
	return err
}

// bindLogoutAndTeardown binds the files that run after the steps, whose variables must be complete.
func (s *Scenario) bindLogoutAndTeardown() (err error) {
	if s.Logout != "" {
		if s.Lifecycle.Logout, err = s.bindLifecycleFile("logout", s.Logout, s.listExportedVariables()); err != nil {
			return err
		}
	}
	s.Lifecycle.Teardown, err = s.bindLifecycleFile("teardown", s.Teardown, s.Lifecycle.Setup.listExportedVariables())
	return err
}

// bindLifecycleFile returns nil if file is empty.
func (s *Scenario) bindLifecycleFile(key, file string, variables []string) (*Scenario, error) {
	if file == "" {
		return nil, nil
	}
	definition, recording, err := loadWithRecording(s.ResolvePath(file))
	if err != nil {
		return nil, s.Pos.Errorf("%s: %w", key, err)
	}
	definition.inherited = &inheritance{variables, s.Main}
	// The vars that are not from the scenario's own file are those of an environment.
	definition.overrideVars(slices.DeleteFunc(slices.Clone(s.Vars), func(p Pair) bool { return p.Pos.File == s.File }))
	definition.Digest = cmp.Or(definition.Digest, s.Digest)
	bound, err := definition.Bind(recording, s.binder)
	if err != nil {
		return nil, err
	}
	for step := range withMembers(bound.Steps) {
		if step.Phase != "" {
			return nil, step.KeyPos("phase").Errorf("all steps of a %s file run once; remove phase", key)
		}
	}
	return bound, nil
}

// listExportedVariables returns the variables that s inherits or assigns. s may be nil.
func (s *Scenario) listExportedVariables() (names []string) {
	if s == nil {
		return nil
	}
	for src := range s.listSources() {
		if src.kind == variable {
			names = append(names, src.text)
		}
	}
	return names
}

// listInheritedVariables returns the variables that are set before vars are rendered.
func (s *Scenario) listInheritedVariables() []string {
	if s.inherited != nil {
		return s.inherited.variables
	}
	return s.Lifecycle.Setup.listExportedVariables()
}
