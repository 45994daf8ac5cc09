package java

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// A view represents an object of a JDK class as one value. It is used only if the text parses back
// to an identical state; other objects are represented by their fields.
type view struct {
	class   string // on the wire
	example string
	format  func(*nodes.Arena, state) string
	parse   func(text string) (state, bool)
	exact   bool // every state round-trips
}

// A state is the complete serialized data of an object that has a view.
type state struct {
	primitives string
	block      string // written by the topmost class
	inner      string // the only non-primitive field: a string's text, bytes, or a BigInteger's digits
}

const (
	bigInteger = "java.math.BigInteger"
	bigDecimal = "java.math.BigDecimal"
	uri        = "java.net.URI"

	// maxDigits bounds big numbers, because converting them takes superlinear time.
	maxDigits = 4096
	maxScale  = 64 // the maximum scale of a BigDecimal that is formatted without an exponent
)

var views = func() map[string]*view {
	all := map[string]*view{
		"java.util.UUID":     {example: uuid.Max.String(), format: formatUUID, parse: parseUUID},
		"java.sql.Timestamp": {example: exampleTime, format: formatTimestamp, parse: parseTimestamp},
		bigInteger:           {example: "42", format: formatBigInteger, parse: parseBigInteger},
		bigDecimal:           {example: "19.90", format: formatBigDecimal, parse: parseBigDecimal},
		uri: {
			format: func(_ *nodes.Arena, s state) string { return s.inner },
			parse:  func(text string) (state, bool) { return state{inner: text}, true },
		},
	}
	for _, name := range []string{"java.util.Date", "java.sql.Date", "java.sql.Time"} {
		all[name] = &view{example: exampleTime, format: formatDate, parse: parseDate}
	}
	for name, code := range map[string]byte{
		"Boolean": 'Z', "Byte": 'B', "Character": 'C', "Short": 'S', "Integer": 'I', "Long": 'J', "Float": 'F', "Double": 'D',
	} {
		all["java.lang."+name] = &view{
			exact:  true,
			format: func(a *nodes.Arena, s state) string { return formatPrimitive(a, code, s.primitives) },
			parse: func(text string) (state, bool) {
				data, ok := appendPrimitive(nil, code, text)
				return state{primitives: string(data)}, ok
			},
		}
	}
	for name, v := range all {
		v.class = name
	}
	for tag, t := range temporals {
		if t.name != "" {
			all["java.time."+t.name] = t.newView(byte(tag))
		}
	}
	return all
}()

// applyView sets leaf to the value that represents v, and reports whether there is one.
func (s *treeBuilder) applyView(v *value, leaf *graph.LeafKey) bool {
	if !v.class.isJDKClass || v.aborted {
		return false
	}
	if custom := v.parts[0].custom; leaf.Class == temporalClass && len(custom) == 1 && custom[0].data != "" {
		if tag := int(custom[0].data[0]); tag < len(temporals) {
			leaf.Class = "java.time." + temporals[tag].name
		}
	}
	view := views[leaf.Class]
	if view == nil {
		return false
	}
	st, ok := s.getState(v)
	if !ok {
		return false
	}
	if leaf.Text = view.format(&s.Arena, st); view.exact && st.block == "" {
		return true
	}
	parsed, ok := view.parse(leaf.Text)
	return ok && parsed == st
}

func (s *treeBuilder) getState(v *value) (st state, ok bool) {
	for i, p := range v.parts {
		if c := v.class.chain[i]; !c.isJDKClass || p.fieldsAt != 0 && !c.isExternalizable() {
			return st, false
		}
		st.primitives += p.primitives
		if i == 0 && len(p.custom) == 1 && p.custom[0].tag == tcBlockData && !p.custom[0].wide && p.custom[0].data != "" {
			st.block = p.custom[0].data
		} else if len(p.custom) > 0 {
			return st, false
		}
	}
	switch inner := getInnerValue(v); {
	case inner == nil:
		return st, true
	case v.class.key == uri && inner.tag == tcString && !inner.wide:
		st.inner, ok = graph.Modified.Decode(s.getStringData(inner))
	case v.class.key == bigInteger && inner.tag == tcArray && inner.class.key == "[B" && !inner.referenced:
		st.inner, ok = inner.data, len(inner.data) <= maxDigits/3
	case v.class.key == bigDecimal && inner.tag == tcObject && inner.class.key == bigInteger && inner.node == nil:
		if leaf := s.findLeaf(inner); leaf != nil {
			st.inner, ok = s.CountShared(leaf.Text), true
		}
	}
	return st, ok
}

