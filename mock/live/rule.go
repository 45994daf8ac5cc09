package live

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

// A Phase is the part of an exchange that an edit or a breakpoint applies to. It is also the root of
// that part's paths.
type Phase string

// The phases.
const (
	RequestPhase  Phase = "request"
	ResponsePhase Phase = "response"
	MessagePhase  Phase = "message"
)

var phases = []Phase{RequestPhase, ResponsePhase, MessagePhase}

// A definition is a rule as it is written. docs/traffic-rules.md describes the keys.
type definition struct {
	Name     string `json:"name"`
	Disabled bool   `json:"disabled"`

	Request      rule.Request  `json:"request"`
	WhenResponse string        `json:"whenResponse"`
	Message      *rule.Request `json:"message"`
	From         session.Side  `json:"from"`

	Set       rule.Fields    `json:"set"`
	Remove    []string       `json:"remove"`
	Response  *rule.Response `json:"response"`
	Forward   string         `json:"forward"`
	Delay     rule.Delay     `json:"delay"`
	Bandwidth bandwidth      `json:"bandwidth"`
	Fault     rule.Fault     `json:"fault"`
	Break     []Phase        `json:"break"`

	Pos yamlconf.Pos `json:"-"`
}

// A bandwidth is a rate in bytes per second, or 0 for no limit.
type bandwidth float64

var bandwidthPattern = regexp.MustCompile(`^([\d.]+) ?([kKmMgG]?)(B/s|[bB]it/s|[bB]ps)$`)

// UnmarshalText parses a rate such as 50kB/s or 1.5Mbit/s.
func (b *bandwidth) UnmarshalText(text []byte) error {
	parts := bandwidthPattern.FindStringSubmatch(string(text))
	var rate float64
	if parts != nil {
		rate, _ = strconv.ParseFloat(parts[1], 64) // 0 on failure
		rate *= math.Pow(1000, float64(slices.Index([]string{"", "k", "m", "g"}, strings.ToLower(parts[2]))))
		if parts[3] != "B/s" && parts[3] != "Bps" {
			rate /= 8
		}
	}
	if rate < 1 {
		return fmt.Errorf("invalid bandwidth %q: expected a rate such as 50kB/s or 1.5Mbit/s", text)
	}
	*b = bandwidth(rate)
	return nil
}

// A compiledRule is immutable.
type compiledRule struct {
	definition
	label string
	// headerMatcher is the part of matcher that can be evaluated before the body has arrived.
	headerMatcher, matcher *match.Matcher
	responseCondition      *lang.Expr     // or nil
	messageMatcher         *match.Matcher // nil unless the rule applies to WebSocket messages
	filters                map[Phase][]filter.Filter
	needsBody              map[Phase]bool
	responder              *mock.Responder // or nil
	forwardOrigin          netio.Origin
}

// parseRules returns the enabled rules of a file. Body files are read from dir.
func parseRules(binder *codecs.Binder, file string, src []byte, dir string) (rules []*compiledRule, err error) {
	definitions, err := rule.ParseList[definition](file, src)
	if err != nil {
		return nil, err
	}
	ctx := binder.NewContext()
	defer ctx.Close()
	for i, d := range definitions {
		r := &compiledRule{definition: d, label: fmt.Sprintf("rule %d", i+1)}
		if d.Name != "" {
			r.label = fmt.Sprintf("rule %q", d.Name)
		}
		if err := r.compile(ctx, dir); err != nil {
			return nil, d.Pos.Wrap(fmt.Errorf("%s: %w", r.label, err))
		}
		if !d.Disabled {
			rules = append(rules, r)
		}
	}
	return rules, nil
}

