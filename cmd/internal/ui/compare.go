package ui

import (
	"context"

	"github.com/reprise/reprise/cmd/internal/inspect"
)

type compareCall struct {
	sessionRef
	Other string `json:"other"`
	Exact bool   `json:"exact"`
}

type comparedStep struct {
	Name    string   `json:"name"`
	A       int      `json:"a"` // the exchange in each session, or 0
	B       int      `json:"b"`
	Same    bool     `json:"same"`
	Changes []change `json:"changes"`
	More    int      `json:"more"`
	Ignored int      `json:"ignored"` // values that differ only in tokens, ids or times
}

type change struct {
	Path string  `json:"path"`
	A    *string `json:"a,omitempty"`
	B    *string `json:"b,omitempty"`
}

func (s *Server) compare(_ context.Context, in compareCall) (steps []comparedStep, err error) {
	a, err := s.directory.loadSession(in.Session)
	if err != nil {
		return nil, err
	}
	b, err := s.directory.loadSession(in.Other)
	if err != nil {
		return nil, err
	}
	for _, step := range inspect.Diff(a, b, s.options.Binder, in.Exact) {
		compared := comparedStep{Name: step.Name, A: step.A, B: step.B, Same: step.IsSame(), More: step.More, Ignored: step.Ignored}
		for _, c := range step.Changes {
			compared.Changes = append(compared.Changes, change(c))
		}
		steps = append(steps, compared)
	}
	return steps, nil
}
