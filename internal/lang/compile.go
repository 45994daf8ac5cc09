package lang

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"

	"github.com/reprise/reprise/internal/suggest"
)

// libraryFunctions are the expr-lang built-ins that remain enabled. The others compute in float64,
// or share a name with one of ours.
var libraryFunctions = []string{
	"all", "none", "any", "one", "filter", "map", "find", "findIndex", "findLast", "count",
	"trim", "trimPrefix", "trimSuffix", "split", "replace", "repeat", "join", "indexOf", "lastIndexOf",
	"hasPrefix", "hasSuffix", "first", "last", "take", "reverse", "uniq", "concat", "sort",
}

var disabled = func() map[string]bool {
	names := map[string]bool{}
	for _, name := range builtin.Names {
		names[name] = !slices.Contains(libraryFunctions, name)
	}
	return names
}()

func newConfig() *conf.Config {
	return &conf.Config{ShortCircuit: true, MaxNodes: conf.DefaultMaxNodes, Disabled: disabled, Functions: conf.FunctionsTable{}}
}

func parseExpression(source string) (*parser.Tree, error) {
	// sum is declared for the parser, which would otherwise reject it as a disabled built-in.
	config := newConfig()
	config.Functions["sum"] = &builtin.Function{}
	return parser.ParseWithConfig(source, config)
}

// A translator rewrites a parsed expression so that variables become slot reads, and operators and
// functions follow this package's rules for text and numbers.
type translator struct {
	scope     *Scope
	expr      *Expr
	config    *conf.Config
	locals    []string
	err       error
	assertion *assertionAnalysis // nil unless the expression is an assertion
}

func (s *Scope) compile(source string, isAssertion bool) (*Expr, error) {
	x := &Expr{source: source}
	newBareExpr := func(slot Slot) (*Expr, error) {
		x.variable, x.slot, x.slots = s.variables[slot], slot, []Slot{slot}
		x.required = !x.variable.Optional
		return x, nil
	}
	if slot, ok := s.slots[source]; ok {
		return newBareExpr(slot)
	}
	if source == "" {
		return nil, errors.New("the expression is empty")
	}
	tree, err := parseExpression(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, simplifyError(err))
	}
	if name, ok := getVariableName(tree.Node); ok {
		if slot, declared := s.Lookup(name); declared {
			return newBareExpr(slot)
		}
	}
	t := &translator{scope: s, expr: x, config: newConfig()}
	if isAssertion {
		t.assertion = analyzeAssertion(tree.Node)
		x.requiredPaths = t.assertion.paths
	} else {
		t.detectFastPaths(tree.Node)
	}
	if tree.Node = t.translate(tree.Node); t.err != nil {
		return nil, t.err
	}
	if x.program, err = compiler.Compile(tree, t.config); err != nil {
		return nil, fmt.Errorf("%s: %w", source, simplifyError(err))
	}
	return x, nil
}

// detectFastPaths records the forms that a template can evaluate without the VM.
func (t *translator) detectFastPaths(root ast.Node) {
	switch n := root.(type) {
	case *ast.StringNode:
		t.expr.constant = &n.Value
	case *ast.CallNode:
		t.expr.outer = n.Callee.String()
		if f, _ := t.scope.findFunction(t.expr.outer); f.direct != nil && len(n.Arguments) == f.min {
			if args := listLiteralArguments(n.Arguments); len(args) == f.min {
				t.expr.direct = f.direct(args)
			}
		}
	}
}

// listLiteralArguments returns the leading arguments that are literals.
func listLiteralArguments(args []ast.Node) (texts []string) {
	for _, arg := range args {
		switch arg := arg.(type) {
		case *ast.StringNode:
			texts = append(texts, arg.Value)
		case *ast.IntegerNode:
			texts = append(texts, strconv.Itoa(arg.Value))
		default:
			return texts
		}
	}
	return texts
}

// getVariableName returns the scope's name for the expressions name, row.column and row["column"].
func getVariableName(n ast.Node) (string, bool) {
	switch n := n.(type) {
	case *ast.IdentifierNode:
		return n.Value, true
	case *ast.MemberNode:
		row, isName := getVariableName(n.Node)
		if column, ok := n.Property.(*ast.StringNode); ok && isName {
			return row + "." + column.Value, true
		}
	}
	return "", false
}