// parseView populates the object v from the leaf n.
func (b *graphBuilder) parseView(n *codecs.Node, v *value) {
	name := n.Attr("class")
	st, ok := views[name].parse(n.Text)
	if !ok {
		expected := "a " + name
		if example := views[name].example; example != "" {
			expected += " such as " + example
		}
		graph.Abort(nodes.NewTextError(n, expected))
	}
	v.parts = make([]classData, len(v.class.chain))
	for i, c := range v.class.chain {
		if !c.isJDKClass {
			graph.Reject(n, "cannot be one value, as <classes> changes %s", c.key)
		}
		v.parts[i].primitives, st.primitives = st.primitives[:c.primitiveSize], st.primitives[c.primitiveSize:]
	}
	if st.block != "" {
		v.parts[0].custom = []*value{{tag: tcBlockData, data: st.block}}
	}
	last := &v.parts[len(v.parts)-1]
	switch name {
	case uri:
		last.objects = []*value{newStringValue(n, n.Attr("inner-shared"))}
	case bigInteger:
		last.objects = []*value{{tag: tcArray, class: b.resolveClass(n, "[B"), data: st.inner, length: len(st.inner)}}
	case bigDecimal:
		digits := codecs.Leaf(n.Name, st.inner).Set("class", bigInteger).Set("shared", n.Attr("inner-shared"))
		last.objects = []*value{b.buildLeaf(digits, tcObject, b.resolveClass(n, bigInteger))}
	}
}

// A UUID's fields are sorted by name, so the least significant half comes first.
func formatUUID(_ *nodes.Arena, s state) string {
	return uuid.UUID([]byte(s.primitives[8:] + s.primitives[:8])).String()
}

func parseUUID(text string) (state, bool) {
	id, err := uuid.Parse(strings.TrimSpace(text))
	return state{primitives: string(id[8:]) + string(id[:8])}, err == nil
}

const exampleTime = "2027-01-02T15:04:05.000Z"

func formatDate(_ *nodes.Arena, s state) string {
	in := fieldReader(s.block)
	return graph.FormatMillis(in.readInteger(8))
}

func parseDate(text string) (state, bool) {
	ms, ok := graph.ParseMillis(strings.TrimSpace(text))
	return state{block: encodeBigEndian(ms, 8)}, ok
}

func formatTimestamp(_ *nodes.Arena, s state) string {
	in := fieldReader(s.block)
	return time.Unix(in.readInteger(8)/1000, graph.DecodeSigned(s.primitives)).UTC().Format(time.RFC3339Nano)
}

func parseTimestamp(text string) (state, bool) {
	t, err := time.Parse(time.RFC3339, strings.TrimSpace(text))
	return state{block: encodeBigEndian(t.Unix()*1000, 8), primitives: encodeBigEndian(int64(t.Nanosecond()), 4)}, err == nil
}

// bigIntegerCaches are the constants that the JDK writes for the removed cache fields.
const bigIntegerCaches = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff\xfe"

func formatBigInteger(_ *nodes.Arena, s state) string {
	v := new(big.Int).SetBytes([]byte(s.inner))
	if graph.DecodeSigned(s.primitives[len(bigIntegerCaches):]) < 0 {
		v.Neg(v)
	}
	return v.String()
}

func parseDigits(text string) (*big.Int, bool) {
	if len(text) > maxDigits {
		return nil, false
	}
	return new(big.Int).SetString(text, 10)
}

func parseBigInteger(text string) (state, bool) {
	v, ok := parseDigits(strings.TrimSpace(text))
	if !ok {
		return state{}, false
	}
	return state{primitives: bigIntegerCaches + encodeBigEndian(int64(v.Sign()), 4), inner: string(v.Bytes())}, true
}

func formatBigDecimal(_ *nodes.Arena, s state) string {
	scale := graph.DecodeSigned(s.primitives)
	if scale == 0 {
		return s.inner
	}
	if scale < 0 || scale > maxScale {
		return s.inner + "E" + strconv.FormatInt(-scale, 10)
	}
	digits := strings.TrimPrefix(s.inner, "-")
	sign := s.inner[:len(s.inner)-len(digits)]
	digits = strings.Repeat("0", max(0, int(scale)+1-len(digits))) + digits
	point := len(digits) - int(scale)
	return sign + digits[:point] + "." + digits[point:]
}

func parseBigDecimal(text string) (state, bool) {
	mantissa, power, scaled := strings.Cut(strings.ToUpper(strings.TrimSpace(text)), "E")
	if !scaled {
		power = "0"
	}
	merged, fraction, _ := strings.Cut(mantissa, ".")
	exponent, err := strconv.ParseInt(power, 10, 32)
	v, ok := parseDigits(merged + fraction)
	scale := int64(len(fraction)) - exponent
	if err != nil || !ok || scale != int64(int32(scale)) {
		return state{}, false
	}
	return state{primitives: encodeBigEndian(scale, 4), inner: v.String()}, true
}
