package mock

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding"

	"github.com/reprise/reprise/codecs"
	jsoncodec "github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
)

// defaultExpiry is the lifetime of state whose rule has no expire key.
const defaultExpiry = time.Hour

// A compiledRule is a rule prepared for matching. The fields that every request reads come first,
// to share cache lines.
type compiledRule struct {
	matcher          *match.Matcher
	hits             *atomic.Int64
	constantResponse *serve.Response // the response, if it is constant
	isStatic         bool            // the response is constant and the rule has no side effect
	responseStorage  serve.Response  // the storage of constantResponse
	label            string

	rule.Rule
	priority       int
	lets           []assignment
	stateClause    *stateClause
	message        messageTemplate
	forward        textTemplate
	forwardHeaders []fieldTemplate
	requestCharset encoding.Encoding // nil for UTF-8
	callbacks      []callback
	loadError      error // if not nil, every matching request fails with it

	declaredID                     string
	isGeneratedID, trusted, loaded bool
	files                          map[string][]byte
}

type assignment struct {
	name  string
	slot  lang.Slot
	value *lang.Template
}

// A ruleCompiler compiles one rule.
type ruleCompiler struct {
	*compiledRule
	server *Server
	ctx    *codecs.Context
	edit   *ruleEdit
	scope  *lang.Scope
	socket *socket
}

var variableName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

func (s *Server) compileRule(c *compiledRule, ctx *codecs.Context, e *ruleEdit) (err error) {
	k := &ruleCompiler{compiledRule: c, server: s, ctx: ctx, edit: e, scope: lang.NewScope(), socket: s.sockets[c.Request.Socket]}
	if c.label, c.priority = c.Label(), rule.DefaultPriority; c.Priority != nil {
		c.priority = *c.Priority
	}
	if k.socket == nil && c.Request.Socket != "" && s.options.Redis == "" {
		return fmt.Errorf("unknown socket %q: declare it under sockets", c.Request.Socket)
	}
	if c.Unsupported != "" {
		return errors.New(c.Unsupported)
	}
	k.scope.Func("embed", 1, 1, embedJSON)
	if k.scope.Func("select", 2, 2, selectValue); !c.trusted {
		hideEnvironment(k.scope)
	}
	if strings.Contains(c.Request.When, "state.") {
		return errors.New("when: state variables are not available here; move the condition to state.when")
	}
	if c.matcher, err = match.Compile(&c.Request, ctx, k.scope); err != nil {
		return fmt.Errorf("request: %w", err)
	}
	if c.lets, err = k.compileAssignments("", c.Let); err != nil {
		return fmt.Errorf("let: %w", err)
	}
	if c.stateClause, err = k.compileState(); err != nil {
		return fmt.Errorf("state: %w", err)
	}
	if err := k.compileResponse(); err != nil {
		return fmt.Errorf("response: %w", err)
	}
	for _, each := range c.Callback {
		call, err := k.compileCallback(each)
		if err != nil {
			return fmt.Errorf("callback: %w", err)
		}
		c.callbacks = append(c.callbacks, call)
	}
	r := &c.Response
	c.isStatic = c.constantResponse != nil && c.lets == nil && c.stateClause == nil && c.callbacks == nil && r.Delay == rule.Delay{} && r.Fault == "" && r.Forward == "" && r.Dribble == nil
	return nil
}

func hideEnvironment(scope *lang.Scope) {
	scope.Func("env", 1, 2, func(*lang.Env, []lang.Value) (lang.Value, error) {
		return nil, errors.New("rules from the admin API cannot read the environment")
	})
}

// embedJSON implements embed(text): text if it is valid JSON, and otherwise its JSON string
// literal.
func embedJSON(_ *lang.Env, args []lang.Value) (lang.Value, error) {
	if text := lang.Text(args[0]); !json.Valid([]byte(text)) {
		return string(rule.Quote(text)), nil
	}
	return args[0], nil
}

