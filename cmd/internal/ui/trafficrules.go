package ui

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/reprise/reprise/cmd/internal/browser"
	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/mock/live"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
)

// trafficRulesFile stores the rules of a directory. It is YAML, under a name that is not taken for a
// scenario. Its rules are off until they are applied, so that no recording is edited unnoticed.
const trafficRulesFile = "traffic.rules"

const noTrafficRules = "rules: []\n"

// workbenchInterceptor applies the rules to all but the workbench's own requests, which a breakpoint
// would deadlock, and the browser's background requests.
type workbenchInterceptor struct{ server *Server }

func (i workbenchInterceptor) Intercept(x *session.Exchange, addNote func(string)) proxy.Interception {
	if rules := i.server.trafficRules; rules.CountRules() > 0 && !i.server.isWorkbenchRequest(x) && !browser.IsBackgroundRequest(x) {
		return rules.Intercept(x, addNote)
	}
	return nil
}

func (s *Server) getTrafficRulesPath() string { return filepath.Join(s.options.Dir, trafficRulesFile) }

func (s *Server) readTrafficRules(context.Context, noContent) (text, error) {
	src, err := yamlconf.ReadFile(s.getTrafficRulesPath(), yamlconf.MaxSize)
	if errors.Is(err, fs.ErrNotExist) || string(src) == noTrafficRules {
		return text{}, nil
	}
	return text{string(src)}, err
}

// applyTrafficRules saves valid rules and puts them into effect.
func (s *Server) applyTrafficRules(_ context.Context, in text) (noContent, error) {
	s.editMutex.Lock()
	defer s.editMutex.Unlock()
	path, src := s.getTrafficRulesPath(), []byte(in.Text)
	if strings.TrimSpace(in.Text) == "" {
		src = []byte(noTrafficRules)
	}
	if err := live.NewInterceptor(s.options.Binder).SetRules(path, src); err != nil {
		return noContent{}, err
	}
	if err := atomicfile.WriteBytes(path, atomicfile.Rules, src); err != nil {
		return noContent{}, err
	}
	return noContent{}, s.trafficRules.SetRules(path, src)
}

// disableTrafficRules turns the rules off, and releases everything that is held, unchanged.
func (s *Server) disableTrafficRules(context.Context, noContent) (noContent, error) {
	err := s.trafficRules.SetRules(trafficRulesFile, []byte(noTrafficRules))
	s.trafficRules.ReleaseAll()
	return noContent{}, err
}

// A heldEdit contains the editable parts of a request, response or message.
type heldEdit struct {
	ID     int    `json:"id"`
	Method string `json:"method"`
	URL    string `json:"url"`
	Status int    `json:"status"`
	Header string `json:"header"` // one field per line
	Body   string `json:"body"`
}

type heldEntity struct {
	heldEdit
	Rule           string `json:"rule"`
	Phase          string `json:"phase"`
	From           string `json:"from"`
	Codec          string `json:"codec"`
	IsBodyEditable bool   `json:"isBodyEditable"`
}

type heldQuery struct {
	After int `json:"after"` // the last ID that the page already has
}

type heldList struct {
	RuleCount int          `json:"ruleCount"`
	IDs       []int        `json:"ids"` // of everything that is held
	Added     []heldEntity `json:"added"`
}

func (s *Server) listHeld(_ context.Context, in heldQuery) (heldList, error) {
	list := heldList{RuleCount: s.trafficRules.CountRules()}
	for _, held := range s.trafficRules.ListHeld() {
		list.IDs = append(list.IDs, held.ID)
		if held.ID > in.After {
			list.Added = append(list.Added, heldEntity{
				heldEdit: heldEdit{ID: held.ID, Method: held.Method, URL: held.URL, Status: held.Status, Header: formatHeaderLines(held.Header), Body: held.Body},
				Rule:     held.Rule, Phase: string(held.Phase), From: string(held.From), Codec: held.Codec, IsBodyEditable: held.IsBodyEditable,
			})
		}
	}
	return list, nil
}

func formatHeaderLines(header session.Header) string {
	lines := make([]string, len(header))
	for i, f := range header {
		lines[i] = f.Name + ": " + f.Value
	}
	return strings.Join(lines, "\n")
}

type releaseCall struct {
	heldEdit
	// A text area changes line breaks and JSON changes invalid UTF-8, so the page specifies what was edited.
	IsHeaderEdited bool `json:"isHeaderEdited"`
	IsBodyEdited   bool `json:"isBodyEdited"`
}

func (s *Server) releaseHeld(_ context.Context, in releaseCall) (noContent, error) {
	header, err := parseHeader(in.Header)
	if err != nil {
		return noContent{}, err
	}
	return noContent{}, s.trafficRules.Release(in.ID, func(e *live.Editable) {
		e.Method, e.URL, e.Status = strings.TrimSpace(in.Method), strings.TrimSpace(in.URL), in.Status
		if in.IsHeaderEdited {
			e.Header = header
		}
		if in.IsBodyEdited {
			e.Body = in.Body
		}
	})
}

type heldRef struct {
	ID int `json:"id"`
}

func (s *Server) abortHeld(_ context.Context, in heldRef) (noContent, error) {
	return noContent{}, s.trafficRules.Abort(in.ID)
}
