package ui

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/storage"
)

// listMocks returns the names of the rule files that have no recording of the same name.
func (f sessionDirectory) listMocks() (names []string) {
	entries, _ := os.ReadDir(string(f)) // listing the sessions reports the error
	for _, entry := range entries {
		name, isRuleFile := strings.CutSuffix(entry.Name(), rulesExt)
		if path, err := f.resolvePath(name, storage.Ext); isRuleFile && err == nil {
			if _, err := os.Stat(path); err != nil {
				names = append(names, name)
			}
		}
	}
	return names
}

// A ruleFile is the content of NAME.mock.yaml.
type ruleFile struct {
	*rule.File
	path   string
	text   []byte
	exists bool
}

// readRuleFile returns, for a session without a rule file, the file that only names its recording.
func (s *Server) readRuleFile(name string) (f ruleFile, err error) {
	if f.path, err = s.directory.resolvePath(name, rulesExt); err != nil {
		return f, err
	}
	f.text, err = yamlconf.ReadFile(f.path, yamlconf.MaxSize)
	if f.exists = err == nil; errors.Is(err, fs.ErrNotExist) {
		f.text = []byte("recording: " + strconv.Quote(name+storage.Ext) + "\nrules:\n")
		_, err = os.Stat(strings.TrimSuffix(f.path, rulesExt) + storage.Ext)
	}
	if err == nil {
		f.File, err = rule.Parse(f.path, f.text)
	}
	return f, err
}

// editRuleFile replaces a rule file by the result of edit, and reloads its mock. On an error, the
// file is unchanged.
func (s *Server) editRuleFile(name string, edit func(ruleFile) ([]byte, error)) (noContent, error) {
	s.editMutex.Lock()
	defer s.editMutex.Unlock()
	f, err := s.readRuleFile(name)
	if err != nil {
		return noContent{}, err
	}
	text, err := edit(f)
	if err != nil {
		return noContent{}, err
	}
	if err := atomicfile.WriteBytes(f.path, atomicfile.Rules, text); err != nil {
		return noContent{}, err
	}
	if run := s.findMockRun(name); run != nil {
		if err := run.Reload(); err != nil {
			restoreErr := atomicfile.WriteBytes(f.path, atomicfile.Rules, f.text)
			_ = run.Reload() // the page shows an error that the restored file still has
			return noContent{}, errors.Join(err, restoreErr)
		}
	}
	return noContent{}, nil
}

func (s *Server) validateRules(sockets map[string]rule.Socket, rules []rule.Rule) error {
	return mock.Validate(&rule.File{Sockets: sockets, Rules: rules}, mock.Options{Dir: string(s.directory), Binder: s.options.Binder})
}

type createMockCall struct {
	sessionRef
	OpenAPI string `json:"openapi"` // the text of a document, or empty
}

func (s *Server) createMock(_ context.Context, in createMockCall) (noContent, error) {
	path, err := s.directory.resolvePath(in.Session, rulesExt)
	if err != nil {
		return noContent{}, err
	}
	var rules []rule.Rule
	if in.OpenAPI != "" {
		if rules, err = mock.RulesFromOpenAPI([]byte(in.OpenAPI)); err != nil {
			return noContent{}, err
		}
	}
	text, err := rule.Format(path, nil, rules)
	if err = errors.Join(err, s.validateRules(nil, rules)); err != nil {
		return noContent{}, err
	}
	if _, statErr := os.Stat(strings.TrimSuffix(path, rulesExt) + storage.Ext); statErr != nil {
		if err = atomicfile.Create(path, atomicfile.Rules, text); !errors.Is(err, fs.ErrExist) {
			return noContent{}, err
		}
	}
	return noContent{}, fmt.Errorf("a mock or session named %s exists; choose another name", in.Session)
}

func (s *Server) deleteMock(_ context.Context, in sessionRef) (noContent, error) {
	path, err := s.directory.resolvePath(in.Session, rulesExt)
	if err != nil {
		return noContent{}, err
	}
	if s.findMockRun(in.Session) != nil {
		return noContent{}, fmt.Errorf("the mock %s is running; stop it first", in.Session)
	}
	return noContent{}, os.Remove(path)
}

// A ruleRef identifies a rule by its index and, to detect a concurrent edit, its YAML.
type ruleRef struct {
	sessionRef
	Index    int    `json:"index"`
	Original string `json:"original"`
}

func (ref ruleRef) check(f ruleFile) error {
	if ref.Index >= 0 && ref.Index < len(f.Rules) {
		if yaml, err := rule.Marshal(f.Rules[ref.Index]); err != nil || string(yaml) == ref.Original {
			return err
		}
	}
	return fmt.Errorf("%s has changed since this rule was read; open the rule again", f.path)
}

