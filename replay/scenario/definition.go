package scenario

import (
	"iter"
	"path/filepath"
	"strings"

	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/session"
)

// Version is the version of the file format.
const Version = 1

// A Definition is the content of a scenario file: the steps of one iteration of one
// virtual user, and the settings of a load test.
type Definition struct {
	Pos Pos
	// Version is the version of the file format: 1.
	Version int `yaml:"version"`
	// Name is the title of reports. The default is the file name.
	Name string `yaml:"name"`
	// Tags select the scenario in a suite.
	Tags []string `yaml:"tags"`
	// Recording is the session file, relative to the scenario.
	Recording string `yaml:"recording"`
	// Correlate is false if the steps list every correlation. Otherwise the automatic ones are added.
	Correlate *bool `yaml:"correlate"`
	// Disabled lists variables whose uses are sent as recorded.
	Disabled []string `yaml:"disabled"`
	// Include names origins to replay besides the application's own, if steps is omitted.
	Include []string `yaml:"include"`
	// Targets maps recorded origins to live origins.
	Targets map[string]string `yaml:"targets"`
	// CorrelationHeader is the header that carries a new UUID in each request. The default is X-Correlation-ID; "off" sends none.
	CorrelationHeader *string `yaml:"correlationHeader"`
	// Think is the think time before each step that has none of its own.
	Think *Think `yaml:"think"`
	// Headers are templates that are set on every request.
	Headers Pairs `yaml:"headers"`
	// SigV4 signs requests with AWS Signature Version 4.
	SigV4 *SigV4 `yaml:"sigv4"`
	// Vars are templates that are rendered once for each virtual user, in order.
	Vars Pairs `yaml:"vars"`
	// Data are tables, whose current row is read as name.column.
	Data map[string]*Data `yaml:"data"`
	// Receivers accept asynchronous replies.
	Receivers map[string]*Receiver `yaml:"receivers"`
	// Rules are assertions that steps use by name.
	Rules map[string]*Rule `yaml:"rules"`
	// Ignore lists paths that validation ignores in every step.
	Ignore []string `yaml:"ignore"`
	// Digest contains the credentials for HTTP Digest authentication, which a recording does not contain.
	Digest *Digest `yaml:"digest"`
	// Setup is a scenario or recording that runs once before the test. All steps may read its variables.
	Setup string `yaml:"setup"`
	// Login is a scenario or recording that each virtual user runs before its first iteration, and when its session is lost.
	Login string `yaml:"login"`
	// Logout is a scenario or recording that each virtual user runs after its last iteration.
	Logout string `yaml:"logout"`
	// Teardown is a scenario or recording that runs once after the test.
	Teardown string `yaml:"teardown"`
	// SessionLifetime is the age of a login at which it is repeated before the next iteration.
	SessionLifetime Duration `yaml:"sessionLifetime"`
	// Pacing is the minimum time between the starts of two iterations of one virtual user, such as 30s or 20s..40s.
	Pacing *Think `yaml:"pacing"`
	// Load contains the settings of a load test.
	Load *LoadPlan `yaml:"load"`
	// Steps run in order. If omitted, the entire recording is replayed.
	Steps []*Step `yaml:"steps"`
	// Changes are merged into the steps that name the same exchange or message.
	Changes []*Step `yaml:"changes"`
	// Actions are what a browser replay performs, in order. If omitted, they are the recorded ones.
	Actions []*BrowserAction `yaml:"actions"`
	// Lock identifies the recording. It is written by 'reprise script' and 'reprise update'.
	Lock *Lock `yaml:"lock"`

	File string // the path that it was read from, or ""

	inherited *inheritance // nil unless it is the setup, login, logout or teardown of another scenario

	analysis *correlator.Analysis // from calibration; nil to analyze the recording
}

