package lang

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/suggest"
)

// A Scope declares the variables and functions that expressions may use. It is used only for
// compilation, and is not safe for concurrent use.
type Scope struct {
	slots     map[string]Slot // indexed by normalizeName
	variables []*UnsetError   // indexed by slot; preallocated, so that reading an unset variable does not allocate
	funcs     map[string]function
}

// A Func is a function that expressions can call. It must not keep args.
type Func func(env *Env, args []Value) (Value, error)

// NewScope returns a scope with the built-in functions and no variables.
func NewScope() *Scope { return &Scope{slots: map[string]Slot{}, funcs: map[string]function{}} }

// Declarations lists variables and functions. Its signatures use only unnamed types, so
// that a public package can implement it without exposing this one.
type Declarations interface {
	Variables() []struct {
		Name     string
		Optional bool
	}
	Functions() map[string]func(args []string) (string, error)
}

// NewScopeOf returns a scope with the built-in functions and the declarations. The same
// declarations always give the same slots.
func NewScopeOf(d Declarations) *Scope {
	s := NewScope()
	for _, v := range d.Variables() {
		if v.Optional {
			s.Optional(v.Name)
		} else {
			s.Var(v.Name)
		}
	}
	for name, f := range d.Functions() {
		s.funcs[name] = newStringsFunction(0, -1, f)
	}
	return s
}

// Var declares a variable, unless it is declared already. A column of a data row is
// a variable named "row.column"; see [FoldColumn].
func (s *Scope) Var(name string) Slot {
	slot, ok := s.Lookup(name)
	if !ok {
		slot = Slot(len(s.variables))
		s.slots[normalizeName(name)] = slot
		s.variables = append(s.variables, &UnsetError{Name: name})
	}
	return slot
}

// Optional declares an optional variable. While it is unset, the locations that use it keep their
// recorded values.
func (s *Scope) Optional(name string) Slot {
	slot := s.Var(name)
	s.variables[slot].Optional = true
	return slot
}

// Lookup returns the slot of a declared variable.
func (s *Scope) Lookup(name string) (Slot, bool) {
	slot, ok := s.slots[normalizeName(name)]
	return slot, ok
}

func normalizeName(name string) string {
	if row, column, ok := strings.Cut(name, "."); ok {
		return row + "." + FoldColumn(column)
	}
	return name
}

// FoldColumn normalizes a column name to its letters and digits in lower case, so that
// row.first_name reads the column "First Name".
func FoldColumn(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// Name returns the name of a slot's variable.
func (s *Scope) Name(slot Slot) string { return s.variables[slot].Name }

// Len returns the number of variables.
func (s *Scope) Len() int { return len(s.variables) }

// Func adds or replaces a function. A negative maxArgs allows any number.
func (s *Scope) Func(name string, minArgs, maxArgs int, f Func) {
	s.funcs[name] = function{min: minArgs, max: maxArgs, call: f}
}

func (s *Scope) findFunction(name string) (function, bool) {
	f, ok := s.funcs[name]
	if !ok {
		f, ok = functions[name]
	}
	return f, ok
}

// A NameError reports that an expression reads an undeclared variable.
type NameError struct {
	Name       string
	Suggestion string // a similar declared name, or ""
}

func (e *NameError) Error() string {
	if e.Suggestion != "" {
		return fmt.Sprintf("%s is never set; did you mean %s?", e.Name, e.Suggestion)
	}
	return e.Name + " is never set"
}

func (s *Scope) newUnknownVariableError(name string) error {
	names := make([]string, len(s.variables))
	for i, v := range s.variables {
		names[i] = v.Name
	}
	return &NameError{Name: name, Suggestion: suggest.Nearest(name, slices.Values(names))}
}

// IsReservedName reports whether name is a keyword or a built-in function.
func IsReservedName(name string) bool {
	_, isFunction := functions[name]
	_, isLibraryFunction := disabled[name]
	return isFunction || isLibraryFunction || slices.Contains(keywords, name)
}

var keywords = strings.Fields("not and or in let if else nil true false matches contains")