type saveRuleCall struct {
	ruleRef // without Original for a new rule, which goes first
	draft
}

// minimumCalls matches a state condition that is false for the first request of a key.
var minimumCalls = regexp.MustCompile(`^state\.calls\s*(?:>\s*[1-9]\d*|[>=]=\s*(?:[2-9]|[1-9]\d+))$`)

func (s *Server) saveRule(_ context.Context, in saveRuleCall) (noContent, error) {
	edited, err := in.buildRules()
	if err != nil {
		return noContent{}, err
	}
	return s.editRuleFile(in.Session, func(f ruleFile) ([]byte, error) {
		for i := range edited {
			edited[i].Pos = rule.Pos{}
		}
		if err := s.validateRules(f.Sockets, edited); err != nil && in.Form != nil {
			return nil, errors.New(formLabels.Replace(err.Error()))
		} else if err != nil {
			return nil, err
		}
		start, end, last := 0, 0, &edited[len(edited)-1]
		if in.Original != "" {
			if err := in.check(f); err != nil {
				return nil, err
			}
			start, end, last.Pos = in.Index, in.Index+1, f.Rules[in.Index].Pos
		}
		rules := slices.Replace(f.Rules, start, end, edited...)
		if state := last.State; state != nil && minimumCalls.MatchString(state.When) &&
			!slices.ContainsFunc(rules, func(r rule.Rule) bool { return r.State != nil && r.State != state && r.State.Key == state.Key }) {
			return nil, fmt.Errorf("%q is never true: state.calls counts responses, and no other rule has this key; use “Succeeds on request” instead", state.When)
		}
		if last.ID != "" && len(slices.DeleteFunc(slices.Clone(rules), func(r rule.Rule) bool { return r.ID != last.ID })) > 1 {
			return nil, fmt.Errorf("duplicate rule id %q", last.ID)
		}
		return rule.Format(f.path, f.text, rules)
	})
}

func (s *Server) removeRule(_ context.Context, in ruleRef) (noContent, error) {
	return s.editRuleFile(in.Session, func(f ruleFile) ([]byte, error) {
		if err := in.check(f); err != nil {
			return nil, err
		}
		return rule.Format(f.path, f.text, slices.Delete(f.Rules, in.Index, in.Index+1))
	})
}

type moveRuleCall struct {
	ruleRef
	To int `json:"to"` // the new index
}

func (s *Server) moveRule(_ context.Context, in moveRuleCall) (noContent, error) {
	return s.editRuleFile(in.Session, func(f ruleFile) ([]byte, error) {
		if err := in.check(f); err != nil {
			return nil, err
		}
		moved := f.Rules[in.Index]
		rules := slices.Delete(f.Rules, in.Index, in.Index+1)
		return rule.Format(f.path, f.text, slices.Insert(rules, max(0, min(in.To, len(rules))), moved))
	})
}

type saveSocketCall struct {
	sessionRef
	Name   string       `json:"name"`
	Socket *rule.Socket `json:"socket,omitempty"` // nil to delete it
}

func (s *Server) saveSocket(_ context.Context, in saveSocketCall) (noContent, error) {
	if s.findMockRun(in.Session) != nil {
		return noContent{}, errors.New("sockets open when the mock starts; stop it first")
	}
	if in.Name == "" {
		return noContent{}, errors.New("the socket requires a name, such as host")
	}
	return s.editRuleFile(in.Session, func(f ruleFile) ([]byte, error) {
		document, err := yamlconf.Parse(f.path, f.text)
		if err != nil {
			return nil, err
		}
		if root := document.Root; root == nil || root.Kind != yamlconf.Mapping || root.Field("rules") == nil {
			document.Root = &yamlconf.Node{Kind: yamlconf.Mapping}
			document.Root.Add("rules", &yamlconf.Node{Kind: yamlconf.Sequence, Children: root.Items()})
		}
		sockets := document.Root.Ensure("sockets", yamlconf.Mapping)
		if in.Socket == nil {
			sockets.DeleteFunc(func(n *yamlconf.Node) bool { return n.Key == in.Name })
		} else {
			sockets.Put(in.Name, yamlconf.Encoder{}.Encode(*in.Socket))
		}
		text := document.Bytes()
		edited, err := rule.Parse(f.path, text)
		if err != nil {
			return nil, err
		}
		return text, s.validateRules(edited.Sockets, edited.Rules)
	})
}
