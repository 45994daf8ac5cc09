package lang

import (
	"errors"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/zerocopy"
)

// Assertion compiles an expression that must not be true by accident. It differs from
// [Scope.Expr] in three ways:
//
//   - A path that selects a null value gives nil, as does one that matches nothing.
//   - A comparison with a nil operand never makes the assertion true, even under a
//     negation, unless it compares with the literal nil.
//   - all() of an empty list is an error.
func (s *Scope) Assertion(source string) (*Expr, error) { return s.compileCondition(source, true) }

// A RequiredPath is a literal path that an assertion expects to match.
type RequiredPath struct {
	*Path
	Function string // at, every or recorded
}

// RequiredPaths returns the paths of an assertion, except those whose absence it allows
// for: by ==/!= nil, ??, !, isSet or an alternative with ||.
func (x *Expr) RequiredPaths() []RequiredPath { return x.requiredPaths }

// An assertionAnalysis is the result of a pass over an assertion's syntax tree.
type assertionAnalysis struct {
	// negated marks the comparisons that must be false for the assertion to be true.
	negated map[ast.Node]bool
	// optional marks the nodes that may evaluate to nil by design.
	optional map[ast.Node]bool
	// readsNullText marks the operands that are compared with the string "null".
	readsNullText map[ast.Node]bool
	paths         []RequiredPath
}

func analyzeAssertion(root ast.Node) *assertionAnalysis {
	a := &assertionAnalysis{negated: map[ast.Node]bool{}, optional: map[ast.Node]bool{}, readsNullText: map[ast.Node]bool{}}
	a.markNegations(root, false)
	walkTree(root, a.markOptionalOperands)
	walkTree(root, a.collectPath)
	return a
}

type visitorFunc func(ast.Node)

func (visit visitorFunc) Visit(n *ast.Node) { visit(*n) }

func walkTree(root ast.Node, visit visitorFunc) { ast.Walk(&root, visit) }

func isNegation(n *ast.UnaryNode) bool { return n.Operator == "!" || n.Operator == "not" }

func (a *assertionAnalysis) markNegations(node ast.Node, negated bool) {
	a.negated[node] = negated
	switch n := node.(type) {
	case *ast.UnaryNode:
		a.markNegations(n.Node, negated != isNegation(n))
	case *ast.BinaryNode:
		if slices.Contains([]string{"and", "&&", "or", "||"}, n.Operator) {
			a.markNegations(n.Left, negated)
			a.markNegations(n.Right, negated)
		}
	case *ast.ConditionalNode:
		a.markNegations(n.Exp1, negated)
		a.markNegations(n.Exp2, negated)
	case *ast.VariableDeclaratorNode:
		a.markNegations(n.Expr, negated)
	case *ast.BuiltinNode:
		if slices.Contains([]string{"all", "any", "none"}, n.Name) {
			a.markNegations(n.Arguments[len(n.Arguments)-1], negated != (n.Name == "none"))
		}
	case *ast.PredicateNode:
		a.markNegations(n.Node, negated)
	}
}

func isNilLiteral(n ast.Node) bool {
	_, ok := n.(*ast.NilNode)
	return ok
}

// comparesWithNil reports whether n is x == nil, x != nil or x in [..., nil].
func comparesWithNil(n *ast.BinaryNode) bool {
	list, isList := n.Right.(*ast.ArrayNode)
	return isNilLiteral(n.Left) || isNilLiteral(n.Right) || isList && slices.ContainsFunc(list.Nodes, isNilLiteral)
}

func (a *assertionAnalysis) markOptionalOperands(node ast.Node) {
	markAll := func(root ast.Node) { walkTree(root, func(n ast.Node) { a.optional[n] = true }) }
	switch n := node.(type) {
	case *ast.BinaryNode:
		a.readsNullText[n.Left] = n.Right.String() == `"null"`
		if n.Operator == "||" || n.Operator == "or" || comparesWithNil(n) {
			markAll(n)
		} else if n.Operator == "??" {
			markAll(n.Left)
		}
	case *ast.UnaryNode:
		a.optional[n.Node] = a.optional[n.Node] || isNegation(n)
	case *ast.ConditionalNode:
		markAll(n)
	case *ast.CallNode:
		if n.Callee.String() == "isSet" {
			markAll(n)
		}
	}
}

