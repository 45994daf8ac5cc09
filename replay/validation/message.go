package validation

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// A messageKind distinguishes one kind of message in a stream from the others.
type messageKind struct {
	size     int // of a message that no codec decodes
	codec    string
	name     string
	rawName  string            // name before its ids and numbers are folded
	labels   map[string]string // the discriminator fields, by path
	paths    map[string]bool
	text     string
	hasError bool
}

// discriminatorHints are the names that protocols give to the field that selects a message type.
var discriminatorHints = valueclass.NewSet("type event op opcode action method kind cmd command channel topic target t")

// classifyMessage returns the kind of a message. document is nil if no codec decodes it.
func classifyMessage(ctx *codecs.Context, message *codecs.Entity, document *codecs.Document) messageKind {
	if document == nil {
		return messageKind{size: len(message.Body)}
	}
	kind := messageKind{
		codec: document.Codec, rawName: ctx.Name(message, document.Root), text: document.Root.Text,
		labels: map[string]string{}, paths: map[string]bool{},
	}
	kind.name = valueclass.Fold(kind.rawName)
	if len(kind.text) > 3 {
		kind.text = valueclass.Fold(kind.text[:min(len(kind.text), maxPhraseLength)])
	}
	kind.readFields(document.Root, "", 0)
	return kind
}

func (k messageKind) String() string { return fmt.Sprint(k.name, k.labels, getFirstWord(k.text)) }

func (k *messageKind) readFields(node *codecs.Node, path string, depth int) {
	// Adjacent children with one name, the usual form of a list, are counted without a lookup each.
	counts := map[string]int{}
	for i, child := range node.Children {
		if i < 2 || child.Name != node.Children[i-1].Name || child.Name != node.Children[i-2].Name {
			counts[child.Name]++
		}
	}
	var rows []*codecs.Node
	for i, child := range node.Children {
		switch {
		case child.IsText:
		case i > 0 && child.Name == node.Children[i-1].Name || counts[child.Name] > 1 || child.Name == "item" || isDataKey(child.Name):
			if depth == 0 && len(rows) <= maxTupleLength {
				rows = append(rows, child)
			}
		default:
			k.readField(child, path+"/"+child.Name, depth)
		}
	}
	// Only a top-level list is the message itself, as in ["event", {…}]; other lists are its data.
	if depth > 0 || len(rows) > maxTupleLength {
		return
	}
	for i, row := range rows {
		rowPath := path + "/" + strconv.Itoa(i+1)
		if i == 0 && len(rows) > 1 && len(row.Children) == 0 && isLabel(row.Text) && !valueclass.IsNumber(row.Text) {
			k.labels[rowPath] = row.Text
		}
		k.readFields(row, rowPath, depth+1)
	}
}

func (k *messageKind) readField(field *codecs.Node, path string, depth int) {
	k.paths[path] = true
	if isErrorMember(field.Name) {
		value := field.Value()
		k.hasError = k.hasError || value != "" && value != "null" && value != "false" && value != "0"
	}
	if words := getNameWords(field.Name); len(words) > 0 && discriminatorHints[words[len(words)-1]] && len(field.Children) == 0 && isLabel(field.Text) {
		k.labels[path] = field.Text
	}
	if depth < 2 {
		k.readFields(field, path, depth+1)
	}
}

func isLabel(text string) bool {
	return text != "" && len(text) <= 64 && (len(text) <= 2 || !valueclass.Varies(text)) && !strings.Contains(text, " ")
}

// Resembles reports whether live is the same kind of message as the recorded one, as opposed to
// a heartbeat or another push. Validate may still report a mismatch.
func (c *Check) Resembles(ctx *codecs.Context, message *codecs.Entity) bool {
	recorded := &c.kind
	document, _ := ctx.Decode(message)
	// Without labels the name decides, as that of a gRPC method does, and no field has to be read.
	if document != nil && document.Codec == recorded.codec && recorded.name != "" && len(recorded.labels) == 0 &&
		ctx.Name(message, document.Root) == recorded.rawName {
		return true
	}
	live := classifyMessage(ctx, message, document)
	if recorded.codec == "" || live.codec == "" {
		// Undecoded messages are distinguished by size, and from decoded ones unless a heuristic decoded those.
		const maxControlSize = 8
		hasSimilarSize := len(message.Body) > maxControlSize == (recorded.size > maxControlSize || recorded.codec != "")
		return hasSimilarSize && (recorded.codec == live.codec || recorded.codec == "binary" || live.codec == "binary")
	}
	if recorded.codec != live.codec || recorded.name != live.name {
		return false
	}
	sharedLabelCount := 0
	for path, label := range recorded.labels {
		if liveLabel, isPresent := live.labels[path]; isPresent && liveLabel != label {
			return false
		} else if isPresent {
			sharedLabelCount++
		}
	}
	switch {
	case sharedLabelCount > 0 || recorded.name != "":
		return true
	case len(recorded.paths) == 0 && len(live.paths) == 0:
		return getFirstWord(recorded.text) == getFirstWord(live.text)
	case live.hasError && len(live.labels) == 0:
		return true
	}
	keptCount := 0
	for path := range recorded.paths {
		if live.paths[path] {
			keptCount++
		}
	}
	return len(live.labels) == 0 && keptCount > 0 && keptCount*2 >= len(recorded.paths)
}

func getFirstWord(text string) string {
	if end := strings.IndexAny(text, " :|,;="); end > 0 {
		return text[:end]
	}
	return text
}
