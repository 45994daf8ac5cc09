package filter

import "github.com/reprise/reprise/internal/lang"

// The types of the expression language (docs/expressions.md) that filters are built from.
type (
	// A Path addresses a value of an entity.
	Path = lang.Path
	// A Template is text with {{ expressions }}. Scope.Template compiles one.
	Template = lang.Template
	// A Scope declares the variables that templates may read. Scope.Var declares one.
	Scope = lang.Scope
	// A Slot is the index of a variable of a Scope.
	Slot = lang.Slot
	// An Env has one user's variable values. The zero Env is ready to use.
	Env = lang.Env
)

// ParsePath parses a path such as "request/body/id".
func ParsePath(source string) (*Path, error) { return lang.ParsePath(source) }

// NewScope returns a scope without variables.
func NewScope() *Scope { return lang.NewScope() }
