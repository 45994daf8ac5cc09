package streams

import (
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// A Class is the set of a channel's messages that have the same schema and the same discriminators.
type Class struct {
	First *ServerMessage
	Count int
	// IsUnsolicited is set if the server also sends such messages without a request.
	IsUnsolicited bool

	schema string
}

const (
	maxSchemaDepth        = 3
	maxDiscriminatorDepth = 2
	// maxDiscriminatorValues is the cardinality above which a field is data instead of a message type.
	maxDiscriminatorValues = 12
	maxSymbolLength        = 64
)

// A structure is the part of a message that does not depend on its data.
type structure struct {
	schema  string            // the sorted element paths, without array indexes
	symbols map[string]string // the first enumeration-like value at each shallow path
}

func getStructure(entity *codecs.Entity) structure {
	s := structure{symbols: map[string]string{}}
	if entity.Decoded == nil {
		if len(entity.Body) <= 8 {
			s.symbols[""] = string(entity.Body)
		}
		return s
	}
	paths := map[string]bool{}
	var visit func(node *codecs.Node, path string, depth int)
	visit = func(node *codecs.Node, path string, depth int) {
		paths[path] = true
		if _, seen := s.symbols[path]; !seen && depth <= maxDiscriminatorDepth && isSymbol(node.Text) {
			s.symbols[path] = node.Text
		}
		if depth == maxSchemaDepth {
			return
		}
		for _, child := range node.Children {
			name := child.Name
			if valueclass.IsRandom(name) {
				name = "*" // a map keyed by id
			}
			visit(child, path+"/"+name, depth+1)
		}
	}
	root := entity.Decoded.Root
	visit(root, "", 0)
	if fields := strings.FieldsFunc(root.Text[:min(len(root.Text), maxSymbolLength)], isSeparator); len(fields) > 0 {
		s.symbols[""] = valueclass.Fold(fields[0]) // the command of a text protocol
	}
	s.schema = strings.Join(slices.Sorted(maps.Keys(paths)), "\n")
	return s
}

func isSeparator(r rune) bool { return strings.ContainsRune(" \t\r\n:|,;=", r) }

// isSymbol reports whether text could be a member of an enumeration.
func isSymbol(text string) bool {
	return text != "" && len(text) <= maxSymbolLength && !valueclass.Varies(text) && !strings.Contains(text, " ")
}

// classifyMessages sets the Class of every message that is not a heartbeat.
func (a *analyzer) classifyMessages(channel *Channel) {
	type field struct{ schema, path string }
	structures := make([]structure, len(channel.Messages))
	distinctValues := map[field]map[string]bool{}
	for i, message := range channel.Messages {
		structures[i] = getStructure(message.Entity)
		for path, symbol := range structures[i].symbols {
			key := field{structures[i].schema, path}
			if distinctValues[key] == nil {
				distinctValues[key] = map[string]bool{}
			}
			distinctValues[key][symbol] = true
		}
	}
	channel.schemas = map[string]map[string]bool{}
	classes := map[string]*Class{}
	for i, message := range channel.Messages {
		if message.Role == KeepAlive {
			continue
		}
		s := structures[i]
		parts := []string{s.schema}
		if message.Decoded != nil {
			parts = append(parts, valueclass.Fold(a.codecs.Name(message.Entity, message.Decoded.Root)))
		}
		for _, path := range slices.Sorted(maps.Keys(s.symbols)) {
			if len(distinctValues[field{s.schema, path}]) <= maxDiscriminatorValues {
				parts = append(parts, s.symbols[path])
			}
		}
		key := strings.Join(parts, "\x00")
		if classes[key] == nil {
			classes[key] = &Class{First: message, schema: s.schema}
		}
		if channel.schemas[s.schema] == nil {
			channel.schemas[s.schema] = map[string]bool{}
		}
		message.Class, message.labels = classes[key], getLabels(message.Entity)
		message.Class.Count++
		channel.schemas[s.schema][message.labels] = true
	}
}

// IsIntermediate reports whether live has the schema of another recorded message of m's channel and
// not that of m. Such a message does not end a streamed response.
func (m *ServerMessage) IsIntermediate(live *codecs.Entity) bool {
	if len(m.Channel.schemas) == 1 {
		return false // the only schema is that of m
	}
	schema := getStructure(live).schema
	return schema != m.Class.schema && m.Channel.schemas[schema] != nil
}

// SharesField reports whether two decoded entities have a top-level field in common or are both plain text.
func SharesField(a, b *codecs.Document) bool {
	if a == nil || b == nil || a.Codec != b.Codec {
		return false
	}
	return len(a.Root.Children)+len(b.Root.Children) == 0 ||
		slices.ContainsFunc(a.Root.Children, func(child *codecs.Node) bool { return b.Root.FindChild(child.Name) != nil })
}