// A Step sends a request or message, receives a message, or groups other steps.
type Step struct {
	Pos Pos
	// Name is shown in reports. The default is the recorded name.
	Name string `yaml:"name"`
	// Group names a transaction, which consists of Steps.
	Group string `yaml:"group"`
	// Exchange is the number of a recorded exchange. Alone, it sends the request or opens the stream.
	Exchange int `yaml:"exchange"`
	// Send is the number of a client message of the exchange.
	Send int `yaml:"send"`
	// Receive is the number of a server message of the exchange.
	Receive int `yaml:"receive"`
	// Resources lists exchanges that fetch static resources. Each becomes one step.
	Resources []int `yaml:"static"`
	// Request is a request that is not in the recording.
	Request *Request `yaml:"request"`
	// Stream names the earlier step that opened the stream for Message or Until.
	Stream string `yaml:"stream"`
	// Message is the template of a message that is not in the recording.
	Message *string `yaml:"message"`
	// Until waits for the next message of the stream for which this expression is true.
	Until string `yaml:"until"`

	// Skip excludes the step.
	Skip bool `yaml:"skip"`
	// Phase is login if this step and all earlier ones run once per virtual user, or logout if this step and all later ones do.
	Phase Phase `yaml:"phase"`
	// If is an expression that must be true for the step to run.
	If string `yaml:"if"`
	// Repeat is the number of times that the step runs; with While, the maximum number.
	Repeat int `yaml:"repeat"`
	// While repeats the step as long as this expression is true.
	While string `yaml:"while"`
	// Think is the think time before the step.
	Think *Think `yaml:"think"`
	// Timeout limits the wait for the response or message.
	Timeout Duration `yaml:"timeout"`

	// Let sets variables to templates, before the step is sent.
	Let Pairs `yaml:"let"`
	// Set maps paths of the request or message to templates.
	Set Pairs `yaml:"set"`
	// Propagate is false if a typed value that Set replaces is not also replaced in other steps.
	Propagate *bool `yaml:"propagate"`
	// Remove lists paths to delete from the request or message.
	Remove []string `yaml:"remove"`
	// Constant lists paths whose values are sent as recorded, even if an equal value of a response has changed.
	Constant []string `yaml:"constant"`
	// Merge maps a path of the body to a variable with the live document. The recorded change to that document is applied to it.
	Merge Pairs `yaml:"merge"`
	// Extract sets variables from paths of the response or message.
	Extract Extracts `yaml:"extract"`
	// Rules are assertions on the response or message, in order.
	Rules []*Rule `yaml:"rules"`
	// Await waits for the step's asynchronous reply on a receiver.
	Await *Await `yaml:"await"`
	// Verdict is false if the response or message is not compared with the recording.
	Verdict *bool `yaml:"verdict"`
	// Ignore lists paths that validation ignores.
	Ignore []string `yaml:"ignore"`
	// Statuses are accepted besides the recorded status.
	Statuses []int `yaml:"status"`
	// Steps are the members of a Group.
	Steps []*Step `yaml:"steps"`

	// Set by Bind.
	RecordedExchange *session.Exchange // for a manual step, it has a negative ID and no Response
	RecordedMessage  *session.Message  // nil for a request and for Until; a manual one has no Seq
	Static           bool              // an image, script, style or font
	Probes           Extracts          // extractors that only guards read
	Guards           []Guard

	keys map[string]Pos // the position of each key, by its name in lower case
}

// A Request is a request that is not in the recording. "POST https://shop.test/orders" is shorthand for its method and URL.
type Request struct {
	Pos Pos
	// Method is GET by default, or POST if there is a body.
	Method string `yaml:"method"`
	// URL is a template. Without an origin, it uses the main origin; ws, wss, tcp and tls open a stream.
	URL string `yaml:"url"`
	// Headers are templates.
	Headers Pairs `yaml:"headers"`
	// Body is a template, whose values are escaped for JSON, XML or a form.
	Body *string `yaml:"body"`
	// Framing splits a TCP stream into messages, as in length:4 or delimiter:\n.
	Framing string `yaml:"framing"`
}

// A Pair is a name or path with its template or expression.
type Pair struct {
	Pos        Pos
	Key, Value string
	Evidence   string // the reason for it, written as a comment in the file

	implied bool // Bind derived it from another key
}

// Pairs are a mapping that keeps its order.
type Pairs []Pair

