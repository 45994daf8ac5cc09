package validation

import (
	"iter"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A removedRow is a row that a write took out of a list: the write sent its id, and the list was
// otherwise the same before and after.
type removedRow struct {
	*echo
	cell rowCell // that contained the id
}

// A rowCell is a value in a row of a list. In a page, only attributes are cells.
type rowCell struct{ path, text string }

// maxRemovingSteps is how many steps before a list are searched for a write that removed a row.
const maxRemovingSteps = 32

func listRowCells(document *codecs.Document, bodyPath string) iter.Seq[rowCell] {
	return func(yield func(rowCell) bool) {
		if document.Codec != "html" {
			for _, leaf := range buildSchema(document, bodyPath).listLeaves(document.Root) {
				if leaf.rowNumber > 0 && !yield(rowCell{leaf.element.path, leaf.text}) {
					return
				}
			}
			return
		}
		for e, text := range buildOutline(document.Root).all() {
			for _, name := range []string{"href", "action", "id"} {
				if value := e.node.Attr(name); text == "" && e.row != nil && value != "" && !yield(rowCell{bodyPath + "//" + e.row.node.Name + "//@" + name, value}) {
					return
				}
			}
		}
	}
}

// listSentIDs returns the ids that the writes between two steps sent.
func (r *Recording) listSentIDs(earlierIndex, stepIndex int) (ids []*trackedValue) {
	for i := max(earlierIndex+1, stepIndex-maxRemovingSteps); i < stepIndex; i++ {
		for _, value := range r.sentValues[i] {
			isID := value.name == "" && value.isInURL || isIdentifierName(value.name) || isGenerated(value.text)
			if r.steps[i].isWrite() && isID && valueclass.Varies(value.text) && r.isAvailable(value, stepIndex) {
				ids = append(ids, value)
			}
		}
	}
	return ids
}

// compileRemovedRows compares document with the previous response to the same request.
func (r *Recording) compileRemovedRows(c *Check, stepIndex int, document *codecs.Document) {
	earlierIndex, wasRead := r.latestSteps[c.operation]
	r.latestSteps[c.operation] = stepIndex
	if !wasRead || c.root != "response" {
		return
	}
	// In data a cell is the id; in a page it may be a link that contains the id.
	contains := func(cell rowCell, id *trackedValue) bool {
		return cell.text == id.text || c.page != nil && indexWord(zerocopy.ToBytes(cell.text), zerocopy.ToBytes(id.text), 0) >= 0
	}
	ids := r.listSentIDs(earlierIndex, stepIndex)
	if len(ids) == 0 {
		return
	}
	earlier, err := r.ctx.Decode(r.steps[earlierIndex].Received)
	if err != nil || earlier.Codec != document.Codec {
		return
	}
	before, after := slices.Collect(listRowCells(earlier, c.bodyPath)), map[rowCell]bool{}
	for cell := range listRowCells(document, c.bodyPath) {
		after[cell] = true
	}
	for _, id := range ids {
		index := slices.IndexFunc(before, func(cell rowCell) bool { return contains(cell, id) && !after[cell] })
		if index < 0 || c.isIgnored(before[index].path) || slices.ContainsFunc(c.removedRows, func(row removedRow) bool { return row.cell == before[index] }) {
			continue
		}
		// A list whose other rows change too, such as a random selection, proves nothing.
		path, keptCells := before[index].path, map[rowCell]bool{}
		isStable := true
		for _, cell := range before {
			if cell.path == path && !contains(cell, id) {
				isStable, keptCells[cell] = isStable && after[cell], true
			}
		}
		for cell := range after {
			isStable = isStable && (cell.path != path || keptCells[cell])
		}
		if isStable {
			row := removedRow{&echo{sources: []*trackedValue{id}}, before[index]}
			r.trackSources(row.echo)
			c.removedRows = append(c.removedRows, row)
		}
	}
}

// validateRemovedRows reports a removed row that live still has. It does not apply under load, since
// a server may give the id to another user's new record.
func (c *Check) validateRemovedRows(ctx *codecs.Context, live *codecs.Entity, state *State) *Mismatch {
	if len(c.removedRows) == 0 || state == nil || state.IsConcurrent {
		return nil
	}
	document, err := ctx.Decode(live)
	if err != nil {
		return nil
	}
	for cell := range listRowCells(document, c.bodyPath) {
		for _, row := range c.removedRows {
			source := row.sources[0]
			id, isSet := state.getValue(source)
			if offset := indexWord(zerocopy.ToBytes(row.cell.text), zerocopy.ToBytes(source.text), 0); isSet && cell.path == row.cell.path &&
				cell.text == row.cell.text[:offset]+strings.Replace(row.cell.text[offset:], source.text, string(id), 1) {
				return c.newMismatch(CauseEcho, "a list still has a removed row", cell.path, "no such row", quoteText(cell.text)).
					withReason(row.describeSource(id) + "; the recorded list then lacked that row; the live one has it")
			}
		}
	}
	return nil
}
