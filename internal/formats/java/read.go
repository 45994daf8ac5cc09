package java

import (
	"errors"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
)

// A reader parses the stream's grammar.
type reader struct {
	*graph.Reader
	handles []*value // every handle assigned, with a marker at each reset
	base    int      // the index of the first valid handle
	aborted bool     // the stream was aborted, so all open values end here
	steps   int
	values  []value
}

func (r *reader) readStream() (contents []*value) {
	r.Expect(magic, "the header of a Java stream, AC ED 00 05")
	for r.HasMore() {
		if r.Accept(string(rune(tcReset))) {
			contents = append(contents, r.reset())
			continue
		}
		// A sender that opens one ObjectOutputStream per object repeats the header, which
		// clears the handle table as a reset does.
		if r.Accept(magic) {
			header := r.reset()
			header.data = magic
			contents = append(contents, header)
			continue
		}
		contents = append(contents, r.readContent())
		r.aborted = false
	}
	return contents
}

// consumeBudget bounds the total work, which backtracking could multiply.
func (r *reader) consumeBudget(steps int) {
	if r.steps += steps; r.isBudgetExhausted() {
		graph.Fail(r.Pos, "at most %d values, and no more than the size of the stream accounts for", codecs.MaxNodes)
	}
}

func (r *reader) isBudgetExhausted() bool {
	return r.steps > min(8*len(r.Src)+1<<16, 2*codecs.MaxNodes)
}

func (r *reader) newValue(tag byte) *value {
	if len(r.values) == 0 {
		r.values = make([]value, min(len(r.Src)/32+2, 256))
	}
	v := &r.values[0]
	v.tag, r.values = tag, r.values[1:]
	return v
}

func (r *reader) assignHandle(v *value) *value {
	r.handles = append(r.handles, v)
	return v
}

func (r *reader) reset() *value {
	mark := r.assignHandle(r.newValue(tcReset))
	r.base = len(r.handles)
	return mark
}

// readContent reads block data or a value.
func (r *reader) readContent() *value {
	if tag := r.Peek("a value or block data"); tag != tcBlockData && tag != tcBlockDataLong {
		return r.readValue()
	}
	v := r.newValue(tcBlockData)
	if v.data, v.wide = r.readBlock(); v.wide || len(v.data) < blockSize {
		return v
	}
	// Merge the blocks into which the JDK split long data.
	merged := []byte(v.data)
	for len(merged)%blockSize == 0 && r.HasMore() && (r.Src[r.Pos] == tcBlockData || r.Src[r.Pos] == tcBlockDataLong) {
		start := r.Pos
		data, wide := r.readBlock()
		if wide || data == "" {
			r.Pos = start
			break
		}
		merged = append(merged, data...)
	}
	v.data = string(merged)
	return v
}

func (r *reader) readBlock() (data string, wide bool) {
	if r.ReadUint8("block data") == tcBlockData {
		data = r.ReadLengthPrefixed(1, "block data")
	} else {
		data = r.ReadLengthPrefixed(4, "block data")
		wide = len(data) <= 0xff || len(data) > blockSize
	}
	r.consumeBudget(1 + min(len(data), blockSize)/64)
	return data, wide
}

// readContents reads up to an end marker.
func (r *reader) readContents(list []*value) []*value {
	for !r.aborted && !r.Accept(string(rune(tcEndBlockData))) {
		list = append(list, r.readContent())
	}
	return list
}

func (r *reader) readValue() *value {
	r.consumeBudget(1)
	start := r.Pos
	switch tag := r.ReadUint8("a value"); tag {
	case tcNull:
		return null
	case tcReference:
		return r.readReference()
	case tcString, tcLongString:
		v := r.assignHandle(r.newValue(tcString))
		if tag == tcString {
			v.data = r.ReadLengthPrefixed(2, "a string")
		} else {
			v.data = r.ReadLengthPrefixed(8, "a string")
			v.wide = len(v.data) <= 0xffff
		}
		return v
	case tcClassDesc, tcProxyClassDesc:
		return r.readDescriptor(tag == tcProxyClassDesc)
	case tcObject, tcArray, tcEnum, tcClass:
		return r.readInstance(tag)
	case tcException:
		v := r.newValue(tag)
		r.Enter()
		r.reset()
		v.items = []*value{r.readValue()}
		if r.aborted {
			graph.Fail(start, "a complete exception")
		}
		r.reset()
		r.Leave()
		r.aborted = true
		return v
	default:
		graph.Fail(start, "a value, not the tag %#02x", tag)
		return nil
	}
}