// An Extract is an extractor: it sets a variable from a response or message. A path, or a list of paths, is shorthand for it.
type Extract struct {
	Pos  Pos
	Name string
	// Paths are tried in order.
	Paths []string `yaml:"from"`
	// Optional keeps the recorded values in the locations that use the variable if no path matches.
	Optional bool `yaml:"optional"`
	// Where maps paths from a row to templates for the text that the row must have there.
	Where Pairs `yaml:"where"`
	// Value is the path from a row to the value. With it, from is the path of a list's rows.
	Value string `yaml:"value"`
	// Newest is set for a row that the flow creates. It says which of equal rows is the newest: highest, first, last or unknown.
	Newest string `yaml:"newest"`
	// Excluding names a variable with the list's values before the row was created.
	Excluding string `yaml:"excluding"`
	// RecordedRow is the row's number in the recorded response. A live row with the same value is the same record.
	RecordedRow int `yaml:"recordedRow"`
	// AnyRow allows a write with this value although it is not that of the recorded row's counterpart.
	AnyRow   bool `yaml:"anyRow"`
	Evidence string

	implied bool // Bind added it for a guard, so it is not written out
}

// Extracts are a mapping from variables, which keeps its order.
type Extracts []Extract

// A Rule is an assertion on a response or message. The name of one of the scenario's rules is shorthand for Use.
type Rule struct {
	Pos Pos
	// Name is shown in reports.
	Name string `yaml:"name"`
	// Use names a rule of the scenario, which supplies the keys that this one omits.
	Use string `yaml:"use"`
	// If is an expression that must be true for the rule to apply.
	If string `yaml:"if"`
	// Expect is the expression that is asserted.
	Expect string `yaml:"expect"`
	// Store sets variables to expressions, if Expect is true.
	Store Pairs `yaml:"store"`
	// Otherwise is the action if Expect is false. The default is skip.
	Otherwise Action `yaml:"otherwise"`
	// Report is false if a failed assertion is not reported, and so does not fail the run.
	Report *bool `yaml:"report"`
}

// An Action is what a virtual user does after a failed assertion.
type Action string

// The actions.
const (
	Continue  Action = "continue"  // with the next rule
	Skip      Action = "skip"      // to the next iteration
	Next      Action = "next"      // to the next group of steps
	Pause     Action = "pause"     // until the operator resumes or stops the run
	Stop      Action = "stop"      // this virtual user
	Terminate Action = "terminate" // the entire test
)

// A Receiver accepts asynchronous replies over one of four transports.
type Receiver struct {
	Pos Pos
	// HTTP is an address to listen on for callbacks.
	HTTP string `yaml:"http"`
	// WebSocket is a URL to connect to.
	WebSocket string `yaml:"websocket"`
	// TCP is an address to connect to.
	TCP string `yaml:"tcp"`
	// Listen is an address to accept TCP connections on.
	Listen string `yaml:"listen"`
	// Framing splits a TCP stream into replies, as in length:4 or delimiter:\n.
	Framing string `yaml:"framing"`
	// Correlator matches replies to requests. The default uses the header X-Correlation-ID.
	Correlator Correlation `yaml:"correlator"`
}

// A Correlation selects a built-in reply correlator. The word header or prefix is shorthand for that kind with its default.
type Correlation struct {
	// Header names the header that carries a UUID in the request and in its reply.
	Header *string `yaml:"header"`
	// Prefix is the boundary up to which the bodies of a request and its reply are the same.
	Prefix *string `yaml:"prefix"`
	// Request is the path of the key in the request.
	Request string `yaml:"request"`
	// Reply is the path of the key in the reply.
	Reply string `yaml:"reply"`

	// Custom, set by a program, overrides the other fields.
	Custom correlator.Correlator
}

// Await waits for a reply. A receiver's name is shorthand for it.
type Await struct {
	Pos Pos
	// Receiver names one of the scenario's receivers.
	Receiver string `yaml:"receiver"`
	// Within is the timeout. The default is 30s.
	Within Duration `yaml:"within"`
	// Extract sets variables from the reply: a request on an HTTP receiver, else a message.
	Extract Extracts `yaml:"extract"`
	// Rules are assertions on the reply.
	Rules []*Rule `yaml:"rules"`
}

