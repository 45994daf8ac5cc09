package streams

import (
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// getLabels returns the first texts of a message that contain no id, number or token. They
// distinguish the messages of one schema, such as the fields of a form that the server sends one by one.
func getLabels(entity *codecs.Entity) string {
	const maxNodeCount = 200
	if entity.Decoded == nil {
		return ""
	}
	var labels strings.Builder
	nodeCount := 0
	for node := range entity.Decoded.Root.All() {
		if nodeCount++; nodeCount > maxNodeCount {
			break
		}
		if node.Text != "" && len(node.Text) <= maxSymbolLength && !valueclass.Varies(node.Text) {
			labels.WriteString(node.Text + "\x00")
		}
	}
	return labels.String()
}

// HasOtherLabels reports whether live has the labels of another recorded message with m's schema, and
// not those of m. A server that drops or repeats messages makes their position an unreliable guide.
func (m *ServerMessage) HasOtherLabels(live *codecs.Entity) bool {
	recorded := m.Channel.schemas[m.Class.schema]
	if len(recorded) == 1 {
		return false
	}
	labels := getLabels(live)
	return labels != m.labels && recorded[labels]
}
