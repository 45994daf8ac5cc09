package playback

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// bindings map recorded values to their live counterparts, so that a locator or a URL
// that contains a dynamic id finds the record of this run. They are learned from paired
// exchanges: a value that is new at some location in the recording corresponds to the
// value that is new at that location in the live traffic.
type bindings struct {
	values map[string]string
	// numbers are bound together with the word before them, so that order 1 and user 1 can differ.
	numbers map[numberKey]string
}

type numberKey struct{ wordPrefix, number string }

func newNumberKey(word, number string) numberKey {
	// A prefix makes "Order 7" equal to "/orders/7".
	return numberKey{strings.ToLower(word[:min(4, len(word))]), number}
}

func newBindings() *bindings {
	return &bindings{values: map[string]string{}, numbers: map[numberKey]string{}}
}

// A location is where a value occurs in an exchange, without list indexes.
type location struct {
	path string
	// collection is the name of the URL segment under which the value would be an id.
	collection string
	// isWrite is true in an unsafe request, in its response, and in a redirect.
	isWrite bool
}

// newValues lists, by location, the values of an exchange that no earlier exchange contained.
type newValues map[location][]string

// A valueHistory has the time at which one run first saw each value, under each field name.
// Exchanges overlap, so a value may be added again with an earlier time.
type valueHistory map[[2]string]time.Time

const maxBoundLength = 200

// addExchange records the values of x, and returns those that are new.
func (h valueHistory) addExchange(ctx *codecs.Context, x *session.Exchange) newValues {
	found, isWrite := newValues{}, !session.IsSafe(x.Request.Method)
	seenAt := x.Start
	add := func(at location, name, value string) {
		key := [2]string{name, strings.TrimSpace(value)}
		if first, isSeen := h[key]; key[1] != "" && len(key[1]) <= maxBoundLength && (!isSeen || seenAt.Before(first)) {
			h[key] = seenAt
			found[at] = append(found[at], key[1])
		}
	}
	addURL := func(root, rawURL string, isWrite bool) (lastSegment string) {
		u, err := url.Parse(rawURL)
		if err != nil {
			return ""
		}
		for segment := range strings.SplitSeq(strings.Trim(u.Path, "/"), "/") {
			add(location{root + "/" + valueclass.Fold(lastSegment), lastSegment, isWrite}, lastSegment, segment)
			lastSegment = segment
		}
		for name, values := range u.Query() {
			add(location{root + "?" + name, name, isWrite}, name, values[0])
		}
		return lastSegment
	}
	collection := addURL("url", x.Request.Target, isWrite)
	var addNode func(path string, n *codecs.Node)
	addNode = func(path string, n *codecs.Node) {
		name := n.Name + n.Attr("name")
		path += "/" + valueclass.Fold(name)
		at := location{path: path, isWrite: isWrite}
		if strings.HasPrefix(path, "response") && strings.EqualFold(name, "id") {
			at.collection = collection
		}
		add(at, name, n.Text)
		add(location{path: path + "/@value", isWrite: isWrite}, name, n.Attr("value"))
		for _, child := range n.Children {
			addNode(path, child)
		}
	}
	if document, err := ctx.Decode(codecs.RequestOf(x)); err == nil {
		addNode("request", document.Root)
	}
	if x.Response != nil {
		seenAt = x.End()
		addURL("redirect", x.Response.Header.Get("Location"), true)
		if document, err := ctx.Decode(codecs.ResponseOf(x)); err == nil {
			addNode("response", document.Root)
		}
	}
	return found
}

// learn binds the values that are the only new ones at their location in both exchanges.
// The first binding of a value remains, since that location is its source.
func (b *bindings) learn(recorded, live newValues) {
	for at, values := range recorded {
		if len(values) != 1 || len(live[at]) != 1 {
			continue
		}
		from, to := values[0], live[at][0]
		if valueclass.IsNumber(from) && valueclass.IsNumber(to) && len(from) < minUniqueDigits {
			key := newNumberKey(at.collection, from)
			if _, isBound := b.numbers[key]; !isBound && at.isWrite && at.collection != "" {
				b.numbers[key] = to
			}
		} else if _, isBound := b.values[from]; !isBound && from != to && isDynamicValue(at, from, to) {
			b.values[from] = to
		}
	}
}

// minUniqueDigits is the length from which a number is unlikely to have a second meaning.
const minUniqueDigits = 5

func isDynamicValue(at location, recorded, live string) bool {
	hasSpace := strings.Contains(recorded, " ")
	switch {
	case len(recorded) < minUniqueDigits:
		return false
	case !hasSpace && (valueclass.IsRandom(recorded) || valueclass.IsRandom(live)):
		return true
	case !at.isWrite || strings.HasPrefix(at.path, "response") && hasSpace:
		return false
	}
	// The client has chosen another name, although the input was the same.
	isClientGenerated := strings.HasPrefix(at.path, "request") && !hasSpace && len(recorded) >= 8 && len(recorded) == len(live)
	return isClientGenerated || valueclass.HasDigit(recorded) || valueclass.HasDigit(live)
}

var labelledNumber = regexp.MustCompile(`([A-Za-z]+)([ /#=:_-]{1,2})(\d+)\b`)

// apply returns text with every bound value replaced, and the live values that it inserted.
func (b *bindings) apply(text string) (result string, inserted []string) {
	var out strings.Builder
	var matches []string
	for from := range b.values {
		if strings.Contains(text, from) {
			matches = append(matches, from)
		}
	}
	slices.SortFunc(matches, func(a, b string) int { return len(b) - len(a) })
	for i := 0; i < len(text); {
		match := slices.IndexFunc(matches, func(from string) bool { return isTokenAt(text, i, from) })
		if match >= 0 {
			inserted = append(inserted, b.values[matches[match]])
			out.WriteString(b.values[matches[match]])
			i += len(matches[match])
		} else {
			out.WriteByte(text[i])
			i++
		}
	}
	result = labelledNumber.ReplaceAllStringFunc(out.String(), func(match string) string {
		parts := labelledNumber.FindStringSubmatch(match)
		if live, isBound := b.numbers[newNumberKey(parts[1], parts[3])]; isBound {
			match = parts[1] + parts[2] + live
			inserted = append(inserted, match)
		}
		return match
	})
	return result, inserted
}

// isTokenAt reports whether value occurs at offset in text, and not as a part of a longer word.
func isTokenAt(text string, offset int, value string) bool {
	end := offset + len(value)
	return strings.HasPrefix(text[offset:], value) &&
		(offset == 0 || !valueclass.IsAlnum(text[offset-1])) && (end == len(text) || !valueclass.IsAlnum(text[end]))
}

// containsToken reports whether value occurs in text as complete words, ignoring case.
func containsToken(text, value string) bool {
	text, value = strings.ToLower(text), strings.ToLower(value)
	for offset := range len(text) {
		if isTokenAt(text, offset, value) {
			return true
		}
	}
	return false
}