func (t *translator) fail(err error) ast.Node {
	t.err = cmp.Or(t.err, err)
	return &ast.NilNode{}
}

// call returns a node that calls f.
func (t *translator) call(f Func, args ...ast.Node) ast.Node {
	name := "$" + strconv.Itoa(len(t.config.Functions))
	t.config.Functions[name] = &builtin.Function{Name: name, Func: func(args ...any) (any, error) { return f(args[0].(*Env), args[1:]) }}
	return &ast.CallNode{
		Callee:    &ast.IdentifierNode{Value: name},
		Arguments: append([]ast.Node{&ast.IdentifierNode{Value: "$env"}}, args...),
	}
}

// read returns a node that reads the variable n, or nil if n is not a variable. If allowUnset is
// true, an unset variable evaluates to nil instead of an error.
func (t *translator) read(n ast.Node, allowUnset bool) ast.Node {
	name, ok := getVariableName(n)
	if first, _, _ := strings.Cut(name, "."); !ok || slices.Contains(t.locals, first) {
		return nil
	}
	slot, ok := t.scope.Lookup(name)
	if !ok {
		return t.fail(t.scope.newUnknownVariableError(name))
	}
	t.expr.use(slot)
	unset := t.scope.variables[slot]
	t.expr.required = t.expr.required || !unset.Optional
	return t.call(func(env *Env, _ []Value) (Value, error) {
		if value, ok := env.Get(slot); ok {
			return string(value), nil
		} else if allowUnset {
			return nil, nil
		}
		return nil, unset
	})
}

func (t *translator) translateAllowingUnset(n ast.Node) ast.Node {
	if read := t.read(n, true); read != nil {
		return read
	}
	return t.translate(n)
}

func (t *translator) translateCondition(n ast.Node) ast.Node {
	return t.call(func(_ *Env, args []Value) (Value, error) { return IsTruthy(args[0]), nil }, t.translateAllowingUnset(n))
}

// translateInt translates an operand that the VM requires to be an int.
func (t *translator) translateInt(n ast.Node) ast.Node {
	if n == nil {
		return nil
	}
	return t.call(func(_ *Env, args []Value) (Value, error) {
		i, err := Int(args[0])
		return int(i), err
	}, t.translate(n))
}

func (t *translator) translateList(nodes []ast.Node) []ast.Node {
	for i, n := range nodes {
		nodes[i] = t.translate(n)
	}
	return nodes
}

func (t *translator) translate(node ast.Node) ast.Node {
	if read := t.read(node, false); read != nil {
		return read
	}
	switch n := node.(type) {
	case *ast.FloatNode:
		at := n.Location()
		number, err := ToNumber(strings.ReplaceAll(string([]rune(t.expr.source)[at.From:at.To]), "_", ""))
		if err != nil {
			return t.fail(err)
		}
		return t.call(func(*Env, []Value) (Value, error) { return number, nil })
	case *ast.UnaryNode:
		if n.Operator == "-" || n.Operator == "+" {
			return t.translateBinary(&ast.BinaryNode{Operator: n.Operator, Left: &ast.IntegerNode{}, Right: n.Node})
		}
		n.Node = t.translateCondition(n.Node)
	case *ast.BinaryNode:
		return t.translateBinary(n)
	case *ast.CallNode:
		return t.translateCall(n)
	case *ast.BuiltinNode:
		t.translateList(n.Arguments)
		if t.assertion != nil && n.Name == "all" {
			n.Arguments[0] = t.call(requireItems, n.Arguments[0])
		}
	case *ast.PredicateNode:
		n.Node = t.translate(n.Node)
	case *ast.ChainNode:
		n.Node = t.translate(n.Node)
	case *ast.MemberNode:
		n.Node, n.Property = t.translate(n.Node), t.translate(n.Property)
	case *ast.SliceNode:
		n.Node, n.From, n.To = t.translate(n.Node), t.translateInt(n.From), t.translateInt(n.To)
	case *ast.ConditionalNode:
		n.Cond, n.Exp1, n.Exp2 = t.translateCondition(n.Cond), t.translate(n.Exp1), t.translate(n.Exp2)
	case *ast.VariableDeclaratorNode:
		n.Value = t.translate(n.Value)
		t.locals = append(t.locals, n.Name)
		n.Expr = t.translate(n.Expr)
		t.locals = t.locals[:len(t.locals)-1]
	case *ast.SequenceNode:
		t.translateList(n.Nodes)
	case *ast.ArrayNode:
		t.translateList(n.Nodes)
	case *ast.MapNode:
		t.translateList(n.Pairs)
	case *ast.PairNode:
		n.Key, n.Value = t.translate(n.Key), t.translate(n.Value)
	}
	return node
}

