package java

import (
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// A writer writes the stream grammar, assigning handles as the JDK does.
type writer struct {
	out     []byte
	handles int
	objects map[*value]int
	classes map[*class]int
	texts   graph.Table[string, int]
	aborted bool
}

func writeStream(contents []*value) []byte {
	w := writer{out: append(make([]byte, 0, 512), magic...)}
	w.reset()
	for i, v := range contents {
		w.writeValue(v)
		if w.aborted && w.handles > 0 && i+1 < len(contents) {
			graph.Abort(errors.New("nothing can follow unframed data"))
		}
		w.aborted = false
	}
	return w.out
}

func (w *writer) reset() {
	*w = writer{out: w.out, objects: map[*value]int{}, classes: map[*class]int{}}
}

func (w *writer) assignHandle() int {
	w.handles++
	return baseHandle + w.handles - 1
}

func (w *writer) writeNumber(v, size int) { w.out = nodes.AppendBigEndian(w.out, uint64(v), size) }

func (w *writer) writeTag(tag byte) { w.out = append(w.out, tag) }

func (w *writer) writeLengthPrefixed(tag byte, size int, data string) {
	w.writeTag(tag)
	w.writeNumber(len(data), size)
	w.out = append(w.out, data...)
}

func (w *writer) writeReference(handle int) {
	w.writeTag(tcReference)
	w.writeNumber(handle, 4)
}

func (w *writer) writeValues(list []*value) {
	for i := 0; i < len(list) && !w.aborted; i++ {
		w.writeValue(list[i])
	}
}

func (w *writer) writeValue(v *value) {
	switch v.tag {
	case tcNull:
		w.writeTag(tcNull)
	case tcString:
		w.writeString(v.data, v.shared, graph.PreferInline, v.wide)
	case tcBlockData:
		w.writeBlock(v)
	case tcClassDesc:
		w.writeDescriptor(v.class)
	case tcReset:
		if v.data == magic {
			w.out = append(w.out, magic...)
		} else {
			w.writeTag(tcReset)
		}
		w.reset()
	case tcException:
		w.writeTag(tcException)
		w.reset()
		w.writeValues(v.items)
		w.reset()
		w.aborted = true
	case unframed:
		w.out, w.aborted = append(w.out, v.data...), true
	default:
		w.writeInstance(v)
	}
}

func (w *writer) writeString(data, annotation string, policy graph.ReferencePolicy, wide bool) {
	if handle, ok := w.texts.Find(data, annotation, policy); ok {
		w.writeReference(handle)
		return
	}
	w.texts.Add(data, w.assignHandle())
	if wide || len(data) > 0xffff {
		w.writeLengthPrefixed(tcLongString, 8, data)
	} else {
		w.writeLengthPrefixed(tcString, 2, data)
	}
}

func (w *writer) writeBlock(v *value) {
	for data := v.data; ; {
		size := len(data)
		if !v.wide {
			size = min(size, blockSize)
		}
		if v.wide || size > 0xff {
			w.writeLengthPrefixed(tcBlockDataLong, 4, data[:size])
		} else {
			w.writeLengthPrefixed(tcBlockData, 1, data[:size])
		}
		if data = data[size:]; data == "" {
			return
		}
	}
}

// encodeName returns a name or signature in modified UTF-8.
func encodeName(text string) string {
	wire, ok := graph.Modified.Encode(text)
	if !ok {
		graph.Abort(fmt.Errorf("the name %.40q is not UTF-8", text))
	}
	return wire
}

func (w *writer) writeName(text string) {
	wire := encodeName(text)
	if len(wire) > 0xffff {
		graph.Abort(fmt.Errorf("the name %.40q is longer than 65535 bytes", text))
	}
	w.writeNumber(len(wire), 2)
	w.out = append(w.out, wire...)
}

func (w *writer) writeDescriptor(c *class) {
	if c == nil {
		w.writeTag(tcNull)
		return
	}
	if handle, ok := w.classes[c]; ok {
		w.writeReference(handle)
		return
	}
	w.classes[c] = w.assignHandle()
	if c.proxy {
		w.writeTag(tcProxyClassDesc)
		w.writeNumber(len(c.interfaces), 4)
		for _, name := range c.interfaces {
			w.writeName(name)
		}
	} else {
		w.writeTag(tcClassDesc)
		w.writeName(c.name)
		w.out = append(nodes.AppendBigEndian(w.out, uint64(c.uid), 8), c.flags)
		w.writeNumber(len(c.fields), 2)
		for _, f := range c.fields {
			w.writeTag(f.code)
			if w.writeName(f.name); f.signature != "" {
				w.writeString(encodeName(f.signature), f.shared, graph.PreferReference, false)
			}
		}
	}
	w.writeValues(c.annotation)
	w.writeTag(tcEndBlockData)
	w.writeDescriptor(c.super)
}

func (w *writer) writeInstance(v *value) {
	if handle, ok := w.objects[v]; ok {
		w.writeReference(handle)
		return
	}
	w.writeTag(v.tag)
	w.writeDescriptor(v.class)
	if handle := w.assignHandle(); v.referenced {
		w.objects[v] = handle
	}
	if v.tag == tcArray {
		w.writeNumber(v.length, 4)
		w.out = append(w.out, v.data...)
	}
	w.writeValues(v.items)
	for i := 0; i < len(v.parts) && !w.aborted; i++ {
		p := v.parts[i]
		before := max(p.fieldsAt, 0)
		w.writeValues(p.custom[:before])
		if p.fieldsAt != omitted && !w.aborted {
			w.out = append(w.out, p.primitives...)
			w.writeValues(p.objects)
		}
		if w.writeValues(p.custom[before:]); v.class.chain[i].hasEndMarker() && !w.aborted {
			w.writeTag(tcEndBlockData)
		}
	}
}
