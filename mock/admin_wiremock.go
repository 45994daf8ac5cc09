package mock

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/mock/state"
	"github.com/reprise/reprise/mock/wiremock"
)

func (s *Server) registerWireMockRoutes(m adminRoutes) {
	m.register("GET /mappings", http.StatusOK, func(*http.Request, []byte) (any, error) {
		stubs := []rule.JSON{}
		s.rules.pollLog()
		for _, c := range s.rules.listRules() {
			if c.Stub != "" {
				stubs = append(stubs, c.Stub)
			}
		}
		return jsonObject{"mappings": stubs, "meta": jsonObject{"total": len(stubs)}}, nil
	})
	m.register("GET /mappings/{id}", http.StatusOK, func(r *http.Request, _ []byte) (any, error) {
		s.rules.pollLog()
		if c := s.rules.findRule(r.PathValue("id")); c != nil && c.Stub != "" {
			return c.Stub, nil
		}
		return nil, ErrNoRule
	})
	m.register("POST /mappings", http.StatusCreated, s.putStubs)
	m.register("POST /mappings/import", http.StatusOK, s.importStubs)
	m.register("PUT /mappings/{id}", http.StatusOK, s.putStubs)
	m.register("DELETE /mappings/{id}", http.StatusOK, s.handleRemove)
	m.register("DELETE /mappings", http.StatusOK, func(*http.Request, []byte) (any, error) {
		return nil, errors.Join(s.rules.commitEdit(&ruleEdit{Clear: true}), wrapStateError(s.store.Reset(wiremock.ScenarioPrefix)))
	})
	m.register("POST /mappings/remove", http.StatusOK, s.removeStub)
	m.register("POST /mappings/find-by-metadata", http.StatusOK, func(_ *http.Request, body []byte) (any, error) {
		_, stubs, err := s.findStubsByMetadata(body)
		return jsonObject{"mappings": stubs, "meta": jsonObject{"total": len(stubs)}}, err
	})
	m.register("POST /mappings/remove-by-metadata", http.StatusOK, func(_ *http.Request, body []byte) (any, error) {
		ids, _, err := s.findStubsByMetadata(body)
		if err != nil {
			return nil, err
		}
		return nil, s.rules.commitEdit(&ruleEdit{Remove: ids})
	})
	m.register("POST /mappings/reset", http.StatusOK, func(*http.Request, []byte) (any, error) { return nil, s.Reset() })

	m.register("GET /requests", http.StatusOK, s.listEvents)
	m.register("DELETE /requests", http.StatusOK, s.handleClearJournal)
	m.register("POST /requests/reset", http.StatusOK, s.handleClearJournal)
	m.register("POST /requests/find", http.StatusOK, s.newFindHandler(func(found []Entry) jsonObject { return s.formatLoggedRequests(found) }))
	m.register("POST /requests/count", http.StatusOK, s.newFindHandler(func(found []Entry) jsonObject {
		return jsonObject{"count": len(found), "requestJournalDisabled": s.options.Journal < 0}
	}))
	m.register("GET /requests/unmatched", http.StatusOK, func(*http.Request, []byte) (any, error) {
		return s.formatLoggedRequests(slices.DeleteFunc(s.Journal(0), func(e Entry) bool { return e.Miss == nil })), nil
	})
	// Clients request these only to format the message of a failed verification.
	for _, pattern := range []string{"POST /near-misses/request", "POST /near-misses/request-pattern", "GET /requests/unmatched/near-misses"} {
		m.register(pattern, http.StatusOK, func(*http.Request, []byte) (any, error) { return jsonObject{"nearMisses": []jsonObject{}}, nil })
	}

	m.register("GET /scenarios", http.StatusOK, s.listScenarios)
	m.register("POST /scenarios/reset", http.StatusOK, func(*http.Request, []byte) (any, error) {
		return nil, wrapStateError(s.store.Reset(wiremock.ScenarioPrefix))
	})
	m.register("PUT /scenarios/{name}/state", http.StatusOK, func(r *http.Request, body []byte) (any, error) {
		var to struct{ State string }
		if err := json.Unmarshal(body, &to); err != nil && len(body) > 0 {
			return nil, err
		}
		return nil, wrapStateError(s.store.Update(wiremock.ScenarioPrefix+r.PathValue("name"), func(record state.Record) (state.Record, time.Duration) {
			record.Set("step", cmp.Or(to.State, wiremock.Started))
			return record, state.Forever
		}))
	})
}

