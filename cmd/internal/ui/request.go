package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// A requestForm is a request or client message as the tester edits it. A message has only XML.
type requestForm struct {
	Method  string `json:"method"`
	URL     string `json:"url"`
	Headers string `json:"headers"` // one "Name: value" per line
	HasXML  bool   `json:"hasXML"`  // the recorded body is decoded, so it can be edited
	XML     string `json:"xml"`     // with HasXML, empty means no body
}

type requestForms struct {
	Recorded requestForm `json:"recorded"`
	Edited   requestForm `json:"edited"` // with the constant edits of the scenario
	// DynamicPaths are the locations that a replay sets from a template.
	DynamicPaths []string `json:"dynamicPaths"`
}

type requestCall struct {
	stepRef
	requestForm
	Insecure bool `json:"insecure"`
}

func (s *Server) openRequestEditor(ref stepRef) (*requestEditor, error) {
	entity, body, err := s.readSide(ref, session.Client)
	if err != nil {
		return nil, err
	}
	if entity.From != session.Client || !body.Loaded() {
		return nil, errors.New("only a request or client message of at most 64 MiB can be edited")
	}
	editor := &requestEditor{ctx: s.options.Binder.NewContext(), recorded: entity, root: lang.RootOf(entity)}
	editor.tree, _ = decodeTree(editor.ctx, entity, body) // a body that does not decode is not editable
	return editor, nil
}

func (s *Server) getRequestForms(_ context.Context, in stepRef) (forms requestForms, err error) {
	editor, err := s.openRequestEditor(in)
	if err != nil {
		return forms, err
	}
	defer editor.ctx.Close()
	forms.Recorded = editor.newForm(editor.recorded, editor.tree)
	forms.Edited = forms.Recorded
	file, err := s.openScenarioFile(in.Session)
	if err != nil {
		return forms, nil // the request can still be sent; keeping an edit reports the error
	}
	for _, pair := range file.listTemplates(in.getStepID()) {
		forms.DynamicPaths = append(forms.DynamicPaths, pair.Key)
	}
	if fileEditor, err := scenario.Edit(file.source); err == nil {
		if edits := fileEditor.GetConstantEdits(in.getStepID()); len(edits.Set)+len(edits.Remove) > 0 {
			edited, tree, err := editor.applyEdits(edits)
			if err != nil {
				return forms, err
			}
			forms.Edited = editor.newForm(edited, tree)
		}
	}
	return forms, nil
}

// keepRequest stores the difference from the recorded request in the scenario, in place of the
// step's previous constant edits. Unchanged values remain correlated and remain out of the file.
func (s *Server) keepRequest(_ context.Context, in requestCall) (noContent, error) {
	editor, err := s.openRequestEditor(in.stepRef)
	if err != nil {
		return noContent{}, err
	}
	defer editor.ctx.Close()
	if origin, _ := splitURL(in.URL); in.Message == 0 && origin != editor.recorded.Origin {
		return noContent{}, fmt.Errorf("the origin %s differs from the recorded %s; to replay against another server, enter it as “Server” under Replay", origin, editor.recorded.Origin)
	}
	diff, err := editor.computeEdits(in.requestForm)
	if err != nil {
		return noContent{}, err
	}
	return s.editScenario(in.Session, func(fileEditor *scenario.Editor, file *scenarioFile) error {
		if err := editor.checkConstants(diff, file, in.getStepID()); err != nil {
			return err
		}
		fileEditor.SetConstantEdits(in.getStepID(), diff.ConstantEdits)
		return nil
	})
}

// sendRequest sends the edited request once, without correlation. It applies the same edits as
// keepRequest stores, so both deliver the same bytes.
func (s *Server) sendRequest(ctx context.Context, in requestCall) (detail, error) {
	recorded, _, err := s.readExchange(in.exchangeRef)
	if err != nil {
		return detail{}, err
	}
	if recorded.Kind != session.HTTP {
		return detail{}, errors.New("a stream cannot be sent alone; replay the session")
	}
	editor, err := s.openRequestEditor(in.stepRef)
	if err != nil {
		return detail{}, err
	}
	defer editor.ctx.Close()
	diff, err := editor.computeEdits(in.requestForm)
	if err != nil {
		return detail{}, err
	}
	edited, _, err := editor.applyEdits(diff.ConstantEdits)
	if err != nil {
		return detail{}, err
	}
	origin, _ := splitURL(in.URL)
	request := session.Request{Method: edited.Method, Target: edited.Target, Header: edited.Header.Without(automaticHeaders...), Body: session.NewBody(edited.Body)}
	x, err := replay.SendRequest(ctx, origin, request, replay.Options{Binder: s.options.Binder, Upstream: s.getUpstream(in.Insecure)})
	if err != nil {
		return detail{}, err
	}
	x.ID = recorded.ID
	return s.newDetail(x), nil
}

// splitURL splits a URL that was typed, and drops its fragment.
func splitURL(url string) (origin, target string) {
	url, _, _ = strings.Cut(strings.TrimSpace(url), "#")
	origin, target, isAbsolute := rawurl.Split(url)
	if !isAbsolute {
		return url, "/" // the caller rejects it as an origin
	}
	return origin, target
}

// automaticHeaders are computed for each send, so the form omits them.
var automaticHeaders = []string{"Host", "Content-Length", "Transfer-Encoding"}

func (e *requestEditor) newForm(entity *codecs.Entity, tree *codecs.Node) requestForm {
	form := requestForm{HasXML: e.tree != nil}
	if tree != nil {
		form.XML = string(codecs.AppendXML(nil, tree))
	}
	if entity.Type == "" {
		form.Method, form.URL = entity.Method, cmp.Or(entity.Origin, e.recorded.Origin)+entity.Target
		for _, header := range entity.Header.Without(automaticHeaders...) {
			form.Headers += header.Name + ": " + header.Value + "\n"
		}
	}
	return form
}

func parseHeader(lines string) (header session.Header, err error) {
	for line := range strings.Lines(lines) {
		name, value, ok := strings.Cut(line, ":")
		if name = strings.TrimSpace(name); ok && name != "" {
			header = append(header, session.Field{Name: name, Value: strings.TrimSpace(value)})
		} else if strings.TrimSpace(line) != "" {
			return nil, fmt.Errorf("invalid line %q: expected Name: value", strings.TrimSpace(line))
		}
	}
	return header, nil
}
