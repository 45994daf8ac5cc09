package compile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/scenario"
)

// Correlation is what a step needs to address the right record.
type Correlation struct {
	// SentExtractions read the step's own request or message.
	SentExtractions []Extraction
	// Probes extract the values that only guards read. A missing one fails nothing by itself.
	Probes []Extraction
	Guards []Guard
	// MergedDocument is set if the step sends back a document that an earlier step read.
	MergedDocument *MergedDocument
}

// A RowExtraction is the part of an Extraction that selects a row.
type RowExtraction struct {
	Matcher     *correlator.RowMatcher // shared by the step's extractions
	Index       int                    // of the selector in Matcher
	Keys        []*lang.Template
	Excluded    lang.Slot
	HasExcluded bool
	Source      *scenario.Extract
}

// A Guard is a compiled [scenario.Guard].
type Guard struct {
	*scenario.Guard
	Slots []lang.Slot // of the candidates
	Path  *lang.Path  // of the value in what is sent; nil unless the guard reads it
}

// A MergedDocument is a document that a step sends back.
type MergedDocument struct {
	Slot lang.Slot
	// IsShared is set if a step adds to or removes from a list at this step's route, so that a
	// write of an outdated document undoes another user's work.
	IsShared bool
}

// compileExtractions compiles the extractors of what step receives. Those of what it sends are
// added to step.SentExtractions.
func (c *compiler) compileExtractions(step *Step, extracts scenario.Extracts) (extractions []Extraction) {
	var rows []*RowExtraction
	var selectors []*correlator.RowSelector
	for i, source := range extracts {
		extraction := Extraction{Slot: c.Scope.Var(source.Name), IsOptional: source.Optional, IsAssertion: source.Evidence == ""}
		for _, text := range source.Paths {
			path, err := lang.ParsePath(text)
			if err != nil {
				c.recordError(source.Pos, err)
				return nil
			}
			extraction.Paths = append(extraction.Paths, path)
		}
		if selector := source.Row(); selector != nil {
			extraction.Row = c.compileRow(step, &extracts[i], len(rows))
			rows, selectors = append(rows, extraction.Row), append(selectors, selector)
		}
		c.DefinedBy[extraction.Slot] = step
		if step.Kind != Reply && (step.Source.IsSend() || extraction.Paths[0].Root() == "request") {
			step.SentExtractions = append(step.SentExtractions, extraction)
		} else {
			extractions = append(extractions, extraction)
		}
	}
	if len(rows) > 0 {
		matcher, err := correlator.CompileRowMatcher(c.codecs, step.Source.RecordedReply(), selectors)
		c.recordError(rows[0].Source.Pos, err)
		for _, row := range rows {
			row.Matcher = matcher
		}
	}
	return extractions
}

func (c *compiler) compileRow(step *Step, source *scenario.Extract, index int) *RowExtraction {
	row := &RowExtraction{Index: index, Source: source, HasExcluded: source.Excluding != ""}
	var inputs []lang.Slot
	if row.HasExcluded {
		row.Excluded = c.Scope.Var(source.Excluding)
		inputs = append(inputs, row.Excluded)
	}
	for _, key := range source.Where {
		template, err := c.Scope.Template(key.Value)
		if err != nil {
			c.recordError(key.Pos, err)
			break
		}
		row.Keys, inputs = append(row.Keys, template), append(inputs, template.Uses()...)
	}
	for _, slot := range inputs {
		c.readers[slot] = append(c.readers[slot], step)
	}
	return row
}

func needsBody(extractions []Extraction) bool {
	return slices.ContainsFunc(extractions, func(e Extraction) bool { return slices.ContainsFunc(e.Paths, (*lang.Path).NeedsBody) })
}

func (c *compiler) compileGuards(step *Step) {
	step.Probes = c.compileExtractions(step, step.Source.Probes)
	step.NeedsBody = step.NeedsBody || needsBody(step.Probes)
	for i := range step.Source.Guards {
		guard := Guard{Guard: &step.Source.Guards[i]}
		for _, name := range guard.Variables {
			guard.Slots = append(guard.Slots, c.Scope.Var(name))
		}
		if guard.Mode == correlator.SendsExtracted {
			var err error
			guard.Path, err = lang.ParsePath(guard.Use.Path)
			c.recordError(step.Source.Pos, err)
		}
		step.Guards = append(step.Guards, guard)
	}
}

