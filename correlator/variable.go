package correlator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/correlator/internal/pathgen"
	"github.com/reprise/reprise/internal/valueclass"
)

// variables contains how each source that was examined is extracted.
type variables struct {
	latestRow   *extraction   // the latest one of a row that has a variable
	extractions []*extraction // by the source's VariableID, which is negative until a use is bound to it
}

// An extraction finds a source in a live response. It has a path, a row, or neither if there is no way.
type extraction struct {
	pathgen.Path
	row   *rowPlan
	value *Value // nil until it is needed
}

func (a *analyzer) getExtraction(s *candidates.Source) *extraction {
	if s.VariableID == 0 {
		a.extractions = append(a.extractions, a.planExtraction(s))
		s.VariableID = -len(a.extractions)
	}
	return a.extractions[max(s.VariableID, -s.VariableID)-1]
}

func (a *analyzer) planExtraction(s *candidates.Source) *extraction {
	if path := a.findDefaultChoicePath(s); path != "" {
		return &extraction{Path: pathgen.Path{Text: path}}
	}
	row := s.Row()
	if row == nil {
		row = findImplicitRow(s)
	}
	if row != nil {
		if plan := a.planRow(s, row); plan != nil {
			return &extraction{row: plan}
		}
	}
	path, ok := a.paths.GeneralPath(s.Location)
	isSmallIdentifier := valueclass.HasDigit(s.Text) && !valueclass.IsHighEntropy(s.Text)
	if ok && isSmallIdentifier && s.BodyIndex() >= 0 && s.Document.Codec != "json" && s.Part.Kind != candidates.Substring {
		path.Text += " >> only" // the live response may have several, where the first is another record's
	}
	return &extraction{Path: path}
}

// maxExamined bounds the candidates of one use for which an extraction is planned, which is the
// costly part of the analysis.
const maxExamined = 8

// keepExtractable returns the best candidates that a replay can extract.
func (a *analyzer) keepExtractable(u *use) (kept []candidate) {
	var positional []candidate
	for _, c := range u.candidates[:min(len(u.candidates), maxExamined)] {
		// Once the evidence is direct, only an equal candidate can matter.
		if len(kept) == maxCandidates || len(kept) > 0 && kept[0].evidence.has(directEvidence&^evidenceSameName|evidenceIdentifierName) && kept[0].evidence.has(directEvidence) && !isCompeting(c, kept[0]) {
			break
		}
		// An older copy of a field adds nothing, but a record that another write created does.
		isCopy := func(other candidate) bool {
			return other.Field.Name == c.Field.Name && (other.Event() == c.Event() || other.Event().Route() == c.Event().Route())
		}
		if slices.ContainsFunc(kept, isCopy) {
			continue
		}
		switch x := a.getExtraction(c.Source); {
		case x.row == nil && x.Text == "":
		case x.IsPositional || x.row != nil && x.row.isByValueOnly():
			positional = append(positional, c)
		default:
			kept = append(kept, c)
		}
	}
	if len(positional) > 0 && (len(kept) == 0 || positional[0].evidence.has(directEvidence) && !kept[0].evidence.has(directEvidence)) && (!u.Event().IsStatic || !u.field.IsSegment) {
		return positional[:1]
	}
	return kept
}

// getVariable returns the variable that is extracted at a candidate, declaring it at its first use.
func (a *analyzer) getVariable(u *use, c candidate) *Value {
	x := a.getExtraction(c.Source)
	if x.value != nil {
		return x.value
	}
	e, name := c.Event(), getVariableName(c.Field, u.field)
	v := &Value{Kind: Identifier, Source: newLocation(e, x.Text), Recorded: c.Text, Evidence: c.evidence.String(), Optional: true}
	if c.evidence.has(evidenceServedByForm) {
		v.Kind, v.Evidence, name = FormField, evidenceServedByForm.String(), u.field.Name
	} else if c.evidence.has(evidenceHighEntropy) {
		v.Kind = Token
	}
	if previous := a.latestRow; x.row != nil && x.row.newest != "" && previous != nil && previous.row.node == x.row.node {
		// Of equal rows, it must be the one from which the request's other value comes.
		v.Row = &RowSelector{Rows: x.row.rows, From: x.row.from, Where: []RowKey{{previous.row.from, formatTemplate(previous.value)}}}
		v.Source.Path = v.Row.Rows
	} else if x.row != nil {
		v.Row, a.latestRow = a.declareRow(x.row, name), x
		v.Source.Path = v.Row.Rows
	}
	x.value = a.declare(v, e, name)
	return v
}