// A LoadPlan contains the defaults for a load test; the command line overrides them.
type LoadPlan struct {
	Pos Pos
	// Users is the number of concurrent virtual users.
	Users int `yaml:"users"`
	// Rate is the number of iterations started per second, regardless of their duration.
	Rate float64 `yaml:"rate"`
	// Duration is the length of the test.
	Duration Duration `yaml:"duration"`
	// Ramp is the ramp-up time of the virtual users.
	Ramp Duration `yaml:"ramp"`
	// Iterations is the total number of iterations.
	Iterations int `yaml:"iterations"`
	// Stages ramp the users or the rate from one level to the next.
	Stages []Stage `yaml:"stages"`
	// Static is skip to exclude static resources, or browser to fetch them in parallel and cache them.
	Static string `yaml:"static"`
	// Thresholds, such as p95 < 300ms, decide the exit status.
	Thresholds []string `yaml:"thresholds"`
	// Scenarios share the load by weight.
	Scenarios []Weighted `yaml:"scenarios"`
}

// A Stage ramps the load to a level.
type Stage struct {
	Pos Pos
	// Duration is the length of the stage.
	Duration Duration `yaml:"duration"`
	// Users is the number of virtual users at its end.
	Users int `yaml:"users"`
	// Rate is the number of iterations per second at its end.
	Rate float64 `yaml:"rate"`
}

// Weighted is one scenario of a mix.
type Weighted struct {
	Pos Pos
	// File is a scenario or a recording. The default is this scenario.
	File string `yaml:"file"`
	// Weight is its share, relative to the others. The default is 1.
	Weight float64 `yaml:"weight"`
}

// A Pos is a position in a scenario file: File, Line and Column. The zero Pos means none.
type Pos = yamlconf.Pos

// ResolvePath returns the path of a file that the scenario refers to.
func (d *Definition) ResolvePath(file string) string {
	if file = filepath.FromSlash(file); filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(filepath.Dir(d.File), file)
}

// IDHeader returns the header that carries the correlation ID, or "" for none.
func (d *Definition) IDHeader() string {
	switch h := d.CorrelationHeader; {
	case h == nil:
		return correlator.DefaultHeader
	case *h == "off" || *h == "false":
		return ""
	default:
		return *h
	}
}

// withMembers yields steps, each group before its members.
func withMembers(steps []*Step) iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for _, st := range steps {
			if !yield(st) {
				return
			}
			for _, member := range st.Steps {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// IsGroup reports whether the step is a group of steps.
func (st *Step) IsGroup() bool { return st.Group != "" }

// IsSend reports whether the step sends a message on a stream.
func (st *Step) IsSend() bool { return st.Send != 0 || st.Message != nil }

// IsReceive reports whether the step waits for a message.
func (st *Step) IsReceive() bool { return st.Receive != 0 || st.Until != "" }

// IsValidated reports whether the step is compared with the recording.
func (st *Step) IsValidated() bool { return st.Verdict == nil || *st.Verdict }

// KeyPos returns the position of one of the step's keys, or else that of the step.
func (st *Step) KeyPos(key string) Pos {
	if pos, ok := st.keys[strings.ToLower(key)]; ok {
		return pos
	}
	return st.Pos
}

// Reported reports whether a failure of the assertion is reported.
func (r *Rule) Reported() bool { return r.Report == nil || *r.Report }

// NewCorrelator returns the correlator that matches the receiver's replies to requests.
func (r *Receiver) NewCorrelator() (correlator.Correlator, error) {
	switch c := r.Correlator; {
	case c.Custom != nil:
		return c.Custom, nil
	case c.Prefix != nil:
		return correlator.ByPrefix(*c.Prefix), nil
	case c.Request != "" || c.Reply != "":
		return correlator.ByPath(c.Request, c.Reply)
	case c.Header != nil:
		return correlator.ByHeader(*c.Header), nil
	}
	return correlator.ByHeader(""), nil
}
