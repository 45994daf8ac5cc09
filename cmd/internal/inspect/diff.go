package inspect

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/replay/validation"
	"github.com/reprise/reprise/session"
)

// A Step is a pair of corresponding exchanges in two sessions.
type Step struct {
	Name    string                  `json:"name"`
	A       int                     `json:"a,omitempty"` // the ID of the exchange, or 0 if that session lacks it
	B       int                     `json:"b,omitempty"`
	Changes []validation.Difference `json:"changes,omitempty"`
	More    int                     `json:"more,omitempty"` // the number of changes beyond maxChangeCount
	// Ignored is the number of values that differ only in tokens, ids or times.
	Ignored int `json:"ignored,omitempty"`
}

// IsSame reports whether both sessions have the step, with the same result.
func (s Step) IsSame() bool { return s.A != 0 && s.B != 0 && len(s.Changes) == 0 }

const maxChangeCount = 20

// Diff pairs the exchanges of two sessions by name, and compares each pair field by field. Unless
// isExact is set, it excludes noise, the headers that validation does not check, and volatile values.
func Diff(a, b *session.Session, binder *codecs.Binder, isExact bool) []Step {
	listExchanges := func(s *session.Session) []*session.Exchange {
		return slices.DeleteFunc(slices.Clone(s.Exchanges), func(x *session.Exchange) bool {
			return !isExact && namer.Classify(x) == namer.Noise
		})
	}
	left, right := listExchanges(a), listExchanges(b)
	matchedIndexes := pairExchanges(left, right)
	// An exchange that only b has is listed after the step that it follows there.
	added, previous := map[*session.Exchange][]Step{}, (*session.Exchange)(nil)
	for _, y := range right {
		if x := matchedIndexes[y]; x != nil {
			previous = x
		} else {
			added[previous] = append(added[previous], Step{Name: Name(y), B: y.ID})
		}
	}
	readers := [2]exchangeReader{{binder.NewContext(), isExact}, {binder.NewContext(), isExact}}
	defer readers[0].context.Close()
	defer readers[1].context.Close()
	steps := added[nil]
	for _, x := range left {
		step := Step{Name: Name(x), A: x.ID}
		if y := matchedIndexes[x]; y != nil {
			comparer := compareExchanges(readers, x, y)
			count := min(len(comparer.Differences), maxChangeCount)
			step.B, step.Changes, step.More, step.Ignored = y.ID, comparer.Differences[:count], len(comparer.Differences)-count, comparer.IgnoredCount
		}
		steps = append(append(steps, step), added[x]...)
	}
	return steps
}

// pairExchanges matches exchanges of one name in order, preferring those that follow the same
// action. Order alone is ambiguous, since browsers send in parallel.
func pairExchanges(left, right []*session.Exchange) map[*session.Exchange]*session.Exchange {
	matchedIndexes := map[*session.Exchange]*session.Exchange{}
	for _, inContext := range []bool{true, false} {
		forEachUnpaired := func(list []*session.Exchange, f func(key [2]string, x *session.Exchange)) {
			action := ""
			for _, x := range list {
				if matchedIndexes[x] == nil {
					f([2]string{action, Name(x)}, x)
				}
				if inContext && (x.Request.Method != http.MethodGet || namer.Classify(x) == namer.Page) {
					action = Name(x)
				}
			}
		}
		waiting := map[[2]string][]*session.Exchange{}
		forEachUnpaired(right, func(key [2]string, y *session.Exchange) { waiting[key] = append(waiting[key], y) })
		forEachUnpaired(left, func(key [2]string, x *session.Exchange) {
			if queue := waiting[key]; len(queue) > 0 {
				matchedIndexes[x], matchedIndexes[queue[0]], waiting[key] = queue[0], x, queue[1:]
			}
		})
	}
	return matchedIndexes
}

func compareExchanges(readers [2]exchangeReader, x, y *session.Exchange) *validation.Comparer {
	comparer := &validation.Comparer{IsExact: readers[0].isExact, Times: [2]time.Time{x.Start, y.Start}}
	_, comparer.Hosts[0], _ = strings.Cut(x.Origin, "://")
	_, comparer.Hosts[1], _ = strings.Cut(y.Origin, "://")
	// An identical body and a static resource are compared by digest.
	isOpaque := namer.Classify(x) == namer.Static ||
		x.Response != nil && y.Response != nil && len(x.Response.Body.Data) > 0 && bytes.Equal(x.Response.Body.Data, y.Response.Body.Data)
	comparer.Compare("", readers[0].buildTree(x, isOpaque), readers[1].buildTree(y, isOpaque))
	return comparer
}

// An exchangeReader converts the exchanges of one session to the trees that are compared.
type exchangeReader struct {
	context *codecs.Context
	isExact bool
}

func (r exchangeReader) buildTree(x *session.Exchange, isOpaque bool) *codecs.Node {
	response := codecs.Element("response", codecs.Leaf("status", FormatOutcome(x)))
	if x.Response != nil {
		response.Add(r.buildView(codecs.ResponseOf(x), &x.Response.Body, isOpaque).Children...)
	}
	root := codecs.Element("exchange", r.buildView(codecs.RequestOf(x), &x.Request.Body, false), response)
	if x.Failure != nil {
		root.Add(codecs.Leaf("failure", "by the "+string(x.Failure.By)))
	}
	for i := range x.Messages {
		if message := &x.Messages[i]; message.IsData() {
			root.Add(r.buildView(codecs.MessageOf(x, message), &message.Body, false))
		}
	}
	return root
}

// buildView returns the compared parts of an entity, at the paths that a scenario uses.
func (r exchangeReader) buildView(entity *codecs.Entity, body *session.Body, isOpaque bool) *codecs.Node {
	var tree *codecs.Node
	switch {
	case isOpaque:
	case body.Loaded() && !body.Truncated:
		// Unlike the stored XML, a decoded tree distinguishes content attributes from annotations.
		if document, err := r.context.Decode(entity); err == nil {
			tree = document.Root
			break
		}
		fallthrough
	default:
		tree, _ = decodeBody(r.context, entity, body) // a body that does not decode is compared by digest
	}
	if tree == nil && body.Size > 0 {
		digest := fmt.Sprintf("%d bytes", body.Size)
		if plain, err := entity.Inflated(); err == nil && body.Loaded() {
			digest = fmt.Sprintf("%d bytes, CRC %d", len(plain.Body), crc32.ChecksumIEEE(plain.Body)%1e9)
		}
		tree = codecs.Leaf("body", digest)
	}
	view := codecs.BuildView(entity, tree)
	view.Children = slices.DeleteFunc(view.Children, func(part *codecs.Node) bool {
		switch part.Name {
		case "status", "url", "segment":
			return true
		case "body", "query", "trailer":
			return false
		case "header":
			part.Children = slices.DeleteFunc(part.Children, func(field *codecs.Node) bool {
				return !r.isExact && (entity.From == session.Client || !validation.IsValidatedHeader(field.Name))
			})
			return false
		}
		return !r.isExact
	})
	return view
}
