package mock

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/reprise/reprise/mock/rule"
)

// With Redis, every edit is appended to a log that all instances apply in the same order. An entry
// is a JSON list of edits; the first entry is a snapshot that rebuilds the entire store.

var errShared = errors.New("the rules cannot be changed while Redis is unavailable")

// joinLog applies the edits that other instances have published.
func (b *ruleStore) joinLog() error {
	b.Lock()
	defer b.Unlock()
	if b.redis == nil {
		return nil
	}
	return b.synchronize("", nil)
}

// pollLog applies new edits from other instances. While Redis is down, the rules are unchanged.
func (b *ruleStore) pollLog() {
	if b.redis == nil {
		return
	}
	b.Lock()
	cursor := b.cursor
	b.Unlock()
	// The lock is released, because requests may need it and Redis may be slow.
	update, err := b.redis.ReadLog(cursor)
	b.Lock()
	defer b.Unlock()
	if b.cursor.Offset > 1000+2*len(b.rules) {
		b.needsRewrite = true
	}
	if err == nil && (update.End != b.cursor || b.cursor.Offset == 0 || b.needsRewrite) {
		err = b.synchronize("", nil)
	}
	if err != nil && !b.isDown {
		b.server.logf("%v; rules without state still respond", err)
	} else if err == nil && b.isDown {
		b.server.logf("redis is available again")
	}
	b.isDown = err != nil
}

// publishEdit appends an edit to the log, and applies the log. It retries while other instances
// append first.
func (b *ruleStore) publishEdit(e *ruleEdit, rules []*compiledRule) error {
	entry := encodeLogEntry(e)
	for isAppended := false; !isAppended; {
		var err error
		var applyOwn func()
		if isAppended, err = b.redis.AppendLog(b.cursor, entry); isAppended {
			applyOwn = func() { b.applyEdit(e, rules) }
		}
		if err == nil {
			err = b.synchronize(entry, applyOwn)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errShared, err)
		}
	}
	return nil
}

// synchronize applies the log to its end, and rewrites it if it is missing, too long, or lacks
// this instance's edits. ownEntry is applied by applyOwn, without recompilation.
func (b *ruleStore) synchronize(ownEntry string, applyOwn func()) error {
	for ownSnapshot := ""; ; {
		update, err := b.redis.ReadLog(b.cursor)
		if err != nil {
			return err
		}
		for _, entry := range update.Entries {
			switch {
			case entry == ownSnapshot:
				ownSnapshot = ""
			case entry == ownEntry && applyOwn != nil:
				applyOwn()
				applyOwn = nil
			default:
				if err := b.applyLogEntry(entry); err != nil {
					b.server.logf("skipped an invalid edit from another instance: %v", err)
				}
			}
		}
		b.cursor, b.needsRewrite = update.End, b.needsRewrite || update.IsBehind
		if !b.needsRewrite && b.cursor.Offset > 0 {
			return nil
		}
		snapshot := b.encodeLogSnapshot()
		isRewritten, err := b.redis.RewriteLog(b.cursor, snapshot)
		if err != nil {
			return err
		}
		if isRewritten {
			ownSnapshot, b.needsRewrite = snapshot, false
		}
	}
}

func encodeLogEntry(edits ...*ruleEdit) string {
	text, _ := json.Marshal(edits) // every field encodes
	return string(text)
}

func (b *ruleStore) applyLogEntry(entry string) error {
	var edits []struct {
		ruleEdit
		Put []json.RawMessage `json:"put"`
	}
	if err := json.Unmarshal([]byte(entry), &edits); err != nil {
		return err
	}
	for _, e := range edits {
		for _, text := range e.Put {
			f, err := rule.Parse("", append(append([]byte("["), text...), ']'))
			if err != nil {
				return err
			}
			e.ruleEdit.Put = append(e.ruleEdit.Put, f.Rules...)
		}
		rules, err := b.compileEdit(&e.ruleEdit)
		if err != nil {
			return err
		}
		b.applyEdit(&e.ruleEdit, rules)
	}
	return nil
}

// encodeLogSnapshot returns the log entry that rebuilds the store.
func (b *ruleStore) encodeLogSnapshot() string {
	load := &ruleEdit{Load: true, Trusted: true}
	added := map[bool]*ruleEdit{false: {}, true: {Trusted: true}}
	last := &ruleEdit{Order: []string{""}} // an empty list would be omitted from the JSON
	include := func(e *ruleEdit, c *compiledRule, id string) {
		r := c.Rule
		if r.ID = id; c.isGeneratedID {
			e.GeneratedIDs = append(e.GeneratedIDs, id)
		}
		if e.Put = append(e.Put, r); e.Files == nil {
			e.Files = map[string][]byte{}
		}
		maps.Copy(e.Files, c.files)
	}
	for _, c := range b.loaded {
		include(load, c, c.declaredID)
	}
	for _, c := range b.rules {
		if last.Order = append(last.Order, c.ID); !c.loaded {
			include(added[c.trusted], c, c.ID)
		}
	}
	load.Clear = true
	return encodeLogEntry(load, added[false], added[true], last)
}
