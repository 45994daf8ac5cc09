package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/rule"
)

// A draft is a rule being edited. If Form is set, YAML is ignored.
type draft struct {
	YAML string    `json:"yaml"`
	Form *ruleForm `json:"form,omitempty"`
}

// A ruleForm is an entire rule, as text. A list has one "name: value" per line.
type ruleForm struct {
	Name           string `json:"name"`
	Socket         string `json:"socket"`
	Method         string `json:"method"`
	Path           string `json:"path"`
	Query          string `json:"query"`
	RequestHeaders string `json:"requestHeaders"`
	RequestKind    string `json:"requestKind"` // json, xml or form
	RequestBody    string `json:"requestBody"`
	RequestCharset string `json:"requestCharset"`
	When           string `json:"when"`

	StateKey   string `json:"stateKey"`
	StateStart string `json:"stateStart"`
	StateWhen  string `json:"stateWhen"`
	StateSet   string `json:"stateSet"`

	Status  string `json:"status"`
	Headers string `json:"headers"`
	Kind    string `json:"kind"` // of the response body
	Body    string `json:"body"`
	Charset string `json:"charset"`
	Delay   string `json:"delay"`
	Fault   string `json:"fault"`

	// If SucceedsOn is a number n, saving adds a rule that responds to the first n-1 requests.
	SucceedsOn    string `json:"succeedsOn"`
	PendingStatus string `json:"pendingStatus"`
	PendingBody   string `json:"pendingBody"`

	// Other is the YAML of whatever the rule has that the fields above cannot express.
	Other string `json:"other"`
}

// formLabels replaces the YAML keys in a rule's error with the labels of the form.
var formLabels = strings.NewReplacer(
	"request: when:", "“Condition”:", "request: path:", "“Path”:", "request: json:", "“Request body contains”:", "request: xml:", "“Request body contains”:",
	"state: when:", "“State condition”:", "state: start:", "“Initial values”:", "state: set:", "“Set values”:",
	": when: state variables", ": “Condition”: state variables", "to state.when", "to “State condition”",
)

func getBodyFields(c *rule.Content) map[string]*string {
	return map[string]*string{"json": (*string)(&c.JSON), "xml": &c.XML, "text": &c.Text, "file": &c.File, "base64": &c.Base64, "encode": &c.Encode}
}

// parseLines splits each line at its first ": ", so that a name may contain a colon.
func parseLines(lines string) (fields rule.Fields, err error) {
	for line := range strings.Lines(lines) {
		line = strings.TrimSpace(line)
		name, value, found := strings.Cut(line+" ", ": ")
		if !found {
			name, value, found = strings.Cut(line, ":")
		}
		if found && name != "" {
			fields = append(fields, rule.Field{Name: strings.TrimSpace(name), Value: strings.TrimSpace(value)})
		} else if line != "" {
			return nil, fmt.Errorf("invalid line %q: expected name: value", line)
		}
	}
	return fields, nil
}

// takeFields moves fields to lines, unless parseLines would not restore them.
func takeFields(fields *rule.Fields) (lines string) {
	for _, f := range *fields {
		lines += f.Name + ": " + f.Value + "\n"
	}
	if parsed, _ := parseLines(lines); !slices.Equal(parsed, *fields) {
		return ""
	}
	*fields = nil
	return lines
}

// takeMatches moves the matches that are plain values to lines.
func takeMatches(matches *map[string]rule.Match) (lines string) {
	*matches = maps.Clone(*matches)
	for _, name := range slices.Sorted(maps.Keys(*matches)) {
		m := (*matches)[name]
		isPlain := m.Is != "" && rule.Equivalent(rule.Rule{Request: rule.Request{URL: &m}}, rule.Rule{Request: rule.Request{URL: &rule.Match{Is: m.Is}}})
		if line := takeFields(&rule.Fields{{Name: name, Value: m.Is}}); isPlain && line != "" {
			lines += line
			delete(*matches, name)
		}
	}
	if len(*matches) == 0 {
		*matches = nil
	}
	return lines
}

