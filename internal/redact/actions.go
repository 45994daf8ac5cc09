package redact

import (
	"errors"
	"slices"

	"github.com/reprise/reprise/session"
)

// scanActions finds the secrets of browser actions. The traffic may have those only encrypted.
func (f *finder) scanActions(actions []*session.Action) {
	afterTraffic := f.current
	for _, action := range actions {
		if action.Secret && !isBlank(action.Value) {
			s := f.addTypedSecret("password", action.Value, ByBrowser)
			s.isGlobal = s.isGlobal || s.exchange == 0 && len(s.value) >= minGlobalDigits
		}
		f.current = afterTraffic
		for _, text := range []string{action.URL, action.Value} {
			f.scanText(text)
		}
		f.current.fromClient = false
		for _, text := range slices.Concat(action.NewText, action.ConsoleErrors) {
			f.scanText(text)
		}
	}
}

func (w *rewriter) rewriteActions(s *session.Session, keepScreenshots bool, result *Result) {
	s.Actions = slices.Clone(s.Actions)
	for i, recorded := range s.Actions {
		action := recorded.Clone()
		s.Actions[i] = action
		isTyped := action.Kind == session.ActionFill || action.Kind == session.ActionAccept
		if secret := w.lookupSecret(action.Value); secret != nil && (action.Secret || isTyped && !secret.isGlobal && !w.isPublicInput(action.Value)) {
			action.Value = secret.placeholder
		}
		for _, text := range action.ListStrings() {
			*text = w.replace(*text)
		}
		isListed := slices.ContainsFunc(result.TypedValues, func(v TypedValue) bool { return v.Value == action.Value })
		if isTyped && action.Value == recorded.Value && !isBlank(action.Value) && !isListed {
			result.TypedValues = append(result.TypedValues, TypedValue{Field: action.Target.Title(), Value: action.Value})
		}
		for j := range action.Files {
			w.rewriteUpload(&action.Files[j].Content)
		}
		if !keepScreenshots && action.Screenshot.Size > 0 {
			action.Screenshot = session.Body{}
			result.ExcludedScreenshots++
		}
	}
}

// isPublicInput reports whether value is also sent as an account name, as in admin/admin.
func (w *rewriter) isPublicInput(value string) bool {
	return slices.ContainsFunc(w.submissions, func(s *submission) bool {
		return slices.ContainsFunc(s.inputs, func(in input) bool { return in.value == value && isAccount(in) })
	})
}

func (w *rewriter) rewriteUpload(content *session.Body) {
	data, err := rewriteArchive(content.Data, w.replaceBytes)
	if !content.Loaded() {
		err = errors.New("an uploaded file exceeds the search limit")
	}
	if err != nil {
		w.exclusions = append(w.exclusions, Exclusion{From: session.Client, Cause: err.Error()})
		*content = session.Body{Truncated: true}
		return
	}
	content.Data, content.Size = data, int64(len(data))
}
