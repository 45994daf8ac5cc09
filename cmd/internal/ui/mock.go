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
	"time"

	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/rule"
)

// maxListedEntries is the number of recent requests, and of state keys, that the page shows.
const maxListedEntries = 200

type mockRun struct {
	*mock.Server
	session  string
	settings mockSettings
}

type mockSettings struct {
	Listen      string `json:"listen"`
	Latency     bool   `json:"latency"`
	Loose       bool   `json:"loose"`
	PassThrough bool   `json:"passThrough"`
}

type startMockCall struct {
	sessionRef
	mockSettings
}

func (s *Server) startMock(_ context.Context, in startMockCall) (noContent, error) {
	file, err := s.readRuleFile(in.Session)
	if err == nil && !file.exists { // so that 'reprise mock' runs the same mock as the page
		err = atomicfile.Create(file.path, atomicfile.Rules, file.text)
	}
	if err != nil {
		return noContent{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mock != nil {
		return noContent{}, fmt.Errorf("the mock %s is running; stop it first", s.mock.session)
	}
	server, err := mock.Start(mock.Options{
		Source: file.path, Listen: in.Listen, Latency: in.Latency, Loose: in.Loose, PassThrough: in.PassThrough,
		Binder: s.options.Binder, CA: s.options.CA, Upstream: s.options.Upstream,
	})
	if err == nil {
		s.mock = &mockRun{server, in.Session, in.mockSettings}
	}
	return noContent{}, err
}

func (s *Server) stopMock(context.Context, noContent) (noContent, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return noContent{}, s.closeMock()
}

// closeMock requires s.mu to be locked.
func (s *Server) closeMock() (err error) {
	if s.mock != nil {
		err, s.mock = s.mock.Close(), nil
	}
	return err
}

// findMockRun returns the mock with a name, or nil if it is not running.
func (s *Server) findMockRun(name string) *mockRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mock == nil || s.mock.session != name {
		return nil
	}
	return s.mock
}

func (s *Server) resetMock(_ context.Context, in sessionRef) (noContent, error) {
	if run := s.findMockRun(in.Session); run != nil {
		return noContent{}, run.Reset()
	}
	return noContent{}, errors.New("the mock is not running")
}

type mockView struct {
	File         string        `json:"file"`
	HasRecording bool          `json:"hasRecording"`
	URL          string        `json:"url"`                // empty unless it is running
	Settings     *mockSettings `json:"settings,omitempty"` // with which it was started
	Origins      []string      `json:"origins"`
	LoadError    string        `json:"loadError"`
	Rules        []ruleRow     `json:"rules"`
	Sockets      []socketRow   `json:"sockets"`
	Requests     []requestRow  `json:"requests"` // the latest first
	State        []stateRow    `json:"state"`
}

type ruleRow struct {
	Name      string `json:"name"`
	Request   string `json:"request"`
	Condition string `json:"condition"` // a summary of its other conditions
	Response  string `json:"response"`
	Hits      int64  `json:"hits"`
	YAML      string `json:"yaml"`
}

type socketRow struct {
	Name    string      `json:"name"`
	Socket  rule.Socket `json:"socket"`
	Address string      `json:"address"` // empty unless the mock is running
}

type requestRow struct {
	Seq       int64      `json:"seq"`
	At        time.Time  `json:"at"`
	Method    string     `json:"method"`
	Target    string     `json:"target"`
	Status    int        `json:"status"`
	Responder string     `json:"responder"`
	Miss      *mock.Miss `json:"miss,omitempty"`
}

type stateRow struct {
	Key    string  `json:"key"`
	Calls  int64   `json:"calls"`
	Values []field `json:"values"`
}

func (s *Server) watchMock(_ context.Context, in sessionRef) (mockView, error) {
	view := mockView{File: in.Session + rulesExt}
	file, loadErr := s.readRuleFile(in.Session)
	file.File = cmp.Or(file.File, new(rule.File))
	hits, addresses := map[rule.Pos]int64{}, map[string]string{}
	if run := s.findMockRun(in.Session); run != nil {
		for _, r := range run.Rules() {
			hits[r.Pos] = r.Hits
		}
		if err := view.addActivity(run); err != nil {
			return view, err
		}
		addresses, loadErr = run.Sockets(), cmp.Or(loadErr, run.LoadError())
	}
	if view.HasRecording = file.Recording != ""; loadErr != nil {
		view.LoadError = s.directory.formatError(loadErr)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Sockets)) {
		view.Sockets = append(view.Sockets, socketRow{name, file.Sockets[name], addresses[name]})
	}
	for _, r := range file.Rules {
		row, err := newRuleRow(r)
		if err != nil {
			return view, err
		}
		row.Hits = hits[r.Pos]
		view.Rules = append(view.Rules, row)
	}
	return view, nil
}

func newRuleRow(r rule.Rule) (ruleRow, error) {
	yaml, err := rule.Marshal(r)
	request := r.Request
	row := ruleRow{
		Name: r.Name, YAML: string(yaml), Request: cmp.Or(request.Method, "ANY") + " " + cmp.Or(request.Path, "/**"),
		Response: cmp.Or(string(r.Response.Fault), r.Response.Forward, strconv.Itoa(cmp.Or(r.Response.Status, 200))),
	}
	if request.Socket != "" {
		row.Request, row.Response = "socket "+request.Socket, cmp.Or(string(r.Response.Fault), "message")
	}
	conditions := []string{string(request.JSON), request.XML, request.When}
	for _, matches := range []map[string]rule.Match{request.Query, request.Form, request.Headers} {
		conditions = append(conditions, takeMatches(&matches))
	}
	if r.State != nil {
		conditions = append(conditions, r.State.When)
	}
	if r.Priority != nil {
		conditions = append(conditions, fmt.Sprint("priority ", *r.Priority))
	}
	row.Condition = strings.Join(strings.Fields(strings.Join(conditions, " ")), " ")
	return row, err
}

func (view *mockView) addActivity(run *mockRun) error {
	view.URL, view.Origins, view.Settings = run.URL(), run.Origins(), &run.settings
	journal := run.Journal(0)
	for _, e := range slices.Backward(journal[max(0, len(journal)-maxListedEntries):]) {
		view.Requests = append(view.Requests, requestRow{e.Seq, e.At, e.Method, e.Target, e.Status, e.By, e.Miss})
	}
	records, err := run.State().List("", maxListedEntries)
	for _, key := range slices.Sorted(maps.Keys(records)) {
		row := stateRow{Key: key, Calls: records[key].Calls}
		for _, name := range slices.Sorted(maps.Keys(records[key].Values)) {
			row.Values = append(row.Values, field{Name: name, Value: records[key].Values[name]})
		}
		view.State = append(view.State, row)
	}
	return err
}
