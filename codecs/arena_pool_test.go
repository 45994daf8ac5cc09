package codecs_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
)

func TestReleasingATreeLeavesOthersIntact(t *testing.T) {
	type pooledTree struct {
		document    *codecs.Document
		expectedXML string
	}
	var trees []pooledTree
	ctx, random := builtin.Binder().NewContext(), rand.New(rand.NewPCG(1, 2))
	for i := range 1000 {
		rows := strings.Repeat(fmt.Sprintf(`{"id":%d,"tags":["a\n",null]},`, i), random.IntN(100))
		e := newResponse("application/json", "["+rows+"{}]")
		expected, err := ctx.Decode(e)
		if err != nil {
			t.Fatal(err)
		}
		document, err := ctx.DecodePooled(e)
		if err != nil {
			t.Fatal(err)
		}
		trees = append(trees, pooledTree{document, string(codecs.AppendXML(nil, expected.Root))})
		for len(trees) > random.IntN(8) {
			index := random.IntN(len(trees))
			tree := trees[index]
			if actual := string(codecs.AppendXML(nil, tree.document.Root)); actual != tree.expectedXML {
				t.Fatalf("the pooled tree is\n%.300s\nexpected\n%.300s", actual, tree.expectedXML)
			}
			tree.document.Release()
			tree.document.Release() // has no effect
			trees = slices.Delete(trees, index, index+1)
		}
	}
}
