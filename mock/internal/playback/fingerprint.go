package playback

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/session"
)

// A requestFingerprint is the content of a recorded request or message, as a flat list of fields.
type requestFingerprint struct {
	fields      []field
	keys        map[string]bool
	isPatterned bool              // matching it depends on the client or on the time
	cookieNames []string          // of the cookies that the recording had set, sorted
	cookies     map[string]string // all cookies
}

// A field is one value of a request.
type field struct {
	key, value string
	node       *codecs.Node // the leaf; nil once the field is stored in a fingerprint
	name       string       // the last descriptive name in its key
	inEnvelope bool         // it is a member of an RPC envelope
	mode       matchMode
	isOptional bool           // its absence, or any value in a header, is not a mismatch
	segments   []valueSegment // for matchPattern
}

// A matchMode specifies how a live value is compared with the recorded one.
type matchMode uint8

const (
	matchExact     matchMode = iota // the user typed or selected it
	matchPattern                    // except for its client-generated and time segments
	matchCallback                   // any JSONP callback name
	matchVariant                    // a header that the response's Vary names
	matchPreferred                  // an equal value only breaks ties
	matchAny
)

// The costs of differences.
const (
	minorCost    = 1       // ranks exchanges that all match
	variantCost  = 1 << 10 // outweighs the minor differences
	mismatchCost = 1 << 24 // the request is for another resource
)

func (f *field) inPath() bool   { return strings.HasPrefix(f.key, "segment[") }
func (f *field) inQuery() bool  { return strings.HasPrefix(f.key, "query/") }
func (f *field) inHeader() bool { return strings.HasPrefix(f.key, "header/") }
func (f *field) inBody() bool   { return strings.HasPrefix(f.key, "body") }

// dispatchHeaders select the operation or the resource, so they must match.
var dispatchHeaders = []string{"soapaction", "x-amz-target", "x-http-method-override", "authorization", "range"}

// Headers that describe the connection or the user agent. They are compared only if Vary names them.
var (
	ambientHeaders = valueclass.NewSet(`host connection cookie user-agent referer origin accept-encoding accept-language accept-charset
		cache-control pragma priority te upgrade upgrade-insecure-requests expect dnt via forwarded keep-alive transfer-encoding
		trailer date access-control-request-headers reprise-client`)
	ambientPrefixes = []string{"sec-", "content-", "if-", "proxy-", "x-forwarded-", "grpc-"}
)

