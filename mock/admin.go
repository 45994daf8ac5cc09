package mock

import (
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/mock/rule"
)

const adminPrefix = "/__admin"

// maxListedKeys is the maximum number of state keys that one admin request lists.
const maxListedKeys = 10_000

// An adminHandler returns the value to encode as the JSON response, or nil for an empty body.
type adminHandler func(r *http.Request, body []byte) (any, error)

// A jsonObject is an object in an admin response.
type jsonObject = map[string]any

type adminRoutes struct{ *http.ServeMux }

// register serves a pattern such as "GET /rules", and responds with status on success.
func (m adminRoutes) register(pattern string, status int, call adminHandler) {
	m.HandleFunc(strings.Replace(pattern, " ", " "+adminPrefix, 1), func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		var result any
		if err == nil {
			result, err = call(r, body)
		}
		switch {
		case err == nil:
			writeJSON(w, status, result)
		case errors.Is(err, ErrNoRule):
			writeAdminError(w, http.StatusNotFound, err.Error())
		case errors.Is(err, errShared) || errors.Is(err, errState):
			writeAdminError(w, http.StatusServiceUnavailable, err.Error())
		default:
			writeAdminError(w, http.StatusUnprocessableEntity, err.Error())
		}
	})
}

func writeJSON(w http.ResponseWriter, status int, result any) {
	if result == nil {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	_ = e.Encode(result) // fails only if the client has disconnected
}

// writeAdminError responds in the error format that WireMock's clients parse.
func writeAdminError(w http.ResponseWriter, status int, reason string) {
	writeJSON(w, status, jsonObject{"errors": []jsonObject{{"code": 10, "title": reason}}})
}

func (s *Server) newAdminHandler() http.Handler {
	routes := adminRoutes{http.NewServeMux()}
	s.registerNativeRoutes(routes)
	s.registerWireMockRoutes(routes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reason := s.checkAdminAccess(r); reason != "" {
			writeAdminError(w, http.StatusForbidden, reason)
			return
		}
		r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(r.URL.RawPath, "/")
		routes.ServeHTTP(w, r)
	})
}

// checkAdminAccess returns the reason to reject an admin request, or "" if it is authorized.
func (s *Server) checkAdminAccess(r *http.Request) string {
	// Same-origin requests are rejected too, because the mock itself can serve arbitrary pages.
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header.Get("Origin") != "" || r.Header.Get("Referer") != "" || site != "" && site != "none" {
		return "the admin API rejects requests from web pages (Origin, Referer or Sec-Fetch-Site is set)"
	}
	if token := s.options.AdminToken; token != "" {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			return "missing or incorrect admin token: send Authorization: Bearer TOKEN"
		}
		return ""
	}
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !peer.Addr().IsLoopback() {
		return "remote clients need an admin token: start the mock with --admin-token"
	}
	if host := rawurl.GetHostName(r.Host); host != "localhost" && net.ParseIP(host) == nil {
		return "invalid Host header for the admin API: expected an IP address or localhost"
	}
	return ""
}