func (a *assertionAnalysis) collectPath(node ast.Node) {
	call, ok := node.(*ast.CallNode)
	if !ok || a.optional[node] || !slices.Contains([]string{"at", "every", "recorded"}, call.Callee.String()) {
		return
	}
	if arguments := listLiteralArguments(call.Arguments); len(arguments) == 1 {
		if path, err := ParsePath(arguments[0]); err == nil { // the translator reports the error
			a.paths = append(a.paths, RequiredPath{path, call.Callee.String()})
		}
	}
}

// guardComparison returns compare, modified so that a nil operand gives the result that
// does not help the assertion.
func (a *assertionAnalysis) guardComparison(n *ast.BinaryNode, compare Func) Func {
	if a == nil || comparesWithNil(n) {
		return compare
	}
	resultForNil := a.negated[n]
	return func(env *Env, args []Value) (Value, error) {
		if args[0] == nil || args[1] == nil {
			return resultForNil, nil
		}
		return compare(env, args)
	}
}

func requireItems(_ *Env, args []Value) (Value, error) {
	if list, _ := asList(args[0]); len(list) == 0 {
		return nil, errors.New("the list given to all() is empty; use none() if an empty list is acceptable")
	}
	return args[0], nil
}

// assertionFunctions replace the built-in functions of the same names in an assertion.
var assertionFunctions = map[string]function{
	"at":       {min: 1, max: 1, bind: withPath(func(env *Env, p *Path) Value { return findFirstOrNull(p, env.getSubject(p.root)) }, false)},
	"every":    {min: 1, max: 1, bind: withPath(func(env *Env, p *Path) Value { return findAllOrNull(p, env.getSubject(p.root)) }, false)},
	"sent":     {min: 1, max: 1, bind: withPath(func(env *Env, p *Path) Value { return findFirstOrNull(p, env.Sent) }, true), sent: true},
	"recorded": {min: 1, max: 1, bind: withPath(func(env *Env, p *Path) Value { return findFirstOrNull(p, env.getRecordedSubject(p.root)) }, true)},
	"len":      propagateNil(functions["len"]),
	"size":     propagateNil(functions["size"]),
}

func propagateNil(f function) function {
	call := f.call
	f.call = func(env *Env, args []Value) (Value, error) {
		if args[0] == nil {
			return nil, nil
		}
		return call(env, args)
	}
	return f
}

// mayBeNull reports whether a match has the text of a null node. Only then is the tree needed.
func mayBeNull(v Value) bool { return v == "" || v == "null" || v == "undefined" }

// findFirstOrNull returns the first match, or nil if there is none or it is null.
func findFirstOrNull(p *Path, s *Subject) Value {
	if value := findFirstOrNil(p, s); !mayBeNull(value) {
		return value
	}
	return findAllOrNull(p, s)[0]
}

// findAllOrNull returns every match, with nil for each that is null.
func findAllOrNull(p *Path, s *Subject) []Value {
	values := toList(p.All(s))
	if !slices.ContainsFunc(values, mayBeNull) {
		return values
	}
	if refs := selectLastStage(p, s); len(refs) == len(values) {
		for i, ref := range refs {
			if isNull(ref) {
				values[i] = nil
			}
		}
	}
	return values
}

// selectLastStage returns the nodes that the path's last XPath expression selects.
func selectLastStage(p *Path, s *Subject) (refs []codecs.Ref) {
	if len(p.stages) == 0 {
		return p.Select(s)
	}
	outer, last := *p, p.stages[len(p.stages)-1]
	outer.stages = p.stages[:len(p.stages)-1]
	if last.kind == codecStage {
		for _, text := range outer.All(s) {
			refs = append(refs, last.selector.listRefs(s.getNested(last.codec, zerocopy.ToBytes(text)).getIndex(true))...)
		}
	}
	return refs
}

func isNull(ref codecs.Ref) bool {
	return ref.Attr == "" && slices.ContainsFunc(ref.Node.Attrs, func(a codecs.Attr) bool {
		return a.Name == "type" && (a.Value == "null" || a.Value == "undefined") ||
			strings.HasSuffix(a.Name, ":nil") && (a.Value == "true" || a.Value == "1")
	})
}
