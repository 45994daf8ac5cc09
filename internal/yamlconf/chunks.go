package yamlconf

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// keysPerChunk bounds the block mappings that the library's parser is given. It parses
// a mapping by recursion and copies the remaining pairs at each level, which is
// quadratic in the number of keys.
const keysPerChunk = 64

// mappingChunks maps a key token of a large block mapping to the tokens of the pairs
// that were cut from its end, in groups of keysPerChunk.
type mappingChunks map[*token.Token][]*token.Tokens

// splitLargeMappings removes from tokens every pair of a block mapping after the first
// keysPerChunk.
func splitLargeMappings(tokens token.Tokens) (remaining token.Tokens, chunks mappingChunks) {
	type openMapping struct {
		firstKey         *token.Token
		column, keyCount int
		output           *token.Tokens
	}
	chunks = mappingChunks{}
	stack, flowDepth := []openMapping{{column: -1, output: &remaining}}, 0
	for i, t := range tokens {
		isKey := flowDepth == 0 && i+1 < len(tokens) && isPlainKey(t, tokens[i+1])
		// The column of any other token, such as a multi-line scalar, is not its indentation.
		if isKey || flowDepth == 0 && startsBlockEntry(t) {
			for t.Position.Column < stack[len(stack)-1].column || len(stack) > 1 && isDocumentMarker(t) {
				stack = stack[:len(stack)-1]
			}
		}
		switch top := &stack[len(stack)-1]; {
		case isKey && t.Position.Column > top.column:
			stack = append(stack, openMapping{t, t.Position.Column, 1, top.output})
		case isKey:
			if top.keyCount%keysPerChunk == 0 {
				top.output = new(token.Tokens)
				chunks[top.firstKey] = append(chunks[top.firstKey], top.output)
			}
			top.keyCount++
		case t.Type == token.SequenceStartType || t.Type == token.MappingStartType:
			flowDepth++
		case t.Type == token.SequenceEndType || t.Type == token.MappingEndType:
			flowDepth = max(flowDepth-1, 0)
		}
		output := stack[len(stack)-1].output
		*output = append(*output, t)
	}
	return remaining, chunks
}

func isPlainKey(t, next *token.Token) bool {
	return next.Type == token.MappingValueType && next.Position.Line == t.Position.Line &&
		(t.Indicator == token.NotIndicator || t.Indicator == token.QuotedScalarIndicator) && !isDocumentMarker(t)
}

func isDocumentMarker(t *token.Token) bool {
	return t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType
}

func startsBlockEntry(t *token.Token) bool {
	return t.Indicator == token.BlockStructureIndicator || t.Indicator == token.NodePropertyIndicator || t.Type == token.AliasType || isDocumentMarker(t)
}

// appendChunks parses the pairs that splitLargeMappings cut from a mapping, and appends
// them to its remaining pairs.
func (b *treeBuilder) appendChunks(pairs []*ast.MappingValueNode) ([]*ast.MappingValueNode, error) {
	for _, pair := range pairs {
		key := pair.Key.GetToken()
		for _, chunk := range b.chunks[key] {
			body, err := b.parseTokens(*chunk)
			if err != nil {
				return nil, err
			}
			mapping, ok := body.(*ast.MappingNode)
			if !ok {
				return nil, b.getPosition((*chunk)[0]).Errorf("expected key: value")
			}
			pairs = append(pairs, mapping.Values...)
		}
		delete(b.chunks, key)
	}
	return pairs, nil
}