// isComparedHeader reports whether a header, named in lower case, is part of a fingerprint.
func (t *Player) isComparedHeader(name string) bool {
	return t.varyHeaders[name] || !ambientHeaders[name] && !slices.ContainsFunc(ambientPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// listVaryHeaders returns the lower-case names in the response's Vary, except those that playback
// handles in another way.
func listVaryHeaders(x *session.Exchange) (names []string) {
	if x.Response == nil {
		return nil
	}
	for name := range strings.SplitSeq(strings.ToLower(strings.Join(x.Response.Header.Values("Vary"), ",")), ",") {
		if name = strings.TrimSpace(name); !slices.Contains([]string{"", "*", "cookie", "accept-encoding", "origin"}, name) {
			names = append(names, name)
		}
	}
	return names
}

func (k *recordedExchange) varies(header string) bool { return slices.Contains(k.varyHeaders, header) }

// flatten visits the fields of a request or message.
func (t *Player) flatten(e *codecs.Entity, d *codecs.Document, visit func(field)) {
	if e.Type == "" {
		for i, text := range splitPath(e.Target)[1:] {
			visit(field{key: "segment[" + strconv.Itoa(i+1) + "]", value: text})
		}
		if strings.Contains(e.Target, "?") {
			flattenChildren(&match.Element{Node: codecs.BuildView(&codecs.Entity{From: session.Client, Method: e.Method, Target: e.Target, FormCharset: e.FormCharset}, nil).FindChild("query")}, "query", "", visit)
		}
		for _, h := range e.Header {
			if name := strings.ToLower(h.Name); t.isComparedHeader(name) {
				visit(field{key: "header/" + name, name: name, value: h.Value})
			}
		}
	}
	if d != nil {
		flattenNode(&match.Element{Node: d.Root}, field{key: "body"}, visit)
	} else if plain, err := e.Inflated(); err == nil && len(plain.Body) > 0 {
		visit(field{key: "body", value: string(plain.Body)})
	} else if len(e.Body) > 0 {
		visit(field{key: "body", value: string(e.Body)})
	}
}

func flattenNode(element *match.Element, f field, visit func(field)) {
	for _, a := range element.Attrs {
		if a.Span.Escaping != nil && !strings.HasPrefix(a.Name, "xmlns") {
			name, value := match.LocalName(a.Name), a.Value
			if name == "type" { // the value of xsi:type has a prefix too
				value = match.LocalName(value)
			}
			visit(field{key: f.key + "/@" + name, name: name, value: value})
		}
	}
	if f.value, f.node = element.Text, element.Node; len(element.Children) == 0 {
		visit(f)
	}
	flattenChildren(element, f.key, f.name, visit)
}

// isEnvelope reports whether an element is an RPC envelope, whose id numbers the call and
// identifies no record.
func isEnvelope(n *codecs.Node) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(n.Children, func(child *codecs.Node) bool { return slices.Contains(names, child.Name) })
	}
	return has("jsonrpc") || has("method", "type", "op", "action", "cmd", "command") && has("params", "payload", "args", "arguments") ||
		(strings.HasSuffix(n.Name, "event") || strings.HasSuffix(n.Name, "ack")) && has("data") && !has("type", "name")
}

func flattenChildren(parent *match.Element, key, name string, visit func(field)) {
	if len(parent.Children) == 0 {
		return
	}
	counts, inEnvelope := map[string]int{}, isEnvelope(parent.Node)
	for _, child := range parent.Children {
		if strings.HasPrefix(child.Name, "Wire.") || child.IsText && strings.TrimSpace(child.Text) == "" {
			continue
		}
		element := &match.Element{Node: child, Parent: parent}
		f, step := field{name: child.Name, inEnvelope: inEnvelope}, child.Name
		if namespace := element.Namespace(); namespace != "" {
			f.name = match.LocalName(step)
			step = "{" + namespace + "}" + f.name
		} else if len(step) >= 10 && valueclass.IsRandom(step) && !strings.ContainsAny(step, "[$:") { // a name such as a UUID is a value
			step, f.name = "*", name
		} else if step == "item" || child.IsText {
			f.name, f.inEnvelope = name, false
		}
		if f.key = key + "/" + step; counts[step] > 0 {
			f.key += "[" + strconv.Itoa(counts[step]+1) + "]"
		}
		if counts[step]++; step == "*" {
			visit(field{key: f.key + "/name()", value: child.Name})
		}
		flattenNode(element, f, visit)
	}
}

// getLiveFields returns the values of a live request by key. origin is the mock's, or empty.
func (t *Player) getLiveFields(e *codecs.Entity, d *codecs.Document, origin string) map[string]string {
	live := map[string]string{}
	t.flatten(e, d, func(f field) {
		if f.value = t.normalizeValue(f.value); origin != "" && containsURL(f.value) {
			f.value = newOriginMasker(origin).Replace(f.value)
		}
		live[f.key] = f.value
	})
	return live
}

func containsURL(text string) bool {
	return strings.Contains(text, "://") || strings.Contains(text, "%3A%2F%2F")
}

// normalizeValue replaces what the mock itself rewrites in responses: origins and JWTs.
func (t *Player) normalizeValue(text string) string {
	if containsURL(text) {
		text = t.originMasker.Replace(text)
	}
	for _, token := range findJWTs(text) {
		text = strings.Replace(text, token, maskJWT(token), 1)
	}
	return text
}

