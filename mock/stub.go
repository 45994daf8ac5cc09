package mock

import (
	"cmp"
	"encoding/base64"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/mock/wiremock"
	"github.com/reprise/reprise/session"
)

// errUnsupported marks the error with which an unsupported WireMock stub responds.
var errUnsupported = errors.New("unsupported WireMock stub")

// compileStubBody compiles a body as WireMock sends it: in UTF-8, without escaping.
func (k *ruleCompiler) compileStubBody(c *rule.Content, m *messageTemplate) (err error) {
	text := cmp.Or(c.Text, string(c.JSON), c.XML)
	switch {
	case c.Base64 != "":
		m.data, err = decodeBase64(c.Base64)
		return err
	case c.Handlebars && strings.Contains(c.File, "{{"):
		return k.compileDynamicFile(c, m)
	case c.File != "":
		if m.data, err = k.readRuleFile(c.File); err != nil || !c.Handlebars || !utf8.Valid(m.data) {
			return err
		}
		text = string(m.data)
	}
	template, err := k.compileText(text, c, false)
	m.data, m.renderText = []byte(text), template.evaluate
	return err
}

// compileDynamicFile compiles a body file whose name depends on the request.
func (k *ruleCompiler) compileDynamicFile(c *rule.Content, m *messageTemplate) error {
	server, pathTemplate, parameters := k.server, k.Request.Path, c.Parameters
	root, _, _ := strings.Cut(c.File, "{{")
	root = root[:strings.IndexByte(root, '/')+1]
	nameTemplate, err := k.compileText(c.File, c, false)
	m.renderText = func(w *worker) (string, error) {
		name, err := nameTemplate.render(w)
		if err != nil {
			return "", err
		}
		// A request value must not lead out of the first directory, such as __files.
		data, err := server.readFile(root + path.Clean("/" + strings.ReplaceAll(name[len(root):], `\`, "/"))[1:])
		if err != nil || !utf8.Valid(data) {
			return string(data), err
		}
		render, err := compileHandlebars(string(data), pathTemplate, parameters)
		if err != nil {
			return "", err
		}
		return render(w)
	}
	return err
}

func decodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
}

// compileUnsupported makes c respond with 501 to the requests that its supported conditions match.
func (s *Server) compileUnsupported(c *compiledRule, ctx *codecs.Context, e *ruleEdit, reason error) {
	r := c.Request
	for _, request := range []rule.Request{r, {Method: r.Method, Path: r.Path, URL: r.URL, At: r.At}, {Method: r.Method}, {}} {
		reduced := &compiledRule{Rule: rule.Rule{Priority: c.Priority, Request: request}}
		if s.compileRule(reduced, ctx, e) == nil {
			c.matcher, c.priority = reduced.matcher, reduced.priority
			break
		}
	}
	c.label, c.isStatic, c.stateClause, c.lets = c.Label(), false, nil, nil
	c.loadError = errors.Join(errUnsupported, reason)
	s.logf("%v", c.Pos.Errorf("stub %q is not supported and responds with 501: %w", c.label, reason))
}

// serveStaticFile serves an unmatched GET from the __files of a WireMock directory, and reports
// whether the file exists.
func (s *Server) serveStaticFile(call *serve.Call) bool {
	if s.source.directory == "" || call.Method != http.MethodGet && call.Method != http.MethodHead {
		return false
	}
	target, err := url.PathUnescape(call.Path())
	if err != nil {
		return false
	}
	name := wiremock.FilesDirectory + path.Clean("/"+strings.ReplaceAll(target, `\`, "/"))
	for _, candidate := range []string{name, name + "/index.html"} {
		if data, err := s.readFile(candidate); err == nil {
			s.journal.add(call, outcome{responder: candidate, status: http.StatusOK})
			media, _, _ := strings.Cut(cmp.Or(mime.TypeByExtension(path.Ext(candidate)), "application/octet-stream"), ";")
			call.Send(&serve.Response{Status: http.StatusOK, Header: session.Header{{Name: "Content-Type", Value: media}}, Body: data})
			return true
		}
	}
	return false
}
