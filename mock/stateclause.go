package mock

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/state"
)

// maxKeyLength is the maximum length of a state key, in bytes.
const maxKeyLength = 1024

// A stateClause is the compiled state section of a rule.
type stateClause struct {
	key        *lang.Template
	ttl        time.Duration
	calls, age lang.Slot
	variables  []assignment // the state variables that the rule reads
	start, set []assignment
	when       *lang.Expr
}

var stateName = regexp.MustCompile(`state\.([\pL_][\pL\d_]*)`)

func (k *ruleCompiler) compileState() (_ *stateClause, err error) {
	s := k.State
	if s == nil {
		return nil, nil
	}
	if s.Key == "" {
		return nil, errors.New(`key is required, such as "{{ client }}"`)
	}
	m := &stateClause{ttl: cmp.Or(time.Duration(s.Expire), defaultExpiry)}
	if m.key, err = k.scope.Template(s.Key); err != nil {
		return nil, fmt.Errorf("key: %w", err)
	}
	m.calls, m.age = k.scope.Var("state.calls"), k.scope.Var("state.age")
	// Any rule with the same key can set a variable, so every variable that this rule references is
	// declared.
	source, _ := json.Marshal(k.Rule) // every field encodes
	if r := &k.Response; r.File != "" && r.Template != nil && *r.Template {
		text, _ := k.readRuleFile(r.File) // compileResponse reports the error
		source = append(source, text...)
	}
	for _, name := range stateName.FindAllStringSubmatch(string(source), -1) {
		if _, declared := k.scope.Lookup(name[0]); !declared {
			m.variables = append(m.variables, assignment{name: name[1], slot: k.scope.Var(name[0])})
		}
	}
	if m.start, err = k.compileAssignments("state.", s.Start); err != nil {
		return nil, fmt.Errorf("start: %w", err)
	}
	if m.set, err = k.compileAssignments("state.", s.Set); err != nil {
		return nil, fmt.Errorf("set: %w", err)
	}
	if s.When != "" {
		if m.when, err = k.scope.Expr(match.TrimCondition(s.When)); err != nil {
			return nil, fmt.Errorf("when: %w", err)
		}
	}
	return m, nil
}

// apply evaluates the clause on record. If the condition is true, it updates record and sets the
// new values in the worker's environment.
func (m *stateClause) apply(record *state.Record, w *worker) (isSatisfied bool, err error) {
	next, env, now := *record, &w.input.Env, time.Now()
	if next.Calls++; next.First.IsZero() {
		next.First = now
	}
	w.number = strconv.AppendInt(w.number[:0], next.Calls, 10)
	env.Set(m.calls, w.number)
	w.number = strconv.AppendInt(w.number[:0], int64(max(0, now.Sub(next.First))/time.Second), 10)
	env.Set(m.age, w.number)
	for _, v := range m.variables {
		if value, ok := next.Values[v.name]; ok {
			env.SetString(v.slot, value)
		} else {
			env.Unset(v.slot)
		}
	}
	assign := func(a assignment) error {
		value, err := a.value.Render(env)
		env.SetString(a.slot, value)
		next.Set(a.name, value)
		return err
	}
	for _, a := range m.start {
		if _, ok := next.Values[a.name]; !ok {
			if err := assign(a); err != nil {
				return false, err
			}
		}
	}
	if m.when != nil {
		isSatisfied, err := m.when.Bool(env)
		if _, unset := errors.AsType[*lang.UnsetError](err); unset || !isSatisfied && err == nil {
			return false, nil // a condition on an unset variable is false
		} else if err != nil {
			return false, err
		}
	}
	for _, a := range m.set {
		if err := assign(a); err != nil {
			return false, err
		}
	}
	*record = next
	return true, nil
}

// matchRule reports whether the rule matches the request, and sets its variables and its state
// key.
func (w *worker) matchRule(c *compiledRule) (matches bool, err error) {
	if !c.matcher.Match(&w.input) {
		return false, nil
	} else if c.isStatic {
		return true, nil
	}
	env := &w.input.Env
	for _, a := range c.lets {
		if err := env.Let(a.slot, a.value); err != nil {
			return true, fmt.Errorf("let %s: %w", a.name, err)
		}
	}
	if c.stateClause != nil {
		if w.key, err = c.stateClause.key.Append(w.key[:0], env); err == nil && len(w.key) > maxKeyLength {
			err = fmt.Errorf("the state key exceeds %d bytes", maxKeyLength)
		}
	}
	return true, err
}

// errState marks a failure of the state store, as opposed to an error in a rule.
var errState = errors.New("the state store is unavailable")

// selectRule returns the matching rule, or nil, and commits its state change. With an error, it
// returns the rule that failed.
func (w *worker) selectRule(e *ruleSnapshot, store state.Store) (*compiledRule, error) {
	w.rejectedByState = nil
	for left := e.index.FindCandidates(&w.input); len(left) > 0; left = left[1:] {
		c := e.rules[left[0]]
		matches, err := w.matchRule(c)
		if err != nil || matches && c.stateClause == nil {
			return c, err
		} else if !matches {
			continue
		}
		w.transaction = stateTransaction{snapshot: e, key: string(w.key), candidates: left, current: c}
		if err := store.Update(w.transaction.key, w.transactionFunc); err != nil {
			return c, fmt.Errorf("%w: %w", errState, err)
		}
		if w.transaction.selected != nil {
			return w.transaction.selected, w.transaction.err
		}
		w.rejectedByState, left = cmp.Or(w.rejectedByState, c), left[w.transaction.triedCount-1:]
	}
	return nil, nil
}

// A stateTransaction is one request's atomic update of one state key.
type stateTransaction struct {
	snapshot   *ruleSnapshot
	key        string
	candidates []int32
	current    *compiledRule // the rule whose variables are currently set

	triedCount int
	selected   *compiledRule
	err        error
}

// runTransaction evaluates all consecutive candidate rules with the same key on one read of the
// record. With separate reads, a concurrent update between them could make every rule fail.
func (w *worker) runTransaction(record state.Record) (state.Record, time.Duration) {
	t := &w.transaction
	t.triedCount, t.selected, t.err = 0, nil, nil
	for i, at := range t.candidates {
		c := t.snapshot.rules[at]
		if c != t.current {
			matches, err := w.matchRule(c)
			if t.current = nil; matches && i > 0 && (err != nil || c.stateClause == nil || string(w.key) != t.key) {
				break
			} else if !matches {
				t.triedCount++
				continue
			}
			t.current = c
		}
		t.triedCount++
		if isSatisfied, err := c.stateClause.apply(&record, w); err != nil {
			t.selected, t.err = c, err
			break
		} else if isSatisfied {
			t.selected = c
			return record, c.stateClause.ttl
		}
	}
	return record, 0
}
