package lang

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
)

// An Expr is a compiled expression.
type Expr struct {
	source string
	requirements

	// Exactly one applies: a bare variable, a call that appends without the VM, or a program.
	variable *UnsetError
	slot     Slot
	direct   appender
	program  *vm.Program

	constant *string // its value, if it is a string literal
	outer    string  // the outermost function call, if any
	operator string  // with left and right, if it is a comparison
	left     *Expr
	right    *Expr

	requiredPaths []RequiredPath
}

// An appender appends a function's result with no allocation.
type appender func(dst []byte, env *Env) ([]byte, error)

// requirements lists the inputs that an expression reads.
type requirements struct {
	slots       []Slot
	paths       []*Path
	sent        bool
	sentHeaders bool

	required bool // some variable that is read is not optional
}

// Required reports whether a variable is read that is not optional.
func (n *requirements) Required() bool { return n.required }

// Uses returns the variables that are read.
func (n *requirements) Uses() []Slot { return n.slots }

// Paths returns the paths that are read. A path computed at run time counts as the entire body.
func (n *requirements) Paths() []*Path { return n.paths }

// NeedsSent reports whether the finished body is read, as a signature does.
func (n *requirements) NeedsSent() bool { return n.sent }

// NeedsSentHeaders reports whether the finished headers are read.
func (n *requirements) NeedsSentHeaders() bool { return n.sentHeaders }

func (n *requirements) use(slots ...Slot) {
	for _, slot := range slots {
		if !slices.Contains(n.slots, slot) {
			n.slots = append(n.slots, slot)
		}
	}
}

// Expr compiles an expression.
func (s *Scope) Expr(source string) (*Expr, error) { return s.compileCondition(source, false) }

func (s *Scope) compileCondition(source string, isAssertion bool) (*Expr, error) {
	x, err := s.compile(strings.TrimSpace(source), isAssertion)
	if err != nil {
		return nil, err
	}
	tree, err := parseExpression(x.source)
	if err != nil {
		return x, nil // a variable whose name is a keyword
	}
	if b, ok := tree.Node.(*ast.BinaryNode); ok && slices.Contains(comparisons, b.Operator) {
		// An operand that does not compile on its own only makes Explain return the source.
		x.operator = b.Operator
		x.left, _ = s.compile(b.Left.String(), isAssertion)
		x.right, _ = s.compile(b.Right.String(), isAssertion)
	}
	return x, nil
}

var comparisons = []string{"==", "!=", "<", "<=", ">", ">=", "in", "matches", "contains", "startsWith", "endsWith"}

// String returns the source text of the expression.
func (x *Expr) String() string { return x.source }

// Variable returns the slot of an expression that is a bare variable.
func (x *Expr) Variable() (Slot, bool) { return x.slot, x.variable != nil }

// Eval returns the expression's value.
func (x *Expr) Eval(env *Env) (Value, error) {
	if x.variable != nil {
		value, ok := env.Get(x.slot)
		if !ok {
			return nil, x.variable
		}
		return string(value), nil
	}
	if env.vm == nil {
		env.vm = new(vm.VM)
	}
	machine, nested := env.vm, env.running
	if nested {
		machine = new(vm.VM)
	}
	env.running = true
	value, err := machine.Run(x.program, env)
	if env.running = nested; err == nil {
		return value, nil
	}
	if unset, ok := errors.AsType[*UnsetError](err); ok {
		return nil, unset
	}
	return nil, fmt.Errorf("%s: %w", x.source, simplifyError(err))
}

// simplifyError removes the source excerpt that expr-lang appends to a message.
func simplifyError(err error) error {
	located, ok := errors.AsType[*file.Error](err)
	switch {
	case !ok:
		return err
	case located.Prev != nil:
		return located.Prev
	}
	return errors.New(located.Message)
}

// Bool evaluates a condition; see [IsTruthy]. A bare variable without a value is false.
func (x *Expr) Bool(env *Env) (bool, error) {
	value, err := x.Eval(env)
	if x.variable != nil {
		err = nil
	}
	return IsTruthy(value), err
}

// Explain formats a comparison with the values of its operands, as in "OPEN" == "PAID". For any
// other expression it returns the source.
func (x *Expr) Explain(env *Env) string {
	if x.left == nil || x.right == nil {
		return x.source
	}
	left, errLeft := x.left.Eval(env)
	right, errRight := x.right.Eval(env)
	if errLeft != nil || errRight != nil {
		return x.source
	}
	switch {
	case left == nil && x.left.source != "nil":
		return x.left.source + " is missing or null"
	case right == nil && x.right.source != "nil" && x.left.source != "nil":
		return x.right.source + " is missing or null"
	}
	return describeValue(left) + " " + x.operator + " " + describeValue(right)
}

// Append appends the expression's value as text. A missing value is an error.
func (x *Expr) Append(dst []byte, env *Env) ([]byte, error) {
	switch {
	case x.variable != nil:
		value, ok := env.Get(x.slot)
		if !ok {
			return dst, x.variable
		}
		return append(dst, value...), nil
	case x.direct != nil:
		return x.direct(dst, env)
	}
	value, err := x.Eval(env)
	if value == nil && err == nil {
		err = newMissingError(x.source)
	}
	return append(dst, Text(value)...), err
}

// ErrMissing is wrapped by the error of a template whose expression evaluates to nil.
var ErrMissing = errors.New(`has no value; append ?? "" to use an empty string instead`)

func newMissingError(source string) error { return fmt.Errorf("%s %w", source, ErrMissing) }
