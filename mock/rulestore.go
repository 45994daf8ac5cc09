package mock

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"golang.org/x/text/encoding"

	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/internal/redisstore"
	"github.com/reprise/reprise/mock/rule"
)

// maxRules is the maximum number of rules in a mock.
const maxRules = 200_000

// ErrNoRule reports that no rule has the requested ID.
var ErrNoRule = errors.New("rule not found")

// A ruleStore contains the rules. Requests read an immutable snapshot, which is built lazily by
// the first request after a change, so that adding rules one at a time takes linear time.
type ruleStore struct {
	server   *Server
	snapshot atomic.Pointer[ruleSnapshot]

	sync.Mutex
	loaded []*compiledRule // from the source files
	rules  []*compiledRule // in evaluation order, before sorting by priority

	redis        *redisstore.Store // nil without Redis
	cursor       redisstore.Cursor
	isDown       bool
	needsRewrite bool // the Redis log lacks rules that this store has
}

type ruleSnapshot struct {
	rules    []*compiledRule
	matchers []*match.Matcher
	index    *match.Index
	charsets []encoding.Encoding // of requests that declare none
}

// getRank orders rules by priority. An unsupported stub matches more requests than it should, so
// it follows the other rules of its priority.
func (c *compiledRule) getRank() float64 {
	if c.loadError != nil && errors.Is(c.loadError, errUnsupported) {
		return float64(c.priority) + 0.5
	}
	return float64(c.priority)
}

// A ruleEdit is one atomic change of the store. Its fields apply in declaration order.
type ruleEdit struct {
	Clear   bool     `json:"clear,omitempty"`
	Restore bool     `json:"restore,omitempty"` // reset to the rules of the source files
	Remove  []string `json:"remove,omitempty"`
	// Put replaces the rules with the same IDs and prepends the others. With Load, it replaces the
	// rules of the source files.
	Put          []rule.Rule       `json:"put,omitempty"`
	Load         bool              `json:"load,omitempty"`
	Trusted      bool              `json:"trusted,omitempty"` // false for rules from the admin API
	GeneratedIDs []string          `json:"made,omitempty"`    // the IDs that the mock generated
	Files        map[string][]byte `json:"files,omitempty"`   // the contents of the files that the rules reference
	Order        []string          `json:"order,omitempty"`   // the IDs of all remaining rules, in order
}

func (b *ruleStore) getSnapshot() *ruleSnapshot {
	if e := b.snapshot.Load(); e != nil {
		return e
	}
	b.Lock()
	defer b.Unlock()
	if b.snapshot.Load() == nil {
		e := &ruleSnapshot{rules: slices.Clone(b.rules)}
		slices.SortStableFunc(e.rules, func(a, b *compiledRule) int { return cmp.Compare(a.getRank(), b.getRank()) })
		for _, c := range e.rules {
			e.matchers = append(e.matchers, c.matcher)
			if c.requestCharset != nil && !slices.Contains(e.charsets, c.requestCharset) {
				e.charsets = append(e.charsets, c.requestCharset)
			}
		}
		e.index = match.NewIndex(e.matchers)
		b.snapshot.Store(e)
	}
	return b.snapshot.Load()
}

func (b *ruleStore) listRules() []*compiledRule {
	b.Lock()
	defer b.Unlock()
	return slices.Clone(b.rules)
}

func (b *ruleStore) findRule(id string) *compiledRule {
	b.Lock()
	defer b.Unlock()
	if i := slices.IndexFunc(b.rules, func(c *compiledRule) bool { return c.ID == id }); i >= 0 {
		return b.rules[i]
	}
	return nil
}

// commitEdit applies an edit, or changes nothing if one of its rules is invalid.
func (b *ruleStore) commitEdit(e *ruleEdit) error {
	rules, err := b.compileEdit(e)
	if err != nil {
		return err
	}
	b.Lock()
	defer b.Unlock()
	if total := len(rules) + len(b.rules); total > maxRules && (!e.Load || total-len(b.loaded) > maxRules) {
		return fmt.Errorf("the rule count exceeds the maximum of %d", maxRules)
	}
	if b.redis != nil {
		return b.publishEdit(e, rules)
	}
	b.applyEdit(e, rules)
	return nil
}

func (b *ruleStore) compileEdit(e *ruleEdit) ([]*compiledRule, error) {
	ctx := b.server.options.Binder.NewContext()
	defer ctx.Close()
	rules, ids := make([]*compiledRule, len(e.Put)), make(map[string]bool, len(e.Put))
	generated := map[string]bool{}
	for _, id := range e.GeneratedIDs {
		generated[id] = true
	}
	for _, r := range e.Put {
		if r.ID != "" && ids[r.ID] {
			return nil, r.Pos.Wrap(fmt.Errorf("duplicate rule id %q", r.ID))
		}
		ids[r.ID] = true
	}
	for i, r := range e.Put {
		c := &compiledRule{Rule: r, declaredID: r.ID, isGeneratedID: generated[r.ID], trusted: e.Trusted, loaded: e.Load, hits: new(atomic.Int64)}
		// A rule from a file gets the same ID on every load and on every instance.
		for n := i + 1; c.ID == ""; n++ {
			if c.ID = r.Name; c.ID == "" || ids[c.ID] {
				if c.ID = "rule-" + strconv.Itoa(n); ids[c.ID] {
					c.ID = ""
				}
			}
		}
		ids[c.ID], rules[i] = true, c
		if err := b.server.compileRule(c, ctx, e); err != nil && e.Load && c.Stub != "" {
			b.server.compileUnsupported(c, ctx, e, err)
		} else if err != nil && c.Unsupported != "" {
			return nil, err
		} else if err != nil {
			return nil, r.Pos.Wrap(fmt.Errorf("rule %q: %w", c.Label(), err))
		}
	}
	return rules, nil
}

