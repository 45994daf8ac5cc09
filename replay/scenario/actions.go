package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/session"
)

// A BrowserAction is one input that a browser replay performs. Every text is a template.
type BrowserAction struct {
	Pos Pos
	// Action is the number of a recorded action, which supplies the keys that are omitted.
	Action int `yaml:"action"`
	// Do is the kind of action, such as navigate, click, fill, press, select or wait.
	Do string `yaml:"do"`
	// Tab is the number of the tab, from 1. The default is the recorded tab, or that of the previous action.
	Tab int `yaml:"tab"`
	// Role is the element's ARIA role. If any locator differs from the recorded one, only the written locators are used.
	Role string `yaml:"role"`
	// Name is the element's accessible name.
	Name string `yaml:"name"`
	// Label is the text of the element's label.
	Label string `yaml:"label"`
	// TestID is the value of the element's data-testid attribute.
	TestID string `yaml:"testId"`
	// Text is the element's visible text.
	Text string `yaml:"text"`
	// CSS is a selector for the element.
	CSS string `yaml:"css"`
	// Row is text that the element's table row or list item contains.
	Row string `yaml:"row"`
	// Position selects the first or the last of several matching elements.
	Position string `yaml:"position"`
	// User is the user name for authenticate.
	User string `yaml:"user"`
	// Value is the URL, text, key, option or password of the action.
	Value *string `yaml:"value"`
}

// The kinds that can be written without a recorded action, by whether they need an element.
var (
	elementActionKinds = []session.ActionKind{
		session.ActionClick, session.ActionHover, session.ActionFill, session.ActionSelect, session.ActionCheck, session.ActionUncheck,
	}
	pageActionKinds = []session.ActionKind{
		session.ActionNavigate, session.ActionBack, session.ActionForward, session.ActionReload, session.ActionPress, session.ActionWait,
		session.ActionAccept, session.ActionDismiss, session.ActionNewTab, session.ActionPopup,
	}
)

// listLocators pairs each written locator with the corresponding field of e.
func (a *BrowserAction) listLocators(e *session.Element) [][2]*string {
	return [][2]*string{{&a.Role, &e.Role}, {&a.Name, &e.Name}, {&a.Label, &e.Label}, {&a.TestID, &e.TestID}, {&a.Text, &e.Text}, {&a.CSS, &e.CSS}}
}

func (a *BrowserAction) listTemplates() []*string {
	templates := []*string{&a.Role, &a.Name, &a.Label, &a.TestID, &a.Text, &a.CSS, &a.Row, &a.User}
	if a.Value != nil {
		templates = append(templates, a.Value)
	}
	return templates
}

func (a *BrowserAction) hasLocator() bool {
	return cmp.Or(a.Role, a.Name, a.Label, a.TestID, a.Text, a.CSS) != ""
}

func (s *Scenario) findRecordedAction(id int) *session.Action {
	if s.Session != nil {
		if i := slices.IndexFunc(s.Session.Actions, func(a *session.Action) bool { return a.ID == id }); i >= 0 {
			return s.Session.Actions[i]
		}
	}
	return nil
}

// bindActions validates the written actions, or else lists the recorded ones.
func (s *Scenario) bindActions() error {
	if s.Actions == nil && s.Session != nil {
		for _, recorded := range s.Session.Actions {
			s.Actions = append(s.Actions, s.describeAction(recorded))
		}
	}
	for _, a := range s.Actions {
		if err := a.check(s.findRecordedAction(a.Action)); err != nil {
			return a.Pos.Wrap(err)
		}
	}
	return nil
}

// describeAction writes the most readable locator and the value. It omits whatever contains
// a secret, which the recording then supplies.
func (s *Scenario) describeAction(recorded *session.Action) *BrowserAction {
	a := &BrowserAction{Action: recorded.ID, Do: string(recorded.Kind), User: recorded.User}
	if e := recorded.Target; e != nil && e.Name != "" {
		a.Role, a.Name = e.Role, e.Name
	} else if e != nil && cmp.Or(e.Text, e.TestID) != "" {
		a.Text, a.TestID = e.Text, e.TestID
	} else if e != nil {
		a.CSS = e.CSS
	}
	if !recorded.Secret && (recorded.Value != "" || recorded.Kind == session.ActionFill) {
		a.Value = new(recorded.Value)
	}
	if a.Value != nil && s.scrubber.Scrub(*a.Value) != *a.Value {
		a.Value = nil
	}
	for _, text := range a.listTemplates() {
		if s.scrubber.Scrub(*text) != *text {
			*text = ""
		}
		*text = lang.Quote(*text)
	}
	return a
}

