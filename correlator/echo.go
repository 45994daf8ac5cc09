package correlator

import (
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// Echoes finds what the server sent that it had from the client: a state or nonce, or the id of a
// call. A mock extracts those values from live requests and puts them in its responses. All of
// them are Optional.
func Echoes(exchanges []*session.Exchange, binder *codecs.Binder) *Analysis {
	events := candidates.ListEvents(exchanges, binder)
	f := &echoFinder{
		analysisBuilder: newAnalysisBuilder(binder), requestValues: candidates.RequestValueIndex{},
		tokens: map[string]*echoSource{}, serverTokens: map[string]bool{}, fields: map[echoKey]*echoSource{},
	}
	for _, e := range events {
		if e.IsFromClient() {
			f.requestValues.Add(f.ctx, candidates.Decode(f.ctx, e))
		}
	}
	candidates.MapInOrder(events, binder, func(ctx *codecs.Context, e *candidates.Event) *candidates.Document {
		if e.IsStatic && (e.IsFromClient() || !strings.HasSuffix(e.Entity.Header.MediaType(), "script") || candidates.IsSharedScript(e.Entity)) {
			return nil
		}
		return candidates.Decode(ctx, e)
	}, func(e *candidates.Event, d *candidates.Document) {
		switch {
		case d == nil:
		case e.IsFromClient():
			d.Walk(f.addRequestValue)
		default:
			d.Walk(f.editResponseValue)
		}
	})
	return f.build()
}

type echoFinder struct {
	analysisBuilder
	requestValues candidates.RequestValueIndex
	tokens        map[string]*echoSource // the latest location of each token that the client generated
	serverTokens  map[string]bool        // the tokens that the server sent first
	fields        map[echoKey]*echoSource
}

// An echoSource is a request value that a response may repeat.
type echoSource struct {
	*candidates.Location
	field candidates.Field
	value *Value
}

// An echoKey is a low-entropy value that a response may repeat under the same name.
type echoKey struct {
	exchange   int
	name, text string
}

// getEchoKey ignores the differences between "receipt" and "receipt-id", and between
// "request_id" and "requestId".
func getEchoKey(l *candidates.Location, field candidates.Field) echoKey {
	name := strings.Join(field.Words, "")
	if len(field.Words) > 1 {
		name = strings.TrimSuffix(name, "id")
	}
	return echoKey{l.Event().Exchange.ID, name, l.Text}
}

func (f *echoFinder) addRequestValue(l candidates.Location) {
	if l.IsKey || len(l.Text) > candidates.MaxSearchedLength || l.Section() == "cookie" {
		return
	}
	source := &echoSource{Location: l.Retain()}
	source.field = candidates.DescribeField(source.Location)
	switch name := source.field.Name; {
	case valueclass.IsPasswordName(name):
	case valueclass.IsHighEntropy(l.Text) && !candidates.IsURL(l.Text) && len(l.Text) <= 256:
		if !f.serverTokens[l.Text] || valueclass.IsSingleUseName(name) {
			f.tokens[l.Text] = source
		}
	case !source.field.IsSegment && len(l.Text) <= maxKeyLength:
		f.fields[getEchoKey(&l, source.field)] = source
	}
	source.WalkNested(f.ctx, f.addRequestValue)
}

func (f *echoFinder) editResponseValue(l candidates.Location) {
	if _, isSent := f.requestValues[l.Text]; isSent {
		if v := f.getVariable(f.findSource(&l)); v != nil {
			f.addEdit(f.getExactLocation(&l), formatTemplate(v), v)
			return
		}
	}
	if l.WalkNested(f.ctx, f.editResponseValue) {
		return
	}
	var substitutions []substitution
	candidates.WalkSubstrings(l.Text, func(start, end int) bool {
		text := l.Text[start:end]
		if _, isSent := f.requestValues[text]; !isSent || len(text) < 8 {
			return false
		}
		v := f.getVariable(f.tokens[text])
		if f.serverTokens[text] = v == nil; v != nil {
			substitutions = append(substitutions, substitution{start, end, v})
		}
		return v != nil
	})
	f.editSubstrings(&l, substitutions)
}

// findSource returns the request value that a response repeats at l, or nil.
func (f *echoFinder) findSource(l *candidates.Location) *echoSource {
	if valueclass.IsHighEntropy(l.Text) {
		f.serverTokens[l.Text] = f.tokens[l.Text] == nil
		return f.tokens[l.Text]
	}
	if l.IsKey || l.IsInPage() || l.Outer != nil && l.Part.Kind != candidates.Parameter {
		return nil
	}
	field := candidates.DescribeField(l)
	source := f.fields[getEchoKey(l, field)]
	if source == nil || field.Name == "" || l.Text == "true" || l.Text == "false" || l.Text == "null" {
		return nil
	}
	// A small number must be as deep as it was in the call: a reply's id is not its result's.
	if valueclass.Varies(l.Text) && (len(source.Ancestors) == len(l.Ancestors) || isRare(l.Text)) ||
		isLabel(l.Text) && l.Event().RespondsToWrite() && candidates.FindRow(l.Retain()) == nil {
		return source
	}
	return nil
}

func (f *echoFinder) getVariable(s *echoSource) *Value {
	if s == nil {
		return nil
	}
	if s.value == nil {
		s.value = f.declare(&Value{
			Kind: Input, Source: f.getExactLocation(s.Location), Optional: true, Recorded: s.Text,
			Evidence: "the client sent it, and the server repeats it",
		}, s.Event(), getVariableName(s.field))
	}
	return s.value
}
