package playback

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// A RequestValue is a value of a recorded request that a live request need not repeat.
type RequestValue struct {
	Key      string       // such as segment[2], query/state or body/id
	Node     *codecs.Node // its leaf, for a value of the query or the body
	Text     string
	IsSecret bool
}

// ListVolatileValues returns the values of a request that playback does not require to be equal,
// and its secrets. d is the decoded body, or nil.
func (t *Player) ListVolatileValues(x *session.Exchange, d *codecs.Document) (values []RequestValue) {
	modes := map[string]matchMode{}
	for _, f := range t.byExchange[x].request.fields {
		if modes[f.key] = f.mode; f.mode == matchPattern && f.inPath() && !f.hasSegment(generatedSegment) && !f.hasSegment(reusedSegment) {
			modes[f.key] = matchExact // a wildcard would match other resources
		}
	}
	t.flatten(codecs.RequestOf(x), d, func(f field) {
		isSecret := f.value != "" && t.Scrubber.IsSensitive(f.key, f.value)
		if !f.inHeader() && (isSecret || modes[f.key] != matchExact || t.normalizeValue(f.value) != f.value) {
			values = append(values, RequestValue{f.key, f.node, f.value, isSecret})
		}
	})
	return values
}
