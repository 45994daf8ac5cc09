package mock

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/internal/playback"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/session"
)

// A Miss describes the rule or exchange that is nearest to an unmatched request.
type Miss struct {
	Nearest string `json:"nearest,omitempty"` // a rule or a recorded exchange; empty if there is none
	Rule    string `json:"rule,omitempty"`    // the ID of that rule
	Field   string `json:"field,omitempty"`
	// Expected and Actual are omitted for a secret.
	Expected string `json:"expected,omitempty"`
	Actual   string `json:"actual,omitempty"`
	// Also is the nearest exchange if Nearest is a rule, or the reverse. It may be nil.
	Also *Miss `json:"also,omitempty"`
}

// scrubTarget replaces the secrets in a request target, or in a label that contains one.
func (s *Server) scrubTarget(target string) string {
	target = (*redact.Scrubber)(nil).ScrubTarget(target)
	for _, t := range s.listPlayers() {
		target = t.Scrubber.ScrubTarget(target)
	}
	return target
}

func (s *Server) newMiss(nearest string, d match.Difference) *Miss {
	scrubbers := []*redact.Scrubber{nil}
	for _, t := range s.listPlayers() {
		scrubbers = append(scrubbers, t.Scrubber)
	}
	if strings.HasPrefix(d.Field, "cookie/") || slices.ContainsFunc(scrubbers, func(scrubber *redact.Scrubber) bool {
		return scrubber.IsSensitive(d.Field, strings.Trim(d.Expected, `"`)) || scrubber.IsSensitive(d.Field, strings.Trim(d.Actual, `"`))
	}) {
		d.Expected, d.Actual = "", ""
	}
	return &Miss{Nearest: s.scrubTarget(nearest), Field: strings.Clone(d.Field), Expected: strings.Clone(d.Expected), Actual: strings.Clone(d.Actual)}
}

// String describes the miss, with one line for each nearest rule or exchange.
func (m *Miss) String() string {
	if m.Nearest == "" {
		return "no rule or recorded exchange is similar"
	}
	text := fmt.Sprintf("nearest is %s; %s differs", m.Nearest, m.Field)
	if m.Expected != "" {
		text += fmt.Sprintf(": expected %s, got %s", m.Expected, m.Actual)
	}
	if m.Also != nil {
		text += "\nnext " + m.Also.String()
	}
	return text
}

// chooseNearerMiss prefers first, unless only second has the request's path.
func chooseNearerMiss(first, second *Miss) *Miss {
	if first == nil || second.Nearest != "" && (first.Nearest == "" || first.Field == "path" && second.Field != "path") {
		return second
	}
	return first
}

// combineMisses returns the nearer of a rule and an exchange, with the other as Also.
func combineMisses(ofRule, ofExchange *Miss) *Miss {
	if ofExchange == nil || ofExchange.Nearest == "" {
		return ofRule
	}
	nearer, other := ofRule, ofExchange
	if chooseNearerMiss(ofRule, ofExchange) == ofExchange {
		nearer, other = ofExchange, ofRule
	}
	if other.Nearest != "" {
		nearer.Also = other
	}
	return nearer
}

// omitValues returns a copy without the expected and actual values.
func (m *Miss) omitValues() *Miss {
	if m == nil {
		return nil
	}
	return &Miss{Nearest: m.Nearest, Field: m.Field, Also: m.Also.omitValues()}
}

func (s *Server) findNearestRule(w *worker, e *ruleSnapshot) *Miss {
	c, reason := w.rejectedByState, match.Difference{Field: "state", Actual: "false"}
	if c != nil {
		reason.Expected = c.State.When
	} else if i, differs := match.FindNearest(e.matchers, &w.input); i >= 0 {
		c, reason = e.rules[i], differs
	} else {
		return &Miss{}
	}
	m := s.newMiss(fmt.Sprintf("rule %q", c.label), reason)
	m.Rule = c.ID
	return m
}

// maxMissLines is the maximum number of misses logged per second; a load test can cause thousands.
const maxMissLines = 20

func (s *Server) logMiss(description string, m *Miss) {
	if now := time.Now().Unix(); s.missSecond.Swap(now) != now {
		s.missLines.Store(0)
	}
	if n := s.missLines.Add(1); n <= maxMissLines {
		s.logf("%s", printable.Line("miss: "+description+": "+strings.ReplaceAll(m.omitValues().String(), "\n", "; ")))
	} else if n == maxMissLines+1 {
		s.logf("further misses in this second are not logged; see the journal")
	}
}

func (s *Server) reportMessageMiss(client string, x *session.Exchange, message []byte, reason *playback.Miss) {
	call := &serve.Call{Entity: *codecs.RequestOf(x), Conn: &serve.Conn{Client: client}}
	call.Method, call.Header, call.Body = MessageMethod, nil, message
	m := s.newMiss(reason.Nearest, reason.Difference)
	s.journal.add(call, outcome{miss: m})
	s.logMiss("a message to "+x.Origin+s.scrubTarget(x.Request.Path()), m)
}