func (r *reader) readReference() *value {
	index := int64(r.base) + r.ReadSigned(4, "a handle") - baseHandle
	if index < int64(r.base) || index >= int64(len(r.handles)) {
		graph.Fail(r.Pos-4, "one of the %d handles so far", len(r.handles)-r.base)
	}
	target := r.handles[index]
	if target.tag != tcString {
		target.referenced = true
		return target
	}
	v := r.newValue(tcString)
	v.data, v.first = target.data, target
	return v
}

// readTagged reads a value with the given tag, or null if nullable is set.
func (r *reader) readTagged(tag byte, nullable bool, description string) *value {
	start := r.Pos
	v := r.readValue()
	if v.tag != tag && (v != null || !nullable) || v.tag == tcClassDesc && v.class.chain == nil {
		graph.Fail(start, "%s", description)
	}
	return v
}

func (r *reader) readName(description string) string {
	start := r.Pos
	return r.decodeName(r.ReadLengthPrefixed(2, description), start, description)
}

func (r *reader) decodeName(wire string, start int, description string) string {
	r.consumeBudget(1 + len(wire)/64)
	text, ok := graph.Modified.Decode(wire)
	if !ok || text == "" {
		graph.Fail(start, "%s in modified UTF-8", description)
	}
	return text
}

func (r *reader) readDescriptor(proxy bool) *value {
	r.Enter()
	start := r.Pos
	c := &class{proxy: proxy}
	v := r.assignHandle(r.newValue(tcClassDesc))
	v.class = c
	if proxy {
		c.name, c.flags = proxyName, scSerializable
		for range r.ReadUnsigned(4, "a count of interfaces") {
			c.interfaces = append(c.interfaces, r.readName("the name of an interface"))
		}
	} else {
		if c.name = r.readName("a class name"); strings.Contains(c.name, "#") {
			graph.Fail(start, "a class name")
		}
		c.uid, c.flags = r.ReadSigned(8, "a serialVersionUID"), r.ReadUint8("class flags")
		for range r.ReadUnsigned(2, "a count of fields") {
			c.fields = append(c.fields, r.readField(c))
		}
	}
	if c.annotation = r.readContents(nil); r.aborted {
		graph.Fail(start, "a complete class descriptor")
	}
	c.setSuperclass(r.readTagged(tcClassDesc, true, "the descriptor of a superclass, or null").class)
	if r.consumeBudget(len(c.chain)); len(c.chain) > codecs.MaxDepth {
		graph.Abort(codecs.NewDepthError(start))
	}
	r.Leave()
	return v
}

func (r *reader) readField(c *class) field {
	start := r.Pos
	f := field{code: r.ReadUint8("a field's type"), name: r.readName("a field's name")}
	if getPrimitiveSize(f.code) > 0 {
		if len(c.fields) > 0 && c.fields[len(c.fields)-1].read != nil {
			graph.Fail(start, "the primitive fields before the others")
		}
		return f
	}
	f.read = r.readTagged(tcString, false, "a field's signature")
	f.signature = r.decodeName(f.read.data, start, "a field's signature")
	if f.code != 'L' && f.code != '[' || f.signature[0] != f.code || f.read.wide {
		graph.Fail(start, "a field's type code and a matching signature")
	}
	return f
}

