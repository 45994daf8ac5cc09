package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

// Bind combines the definition with its recording, which is nil if it names none. It
// validates everything that can be validated without sending a request, and does not
// modify the definition.
func (d *Definition) Bind(rec *session.Session, b *codecs.Binder) (*Scenario, error) {
	s, err := d.bindStructure(rec, b)
	if err != nil {
		return nil, err
	}
	if err := s.bindSetupAndLogin(); err != nil {
		return nil, err
	}
	if err := s.addSigV4(); err != nil {
		return nil, err
	}
	if rec != nil {
		if err := s.addCorrelations(); err != nil {
			return nil, err
		}
		s.removeDisabledEdits()
		s.propagateTypedValues()
		s.fillSecrets()
		s.encodeBinaryUploads()
	}
	if err := s.bindActions(); err != nil {
		return nil, err
	}
	if err := s.readData(); err != nil {
		return nil, err
	}
	if err := s.checkSources(); err != nil {
		return nil, err
	}
	if err := s.loadLiteralFiles(); err != nil {
		return nil, err
	}
	if err := s.checkAssertionPaths(); err != nil {
		return nil, err
	}
	if err := s.bindLogoutAndTeardown(); err != nil {
		return nil, err
	}
	return s, nil
}

// newScenario returns an unbound scenario with a deep copy of d.
func (d *Definition) newScenario(rec *session.Session, b *codecs.Binder) *Scenario {
	s := &Scenario{Definition: *d, Session: rec, binder: b, fileContents: new(sync.Map), signatureHints: new(sync.Map)}
	cloneKeys(reflect.ValueOf(&s.Definition).Elem())
	return s
}

// bindStructure returns a scenario whose list of steps is final, and has no correlations yet.
func (d *Definition) bindStructure(rec *session.Session, b *codecs.Binder) (*Scenario, error) {
	s := d.newScenario(rec, b)
	if err := s.checkShape(rec != nil); err != nil {
		return nil, err
	}
	s.normalize()
	if s.inherited != nil {
		s.Main = s.inherited.mainOrigin
	}
	if rec != nil {
		if err := s.checkRecording(rec, b); err != nil {
			return nil, err
		}
		own, excluded := selectApplicationTraffic(rec.Exchanges, s.Include)
		s.Main, s.scrubber = session.FindMainOrigin(own, isNavigation), redact.NewScrubber(rec, b)
		if s.Steps == nil {
			if len(own) == 0 {
				return nil, s.Pos.Wrap(newNoTrafficError(s.Recording, excluded))
			}
			s.Steps, s.Excluded = buildRecordedSteps(own, rec.Marks), excluded
		}
	}
	if err := s.bindSteps(); err != nil {
		return nil, err
	}
	s.addMessages()
	if err := s.mergeChanges(); err != nil {
		return nil, err
	}
	s.Steps = removeSkipped(s.Steps)
	return s, s.propagateDefaults()
}

func newNoTrafficError(recording string, excluded []ExcludedTraffic) error {
	if len(excluded) == 0 {
		return fmt.Errorf("%s contains no traffic; record again with the client configured to use the proxy", recording)
	}
	return fmt.Errorf("%s contains nothing to replay: all its traffic is excluded, such as %s (%s)", recording, excluded[0].Origin, excluded[0].Reason)
}

// normalize converts origins to their canonical form, and applies defaults.
func (s *Scenario) normalize() {
	normalizeOrigin := func(text string) string {
		text, _ = filter.ParseOrigin(text) // validated by checkShape
		return text
	}
	for i, text := range s.Include {
		s.Include[i] = normalizeOrigin(text)
	}
	for old, live := range maps.Clone(s.Targets) {
		delete(s.Targets, old)
		s.Targets[normalizeOrigin(old)] = normalizeOrigin(live)
	}
	if base := filepath.Base(cmp.Or(s.File, s.Recording)); s.Name == "" && base != "." {
		s.Name = strings.TrimSuffix(base, filepath.Ext(base))
	}
	for _, r := range s.Receivers {
		if c := &r.Correlator; c.Custom == nil && c.Prefix == nil && c.Request == "" && (c.Header == nil || *c.Header == "") {
			c.Header = new(cmp.Or(s.IDHeader(), new(Definition).IDHeader()))
		}
	}
	if s.Load != nil {
		for i := range s.Load.Scenarios {
			w := &s.Load.Scenarios[i]
			if w.Weight = cmp.Or(w.Weight, 1); w.File != "" {
				w.File = s.ResolvePath(w.File)
			}
		}
	}
}