func (t *translator) translateBinary(n *ast.BinaryNode) ast.Node {
	operator, operand := n.Operator, t.translate
	var f Func
	switch operator {
	case "and", "&&", "or", "||":
		n.Left, n.Right = t.translateCondition(n.Left), t.translateCondition(n.Right)
		return n
	case "??":
		n.Left, n.Right = t.translateAllowingUnset(n.Left), t.translateAllowingUnset(n.Right)
		return n
	case "..":
		n.Left, n.Right = t.translateInt(n.Left), t.translateInt(n.Right)
		return n
	case "matches", "startsWith", "endsWith":
		if pattern, isLiteral := n.Right.(*ast.StringNode); isLiteral && operator == "matches" {
			if _, err := patterns.get(pattern.Value); err != nil {
				return t.fail(err)
			}
		}
		f = func(_ *Env, args []Value) (Value, error) { return matchText(operator, args[0], args[1]) }
	case "==", "!=":
		if _, ok := n.Right.(*ast.NilNode); ok {
			operand = t.translateAllowingUnset
		}
		f = func(_ *Env, args []Value) (Value, error) { return isEqual(args[0], args[1]) == (operator == "=="), nil }
	case "<", "<=", ">", ">=":
		f = func(_ *Env, args []Value) (Value, error) { return isOrdered(operator, args[0], args[1]), nil }
	case "in":
		f = func(_ *Env, args []Value) (Value, error) { return isContained(args[0], args[1]), nil }
	case "contains":
		f = func(_ *Env, args []Value) (Value, error) { return isContained(args[1], args[0]), nil }
	default:
		f = func(_ *Env, args []Value) (Value, error) { return applyArithmetic(operator, args[0], args[1]) }
		return t.call(f, operand(n.Left), operand(n.Right))
	}
	return t.call(t.assertion.guardComparison(n, f), operand(n.Left), operand(n.Right))
}

func (t *translator) translateCall(n *ast.CallNode) ast.Node {
	name := n.Callee.String()
	f, ok := t.scope.findFunction(name)
	if replacement, exists := assertionFunctions[name]; exists && t.assertion != nil && !t.assertion.readsNullText[n] {
		f = replacement
	}
	if !ok {
		known := slices.Concat(libraryFunctions, slices.Collect(maps.Keys(functions)), slices.Collect(maps.Keys(t.scope.funcs)))
		if near := suggest.Nearest(name, slices.Values(known)); near != "" {
			return t.fail(fmt.Errorf("unknown function %s; did you mean %s?", name, near))
		}
		return t.fail(fmt.Errorf("unknown function %s", name))
	}
	if count := len(n.Arguments); count < f.min || f.max >= 0 && count > f.max {
		return t.fail(fmt.Errorf("%s takes %s, not %d", name, f.formatArity(), count))
	}
	readsHeader := name == "sent" && slices.ContainsFunc(listLiteralArguments(n.Arguments), func(path string) bool { return strings.Contains(path, "/header/") })
	t.expr.sent, t.expr.sentHeaders = t.expr.sent || f.sent, t.expr.sentHeaders || f.sentHeaders || readsHeader
	if f.bind != nil {
		var err error
		if f.call, err = f.bind(listLiteralArguments(n.Arguments), &t.expr.requirements); err != nil {
			return t.fail(fmt.Errorf("%s: %w", name, err))
		}
	}
	if f.allowUnset {
		return t.call(f.call, t.translateAllowingUnset(n.Arguments[0]))
	}
	return t.call(f.call, t.translateList(n.Arguments)...)
}