func (s *Server) registerNativeRoutes(m adminRoutes) {
	m.register("GET /rules", http.StatusOK, func(*http.Request, []byte) (any, error) {
		s.rules.pollLog()
		return jsonObject{"rules": s.Rules()}, nil
	})
	m.register("POST /rules", http.StatusCreated, func(_ *http.Request, body []byte) (any, error) { return s.putRulesFromText(body, "") })
	m.register("PUT /rules/{id}", http.StatusOK, func(r *http.Request, body []byte) (any, error) { return s.putRulesFromText(body, r.PathValue("id")) })
	m.register("DELETE /rules/{id}", http.StatusOK, s.handleRemove)
	m.register("DELETE /rules", http.StatusOK, s.newEditHandler(ruleEdit{Clear: true}))
	m.register("GET /state", http.StatusOK, func(r *http.Request, _ []byte) (any, error) {
		records, err := s.store.List(r.FormValue("prefix"), maxListedKeys)
		return jsonObject{"state": records}, wrapStateError(err)
	})
	m.register("DELETE /state", http.StatusOK, func(r *http.Request, _ []byte) (any, error) {
		if prefix := r.URL.Query().Get("prefix"); prefix != "" {
			return nil, wrapStateError(s.store.Reset(prefix))
		}
		return nil, wrapStateError(s.ResetState())
	})
	m.register("GET /journal", http.StatusOK, func(r *http.Request, _ []byte) (any, error) { return s.formatJournal(r, s.Journal(0)), nil })
	m.register("POST /journal/find", http.StatusOK, func(r *http.Request, body []byte) (any, error) {
		pattern, err := rule.ParseRequest("request", body)
		if err != nil {
			return nil, err
		}
		found, err := s.Find(pattern)
		return s.formatJournal(r, found), err
	})
	m.register("DELETE /journal", http.StatusOK, s.handleClearJournal)
	m.register("POST /reset", http.StatusOK, func(*http.Request, []byte) (any, error) { return nil, s.Reset() })
	m.register("GET /health", http.StatusOK, func(*http.Request, []byte) (any, error) {
		health := jsonObject{"status": "healthy"}
		if err := s.LoadError(); err != nil {
			health["message"] = err.Error()
		}
		return health, nil
	})
}

func wrapStateError(err error) error {
	if err != nil {
		return errors.Join(errState, err)
	}
	return nil
}

func (s *Server) newEditHandler(e ruleEdit) adminHandler {
	return func(*http.Request, []byte) (any, error) { return nil, s.rules.commitEdit(new(e)) }
}

func (s *Server) handleRemove(r *http.Request, _ []byte) (any, error) {
	return nil, s.Remove(r.PathValue("id"))
}

func (s *Server) handleClearJournal(*http.Request, []byte) (any, error) {
	s.ClearJournal()
	return nil, nil
}

func (s *Server) putRulesFromText(body []byte, id string) (any, error) {
	f, err := rule.Parse("request", body)
	switch {
	case err != nil:
		return nil, err
	case f.Recording != "" || f.Sockets != nil:
		return nil, errors.New("the keys recording and sockets are accepted only in the source file, at start-up")
	case len(f.Rules) == 0 || id != "" && len(f.Rules) > 1:
		return nil, errors.New("invalid request body: expected rules in YAML or JSON, and exactly one for PUT")
	case id != "":
		f.Rules[0].ID = id
	}
	ids, err := s.rules.putRules(f.Rules, false)
	return jsonObject{"ids": ids}, err
}

// formatJournal formats entries for the admin API. Queries, headers, bodies and the values of a
// miss may contain secrets, so they are included only with ?values=true.
func (s *Server) formatJournal(r *http.Request, entries []Entry) jsonObject {
	values, _ := strconv.ParseBool(r.URL.Query().Get("values"))
	count := len(entries)
	if limit, err := strconv.Atoi(r.URL.Query().Get("limit")); err == nil && limit >= 0 {
		entries = entries[max(0, count-limit):]
	}
	requests := []jsonObject{}
	for _, e := range entries {
		path, _, _ := strings.Cut(e.Target, "?")
		if !values {
			path, e.By = s.scrubTarget(path), s.scrubTarget(e.By)
		}
		o := jsonObject{"seq": e.Seq, "at": e.At.Format(time.RFC3339Nano), "client": e.Client, "method": e.Method, "origin": e.Origin, "path": path, "status": e.Status, "by": e.By}
		if e.Miss != nil {
			if o["miss"] = e.Miss; !values {
				o["miss"] = e.Miss.omitValues()
			}
		}
		if values {
			if o["url"], o["headers"] = e.Target, getHeaderFields(&e); utf8.Valid(e.Body) {
				o["body"] = string(e.Body)
			} else {
				o["base64"] = base64.StdEncoding.EncodeToString(e.Body)
			}
		}
		requests = append(requests, o)
	}
	return jsonObject{"count": count, "forgotten": s.CountEvicted(), "requests": requests}
}

func getHeaderFields(e *Entry) (fields rule.Fields) {
	for _, f := range e.Header {
		fields = append(fields, rule.Field(f))
	}
	return fields
}
