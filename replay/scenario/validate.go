package scenario

import (
	"cmp"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/internal/suggest"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/filter"
)

// checkShape reports the errors that can be found without the recording.
func (d *Definition) checkShape(hasSession bool) error {
	if d.Recording == "" && !hasSession && len(d.Steps) == 0 && (d.Load == nil || len(d.Load.Scenarios) == 0) {
		return d.Pos.Errorf("the scenario has nothing to run; set recording, or add steps")
	}
	origins := slices.Clone(d.Include)
	for old, live := range d.Targets {
		origins = append(origins, old, live)
	}
	for _, origin := range origins {
		if _, err := filter.ParseOrigin(origin); err != nil {
			return d.Pos.Wrap(err)
		}
	}
	if name := d.IDHeader(); name != "" && !httpguts.ValidHeaderFieldName(name) {
		return d.Pos.Errorf("invalid correlationHeader %q: expected a header name, or off", name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Data)) {
		if err := d.Data[name].check(name); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Receivers)) {
		if err := d.Receivers[name].check(name); err != nil {
			return err
		}
	}
	for _, st := range d.Changes {
		if st.Exchange == 0 && st.Name == "" && st.Group == "" || st.Steps != nil || st.Request != nil || st.Message != nil || st.Until != "" {
			return st.Pos.Errorf("a change selects existing steps by exchange, name or group; add new steps under steps")
		}
	}
	for st := range withMembers(d.Steps) {
		if err := st.checkShape(); err != nil {
			return err
		}
	}
	return d.Load.check()
}

// countTrue returns the number of true conditions.
func countTrue(conditions ...bool) (n int) {
	for _, condition := range conditions {
		if condition {
			n++
		}
	}
	return n
}

func (st *Step) checkShape() error {
	onStream := st.Message != nil || st.Until != ""
	switch {
	case st.Steps != nil && !st.IsGroup():
		return st.KeyPos("steps").Errorf("steps inside a step need a name; add group: NAME")
	case countTrue(st.IsGroup(), st.Exchange != 0, st.Resources != nil, st.Request != nil, st.Stream != "") != 1:
		return st.Pos.Errorf("a step has exactly one of exchange, static, request, stream and group")
	case countTrue(st.Send != 0, st.Receive != 0, st.Message != nil, st.Until != "") > 1:
		return st.Pos.Errorf("a step has at most one of send, receive, message and until")
	case (st.Send != 0 || st.Receive != 0) && st.Exchange == 0:
		return st.Pos.Errorf("send and receive refer to messages of an exchange; add exchange: N")
	case onStream && st.Exchange == 0 && st.Stream == "", !onStream && st.Stream != "":
		return st.Pos.Errorf("message and until need stream: NAME or exchange: N, and stream needs message or until")
	case st.IsGroup() && (st.Let != nil || st.Set != nil || st.Remove != nil || st.Extract != nil || st.Await != nil):
		return st.Pos.Errorf("let, set, remove, extract and await belong to a step, not to its group")
	case st.IsReceive() && (st.Set != nil || st.Remove != nil || st.Await != nil):
		return st.Pos.Errorf("a step that receives a message cannot have set, remove or await")
	case st.Request != nil && st.Request.URL == "":
		return st.Request.Pos.Errorf("a request needs a url")
	}
	if _, written := st.keys["repeat"]; written && st.Repeat == 0 {
		return st.KeyPos("repeat").Errorf("repeat must be at least 1; to exclude the step, write skip: true")
	}
	if i := slices.IndexFunc(st.Steps, (*Step).IsGroup); i >= 0 {
		return st.Steps[i].Pos.Errorf("groups cannot be nested; move this one after its parent")
	}
	return nil
}

func (r *Receiver) check(name string) error {
	c := r.Correlator
	byPath := c.Request != "" || c.Reply != ""
	switch {
	case countTrue(r.HTTP != "", r.WebSocket != "", r.TCP != "", r.Listen != "") != 1:
		return r.Pos.Errorf("receiver %s needs exactly one of http, websocket, tcp and listen", name)
	case r.WebSocket != "" && !strings.HasPrefix(r.WebSocket, "ws://") && !strings.HasPrefix(r.WebSocket, "wss://"):
		return r.Pos.Errorf("receiver %s: expected a websocket URL that starts with ws:// or wss://", name)
	case countTrue(c.Header != nil, c.Prefix != nil, byPath) > 1 || byPath && (c.Request == "" || c.Reply == ""):
		return r.Pos.Errorf("receiver %s: a correlator has a header, or a prefix, or both a request and a reply path", name)
	case r.HTTP == "" && c.Prefix == nil && !byPath && c.Custom == nil:
		return r.Pos.Errorf("receiver %s receives messages, which have no headers; add correlator: prefix, or {request: PATH, reply: PATH}", name)
	}
	_, err := r.NewCorrelator()
	if address := cmp.Or(r.HTTP, r.TCP, r.Listen); address != "" {
		if _, _, parseErr := net.SplitHostPort(address); parseErr != nil || strings.Contains(address, "/") {
			return r.Pos.Errorf("receiver %s: invalid address %q: expected host:port, such as 127.0.0.1:9000", name, address)
		}
	}
	if _, parseErr := wire.ParseFraming(r.Framing); cmp.Or(err, parseErr) != nil {
		return r.Pos.Errorf("receiver %s: %w", name, cmp.Or(err, parseErr))
	}
	return nil
}

func (l *LoadPlan) check() error {
	if l == nil {
		return nil
	}
	if l.Static = strings.ToLower(l.Static); !slices.Contains([]string{"", "recorded", "skip", "browser"}, l.Static) {
		return l.Pos.Errorf("invalid static %q: expected recorded, skip or browser", l.Static)
	} else if l.Static == "recorded" {
		l.Static = ""
	}
	byUsers := slices.ContainsFunc(l.Stages, func(s Stage) bool { return s.Users > 0 })
	if i := slices.IndexFunc(l.Stages, func(s Stage) bool { return s.Rate > 0 }); i >= 0 && byUsers {
		return l.Stages[i].Pos.Errorf("stages ramp either users or rate; use the same key in every stage")
	}
	return nil
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

func checkName(pos Pos, name string) error {
	switch {
	case !identifier.MatchString(name):
		return pos.Errorf("invalid variable name %q: expected letters, digits and underscores", name)
	case name == userVar || name == iterationVar:
		return pos.Errorf("the variable %s is reserved for the number of the current %[1]s; choose another name", name)
	}
	return nil
}

// describeUnknown returns the error message for a name that is not a key of known.
func describeUnknown[T any](what, name string, known map[string]T) string {
	if near := suggest.Nearest(name, maps.Keys(known)); near != "" {
		return "no " + what + " is named " + name + "; did you mean " + near + "?"
	}
	return "no " + what + " is named " + name + "; define it under " + what + "s at the top of the file"
}
