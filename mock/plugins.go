package mock

import (
	"net/http"
	"time"

	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/state"
)

// callPlugins returns the first response from a plug-in, or nil.
func (s *Server) callPlugins(call *serve.Call) (*serve.Response, error) {
	if len(s.options.Plugins) == 0 {
		return nil, nil
	}
	if err := call.ReadBody(); err != nil {
		return nil, err
	}
	for _, p := range s.options.Plugins {
		r, err := p.HandleRequest(s.ctx, &call.Entity, call.Conn.Client, s.updateStateValues)
		if err != nil {
			s.journal.add(call, outcome{responder: "a plug-in", status: http.StatusInternalServerError})
			s.logf("%s: %v", s.describeRequest(call), err)
			return nil, err
		} else if r != nil {
			s.journal.add(call, outcome{responder: "a plug-in", status: r.Status})
			if !serve.Sleep(s.ctx, r.Delay) {
				return nil, s.ctx.Err()
			}
			return &serve.Response{Status: r.Status, Reason: r.Reason, Header: serve.RemoveFraming(r.Header), Body: r.Body.Data, Trailer: r.Trailer}, nil
		}
	}
	return nil, nil
}

// updateStateValues gives a plug-in access to the state store.
func (s *Server) updateStateValues(key string, change func(map[string]string) map[string]string) error {
	return s.store.Update(key, func(r state.Record) (state.Record, time.Duration) {
		if r.Values = change(r.Values); r.Values == nil {
			return r, 0
		}
		return r, defaultExpiry
	})
}
