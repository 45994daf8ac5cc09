package compile

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/scenario"
)

// PostProcessing is what a step does with the response or message that it receives.
type PostProcessing struct {
	Extractions  []Extraction
	Rules        []Rule
	DefinedSlots []lang.Slot
	NeedsBody    bool
	// RecordedReply is what recorded() reads in the rules, or nil.
	RecordedReply *codecs.Entity
}

// An Extraction sets a variable from the first of its paths that matches.
type Extraction struct {
	Slot       lang.Slot
	Paths      []*lang.Path
	Row        *RowExtraction // set if Paths selects the rows of a list
	IsOptional bool
	// CaptureNumber, counted from 1, is the index of the first path among the captures of the step's Check, or 0.
	CaptureNumber int
	// IsAssertion is set if no later step reads the variable, so that a missing value must fail this step.
	IsAssertion bool
}

// A Rule is a compiled [scenario.Rule].
type Rule struct {
	Source     *scenario.Rule
	If, Expect *lang.Expr
	Stores     []Store
}

// A Store sets a variable to the value of an expression.
type Store struct {
	Slot  lang.Slot
	Value *lang.Expr
}

// An Await is the asynchronous reply to a step. It is reported as a separate step, timed from the
// start of the request.
type Await struct {
	Receiver string
	Step     *Step
}

func (c *compiler) compilePostProcessing(step *Step, extracts scenario.Extracts, rules []*scenario.Rule) (p PostProcessing) {
	defineVariable := func(name string) lang.Slot {
		slot := c.Scope.Var(name)
		p.DefinedSlots = append(p.DefinedSlots, slot)
		return slot
	}
	p.Extractions = c.compileExtractions(step, extracts)
	p.NeedsBody = needsBody(p.Extractions)
	for _, extraction := range p.Extractions {
		p.DefinedSlots = append(p.DefinedSlots, extraction.Slot)
	}
	if len(rules) > 0 && step.Kind != Reply {
		p.RecordedReply = step.Source.RecordedReply()
	}
	for _, source := range rules {
		rule := Rule{Source: source, If: c.compileExpression(step, source.Pos, source.If), Expect: c.compileWith(c.Scope.Assertion, step, source.Pos, source.Expect)}
		for _, pair := range source.Store {
			rule.Stores = append(rule.Stores, Store{defineVariable(pair.Key), c.compileExpression(step, pair.Pos, pair.Value)})
		}
		p.Rules, p.NeedsBody = append(p.Rules, rule), true
	}
	return p
}

// assignCaptures numbers the paths whose values validation may read on behalf of the extractions and
// probes, and returns them.
func (s *Step) assignCaptures() (paths []string) {
	for _, extractions := range [...][]Extraction{s.Extractions, s.Probes} {
		for i := range extractions {
			e := &extractions[i]
			if e.Row != nil || !e.Paths[0].NeedsBody() {
				continue
			}
			if !slices.Contains(paths, e.Paths[0].String()) && len(paths) < maxCaptureCount {
				paths = append(paths, e.Paths[0].String())
			}
			e.CaptureNumber = slices.Index(paths, e.Paths[0].String()) + 1
		}
	}
	return paths
}

// maxCaptureCount bounds the searches in the list of captures. Further values are extracted by a scan.
const maxCaptureCount = 32

// CanExtractAll reports whether subject contains the value of every required extraction.
func CanExtractAll(extractions []Extraction, subject *lang.Subject) bool {
	matches := func(path *lang.Path) bool {
		_, found := path.First(subject)
		return found
	}
	return !slices.ContainsFunc(extractions, func(e Extraction) bool { return !e.IsOptional && !slices.ContainsFunc(e.Paths, matches) })
}

func (c *compiler) compileAwait(request *Step, source *scenario.Await) *Await {
	reply := &Step{
		StepInfo: request.StepInfo, Block: request.Block, Source: request.Source, Recorded: request.Recorded,
		Timeout: cmp.Or(time.Duration(source.Within), DefaultTimeout),
	}
	reply.Kind, reply.Name = Reply, request.Name+" ("+source.Receiver+")"
	reply.PostProcessing = c.compilePostProcessing(reply, source.Extract, source.Rules)
	for i := range reply.Extractions {
		reply.Extractions[i].IsAssertion = true
	}
	c.registerReader(reply)
	return &Await{source.Receiver, reply}
}