// takeMatch returns a value and clears it.
func takeMatch[T any](field *T) (value T) {
	value, *field = *field, value
	return value
}

func newRuleForm(r rule.Rule) (*ruleForm, error) {
	request, response := &r.Request, &r.Response
	f := &ruleForm{
		Name: takeMatch(&r.Name), Socket: takeMatch(&request.Socket), Method: takeMatch(&request.Method), Path: takeMatch(&request.Path),
		Query: takeMatches(&request.Query), RequestHeaders: takeMatches(&request.Headers), RequestKind: "json",
		RequestCharset: takeMatch(&request.Charset), When: takeMatch(&request.When),
		Headers: takeFields(&response.Headers), Kind: "json", Charset: takeMatch(&response.Charset), Fault: string(takeMatch(&response.Fault)),
	}
	switch {
	case request.JSON != "":
		f.RequestBody = string(takeMatch(&request.JSON))
	case request.XML != "":
		f.RequestKind, f.RequestBody = "xml", takeMatch(&request.XML)
	case len(request.Form) > 0:
		f.RequestKind, f.RequestBody = "form", takeMatches(&request.Form)
	}
	for kind, body := range getBodyFields(&response.Content) {
		if *body != "" && f.Body == "" {
			f.Kind, f.Body = kind, takeMatch(body)
		}
	}
	if response.Status != 0 {
		f.Status = strconv.Itoa(takeMatch(&response.Status))
	}
	if delay, err := response.Delay.MarshalText(); err == nil && takeMatch(&response.Delay).Max > 0 {
		f.Delay = string(delay)
	}
	if r.State != nil {
		state := *takeMatch(&r.State)
		f.StateKey, f.StateStart, f.StateWhen, f.StateSet = takeMatch(&state.Key), takeFields(&state.Start), takeMatch(&state.When), takeFields(&state.Set)
		if state.Expire != 0 || state.Start != nil || state.Set != nil {
			r.State = &state
		}
	}
	if rule.Equivalent(r, rule.Rule{}) {
		return f, nil
	}
	other, err := rule.Marshal(r)
	f.Other = string(other)
	return f, err
}

func parseRule(name, yaml string) (rule.Rule, error) {
	if strings.TrimSpace(yaml) == "" {
		return rule.Rule{}, nil
	}
	file, err := rule.Parse(name, []byte(yaml))
	if err != nil {
		return rule.Rule{}, err
	}
	if len(file.Rules) != 1 {
		return rule.Rule{}, fmt.Errorf("%s: expected one rule, got %d", name, len(file.Rules))
	}
	return file.Rules[0], nil
}

func parseStatus(text string) (int, error) {
	status, err := strconv.Atoi(cmp.Or(strings.TrimSpace(text), "0"))
	if err != nil {
		return 0, fmt.Errorf("invalid status %q: expected a number such as 200 or 503", text)
	}
	return status, nil
}