func (b *ruleStore) applyEdit(e *ruleEdit, put []*compiledRule) {
	defer b.snapshot.Store(nil)
	if e.Clear {
		b.rules = nil
	}
	if e.Restore {
		b.rules = slices.Clone(b.loaded)
	}
	removed, replacements := map[string]bool{}, map[string]*compiledRule{}
	for _, id := range e.Remove {
		removed[id] = true
	}
	for _, c := range put {
		replacements[c.ID] = c
	}
	if e.Load {
		transferHits(b.loaded, put)
	}
	kept := b.rules[:0]
	for _, old := range b.rules {
		if c := replacements[old.ID]; c != nil {
			if !e.Load {
				c.hits = old.hits
				c.declaredID, c.isGeneratedID, old = old.declaredID, old.isGeneratedID, c
				delete(replacements, c.ID)
			}
		}
		if replaced := e.Load && (old.loaded || replacements[old.ID] != nil); !replaced && !removed[old.ID] {
			kept = append(kept, old)
		}
	}
	if e.Load {
		b.loaded, b.rules = put, append(kept, put...)
	} else {
		b.rules = slices.Insert(kept, 0, slices.DeleteFunc(slices.Clone(put), func(c *compiledRule) bool { return replacements[c.ID] == nil })...)
	}
	if e.Order != nil {
		for _, c := range b.rules {
			replacements[c.ID] = c
		}
		b.rules = nil
		for _, id := range e.Order {
			if replacements[id] != nil {
				b.rules = append(b.rules, replacements[id])
			}
		}
	}
}

// transferHits passes hit counters from the previous rules of a file to the same rules after a
// reload. A rule without a name or an ID is identified by its content, since its index can change.
func transferHits(previous, reloaded []*compiledRule) {
	getKey := func(c *compiledRule) string {
		if c.Name != "" || c.declaredID != "" {
			return c.ID
		}
		r := c.Rule
		r.ID = ""
		return encodeLogEntry(&ruleEdit{Put: []rule.Rule{r}})
	}
	counters := map[string]*atomic.Int64{}
	for _, c := range previous {
		if c.hits.Load() > 0 {
			counters[getKey(c)] = c.hits
		}
	}
	for i := 0; i < len(reloaded) && len(counters) > 0; i++ {
		if key := getKey(reloaded[i]); counters[key] != nil {
			reloaded[i].hits = counters[key]
			delete(counters, key)
		}
	}
}

func (b *ruleStore) putRules(rules []rule.Rule, trusted bool) ([]string, error) {
	e := &ruleEdit{Put: slices.Clone(rules), Trusted: trusted}
	ids := make([]string, len(rules))
	for i := range e.Put {
		if e.Put[i].ID == "" {
			e.Put[i].ID = uuid.NewString()
			e.GeneratedIDs = append(e.GeneratedIDs, e.Put[i].ID)
		}
		ids[i] = e.Put[i].ID
	}
	return ids, b.commitEdit(e)
}

// A RuleWithHits is a rule with the number of requests that it matched on this instance.
type RuleWithHits struct {
	rule.Rule
	Hits int64 `json:"hits"`
}

// Rules returns the rules in order, each with an ID. The caller must not modify them.
func (s *Server) Rules() []RuleWithHits {
	all := []RuleWithHits{}
	for _, c := range s.rules.listRules() {
		all = append(all, RuleWithHits{c.Rule, c.hits.Load()})
	}
	return all
}

// Put prepends rules and returns their IDs. A rule with an existing ID replaces that rule at its
// index. If any rule is invalid, nothing changes.
func (s *Server) Put(rules ...rule.Rule) ([]string, error) { return s.rules.putRules(rules, true) }

// Remove deletes the rule with the given ID.
func (s *Server) Remove(id string) error {
	if s.rules.pollLog(); s.rules.findRule(id) == nil {
		return fmt.Errorf("%w: %s", ErrNoRule, id)
	}
	return s.rules.commitEdit(&ruleEdit{Remove: []string{id}})
}

// Reset restores the rules of the source files, and clears other rules, the state and the journal.
func (s *Server) Reset() error {
	s.journal.clear()
	for _, c := range s.rules.listRules() {
		c.hits.Store(0)
	}
	return errors.Join(s.rules.commitEdit(&ruleEdit{Restore: true}), s.ResetState())
}
