package correlator_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

// A fixture is a recording and its replay in one text, with one entity per line:
//
//	POST /orders ¦ Header: value ¦ body      a request
//	201 ¦ Header: value ¦ body               its response
//	> body  and  < body                      messages of the latest exchange
//
// «recorded|live» marks what differs. The live responses are given, and the analysis of the
// recording must produce the live requests.
var difference = regexp.MustCompile(`«([^|»]*)\|([^»]*)»`)

var binder = builtin.Binder()

var startTime = time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC)

func parseFixture(fixture, side string) []*session.Exchange {
	var exchanges []*session.Exchange
	var x *session.Exchange
	for i, line := range strings.Split(strings.TrimSpace(difference.ReplaceAllString(fixture, side)), "\n") {
		at := startTime.Add(time.Duration(i) * time.Second)
		line = strings.TrimSpace(line)
		if from := map[byte]session.Side{'>': session.Client, '<': session.Server}[line[0]]; from != "" {
			x.Kind = session.WebSocket
			x.Messages = append(x.Messages, session.Message{Seq: len(x.Messages) + 1, From: from, Type: session.Text, At: at, Body: session.NewBody([]byte(line[2:]))})
			continue
		}
		fields := strings.Split(line, " ¦ ")
		header, body := parseHeadersAndBody(fields[1:])
		if status, err := strconv.Atoi(fields[0]); err == nil {
			x.Response = &session.Response{Status: status, Header: header, Body: body}
			x.Timing = session.Timing{FirstByte: time.Second, End: time.Second}
			continue
		}
		method, target, _ := strings.Cut(fields[0], " ")
		x = &session.Exchange{ID: len(exchanges) + 1, Kind: session.HTTP, Origin: "https://shop.test", Start: at}
		x.Request = session.Request{Method: method, Target: target, Proto: "HTTP/1.1", Header: header, Body: body}
		if _, operation, isCall := strings.Cut(string(body.Data), `"method":"`); isCall {
			x.Name, _, _ = strings.Cut(operation, `"`)
		}
		exchanges = append(exchanges, x)
	}
	return exchanges
}

var headerLine = regexp.MustCompile(`^([A-Z][\w-]+): (.*)`)

func parseHeadersAndBody(fields []string) (header session.Header, body session.Body) {
	for _, field := range fields {
		if m := headerLine.FindStringSubmatch(field); m != nil {
			header = append(header, session.Field{Name: m[1], Value: m[2]})
			continue
		}
		body = session.NewBody([]byte(field))
		if header.Get("Content-Type") == "" {
			contentType := map[byte]string{'{': "application/json", '[': "application/json", '<': "text/html"}[field[0]]
			if contentType == "" {
				contentType = "application/x-www-form-urlencoded"
			}
			header = header.With("Content-Type", contentType)
		}
	}
	return header, body
}

func listEntities(x *session.Exchange) (entities []*codecs.Entity, seqs []int) {
	entities, seqs = append(entities, codecs.RequestOf(x)), append(seqs, 0)
	if x.Response != nil {
		entities, seqs = append(entities, codecs.ResponseOf(x)), append(seqs, 0)
	}
	for i := range x.Messages {
		entities, seqs = append(entities, codecs.MessageOf(x, &x.Messages[i])), append(seqs, i+1)
	}
	return entities, seqs
}

func formatEntity(e *codecs.Entity) string {
	if e.Type != "" {
		return " ¦ " + string(e.Body)
	}
	text := ""
	if e.From == session.Client {
		text = e.Target
	}
	for _, f := range e.Header.Without("Host", "Content-Length", "Cookie") {
		text += " ¦ " + f.Name + ": " + f.Value
	}
	return text + " ¦ " + string(e.Body)
}

type fixedJar string

func (j fixedJar) AppendCookies(dst []byte, _ string, _ []byte) []byte { return append(dst, j...) }

const stopped = "stopped"

