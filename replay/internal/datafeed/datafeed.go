// Package datafeed assigns the rows of a scenario's data tables to virtual users.
package datafeed

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/scenario"
)

// ErrExhausted is returned when every row of a unique table has been used.
var ErrExhausted = errors.New("every row has been used")

// A Feed assigns rows during one run. It is safe for concurrent use.
type Feed struct {
	tables                 []*table
	shardIndex, shardCount int64
}

type table struct {
	*scenario.Data
	name      string
	slots     []lang.Slot
	usedCount atomic.Int64
}

// New returns the feed for one shard, counted from 0. The shard has the rows whose index
// modulo shardCount is shardIndex, so no two shards share a unique row.
func New(s *scenario.Scenario, scope *lang.Scope, shardIndex, shardCount int) *Feed {
	f := &Feed{shardIndex: int64(shardIndex), shardCount: int64(max(shardCount, 1))}
	for _, name := range slices.Sorted(maps.Keys(s.Data)) {
		t := &table{Data: s.Data[name], name: name}
		for _, column := range t.Columns() {
			t.slots = append(t.slots, scope.Var(name+"."+column))
		}
		f.tables = append(f.tables, t)
	}
	return f
}

// Fill sets a virtual user's row of each table, at the start of an iteration. userIndex
// counts from 0 over all shards.
func (f *Feed) Fill(env *lang.Env, userIndex int) error {
	for _, t := range f.tables {
		row, rowCount := int64(userIndex), int64(t.Len())
		if t.Per == scenario.PerIteration || t.Per == scenario.Unique {
			row = f.shardIndex + (t.usedCount.Add(1)-1)*f.shardCount
		}
		if t.Per == scenario.Unique && row >= rowCount {
			return fmt.Errorf("data %s: %w; %s has %d", t.name, ErrExhausted, t.CSV, rowCount)
		}
		for i, value := range t.Row(int(row % rowCount)) {
			env.SetString(t.slots[i], value)
		}
	}
	return nil
}