// bindSteps sets the recorded exchange and message of each step.
func (s *Scenario) bindSteps() error {
	s.Steps = expandResources(s.Steps)
	opened := map[*session.Exchange]bool{}
	streams := map[string]*session.Exchange{}
	manualCount := 0
	for st := range s.All() {
		var err error
		switch {
		case st.Request != nil:
			manualCount++
			err = s.bindRequest(st, -manualCount)
		case st.Stream != "":
			if st.RecordedExchange = streams[st.Stream]; st.RecordedExchange == nil {
				err = st.KeyPos("stream").Errorf("no earlier step is named %q; give that name to the step that opens the stream", st.Stream)
			}
		default:
			err = s.bindRecorded(st)
		}
		switch {
		case err != nil:
			return err
		case !st.IsSend() && !st.IsReceive():
			st.Name = cmp.Or(st.Name, getName(st.RecordedExchange, nil))
			opened[st.RecordedExchange], streams[st.Name] = true, st.RecordedExchange
			continue
		case !opened[st.RecordedExchange]:
			return st.Pos.Errorf("the stream is not open yet; add a step with only exchange: %d before this one", st.Exchange)
		case st.RecordedExchange.Kind == session.HTTP || st.RecordedExchange.Kind == session.SSE && st.IsSend():
			return st.Pos.Errorf("%s is not a stream that carries messages in this direction", getName(st.RecordedExchange, nil))
		case st.Message != nil:
			bindMessage(st)
		case st.Until != "":
			st.Name = cmp.Or(st.Name, "receive")
		}
		st.Name = cmp.Or(st.Name, getName(st.RecordedExchange, st.RecordedMessage))
	}
	return nil
}

func getName(x *session.Exchange, m *session.Message) string {
	if m != nil {
		return cmp.Or(m.Name, string(m.Type))
	}
	return cmp.Or(x.Name, strings.TrimSpace(x.Request.Method+" "+namer.Route(x.Request.Target)))
}

func expandResources(steps []*Step) []*Step {
	expanded := make([]*Step, 0, len(steps))
	for _, st := range steps {
		if st.IsGroup() {
			st.Steps = expandResources(st.Steps)
		}
		if st.Resources == nil {
			expanded = append(expanded, st)
		}
		for _, id := range st.Resources {
			resource := *st
			resource.Resources, resource.Exchange, resource.Static = nil, id, true
			expanded = append(expanded, &resource)
		}
	}
	return expanded
}

func (s *Scenario) bindRecorded(st *Step) error {
	if s.Session == nil {
		return st.Pos.Errorf("the step refers to exchange %d, but the scenario has no recording; add recording: NAME.reprise at the top", st.Exchange)
	}
	if st.RecordedExchange = s.Session.Exchange(st.Exchange); st.RecordedExchange == nil {
		return st.KeyPos("exchange").Errorf("the recording has no exchange %d; 'reprise show %s' lists them", st.Exchange, shellquote.Path(s.Recording))
	}
	seq := cmp.Or(st.Send, st.Receive)
	if seq == 0 {
		st.Static = st.Static || namer.Classify(st.RecordedExchange) == namer.Static
		return nil
	}
	_, m, found := findRecorded(s.Session, st.getID())
	if !found {
		return st.Pos.Errorf("exchange %d has no message %d; 'reprise show %s %[1]d' lists them", st.Exchange, seq, shellquote.Path(s.Recording))
	}
	st.RecordedMessage = m
	if (m.From == session.Client) != st.IsSend() {
		return st.Pos.Errorf("message %d came from the %s; write send for the client's messages and receive for the server's", seq, st.RecordedMessage.From)
	}
	return nil
}

// addMessages adds the messages of each stream for which no step names a message, at their
// recorded positions among the steps.
func (s *Scenario) addMessages() {
	hasMessageSteps := map[*session.Exchange]bool{}
	for st := range s.All() {
		hasMessageSteps[st.RecordedExchange] = hasMessageSteps[st.RecordedExchange] || st.IsSend() || st.IsReceive()
	}
	var pending []*Step
	var interleave func(steps []*Step) []*Step
	interleave = func(steps []*Step) []*Step {
		merged := make([]*Step, 0, len(steps))
		for _, st := range steps {
			first := st
			if len(st.Steps) > 0 {
				first = st.Steps[0]
			}
			for len(pending) > 0 && pending[0].getRecordedTime().Before(first.getRecordedTime()) {
				merged, pending = append(merged, pending[0]), pending[1:]
			}
			if merged = append(merged, st); st.IsGroup() {
				st.Steps = interleave(st.Steps)
			} else if !hasMessageSteps[st.RecordedExchange] && len(st.RecordedExchange.Messages) > 0 {
				pending = sortByRecordedTime(append(pending, buildMessageSteps(st.RecordedExchange)...))
			}
		}
		return merged
	}
	s.Steps = interleave(s.Steps)
	s.Steps = append(s.Steps, pending...)
}

