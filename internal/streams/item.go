package streams

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// A batchCodec is a codec whose body may contain several messages.
type batchCodec interface {
	// Batch returns the node whose children are the messages: the root, a child of it, or nil.
	Batch(root *codecs.Node) *codecs.Node
}

// An Item is one logical message, independent of how it was batched and transported.
type Item struct {
	*codecs.Entity                // the item as an unbatched message
	Container      *codecs.Entity // the frame or poll response that carried it
	Node           *codecs.Node   // its subtree in Container, or nil if Container is not a batch
	IsPolled       bool           // Container is a poll response
}

// AppendItems appends the items of a message or poll response, which is decoded if a codec reads it.
func AppendItems(items []Item, binder *codecs.Binder, container *codecs.Entity, isPolled bool) []Item {
	unbatched := container
	if container.Type == "" {
		if len(container.Body) == 0 {
			return items
		}
		message := *container
		message.Type, unbatched = session.Text, &message
	}
	batch := findBatch(binder, container.Decoded, isPolled)
	if batch == nil {
		return append(items, Item{unbatched, container, nil, isPolled})
	}
	for i, child := range batch.Children {
		entity := unbatched
		if len(batch.Children) > 1 {
			entity = new(*unbatched)
			entity.Body, entity.Decoded = nil, replaceChildren(container.Decoded, batch, batch.Children[i:i+1])
		}
		items = append(items, Item{entity, container, child, isPolled})
	}
	return items
}

// findBatch returns the node whose children are separate messages, or nil. A poll response
// may also be a list of records in any format.
func findBatch(binder *codecs.Binder, document *codecs.Document, isPolled bool) *codecs.Node {
	if document == nil {
		return nil
	}
	root := document.Root
	if codec, ok := binder.Decoder(document.Codec).(batchCodec); ok {
		return codec.Batch(root)
	}
	if !isPolled {
		return nil
	}
	if isRecordList(root) {
		return root
	}
	if i := slices.IndexFunc(root.Children, isRecordList); i >= 0 && !slices.ContainsFunc(root.Children[i+1:], isRecordList) {
		return root.Children[i]
	}
	return nil
}

func isRecordList(node *codecs.Node) bool {
	if len(node.Children) == 0 {
		return node.Attr("type") == "array"
	}
	return !slices.ContainsFunc(node.Children, func(child *codecs.Node) bool { return child.Name != arrayElement || len(child.Children) == 0 })
}

// The names that codecs give to the root and to array elements.
const (
	rootElement  = "body"
	arrayElement = "item"
)

// replaceChildren returns a shallow copy of document in which batch has other children.
func replaceChildren(document *codecs.Document, batch *codecs.Node, children []*codecs.Node) *codecs.Document {
	root, replacement := *document.Root, *batch
	replacement.Children = children
	if batch == document.Root {
		return &codecs.Document{Root: &replacement, Codec: document.Codec}
	}
	root.Children = slices.Clone(root.Children)
	root.Children[slices.Index(root.Children, batch)] = &replacement
	return &codecs.Document{Root: &root, Codec: document.Codec}
}

// RebatchAs returns the item in the container layout of recorded, so that paths into the
// recorded container select the item's values.
func (item Item) RebatchAs(binder *codecs.Binder, recorded Item) *codecs.Entity {
	if recorded.Container == nil || item.IsPolled == recorded.IsPolled && item.Body != nil && recorded.Body != nil {
		return item.Container
	}
	entity := *item.Container
	entity.Type, entity.Body, entity.Decoded = recorded.Container.Type, item.Body, item.Decoded
	if recorded.Node != nil && item.Node != nil {
		batch := findBatch(binder, recorded.Container.Decoded, recorded.IsPolled)
		// The siblings remain empty, or a path could select a recorded value in them.
		children := make([]*codecs.Node, len(batch.Children))
		for i, child := range batch.Children {
			children[i] = codecs.Element(child.Name)
			if child == recorded.Node {
				children[i] = item.Node
			}
		}
		entity.Decoded = replaceChildren(item.Decoded, findBatch(binder, item.Decoded, item.IsPolled), children)
	}
	return &entity
}

// Summarize returns the element names and texts of a message, or its bytes if it is not decoded,
// truncated to maxLength bytes.
func Summarize(entity *codecs.Entity, maxLength int) string {
	if entity.Decoded == nil {
		return string(entity.Body[:min(len(entity.Body), maxLength)])
	}
	var summary strings.Builder
	for node := range entity.Decoded.Root.All() {
		for _, part := range [...]string{node.Name, node.Text} {
			if part == "" || part == rootElement || part == arrayElement {
				continue
			}
			if summary.Len() > 0 {
				summary.WriteByte(' ')
			}
			summary.WriteString(part[:min(len(part), maxLength)])
		}
		if summary.Len() >= maxLength {
			return summary.String()[:maxLength]
		}
	}
	return summary.String()
}

// IsEmpty reports whether a message has no content or is a comment of an event stream.
func IsEmpty(entity *codecs.Entity) bool {
	return entity.Kind == session.SSE && len(entity.Body) > 0 && entity.Body[0] == ':' || Summarize(entity, 1) == ""
}