// getSignature is equal for fingerprints from which every request has the same distance.
func (p *requestFingerprint) getSignature() string {
	var s strings.Builder
	for _, f := range p.fields {
		s.WriteString(f.key + "\x00")
		switch f.mode {
		case matchExact, matchPreferred, matchVariant:
			s.WriteString(f.value)
		case matchPattern:
			for _, p := range f.segments {
				if p.kind != generatedSegment && p.kind != clockSegment {
					s.WriteString(p.text)
				}
			}
		}
		s.WriteByte(0)
	}
	return s.String() + strings.Join(p.cookieNames, ";")
}

// A Miss is the reason that a request matches no recorded exchange.
type Miss struct {
	Nearest string // empty if no exchange is similar
	match.Difference
}

// A mismatch is the first field in which a live request differs decisively.
type mismatch struct {
	key              string
	expected, actual *string // nil if absent
}

// describeMiss formats a mismatch, without the values if one of them is a secret.
func (t *Player) describeMiss(nearest *recordedExchange, m mismatch) *Miss {
	miss := &Miss{nearest.label, match.Difference{Field: m.key}}
	var texts [2]string
	for i, value := range []*string{m.expected, m.actual} {
		if texts[i] = "nothing"; value == nil {
			continue
		}
		if t.Scrubber.IsSensitive(m.key, *value) {
			return miss
		}
		texts[i] = fmt.Sprintf("%.200q", *value)
	}
	miss.Expected, miss.Actual = texts[0], texts[1]
	return miss
}

func (f *field) computeCost(live string, generated map[string]string) int {
	switch f.mode {
	case matchAny:
		return 0
	case matchPreferred:
		return minorCost
	case matchVariant:
		return variantCost
	case matchCallback:
		if callbackName.MatchString(live) {
			return 0
		}
	case matchPattern:
		if cost := f.computePatternCost(live, generated); cost < mismatchCost || !f.inHeader() || !f.isOptional {
			return cost
		}
		return minorCost
	}
	return mismatchCost
}

// computeDistance returns the cost of the differences between a live request and p. generated
// maps the client's recorded tokens to its live ones. If first is not nil, it receives the first
// mismatch.
func (p *requestFingerprint) computeDistance(live, generated map[string]string, first *mismatch) (distance int) {
	add := func(cost int, key string, expected *string) {
		if cost >= mismatchCost && distance < mismatchCost && first != nil {
			if *first = (mismatch{key: key, expected: expected}); live[key] != "" || expected == nil {
				first.actual = new(live[key])
			}
		}
		distance = min(distance+cost, 1<<30)
	}
	presentCount := 0
	for i := range p.fields {
		f := &p.fields[i]
		value, isPresent := live[f.key]
		if isPresent {
			presentCount++
		}
		switch {
		case isPresent && value == f.value:
		case isPresent:
			add(f.computeCost(value, generated), f.key, &f.value)
		case f.mode == matchVariant:
			distance += variantCost
		case f.key != "header/authorization" && (f.mode > matchVariant || f.isOptional || f.value == ""):
			distance += minorCost
		default:
			add(mismatchCost, f.key, &f.value)
		}
	}
	if presentCount == len(live) {
		return distance
	}
	for key, value := range live {
		if p.keys[key] {
			continue
		}
		// A name without letters, such as _, marks a cache buster.
		name := key[strings.LastIndexByte(key, '/')+1:]
		if value == "" || strings.HasPrefix(key, "header/") || strings.Trim(name, "_") == "" || valueclass.IsPerRequestName(name) {
			distance += minorCost
		} else {
			add(mismatchCost, key, nil)
		}
	}
	return distance
}

// appendCookieNames appends the sorted names of a request's cookies that the recording sets.
func (t *Player) appendCookieNames(names []string, e *codecs.Entity) []string {
	for name := range e.Cookies() {
		if t.clients.cookies[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