func (a *BrowserAction) check(recorded *session.Action) error {
	kind := session.ActionKind(a.Do)
	if recorded != nil {
		kind = cmp.Or(kind, recorded.Kind)
	}
	isRecordedKind := recorded != nil && kind == recorded.Kind
	needsElement := slices.Contains(elementActionKinds, kind)
	needsValue := kind == session.ActionNavigate || kind == session.ActionFill || kind == session.ActionSelect || kind == session.ActionPress
	switch {
	case a.Action != 0 && recorded == nil:
		return fmt.Errorf("the recording has no action %d; 'reprise script' lists its actions", a.Action)
	case !isRecordedKind && !needsElement && !slices.Contains(pageActionKinds, kind):
		return fmt.Errorf("invalid do %q: expected one of %v", a.Do, slices.Concat(elementActionKinds, pageActionKinds))
	case needsElement && !a.hasLocator() && (recorded == nil || recorded.Target == nil):
		return fmt.Errorf("%s needs an element; add role and name, label, testId, text or css", kind)
	case needsValue && a.Value == nil && !isRecordedKind:
		return fmt.Errorf("%s needs a value", kind)
	case kind == session.ActionClick && a.Value != nil && !slices.Contains([]string{"", "right", "middle"}, *a.Value):
		return fmt.Errorf("invalid value %q for click: expected right or middle", *a.Value)
	case a.Position != "" && a.Position != "first" && a.Position != "last":
		return fmt.Errorf("invalid position %q: expected first or last", a.Position)
	case a.Tab < 0:
		return fmt.Errorf("invalid tab %d: tabs are numbered from 1", a.Tab)
	}
	return nil
}

// RenderActions returns the browser actions of one run, with their templates rendered for
// the first virtual user and the first row of each data table. An action that is not in the
// recording has ID 0. variables has the values that the templates could read, by name.
func (s *Scenario) RenderActions() (actions []*session.Action, variables map[string]string, _ error) {
	scope, env, variables := lang.NewScopeOf(s), new(lang.Env), map[string]string{}
	setVariable := func(name, value string) {
		variables[name] = value
		env.SetString(scope.Var(name), value)
	}
	setVariable(userVar, "1")
	setVariable(iterationVar, "1")
	for _, name := range slices.Sorted(maps.Keys(s.Data)) {
		for i, column := range s.Data[name].Columns() {
			setVariable(name+"."+column, s.Data[name].Row(0)[i])
		}
	}
	render := func(source string) (string, error) {
		t, err := scope.Template(source)
		if err != nil {
			return "", err
		}
		return t.Render(env)
	}
	for _, variable := range s.Vars {
		value, err := render(variable.Value)
		if err != nil {
			return nil, nil, variable.Pos.Wrap(err)
		}
		setVariable(variable.Key, value)
	}
	tab := 0
	for _, written := range s.Actions {
		rendered := *written
		if written.Value != nil {
			rendered.Value = new(*written.Value)
		}
		var err error
		for _, text := range rendered.listTemplates() {
			if *text, err = render(*text); err != nil {
				return nil, nil, written.Pos.Wrap(err)
			}
		}
		a := rendered.applyTo(cmp.Or(s.findRecordedAction(written.Action), &session.Action{Tab: tab}))
		if a.Value, err = expandPlaceholders(a.Value); err != nil {
			return nil, nil, written.Pos.Errorf("action %q: %w", a.Title(), err)
		}
		actions, tab = append(actions, a), a.Tab
	}
	return actions, variables, nil
}

// applyTo returns a copy of recorded with the keys that a sets.
func (a *BrowserAction) applyTo(recorded *session.Action) *session.Action {
	merged := recorded.Clone()
	merged.Kind, merged.User = cmp.Or(session.ActionKind(a.Do), merged.Kind), cmp.Or(a.User, merged.User)
	if merged.Kind != recorded.Kind {
		merged.Value, merged.ClickCount = "", 0
	}
	if a.Tab > 0 {
		merged.Tab = a.Tab - 1
	}
	if a.Value != nil {
		merged.Value = *a.Value
	}
	target := cmp.Or(merged.Target, &session.Element{})
	isEdited := a.Row != "" || a.Position != "" ||
		slices.ContainsFunc(a.listLocators(target), func(pair [2]*string) bool { return *pair[0] != "" && *pair[0] != *pair[1] })
	if !isEdited {
		return merged
	}
	if merged.Target = (&session.Element{Row: a.Row, Position: a.Position}); !a.hasLocator() {
		merged.Target.Role, merged.Target.Name, merged.Target.Text, merged.Target.CSS = target.Role, target.Name, target.Text, target.CSS
		return merged
	}
	for _, pair := range a.listLocators(merged.Target) {
		*pair[1] = *pair[0]
	}
	return merged
}

// expandPlaceholders supplies the secrets of a redacted recording from the environment.
func expandPlaceholders(text string) (expanded string, err error) {
	if !strings.Contains(text, redact.Prefix) {
		return text, nil
	}
	return redact.Placeholder.ReplaceAllStringFunc(text, func(name string) string {
		value, isSet := os.LookupEnv(name)
		if !isSet {
			err = fmt.Errorf("its value was redacted from the recording; set the environment variable %s", name)
		}
		return value
	}), err
}