func (f *ruleForm) buildRule() (rule.Rule, error) {
	r, err := parseRule("other settings", f.Other)
	addFields := func(fields *rule.Fields, lines string) {
		parsed, lineErr := parseLines(lines)
		*fields, err = append(*fields, parsed...), cmp.Or(err, lineErr)
	}
	addMatches := func(matches *map[string]rule.Match, lines string) {
		var fields rule.Fields
		addFields(&fields, lines)
		for _, field := range fields {
			if *matches == nil {
				*matches = map[string]rule.Match{}
			}
			if (*matches)[field.Name] = (rule.Match{Is: field.Value}); field.Value == "" {
				(*matches)[field.Name] = rule.Equal("")
			}
		}
	}
	set := func(field *string, text string) { *field = cmp.Or(strings.TrimSpace(text), *field) }
	request, response := &r.Request, &r.Response
	for field, text := range map[*string]string{
		&r.Name: f.Name, &request.Socket: f.Socket, &request.Method: strings.ToUpper(f.Method), &request.Path: f.Path,
		&request.Charset: f.RequestCharset, &request.When: f.When, &response.Charset: f.Charset, (*string)(&response.Fault): f.Fault,
	} {
		set(field, text)
	}
	addMatches(&request.Query, f.Query)
	addMatches(&request.Headers, f.RequestHeaders)
	switch f.RequestKind {
	case "form":
		addMatches(&request.Form, f.RequestBody)
	case "xml":
		request.XML = cmp.Or(f.RequestBody, request.XML)
	default:
		set((*string)(&request.JSON), f.RequestBody)
	}
	addFields(&response.Headers, f.Headers)
	if body := getBodyFields(&response.Content)[f.Kind]; body != nil && f.Body != "" {
		*body = f.Body
	}
	if strings.TrimSpace(f.StateKey+f.StateStart+f.StateWhen+f.StateSet) != "" {
		r.State = cmp.Or(r.State, new(rule.State))
		set(&r.State.Key, f.StateKey)
		set(&r.State.When, f.StateWhen)
		addFields(&r.State.Start, f.StateStart)
		addFields(&r.State.Set, f.StateSet)
	}
	if delay := strings.TrimSpace(f.Delay); delay != "" {
		err = cmp.Or(err, response.Delay.UnmarshalText([]byte(delay)))
	}
	status, statusErr := parseStatus(f.Status)
	response.Status = cmp.Or(status, response.Status)
	return r, cmp.Or(err, statusErr)
}

// buildRules returns the draft's rule, preceded by its pending rule if it succeeds on a later request.
func (d draft) buildRules() ([]rule.Rule, error) {
	if d.Form == nil {
		r, err := parseRule("rule", d.YAML)
		return []rule.Rule{r}, err
	}
	f := *d.Form
	if strings.TrimSpace(f.SucceedsOn) == "" {
		r, err := f.buildRule()
		return []rule.Rule{r}, err
	}
	count, err := strconv.Atoi(strings.TrimSpace(f.SucceedsOn))
	if err != nil || count < 2 {
		return nil, fmt.Errorf("invalid request number %q: expected 2 or more", f.SucceedsOn)
	}
	f.StateKey = cmp.Or(strings.TrimSpace(f.StateKey), cmp.Or(f.Name, f.Socket+f.Path)+" {{ client }}")
	pending := f
	pending.Name, pending.Status, pending.Body, pending.Fault, pending.StateSet = strings.TrimSpace(f.Name+" (pending)"), f.PendingStatus, f.PendingBody, "", ""
	if pending.StateWhen = fmt.Sprint("state.calls < ", count); strings.TrimSpace(f.StateWhen) != "" {
		pending.StateWhen += " && (" + f.StateWhen + ")"
	}
	first, err := pending.buildRule()
	first.ID, first.Callback = "", nil
	last, lastErr := f.buildRule()
	return []rule.Rule{first, last}, cmp.Or(lastErr, err)
}

func newDraft(r rule.Rule) (draft, error) {
	yaml, err := rule.Marshal(r)
	form, formErr := newRuleForm(r)
	return draft{string(yaml), form}, cmp.Or(err, formErr)
}

// convertRule returns a draft in both of its representations.
func (s *Server) convertRule(_ context.Context, in draft) (draft, error) {
	rules, err := in.buildRules()
	if err != nil {
		return draft{}, err
	}
	if len(rules) > 1 {
		return draft{}, errors.New("a rule that succeeds on a later request is saved as two rules; save it, then edit each as YAML")
	}
	return newDraft(rules[0])
}

// draftRule converts an exchange to a rule, without saving it.
func (s *Server) draftRule(_ context.Context, in exchangeRef) (draft, error) {
	recording, err := s.directory.loadSession(in.Session)
	if err != nil {
		return draft{}, err
	}
	r, err := mock.RuleFromExchange(recording, in.ID, s.options.Binder)
	if err != nil {
		return draft{}, err
	}
	return newDraft(r)
}