func (r *reader) readInstance(tag byte) *value {
	r.Enter()
	start := r.Pos
	v := r.newValue(tag)
	c := r.readTagged(tcClassDesc, false, "a class descriptor").class
	v.class = c
	r.assignHandle(v)
	if tag != tcClass && tag != c.getInstanceTag() {
		graph.Fail(start, "a class that matches the tag %#02x, not %.80s", tag, c.name)
	}
	switch tag {
	case tcEnum:
		name := r.readTagged(tcString, false, "the name of an enum constant")
		if r.decodeName(name.data, start, "the name of an enum constant"); name.wide {
			graph.Fail(start, "an enum constant with a short name")
		}
		v.items = []*value{name}
	case tcArray:
		r.readArray(v)
	case tcObject:
		r.consumeBudget(len(c.chain))
		v.parts = make([]classData, len(c.chain))
		for i := 0; i < len(c.chain) && !r.aborted; i++ {
			v.parts[i] = r.readClassData(c.chain[i])
		}
	}
	v.aborted = r.aborted
	r.Leave()
	return v
}

// getInstanceTag returns the tag of the class's instances.
func (c *class) getInstanceTag() byte {
	switch {
	case c.getElementCode() != 0:
		return tcArray
	case c.flags&scEnum != 0:
		return tcEnum
	}
	return tcObject
}

func (r *reader) readArray(v *value) {
	length := r.ReadSigned(4, "an array's length")
	if length < 0 {
		graph.Fail(r.Pos-4, "an array's length, not %d", length)
	}
	v.length = int(length)
	if size := getPrimitiveSize(v.class.getElementCode()); size > 0 {
		v.data = r.ReadBytes(length*int64(size), "an array")
		return
	}
	for len(v.items) < v.length && !r.aborted {
		v.items = append(v.items, r.readValue())
	}
}

func (r *reader) readClassData(c *class) classData {
	switch {
	case c.isExternalizable() && !c.hasEndMarker():
		rest := r.newValue(unframed)
		rest.data, r.aborted = r.ReadRest(), true
		return classData{custom: []*value{rest}, fieldsAt: omitted}
	case c.isExternalizable():
		return r.readClassDataAt(c, omitted)
	case !c.hasEndMarker() || len(c.fields) == 0:
		return r.readClassDataAt(c, 0)
	}
	return r.readCustomClassData(c)
}

// readCustomClassData reads the output of a writeObject method, by backtracking. Most such methods
// write the declared fields first, but the stream does not indicate whether or where they did.
func (r *reader) readCustomClassData(c *class) (p classData) {
	positions := [...]int{0, omitted, 1, 2, 3, 4}
	if r.Peek("the data of a class") == tcBlockData && jdk()[c.name] == nil {
		positions[0], positions[1] = omitted, 0
	}
	pos, depth, handles, base := r.Pos, r.Depth, len(r.handles), r.base
	var furthest *codecs.SyntaxError
	for _, position := range positions {
		err := graph.Try(func() { p = r.readClassDataAt(c, position) })
		if err == nil {
			return p
		}
		if syntax, ok := errors.AsType[*codecs.SyntaxError](err); ok && (furthest == nil || syntax.Offset > furthest.Offset) {
			furthest = syntax
		}
		if r.steps += 16; r.isBudgetExhausted() || r.Depth > codecs.MaxDepth {
			break
		}
		r.Pos, r.Depth, r.handles, r.base, r.aborted = pos, depth, r.handles[:handles], base, false
	}
	graph.Abort(furthest)
	return p
}

func (r *reader) readClassDataAt(c *class, fieldsAt int) classData {
	p := classData{fieldsAt: fieldsAt}
	for len(p.custom) < fieldsAt {
		if p.custom = append(p.custom, r.readContent()); r.aborted {
			graph.Fail(r.Pos, "the fields of %.80s", c.name)
		}
	}
	if fieldsAt != omitted {
		p.primitives = r.ReadBytes(int64(c.primitiveSize), "primitive fields")
		count := len(c.fields) - c.primitiveCount
		r.consumeBudget(c.primitiveCount)
		p.objects = make([]*value, 0, min(count, 16))
		for len(p.objects) < count && !r.aborted {
			p.objects = append(p.objects, r.readValue())
		}
	}
	if c.hasEndMarker() {
		p.custom = r.readContents(p.custom)
	}
	return p
}
