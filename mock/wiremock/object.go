package wiremock

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/yamlconf"
)

// An object is a JSON object whose members are consumed one by one; an unconsumed member is
// unsupported. The objects of a document share one list of errors.
type object struct {
	path     string
	members  map[string]json.RawMessage
	consumed map[string]bool
	doc      *document
}

type document struct {
	objects []*object
	errors  []error
}

func parseObject(src []byte) (*object, error) {
	src = removeComments(src)
	var members map[string]json.RawMessage
	if err := json.Unmarshal(src, &members); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(src[:syntax.Offset], []byte("\n")), err)
		}
		return nil, errors.New("expected a JSON object")
	}
	return (&object{doc: &document{}}).newChild("", src), nil
}

// removeComments replaces with spaces the comments that WireMock allows in its JSON.
func removeComments(src []byte) []byte {
	out := bytes.Clone(src)
	for i, quoted := 0, false; i < len(out); i++ {
		switch rest := out[i:]; {
		case quoted && rest[0] == '\\':
			i++
		case rest[0] == '"':
			quoted = !quoted
		case !quoted && (bytes.HasPrefix(rest, []byte("//")) || bytes.HasPrefix(rest, []byte("/*"))):
			end := map[byte]string{'/': "\n", '*': "*/"}[rest[1]]
			comment, _, _ := bytes.Cut(rest[2:], []byte(end))
			for j := range min(len(rest), 2+len(comment)+len(end)) {
				if rest[j] != '\n' {
					rest[j] = ' '
				}
			}
		}
	}
	return out
}

func (o *object) getPath(name string) string { return strings.Trim(o.path+"."+name, ".") }

func (o *object) newChild(name string, src []byte) *object {
	c := &object{path: o.getPath(name), members: map[string]json.RawMessage{}, consumed: map[string]bool{}, doc: o.doc}
	if strings.Count(c.path, ".") > yamlconf.MaxDepth {
		o.fail(name, "nested too deeply")
	} else if src != nil && string(src) != "null" && json.Unmarshal(src, &c.members) != nil {
		o.fail(name, "expected an object")
	}
	if c.members == nil {
		c.members = map[string]json.RawMessage{}
	}
	maps.DeleteFunc(c.members, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	o.doc.objects = append(o.doc.objects, c)
	return c
}

func (o *object) fail(name, format string, args ...any) {
	err := fmt.Errorf(format, args...)
	if at := o.getPath(name); at != "" {
		err = fmt.Errorf("%s: %w", at, err)
	}
	o.doc.errors = append(o.doc.errors, err)
}

func (o *object) has(name string) bool { return o.members[name] != nil }

func (o *object) listNames() []string { return slices.Sorted(maps.Keys(o.members)) }

func (o *object) ignore(names ...string) {
	for _, name := range names {
		o.consumed[name] = true
	}
}

func (o *object) getRaw(name string) json.RawMessage {
	o.consumed[name] = true
	return o.members[name]
}

// decode fills into. Like WireMock, it also accepts a quoted number or boolean.
func (o *object) decode(name string, into any) {
	raw := o.getRaw(name)
	if raw != nil && json.Unmarshal(raw, into) != nil && json.Unmarshal(bytes.Trim(raw, `"`), into) != nil {
		o.fail(name, "%.40s has the wrong type", raw)
	}
}

func (o *object) getFlag(name string) (set bool) {
	o.decode(name, &set)
	return set
}

// getText returns a string, or the JSON text of any other value.
func (o *object) getText(name string) string { return decodeText(o.getRaw(name)) }

func decodeText(raw json.RawMessage) (text string) {
	if json.Unmarshal(raw, &text) != nil {
		return compactJSON(raw)
	}
	return text
}

func compactJSON(raw json.RawMessage) string {
	var out bytes.Buffer
	_ = json.Compact(&out, raw) // empty for a missing member
	return out.String()
}

// listTexts returns the items of an array, or one value.
func (o *object) listTexts(name string) (texts []string) {
	for _, item := range o.listItems(name) {
		texts = append(texts, decodeText(item))
	}
	return texts
}

func (o *object) listItems(name string) (items []json.RawMessage) {
	if raw := o.getRaw(name); raw != nil && json.Unmarshal(raw, &items) != nil {
		return []json.RawMessage{raw}
	}
	return items
}

func (o *object) getObject(name string) *object { return o.newChild(name, o.getRaw(name)) }

func (o *object) listObjects(name string) (objects []*object) {
	for i, item := range o.listItems(name) {
		objects = append(objects, o.newChild(fmt.Sprintf("%s[%d]", name, i), item))
	}
	return objects
}

// finish returns the errors of the document, including its unconsumed members.
func (o *object) finish() error {
	for _, each := range o.doc.objects {
		for _, name := range each.listNames() {
			if !each.consumed[name] {
				each.fail(name, "not supported")
			}
		}
	}
	err := errors.Join(o.doc.errors...)
	*o.doc = document{}
	return err
}
