package filter_test

import (
	"fmt"
	"log"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

func ExampleCompile() {
	scope, env := filter.NewScope(), new(filter.Env)
	env.SetString(scope.Var("order_id"), "42")
	path, _ := filter.ParsePath("request/segment[2]")
	value, _ := scope.Template("{{ order_id }}")

	recorded := &codecs.Entity{Kind: session.HTTP, From: session.Client, Origin: "https://shop.test", Method: "GET", Target: "/orders/7"}
	compiled, err := filter.Compile(builtin.Binder().NewContext(), recorded, []filter.Filter{{Path: path, Value: value}}, filter.Options{})
	if err != nil {
		log.Fatal(err)
	}
	var request filter.Buffer
	if err := compiled.Resolve(&request, env); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", request.Target())
	// Output: /orders/42
}
