package replay

import (
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"regexp"
	"testing"
)

func TestAliasCommentsListEveryField(t *testing.T) {
	comments := map[string]string{}
	for _, name := range []string{"plan.go", "result.go", "run.go"} {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.TYPE {
				comments[group.Specs[0].(*ast.TypeSpec).Name.Name] = group.Doc.Text()
			}
		}
	}
	for alias, value := range map[string]any{
		"Hooks": Hooks{}, "Result": Result{}, "GroupResult": GroupResult{}, "Iteration": Iteration{}, "Failure": Failure{}, "Choice": Choice{},
		"Value": Value{}, "Step": Step{}, "ExcludedTraffic": ExcludedTraffic{}, "DataPartition": DataPartition{}, "ReplyCount": ReplyCount{},
	} {
		for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
			if field.IsExported() && !regexp.MustCompile(`\b`+field.Name+`\b`).MatchString(comments[alias]) {
				t.Errorf("the comment of %s omits the field %s", alias, field.Name)
			}
		}
	}
}