func (s *Server) putStubs(r *http.Request, body []byte) (any, error) {
	if id := r.PathValue("id"); id != "" {
		var members map[string]json.RawMessage
		if s.rules.pollLog(); s.rules.findRule(id) == nil {
			return nil, ErrNoRule
		} else if json.Unmarshal(body, &members) == nil && members != nil {
			members["id"] = []byte(rule.Quote(id))
			body, _ = json.Marshal(members) // the members were parsed from JSON
		}
	}
	stubs, err := wiremock.Parse(body, s.options.WireMock)
	if err != nil {
		return nil, err
	}
	slices.Reverse(stubs) // the newest stub takes precedence
	if _, err := s.rules.putRules(stubs, false); err != nil || len(stubs) == 0 {
		return nil, err
	}
	return stubs[0].Stub, nil
}

// importStubs adds stubs, of which the first takes precedence.
func (s *Server) importStubs(_ *http.Request, body []byte) (any, error) {
	stubs, err := wiremock.Parse(body, s.options.WireMock)
	if err != nil {
		return nil, err
	}
	var document struct {
		ImportOptions struct {
			DuplicatePolicy      string
			DeleteAllNotInImport bool
		}
	}
	if err := json.Unmarshal(body, &document); err != nil {
		return nil, err
	}
	s.rules.pollLog()
	existing := map[string]bool{}
	for _, c := range s.rules.listRules() {
		existing[c.ID] = true
	}
	e := new(ruleEdit)
	for _, stub := range stubs {
		if !existing[stub.ID] || document.ImportOptions.DuplicatePolicy != "IGNORE" {
			e.Put = append(e.Put, stub)
		}
		delete(existing, stub.ID)
	}
	if document.ImportOptions.DeleteAllNotInImport {
		e.Remove = slices.Collect(maps.Keys(existing))
	}
	return nil, s.rules.commitEdit(e)
}

// removeStub removes the stub with the ID of the one in body or, failing that, with its request
// pattern.
func (s *Server) removeStub(_ *http.Request, body []byte) (any, error) {
	var reference struct{ ID, UUID string }
	if err := json.Unmarshal(body, &reference); err != nil {
		return nil, err
	}
	s.rules.pollLog()
	if c := s.rules.findRule(cmp.Or(reference.ID, reference.UUID)); c != nil {
		return nil, s.Remove(c.ID)
	}
	stubs, _ := wiremock.Parse(body, s.options.WireMock) // none, if body has only an ID
	for _, c := range s.rules.listRules() {
		if len(stubs) == 1 && c.Stub != "" && rule.Equivalent(rule.Rule{Request: c.Request}, rule.Rule{Request: stubs[0].Request}) {
			return nil, s.Remove(c.ID)
		}
	}
	return nil, ErrNoRule
}

// findStubsByMetadata returns the stubs whose metadata satisfies matcher.
func (s *Server) findStubsByMetadata(matcher []byte) (ids []string, stubs []rule.JSON, _ error) {
	pattern, err := wiremock.ParseRequest(fmt.Appendf(nil, `{"bodyPatterns": [%s]}`, matcher))
	if err != nil {
		return nil, nil, err
	}
	stubs = []rule.JSON{}
	err = s.withMatcher(pattern, func(matches func(*Entry) bool) {
		for _, c := range s.rules.listRules() {
			var stub struct{ Metadata json.RawMessage }
			if json.Unmarshal([]byte(c.Stub), &stub) == nil && stub.Metadata != nil && matches(&Entry{Body: stub.Metadata}) {
				ids, stubs = append(ids, c.ID), append(stubs, c.Stub)
			}
		}
	})
	return ids, stubs, err
}

