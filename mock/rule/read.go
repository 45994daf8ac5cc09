package rule

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"

	"github.com/reprise/reprise/internal/yamlconf"
)

// ParseList parses rules of another type T, whose fields may have the types of this package. The
// document is a list, or a mapping whose key "rules" contains one. file is used in errors.
func ParseList[T any](file string, src []byte) ([]T, error) {
	document, err := yamlconf.Parse(file, src)
	if err != nil {
		return nil, err
	}
	var content struct {
		Rules []T `json:"rules"`
	}
	var target any = &content
	if root := document.Root; root != nil && root.Kind == yamlconf.Sequence {
		target = &content.Rules
	}
	err = decodeNode(document.Root, target)
	return content.Rules, err
}

// Load reads a rule file.
func Load(path string) (*File, error) {
	src, err := yamlconf.ReadFile(path, yamlconf.MaxSize)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(src)) == 0 { // the result of an interrupted write
		return nil, fmt.Errorf(`%s is empty; for no rules, write "rules: []"`, path)
	}
	return Parse(path, src)
}

// Parse parses a rule file, a bare list of rules, or one rule. Unknown keys are errors, which
// begin with name, the line and the column.
func Parse(name string, src []byte) (*File, error) {
	document, err := yamlconf.Parse(name, src)
	if err != nil {
		return nil, err
	}
	return decodeFile(name, document.Root)
}

// ParseRequest parses the request section of a rule.
func ParseRequest(name string, src []byte) (request Request, err error) {
	document, err := yamlconf.Parse(name, src)
	if err != nil {
		return request, err
	}
	return request, decodeNode(document.Root, &request)
}

func isFileMapping(root *yamlconf.Node) bool {
	return root != nil && root.Kind == yamlconf.Mapping && root.Field("request") == nil && root.Field("response") == nil
}

func decodeFile(name string, root *yamlconf.Node) (f *File, err error) {
	f = new(File)
	if isFileMapping(root) {
		err = decodeNode(root, f)
	} else {
		err = decodeNode(root, &f.Rules)
	}
	if err == nil && f.Version > 1 {
		err = Pos{File: name}.Errorf("unsupported version %d: upgrade reprise", f.Version)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// getScalarText returns the text of a scalar, or "" for null.
func getScalarText(n *yamlconf.Node) (string, error) {
	if n.Kind == yamlconf.Null {
		return "", nil
	}
	return n.ScalarText()
}

// decodeSpecial decodes the types whose YAML form differs from their Go structure.
func decodeSpecial(n *yamlconf.Node, target any) (handled bool, err error) {
	switch target := target.(type) {
	case *string:
		return n.Kind == yamlconf.Null, nil
	case *JSON:
		if *target = JSON(n.Text); n.Kind != yamlconf.Scalar || n.Bare {
			*target = JSON(n.AppendJSON(nil))
		}
		return true, nil
	case *Fields:
		return true, n.EachMember(func(member *yamlconf.Node) error {
			values := []*yamlconf.Node{member}
			if member.Kind == yamlconf.Sequence {
				values = member.Children
			}
			for _, value := range values {
				text, err := getScalarText(value)
				if err != nil {
					return err
				}
				*target = append(*target, Field{member.Key, text})
			}
			return nil
		})
	case *Match:
		if n.Kind == yamlconf.Mapping || n.Kind == yamlconf.Sequence {
			return false, nil
		}
		if target.Is, err = getScalarText(n); target.Is == "" {
			*target = Equal("")
		}
		return true, err
	case *Request:
		for _, member := range n.Children {
			if member.Kind == yamlconf.Null && hasRequestKey(member.Key) { // it would match every request
				return true, member.KeyPos.Errorf("%s has no value; set one, or remove the key", member.Key)
			}
		}
	}
	return false, nil
}

func hasRequestKey(key string) bool {
	_, found := reflect.TypeFor[Request]().FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, key) })
	return found
}

// decodeNode fills target, which may contain the types of this package.
func decodeNode(n *yamlconf.Node, target any) error {
	return yamlconf.Decoder{Hook: decodeSpecial}.Decode(n, target)
}