// A simulator sends one side of a fixture by an analysis.
type simulator struct {
	t            *testing.T
	analysis     *correlator.Analysis
	isConcurrent bool
	ctx          *codecs.Context
	scope        *lang.Scope
	env          lang.Env
	alignments   map[*correlator.Value]correlator.Alignment

	sent, expected []string
	isUnsafe       []bool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (p *simulator) render(template string) (string, error) {
	return must(p.scope.Template(template)).Render(&p.env)
}

func (p *simulator) extract(v *correlator.Value, recorded, live *codecs.Entity) {
	slot := p.scope.Var(v.Name)
	if v.Row == nil {
		p.alignments[v] = correlator.Missing
		if p.env.Extract(slot, lang.NewSubject(p.ctx, live), lang.MustParsePath(v.Source.Path)) {
			p.alignments[v] = correlator.Matched
		}
		return
	}
	query := correlator.RowQuery{IsConcurrent: p.isConcurrent}
	for _, key := range v.Row.Where {
		text, _ := p.render(key.Template)
		query.Keys = append(query.Keys, text)
	}
	if v.Row.Excluded != "" {
		query.Excluded, _ = p.render("{{ " + v.Row.Excluded + " }}")
	}
	match := must(correlator.CompileRowMatcher(p.ctx, recorded, []*correlator.RowSelector{v.Row})).Read(p.ctx, live).Select(0, query)
	if p.alignments[v] = match.Alignment; match.Alignment == correlator.Matched {
		p.env.SetString(slot, match.Value)
	}
}

func (p *simulator) isAllowed(at correlator.Location) bool {
	return !slices.ContainsFunc(p.analysis.Dependencies, func(d *correlator.Dependency) bool {
		guard := correlator.Guard{Dependency: d}
		if d.Decision == correlator.Substitute {
			guard.Mode = correlator.SendsFirstCandidate
		}
		return d.Decision != correlator.Constant && slices.Contains(d.Writes, at) && !guard.Allows(nil, func(i int) correlator.Binding {
			value, _ := p.env.Get(p.scope.Var(d.Candidates[i].Value.Name))
			return correlator.Binding{Alignment: p.alignments[d.Candidates[i].Value], Value: value}
		})
	})
}

// send returns what is sent for a recorded entity, or nil if the replay stops.
func (p *simulator) send(recorded *codecs.Entity, at correlator.Location) *codecs.Entity {
	var filters []filter.Filter
	for _, edit := range p.analysis.Edits {
		if edit.Exchange == at.Exchange && edit.Message == at.Message {
			filters = append(filters, filter.Filter{Path: lang.MustParsePath(edit.Path), Value: must(p.scope.Template(edit.Template))})
		}
	}
	buffer := &filter.Buffer{Context: p.ctx}
	if must(filter.Compile(p.ctx, recorded, filters, filter.Options{})).Resolve(buffer, &p.env) != nil || !p.isAllowed(at) {
		return nil
	}
	sent := buffer.Entity()
	for _, merge := range p.analysis.Merges {
		if merge.Exchange != at.Exchange {
			continue
		}
		live, isSet := p.env.Get(p.scope.Var(merge.Document.Name))
		path, subject := lang.MustParsePath(merge.Path), lang.NewSubject(p.ctx, sent)
		change := correlator.NewMerge(must(codecs.ParseXML([]byte(merge.Document.Recorded))), path.Select(lang.NewSubject(p.ctx, recorded))[0].Node)
		if !isSet || change.Apply(path.Select(subject)[0].Node, must(codecs.ParseXML(live))) != nil {
			return nil
		}
		sent.Body = must(p.ctx.Encode(sent, must(subject.Document()).Root))
	}
	return sent
}

// run replays the side of recorded against the other side of live, until it stops.
func (p *simulator) run(recorded, live []*session.Exchange, side session.Side) *simulator {
	defer func() {
		if err := recover(); err != nil {
			p.t.Fatalf("%v\n%s", err, formatAnalysis(p.analysis))
		}
	}()
	p.ctx, p.scope, p.env.Shift, p.alignments = binder.NewContext(), lang.NewScope(), time.Hour, map[*correlator.Value]correlator.Alignment{}
	p.env.SetString(p.scope.Var("user"), "1")
	for _, v := range p.analysis.Values {
		if p.scope.Var(v.Name); v.Optional {
			p.scope.Optional(v.Name)
		}
	}
	for i, x := range recorded {
		entities, seqs := listEntities(x)
		liveEntities, _ := listEntities(live[i])
		for j, e := range entities {
			at, isOwn := correlator.Location{Exchange: x.ID, Message: seqs[j]}, e.From == side
			values := slices.DeleteFunc(slices.Clone(p.analysis.Values), func(v *correlator.Value) bool {
				return v.Source.Exchange != x.ID || v.Source.Message != at.Message
			})
			received := liveEntities[j]
			p.env.Jar = fixedJar(received.Header.Get("Cookie"))
			if isOwn {
				for _, v := range values {
					if v.Template != "" {
						_ = p.env.Let(p.scope.Var(v.Name), must(p.scope.Template(v.Template))) // its use fails
					}
				}
				p.expected, p.isUnsafe = append(p.expected, formatEntity(received)), append(p.isUnsafe, e.Type != "" || !session.IsSafe(e.Method))
				if received = p.send(e, at); received == nil {
					p.sent = append(p.sent, stopped)
					return p
				}
				p.sent = append(p.sent, formatEntity(received))
			}
			for _, v := range values {
				if v.Template == "" && (v.Kind == correlator.Input) == (e.From == session.Client) {
					if strings.HasSuffix(v.Source.Path, "/xml()") {
						v.Recorded, _ = lang.MustParsePath(v.Source.Path).First(lang.NewSubject(p.ctx, e))
					}
					p.extract(v, e, received)
				}
			}
		}
	}
	return p
}

func formatAnalysis(a *correlator.Analysis) string {
	var out strings.Builder
	for _, v := range a.Values {
		fmt.Fprintf(&out, "%s = %v %s %v\n", v.Name, v.Source, v.Template, v.Row)
	}
	for _, e := range a.Edits {
		fmt.Fprintf(&out, "%v <- %s\n", e.Location, e.Template)
	}
	for _, d := range a.Dependencies {
		for _, c := range d.Candidates {
			fmt.Fprintf(&out, "%v decision %d: %s (%v)\n", d.Use, d.Decision, c.Value.Name, c.Evidence)
		}
	}
	return out.String()
}

func runAnalysis(t *testing.T, fixture string, side session.Side, a *correlator.Analysis) (actual, expected []string) {
	p := (&simulator{t: t, analysis: a}).run(parseFixture(fixture, "$1"), parseFixture(fixture, "$2"), side)
	return p.sent, p.expected
}

func replayFixture(t *testing.T, fixture string) (actual, expected []string, a *correlator.Analysis) {
	a = correlator.Analyze(parseFixture(fixture, "$1"), binder)
	actual, expected = runAnalysis(t, fixture, session.Client, a)
	return actual, expected, a
}

func assertSent(t *testing.T, actual, expected []string, a *correlator.Analysis) {
	t.Helper()
	for i := range expected {
		if actual[i] != expected[i] {
			t.Fatalf("sent     %s\nexpected %s\n%s", actual[i], expected[i], formatAnalysis(a))
		}
	}
}

// runFixtures checks that each fixture replays, and that no mutation of it causes a wrong write.
func runFixtures(t *testing.T, fixtures map[string]string) {
	for name, fixture := range fixtures {
		t.Run(name, func(t *testing.T) {
			actual, expected, a := replayFixture(t, fixture)
			assertSent(t, actual, expected, a)
			checkMutations(t, fixture)
		})
	}
}