func (s *Server) newFindHandler(formatResult func([]Entry) jsonObject) adminHandler {
	return func(_ *http.Request, body []byte) (any, error) {
		pattern, err := wiremock.ParseRequest(body)
		if err != nil {
			return nil, err
		}
		found, err := s.Find(pattern)
		result := formatResult(found)
		if evictedCount := s.CountEvicted(); evictedCount > 0 {
			s.logf("the journal was searched after it had evicted %d requests; increase --journal", evictedCount)
		}
		return result, err
	}
}

func (s *Server) formatLoggedRequests(entries []Entry) jsonObject {
	requests := []jsonObject{}
	for _, e := range entries {
		requests = append(requests, formatLoggedRequest(&e))
	}
	return jsonObject{"requests": requests, "requestJournalDisabled": s.options.Journal < 0}
}

func formatLoggedRequest(e *Entry) jsonObject {
	_, query, _ := strings.Cut(e.Target, "?")
	values, _ := url.ParseQuery(query) // malformed pairs are skipped
	params, cookies := jsonObject{}, jsonObject{}
	for key, list := range values {
		params[key] = jsonObject{"key": key, "values": list}
	}
	for name, value := range (&codecs.Entity{Header: e.Header}).Cookies() {
		cookies[name] = value
	}
	return jsonObject{
		"url": e.Target, "absoluteUrl": e.Origin + e.Target, "method": e.Method, "clientIp": e.Client,
		"headers": getHeaderFields(e), "cookies": cookies, "queryParams": params, "body": string(e.Body), "bodyAsBase64": e.Body,
		"browserProxyRequest": false, "loggedDate": e.At.UnixMilli(), "loggedDateString": e.At.UTC().Format(time.RFC3339Nano),
	}
}

func (s *Server) listEvents(r *http.Request, _ []byte) (any, error) {
	entries, events := s.Journal(0), []jsonObject{}
	limit, err := strconv.Atoi(r.FormValue("limit"))
	if err != nil {
		limit = len(entries)
	}
	since, _ := time.Parse(time.RFC3339, r.FormValue("since"))
	stubs := map[string]*compiledRule{}
	for _, c := range s.rules.listRules() {
		stubs[c.ID] = c
	}
	for _, e := range slices.Backward(entries) {
		c, stubID := stubs[e.Rule], r.FormValue("matchingStub")
		if len(events) >= limit || e.At.Before(since) || r.FormValue("unmatched") == "true" && e.Miss == nil || stubID != "" && (c == nil || c.ID != stubID) {
			continue
		}
		event := jsonObject{
			"id": uuid.NewMD5(uuid.Nil, fmt.Append(nil, s.upstream.via, e.Seq)), "request": formatLoggedRequest(&e), "wasMatched": e.Miss == nil,
			"responseDefinition": jsonObject{"status": e.Status, "fromConfiguredStub": e.Miss == nil}, "response": jsonObject{"status": e.Status},
		}
		if c != nil && c.Stub != "" {
			event["stubMapping"] = c.Stub
		}
		events = append(events, event)
	}
	return jsonObject{"requests": events, "meta": jsonObject{"total": len(entries)}, "requestJournalDisabled": s.options.Journal < 0}, nil
}

func (s *Server) listScenarios(*http.Request, []byte) (any, error) {
	records, err := s.store.List(wiremock.ScenarioPrefix, maxListedKeys)
	scenarios, seen := []jsonObject{}, map[string]bool{}
	for _, c := range s.rules.listRules() {
		if c.Stub == "" || c.stateClause == nil {
			continue
		}
		if key, _ := c.stateClause.key.Constant(); !seen[key] {
			name := strings.TrimPrefix(key, wiremock.ScenarioPrefix)
			scenarios = append(scenarios, jsonObject{"id": name, "name": name, "state": cmp.Or(records[key].Values["step"], wiremock.Started), "mappings": []jsonObject{}, "possibleStates": []string{}})
			seen[key] = true
		}
	}
	return jsonObject{"scenarios": scenarios}, wrapStateError(err)
}