func (r *compiledRule) compile(ctx *codecs.Context, dir string) (err error) {
	r.filters, r.needsBody = map[Phase][]filter.Filter{}, map[Phase]bool{}
	scope := lang.NewScope()
	if err := r.compileConditions(ctx, scope); err != nil {
		return err
	}
	if err := r.compileFilters(scope); err != nil {
		return err
	}
	for _, phase := range r.Break {
		if !slices.Contains(phases, phase) {
			return fmt.Errorf("invalid break %q: expected request, response or message", phase)
		}
		r.needsBody[phase] = true
	}
	if r.messageMatcher == nil && (r.From != "" || r.needsBody[MessagePhase] || r.filters[MessagePhase] != nil) {
		r.messageMatcher, _ = match.Compile(new(rule.Request), ctx, scope) // the empty pattern is valid
	}
	if r.Forward != "" {
		if r.forwardOrigin, err = netio.ParseOrigin(r.Forward); err != nil {
			return fmt.Errorf("forward: %w", err)
		}
	}
	if r.Response != nil {
		if r.Response.Delay != (rule.Delay{}) || r.Response.Fault != "" || r.Response.Forward != "" || r.Response.Dribble != nil || r.Response.Trailers != nil {
			return errors.New("response takes a status, headers and a body; write delay, bandwidth, fault and forward as its sibling keys")
		}
		if r.responder, err = mock.NewResponder(ctx, r.Request, *r.Response, dir); err != nil {
			return err
		}
	}
	return r.validate()
}

func (r *compiledRule) compileConditions(ctx *codecs.Context, scope *lang.Scope) (err error) {
	full := r.Request
	headers := rule.Request{Method: full.Method, Host: full.Host, Path: full.Path, URL: full.URL, Query: full.Query, Headers: full.Headers, Cookies: full.Cookies}
	r.needsBody[RequestPhase] = !reflect.DeepEqual(full, headers)
	if r.matcher, err = match.Compile(&full, ctx, scope); err == nil {
		r.headerMatcher, err = match.Compile(&headers, ctx, scope)
	}
	if err != nil {
		return fmt.Errorf("request: %w", err)
	}
	if r.Message != nil {
		if r.messageMatcher, err = match.Compile(r.Message, ctx, scope); err != nil {
			return fmt.Errorf("message: %w", err)
		}
	}
	if r.WhenResponse != "" {
		if r.responseCondition, err = scope.Expr(match.TrimCondition(r.WhenResponse)); err != nil {
			return fmt.Errorf("whenResponse: %w", err)
		}
		r.requireBodies(r.responseCondition.Paths()...)
	}
	return nil
}

func (r *compiledRule) compileFilters(scope *lang.Scope) error {
	for _, field := range r.Set {
		value, err := scope.Template(field.Value)
		if err == nil {
			r.requireBodies(value.Paths()...)
			err = r.addFilter(field.Name, filter.Filter{Value: value})
		}
		if err != nil {
			return fmt.Errorf("set %s: %w", field.Name, err)
		}
	}
	for _, path := range r.Remove {
		if err := r.addFilter(path, filter.Filter{Remove: true}); err != nil {
			return fmt.Errorf("remove %s: %w", path, err)
		}
	}
	return nil
}

func (r *compiledRule) addFilter(path string, f filter.Filter) (err error) {
	if f.Path, err = lang.ParsePath(path); err != nil {
		return err
	}
	phase := Phase(f.Path.Root())
	if phase == "" {
		return errors.New("the path must start with request/, response/ or message/")
	}
	r.requireBodies(f.Path)
	r.filters[phase] = append(r.filters[phase], f)
	return f.Path.CheckWritable()
}

func (r *compiledRule) requireBodies(paths ...*lang.Path) {
	for _, path := range paths {
		if path.NeedsBody() {
			r.needsBody[Phase(path.Root())] = true
		}
	}
}

func (r *compiledRule) validate() error {
	hasAction := len(r.filters)+len(r.Break) > 0 || r.Response != nil || r.Forward != "" || r.Delay != rule.Delay{} || r.Bandwidth > 0 || r.Fault != ""
	switch {
	case !hasAction:
		return errors.New("it has no action; add set, remove, response, forward, delay, bandwidth, fault or break")
	case r.From != "" && r.From != session.Client && r.From != session.Server:
		return fmt.Errorf("invalid from %q: expected client or server", r.From)
	case r.Request.Socket != "":
		return errors.New("request.socket is not supported: rules apply to HTTP and WebSocket traffic")
	case r.Response != nil && r.Forward != "":
		return errors.New("response and forward exclude each other")
	case r.Forward != "" && !r.forwardOrigin.IsHTTP():
		return fmt.Errorf("invalid forward %q: expected an http or https origin", r.Forward)
	case r.messageMatcher != nil && r.Fault != "" && r.Fault != rule.Close:
		return fmt.Errorf("invalid fault %q for messages: expected close", r.Fault)
	}
	return nil
}