// selectValue implements select(codec, xpath): a value of the request body, decoded with codec. A
// JSON object or array is returned as JSON text.
func selectValue(env *lang.Env, args []lang.Value) (lang.Value, error) {
	in, codec := env.Host.(*match.Input), lang.Text(args[0])
	path, err := match.CompileSelector(codec, lang.Text(args[1]), nil)
	d := in.Document(codec)
	if err != nil || d == nil {
		return nil, err
	}
	subject := match.NewSubject(in.Context, d)
	if found := path.Select(subject); codec == "json" && len(found) > 0 && (len(found[0].Node.Children) > 0 || found[0].Node.Attr("type") != "") {
		return string(jsoncodec.Append(nil, found[0].Node)), nil
	}
	if text, ok := path.First(subject); ok {
		return text, nil
	}
	return nil, nil
}

func (k *ruleCompiler) compileAssignments(prefix string, fields rule.Fields) (all []assignment, err error) {
	for _, f := range fields {
		if !variableName.MatchString(f.Name) || prefix != "" && (f.Name == "calls" || f.Name == "age") {
			return nil, fmt.Errorf("invalid variable name %q: expected letters, digits and _, and not calls or age in state", f.Name)
		}
		a := assignment{name: f.Name}
		if a.value, err = k.scope.Template(f.Value); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		a.slot = k.scope.Var(prefix + f.Name)
		all = append(all, a)
	}
	return all, nil
}

func (k *ruleCompiler) compileResponse() (err error) {
	r := &k.Response
	if status := cmp.Or(r.Status, http.StatusOK); status < 200 || status > 999 {
		return fmt.Errorf("invalid status %d: expected 200 to 999", status)
	}
	if err := r.Fault.Validate(); err != nil {
		return err
	}
	if r.Forward != "" {
		if err := k.compileForward(); err != nil {
			return fmt.Errorf("forward: %w", err)
		}
	}
	if r.Dribble != nil && r.Dribble.Chunks < 1 {
		return fmt.Errorf("dribble: invalid chunks %d: expected at least 1", r.Dribble.Chunks)
	}
	k.message, err = k.compileMessage(r.Headers, r.Trailers, &r.Content)
	if name := cmp.Or(k.Request.Charset, k.message.charset); err == nil && name != "" && !strings.EqualFold(name, "utf-8") {
		k.requestCharset, err = match.LookUpCharset(name)
	}
	if errors.Is(err, fs.ErrNotExist) && k.Stub != "" { // WireMock also loads a stub whose body file is missing
		k.loadError = err
		k.server.logf("%v", k.Pos.Wrap(err))
		return nil
	}
	if err == nil && k.message.isConstant() {
		w := newWorker(k.ctx)
		w.input.Reset(&codecs.Entity{Target: k.Request.Path}, match.Endpoints{})
		if err = k.renderResponse(w); err == nil {
			k.responseStorage = w.response
			k.constantResponse, k.message = k.responseStorage.Prepare(), messageTemplate{}
		}
	}
	return err
}

func (k *ruleCompiler) compileForward() (err error) {
	r := &k.Response
	// Only a stub's URL is a template, so that no native rule allows a request to choose its server.
	if k.forward, err = k.compileText(r.Forward, &rule.Content{Template: &r.Handlebars, Handlebars: r.Handlebars}, false); err == nil && k.forward.evaluate == nil {
		_, err = netio.ParseHTTPURL(r.Forward)
	}
	if err == nil {
		k.forwardHeaders, err = k.compileFields(convertFields(r.ForwardHeaders), &r.Content)
	}
	return err
}

// renderResponse renders the rule's response into w.response.
func (c *compiledRule) renderResponse(w *worker) error {
	w.response.Status, w.response.Reason = cmp.Or(c.Response.Status, http.StatusOK), c.Response.Reason
	return c.message.render(w, &w.response)
}

// readRuleFile returns a file that the rule references, from the edit if another instance included
// it.
func (k *ruleCompiler) readRuleFile(name string) (data []byte, err error) {
	data, ok := k.edit.Files[name]
	if !ok {
		if data, err = k.server.readFile(name); err != nil {
			return nil, err
		}
	}
	for _, files := range []*map[string][]byte{&k.edit.Files, &k.files} {
		if *files == nil {
			*files = map[string][]byte{}
		}
		(*files)[name] = data
	}
	return data, nil
}