// A bodyTransform rewrites a rendered body.
type bodyTransform = func(ctx *codecs.Context, env *lang.Env, body []byte) ([]byte, error)

// compileMerge returns the transform that merges the step's body onto a live document, or nil.
func (c *compiler) compileMerge(step *Step, request *codecs.Entity) bodyTransform {
	if len(step.Source.Merge) == 0 {
		return nil
	}
	pair := step.Source.Merge[0]
	slot := c.Scope.Var(pair.Value)
	path, pathErr := lang.ParsePath(pair.Key)
	plain, inflateErr := request.Inflated()
	read, readErr := c.readRecordedDocument(slot)
	if err := errors.Join(pathErr, inflateErr, readErr); err != nil {
		c.recordError(pair.Pos, fmt.Errorf("merge %s: %w", pair.Key, err))
		return nil
	}
	sent := path.Select(lang.NewSubject(c.codecs, plain))
	if len(step.Source.Merge) > 1 || len(sent) != 1 {
		c.recordError(pair.Pos, fmt.Errorf("merge %s: expected one path, which selects one element of the recorded body", pair.Key))
		return nil
	}
	merge, route := correlator.NewMerge(read, sent[0].Node), step.Recorded.Origin+step.Recorded.Request.Path()
	c.sharedDocuments[route] = c.sharedDocuments[route] || merge.ChangesList()
	step.MergedDocument = &MergedDocument{Slot: slot, IsShared: c.sharedDocuments[route]}
	step.UsedSlots = append(step.UsedSlots, slot)
	return func(ctx *codecs.Context, env *lang.Env, body []byte) ([]byte, error) {
		text, isSet := env.Get(slot)
		if !isSet {
			return nil, &lang.UnsetError{Name: pair.Value}
		}
		live, err := codecs.ParseXML(text)
		if err != nil {
			return nil, err
		}
		rendered := *plain
		rendered.Body, rendered.Decoded = body, nil
		subject := lang.NewSubject(ctx, &rendered)
		document, err := subject.Document()
		if err != nil {
			return nil, err
		}
		for _, ref := range path.Select(subject) {
			if err := merge.Apply(ref.Node, live); err != nil {
				return nil, fmt.Errorf("cannot merge %s onto the live %s: %w", pair.Key, pair.Value, err)
			}
		}
		return ctx.Encode(&rendered, document.Root)
	}
}

// readRecordedDocument returns the element that a variable had in the recording.
func (c *compiler) readRecordedDocument(slot lang.Slot) (*codecs.Node, error) {
	if source := c.DefinedBy[slot]; source != nil {
		for _, e := range source.Extractions {
			if e.Slot != slot || !strings.HasSuffix(e.Paths[0].String(), "/xml()") {
				continue
			}
			if text, found := e.Paths[0].First(lang.NewSubject(c.codecs, source.Source.RecordedReply())); found {
				return codecs.ParseXML([]byte(text))
			}
		}
	}
	return nil, fmt.Errorf("%s must be extracted from an earlier recorded response, by a path that ends in /xml()", c.Scope.Name(slot))
}

// isReadFrom reports whether a candidate of a write's guard is in the response of a step.
func (g *Guard) isReadFrom(step *Step) bool {
	return !g.IsAdvisory && step.Channel == nil && slices.ContainsFunc(g.Candidates, func(c correlator.Candidate) bool { return c.Value.Source.Exchange == step.Exchange })
}

// findRowOwner returns the index of the item of a batch that has a selector's recorded row, or -1.
func (c *compiler) findRowOwner(row *RowExtraction, items []*Expectation) int {
	var keys []string
	for _, key := range row.Keys {
		text, isConstant := key.Constant()
		if !isConstant {
			return len(items) - 1
		}
		keys = append(keys, text)
	}
	match := row.Matcher.Read(c.codecs, items[0].Container).Select(row.Index, correlator.RowQuery{Keys: keys})
	return slices.IndexFunc(items, func(e *Expectation) bool {
		return match.Alignment == correlator.Matched && e.Node != nil && strings.Contains(e.Node.Value(), match.Value)
	})
}
