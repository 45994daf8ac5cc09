package scenario

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/yamlconf"
)

// Load reads a scenario file.
func Load(file string) (*Definition, error) {
	src, err := yamlconf.ReadFile(file, yamlconf.MaxSize)
	if err != nil {
		return nil, err
	}
	return Parse(file, src)
}

// Parse parses a scenario file strictly. file is used in error messages, and to resolve
// relative paths.
func Parse(file string, src []byte) (*Definition, error) {
	doc, err := yamlconf.Parse(file, src)
	if err != nil {
		return nil, err
	}
	return decodeDefinition(file, doc.Root)
}

func decodeDefinition(file string, root *yamlconf.Node) (*Definition, error) {
	if root == nil {
		return nil, Pos{File: file}.Errorf("the file is empty; 'reprise script NAME' generates a scenario from a recording")
	}
	// The version explains the keys of a later format better than "unknown key" would.
	if v := root.Field("version"); v != nil && v.Text != strconv.Itoa(Version) {
		return nil, v.Pos.Errorf("version %s is unknown; this reprise reads version %d", v.Text, Version)
	}
	d := &Definition{File: file}
	if err := decodeNode(root, d); err != nil {
		return nil, err
	}
	d.Version = Version
	if root.Field("steps") != nil && d.Steps == nil {
		d.Steps = []*Step{} // an empty list differs from an omitted key
	}
	if err := d.checkShape(false); err != nil {
		return nil, err
	}
	return d, nil
}

func decodeNode(n *yamlconf.Node, target any) error {
	return yamlconf.Decoder{Hook: decodeSpecial}.Decode(n, target)
}

// decodeSpecial is the decoder hook for ordered mappings, shorthands and value ranges.
func decodeSpecial(n *yamlconf.Node, target any) (handled bool, err error) {
	switch target := target.(type) {
	case *Pairs:
		return true, n.EachMember(func(member *yamlconf.Node) error {
			text, err := member.ScalarText()
			*target = append(*target, Pair{Pos: member.KeyPos, Key: member.Key, Value: text, Evidence: member.CommentText()})
			return err
		})
	case *Extracts:
		return true, n.EachMember(func(member *yamlconf.Node) error {
			var e Extract
			var into any = &e
			if member.Kind == yamlconf.Sequence {
				into = &e.Paths
			}
			err := decodeNode(member, into)
			e.Pos, e.Name, e.Evidence = member.KeyPos, member.Key, member.CommentText()
			*target = append(*target, e)
			return cmp.Or(err, e.checkRow())
		})
	case *Step:
		target.keys = map[string]Pos{}
		for _, member := range n.Children {
			target.keys[strings.ToLower(member.Key)] = member.KeyPos
		}
	case shorthand:
		if n.Kind == yamlconf.Scalar {
			return true, n.Pos.Wrap(target.parse(n.Text))
		}
		if _, isThink := target.(*Think); isThink && n.Kind != yamlconf.Null {
			return true, n.TypeError("a single value")
		}
	case *int, *float64:
		if strings.HasPrefix(n.Text, "-") {
			return true, n.TypeError("a non-negative number")
		}
	}
	if reflect.TypeOf(target).Elem().Kind() == reflect.Map {
		if i := slices.IndexFunc(n.Children, func(member *yamlconf.Node) bool { return member.Kind == yamlconf.Null }); i >= 0 {
			return true, n.Children[i].Pos.Errorf("%s has no value", n.Children[i].Key)
		}
	}
	return false, nil
}

// A shorthand is a type that can be written as one scalar.
type shorthand interface{ parse(text string) error }

func (r *Rule) parse(text string) error {
	r.Use = text
	return nil
}

func (a *Await) parse(text string) error {
	a.Receiver = text
	return nil
}

func (d *Data) parse(text string) error {
	d.CSV = text
	return nil
}

func (w *Weighted) parse(text string) error {
	w.File = text
	return nil
}

func (e *Extract) parse(text string) error {
	e.Paths = []string{text}
	return nil
}

func (r *Request) parse(text string) error {
	if method, url, ok := strings.Cut(text, " "); ok && !strings.ContainsAny(method, "/{") {
		r.Method, text = strings.ToUpper(method), strings.TrimSpace(url)
	}
	r.URL = text
	return nil
}

func (c *Correlation) parse(text string) error {
	switch strings.ToLower(text) {
	case "header":
		c.Header = new("")
	case "prefix":
		c.Prefix = new("")
	default:
		return fmt.Errorf("invalid correlator %q: expected header, prefix or {request: PATH, reply: PATH}", text)
	}
	return nil
}

var actions = []Action{Continue, Skip, Next, Pause, Stop, Terminate}

func (a *Action) parse(text string) error {
	if *a = Action(strings.ToLower(text)); !slices.Contains(actions, *a) {
		return fmt.Errorf("invalid action %q: expected continue, skip, next, pause, stop or terminate", text)
	}
	return nil
}
