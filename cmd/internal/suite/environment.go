package suite

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
)

const environmentsName = "environments"

// An Environment is one deployment of the application. The zero Environment changes nothing.
type Environment struct {
	// Targets are [OLD=]NEW, as in [replay.Options]. A test need not use all of them.
	Targets []string
	// Vars are templates that replace or add to the vars of each scenario.
	Vars scenario.Pairs
	// Env are variables for the environment of the process, such as the secrets of a
	// redacted recording. The caller sets them.
	Env map[string]string
}

// environmentEntry is an entry of the environments file. Every value is a template.
type environmentEntry struct {
	Pos     yamlconf.Pos
	Target  string            `yaml:"target"`
	Targets map[string]string `yaml:"targets"`
	Vars    map[string]string `yaml:"vars"`
	Env     map[string]string `yaml:"env"`
}

// FindEnvironments returns the path of the environments file for a test or a directory: the
// nearest environments.yaml in its directory or above, up to the root of a git repository.
func FindEnvironments(name string) (string, error) {
	start := name
	if !IsDirectory(name) {
		start = filepath.Dir(name)
	}
	for directory := start; ; directory = filepath.Join(directory, "..") {
		for _, extension := range []string{".yaml", ".yml"} {
			if file := filepath.Join(directory, environmentsName+extension); fileExists(file) {
				return file, nil
			}
		}
		absolute, err := filepath.Abs(directory)
		if err != nil || absolute == filepath.Dir(absolute) || fileExists(filepath.Join(directory, ".git")) {
			return "", fmt.Errorf("found no %s.yaml in %s or above it", environmentsName, start)
		}
	}
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// LoadEnvironment reads one entry of an environments file. It renders every template, so
// that a missing environment variable is reported before any test runs.
func LoadEnvironment(file, name string) (*Environment, error) {
	doc, err := yamlconf.Load(file)
	if err != nil {
		return nil, err
	}
	var entries map[string]environmentEntry
	if err := (yamlconf.Decoder{}).Decode(doc.Root, &entries); err != nil {
		return nil, err
	}
	entry, ok := entries[name]
	if !ok {
		return nil, fmt.Errorf("%s has no environment %q; it has: %s", file, name, strings.Join(slices.Sorted(maps.Keys(entries)), ", "))
	}
	var errs []error
	render := func(source string) (text string) {
		template, err := lang.NewScope().Template(source)
		if err == nil {
			text, err = template.Render(new(lang.Env))
		}
		errs = append(errs, err)
		return text
	}
	e := &Environment{Env: map[string]string{}}
	if entry.Target != "" {
		e.Targets = append(e.Targets, render(entry.Target))
	}
	for _, recorded := range slices.Sorted(maps.Keys(entry.Targets)) {
		e.Targets = append(e.Targets, recorded+"="+render(entry.Targets[recorded]))
	}
	for _, variable := range slices.Sorted(maps.Keys(entry.Vars)) {
		render(entry.Vars[variable])
		e.Vars = append(e.Vars, scenario.Pair{Pos: entry.Pos, Key: variable, Value: entry.Vars[variable]})
	}
	for variable, source := range entry.Env {
		e.Env[variable] = render(source)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, entry.Pos.Errorf("environment %s: %w", name, err)
	}
	return e, nil
}

// OpenScenario is [scenario.Open] with the environment's variables.
func (e *Environment) OpenScenario(name string, b *codecs.Binder) (*scenario.Scenario, error) {
	return scenario.Open(name, b, e.Vars...)
}

// AddTargets returns options with the environment's targets for s, which options.Targets override.
func (e *Environment) AddTargets(s *scenario.Scenario, options replay.Options) replay.Options {
	options.Targets = slices.Concat(selectTargets(s, e.Targets, options.Targets), options.Targets)
	return options
}

// Compile is [replay.Compile] with the environment's targets.
func (e *Environment) Compile(s *scenario.Scenario, options replay.Options) (*replay.Plan, error) {
	return replay.Compile(s, e.AddTargets(s, options))
}

// Open is [replay.Open] in the environment.
func (e *Environment) Open(name string, options replay.Options) (*replay.Plan, error) {
	options.Binder = cmp.Or(options.Binder, builtin.Binder())
	s, err := e.OpenScenario(name, options.Binder)
	if err != nil {
		return nil, err
	}
	return e.Compile(s, options)
}

// selectTargets removes the shared targets for origins that the scenario does not use. It
// does so only if every origin that it does use has a target. Otherwise an unused target may
// be misspelled, and is kept so that compilation reports it.
func selectTargets(s *scenario.Scenario, shared, own []string) []string {
	getRecordedOrigin := func(target string) string {
		recorded, _, hasBoth := strings.Cut(target, "=")
		if !hasBoth {
			return s.Main
		}
		if origin, err := netio.ParseOrigin(recorded); err == nil {
			return origin.String()
		}
		return ""
	}
	hasTarget, isUsed := map[string]bool{}, map[string]bool{"": true}
	for _, target := range slices.Concat(shared, own, slices.Collect(maps.Keys(s.Targets))) {
		if s.Targets[target] != "" {
			hasTarget[target] = true
		} else {
			hasTarget[getRecordedOrigin(target)] = true
		}
	}
	for _, part := range append(s.Lifecycle.All(), s) {
		for st := range part.All() {
			origin := st.RecordedExchange.Origin
			isUsed[origin] = true
			if !st.Static && !hasTarget[origin] {
				return shared
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(shared), func(target string) bool { return !isUsed[getRecordedOrigin(target)] })
}