func (s *Scenario) mergeChanges() error {
	for _, c := range s.Changes {
		found := false
		for st := range withMembers(s.Steps) {
			switch {
			case c.Group != "" && c.Group == st.Group,
				c.Exchange != 0 && c.Exchange == st.Exchange && c.Send == st.Send && c.Receive == st.Receive && st.Message == nil && st.Until == "",
				c.Group == "" && c.Exchange == 0 && c.Name == st.Name:
				found = true
				st.applyChange(c)
				if err := st.checkShape(); err != nil {
					return err
				}
			}
		}
		if !found {
			return c.Pos.Errorf("this change matches no step; 'reprise script' lists all steps")
		}
	}
	s.Changes = nil
	return nil
}

// removeSkipped removes skipped steps, and the messages of the streams that they would open.
func removeSkipped(steps []*Step) []*Step {
	open := map[*session.Exchange]bool{}
	var keep func([]*Step) []*Step
	keep = func(steps []*Step) []*Step {
		return slices.DeleteFunc(steps, func(st *Step) bool {
			switch {
			case st.Skip:
				return true
			case st.IsGroup():
				st.Steps = keep(st.Steps)
				return len(st.Steps) == 0
			case !st.IsSend() && !st.IsReceive():
				open[st.RecordedExchange] = true
			}
			return !open[st.RecordedExchange]
		})
	}
	return keep(steps)
}

// propagateDefaults copies the settings of the scenario and of each group to their steps.
func (s *Scenario) propagateDefaults() error {
	for _, group := range s.Steps {
		for _, st := range group.Steps {
			st.Timeout, st.Verdict = cmp.Or(st.Timeout, group.Timeout), cmp.Or(st.Verdict, group.Verdict)
			if st.Ignore = slices.Concat(group.Ignore, st.Ignore); !st.Static && !st.IsSend() {
				st.Rules = slices.Concat(group.Rules, st.Rules)
			}
		}
		if group.IsGroup() {
			group.Rules, group.Ignore = nil, nil
		}
	}
	for st := range s.All() {
		if !st.IsSend() && !st.IsReceive() && st.RecordedExchange.Kind != session.TCP {
			st.Set = slices.Concat(convertHeaders(s.Headers), st.Set)
		}
		var err error
		if st.Rules, err = s.resolveRules(st.Rules); err != nil {
			return err
		}
		if st.Await == nil {
			continue
		}
		if st.Await = new(*st.Await); s.Receivers[st.Await.Receiver] == nil {
			return st.Await.Pos.Errorf("%s", describeUnknown("receiver", st.Await.Receiver, s.Receivers))
		}
		if st.Await.Rules, err = s.resolveRules(st.Await.Rules); err != nil {
			return err
		}
	}
	return nil
}

// resolveRules returns copies of the rules, with references to named rules resolved.
func (s *Scenario) resolveRules(rules []*Rule) (resolved []*Rule, _ error) {
	for _, r := range rules {
		r = new(*r)
		if r.Use != "" {
			named := s.Rules[r.Use]
			switch {
			case named == nil:
				return nil, r.Pos.Errorf("%s", describeUnknown("rule", r.Use, s.Rules))
			case named.Use != "":
				return nil, named.Pos.Errorf("rule %s needs expect or store of its own, as in {expect: 'EXPRESSION'}", r.Use)
			case r.If == "" && r.Expect == "":
				r.Pos = named.Pos
			}
			r.Name, r.If, r.Expect = cmp.Or(r.Name, named.Name, r.Use), cmp.Or(r.If, named.If), cmp.Or(r.Expect, named.Expect)
			r.Otherwise, r.Report = cmp.Or(r.Otherwise, named.Otherwise), cmp.Or(r.Report, named.Report)
			r.Use, r.Store = "", slices.Concat(named.Store, r.Store)
		}
		if r.Expect == "" && len(r.Store) == 0 {
			return nil, r.Pos.Errorf("a rule needs expect or store")
		}
		r.Name, r.Otherwise = cmp.Or(r.Name, r.Expect, "store"), cmp.Or(r.Otherwise, Skip)
		resolved = append(resolved, r)
	}
	return resolved, nil
}