// bindUse makes u send its best candidate.
func (a *analyzer) bindUse(u *use) {
	best := u.candidates[0]
	if u.value = a.findCursor(u, best); u.value != nil {
		u.decision = 0
		return
	}
	u.value = a.getVariable(u, best)
	best.VariableID = max(best.VariableID, -best.VariableID)
	// A stale image, or a form's default, cannot address a record.
	u.value.Optional = u.value.Optional && (u.Event().IsStatic || u.served != nil && isFormDefault(u))
	if best.Text != u.Text {
		u.template = `{{ replace(replace(` + u.value.Name + `, "\r\n", "\n"), "\n", "\r\n") }}`
	}
	if best.evidence.has(evidenceHighEntropy) {
		a.addDigests(u.Text)
		a.boundTokens[u.Text] = u.value
	}
	if best.evidence.has(evidenceHighEntropy) || best.evidence.has(evidenceCreatedByWrite) && best.evidence.has(evidenceRare) {
		a.addPhrase(u.value)
	}
}

// findCursor returns a variable for a read that continues a list from its last row, or nil.
func (a *analyzer) findCursor(u *use, c candidate) *Value {
	plan := a.getExtraction(c.Source).row
	if plan == nil || u.Event().IsUnsafe() || u.field.HasIdentifierName() || !c.evidence.has(evidenceSameRoute) || c.IsInPage() || !plan.isLastRow {
		return nil
	}
	return a.declare(&Value{
		Kind: Identifier, Source: newLocation(c.Event(), pathgen.JoinPaths(plan.rows+"[last()]", plan.from)), Recorded: c.Text,
		Optional: true, Evidence: "the request continues the list from its last row",
	}, c.Event(), u.field.Name)
}

// findImplicitRow returns the element that serves as the row of an identifier in a page, where
// the recording does not show a list: the live page may have one.
func findImplicitRow(s *candidates.Source) *candidates.Row {
	leaf := s.Leaf()
	isIdentifier := s.Part.Kind == candidates.Segment || s.IsURLPart() && !valueclass.IsHighEntropy(s.Text)
	if !leaf.IsInPage() || leaf.Node().Name != "a" && leaf.Node().Name != "form" || !isIdentifier || candidates.IndexToken(s.Event().Entity.Target, s.Text) >= 0 {
		return nil
	}
	const maxLevels, maxCells = 3, 12
	row := &candidates.Row{Leaf: leaf, Index: len(leaf.Ancestors) - 1}
	countLabels := func(r *candidates.Row) (count int) {
		for _, cell := range r.ListCells() {
			if cell.Attr == "" && isLabel(cell.Text) {
				count++
			}
		}
		return count
	}
	for index := row.Index - 1; !s.IsCreated && index > leaf.BodyIndex() && index >= row.Index-maxLevels && leaf.Ancestors[index].Name != "body"; index-- {
		outer := &candidates.Row{Leaf: leaf, Index: index}
		if len(outer.ListCells()) > maxCells {
			break
		}
		if countLabels(outer) > countLabels(row) {
			return outer
		}
	}
	if leaf.Node().Name == "form" {
		return nil
	}
	return row
}

// findReformattedValue returns a variable for a token that the client sends in another letter
// case or with other hyphens than the server's, or nil.
func (a *analyzer) findReformattedValue(u *use) *Value {
	original := &use{Location: u.Location, field: u.field}
	for _, s := range a.sources.Lookup(candidates.Canonicalize(u.Text)) {
		original.candidates = append(original.candidates, candidate{s, evidenceHighEntropy})
	}
	if original.candidates = a.keepExtractable(original); len(original.candidates) == 0 || u.isTyped {
		return nil
	}
	source := a.getVariable(original, original.candidates[0])
	source.Optional, source.Uses = false, append(source.Uses, newLocation(u.Event(), ""))
	expression := "lower(" + source.Name + ")"
	if u.Text != strings.ToLower(u.Text) {
		expression = "upper(" + source.Name + ")"
	}
	template := "{{ " + expression + " }}"
	if !strings.EqualFold(u.Text, source.Recorded) {
		var groups []string
		offset := 0
		for group := range strings.SplitSeq(u.Text, "-") {
			groups = append(groups, fmt.Sprintf(`{{ group(replace(%s, "-", ""), "^.{%d}(.{%d})") }}`, expression, offset, len(group)))
			offset += len(group)
		}
		template = strings.Join(groups, "-")
	}
	return a.declareGenerated(u, u.Text, source.Name+" formatted", template, source.Name+" in another format")
}

func formatByteRange(root string, offset, length int) string {
	return fmt.Sprintf("%s/text >> bytes(%d, %d)", root, offset, length)
}
