package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
)

// A path that ends with one of these XPath axes inserts elements into the decoded body, before the
// addressed element or after its last child. The value is the elements as XML.
const (
	InsertBefore = "/preceding-sibling::node()"
	AppendChild  = "/child::node()"
)

// An insertion adds nodes to a tree.
type insertion struct {
	anchor   *codecs.Node
	isBefore bool
	nodes    []*codecs.Node
}

// resolveInsertion returns nil if f does not insert.
func resolveInsertion(f *Filter, subject *lang.Subject) (*insertion, error) {
	anchorPath, isBefore := strings.CutSuffix(f.Path.String(), InsertBefore)
	anchorPath, isAppend := strings.CutSuffix(anchorPath, AppendChild)
	if f.Remove || !isBefore && !isAppend {
		return nil, nil
	}
	path, err := lang.ParsePath(anchorPath)
	if err != nil {
		return nil, err
	}
	refs := path.Locations(subject, false)
	if len(refs) == 0 || refs[0].Attr != "" || len(path.Stages()) > 0 {
		return nil, fmt.Errorf("%w: expected an element of the recorded body before the axis", lang.ErrNoMatch)
	}
	text, isConstant := f.Value.Constant()
	if !isConstant {
		return nil, errors.New("inserted XML cannot contain a template")
	}
	fragment, err := codecs.ParseXML([]byte("<body>" + text + "</body>"))
	if err != nil || len(fragment.Children) == 0 {
		return nil, errors.Join(errors.New("invalid value: expected XML elements"), err)
	}
	return &insertion{refs[0].Node, isBefore, fragment.Children}, nil
}

func applyInsertions(root *codecs.Node, insertions []*insertion) {
	for _, in := range insertions {
		if !in.isBefore {
			in.anchor.Add(in.nodes...)
			continue
		}
		for node := range root.All() {
			if index := slices.Index(node.Children, in.anchor); index >= 0 {
				node.Children = slices.Insert(slices.Clip(node.Children), index, in.nodes...)
				break
			}
		}
	}
}
