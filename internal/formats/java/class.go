package java

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/codecutil/graph"
)

// The flags of a class descriptor.
const (
	scWriteMethod    = 0x01
	scSerializable   = 0x02
	scExternalizable = 0x04
	scBlockData      = 0x08
	scEnum           = 0x10
)

const proxyName = "$Proxy"

// A class is a class descriptor.
type class struct {
	name       string
	uid        int64
	flags      byte
	fields     []field // the primitives come first
	proxy      bool
	interfaces []string
	annotation []*value
	superKey   string

	// key identifies the class in the XML: its name, followed by "#2" and so on if the stream has
	// several descriptors with that name.
	key        string
	super      *class
	chain      []*class // the classes that write data for an object, superclass first
	isJDKClass bool     // the descriptor equals its entry in jdk.txt

	primitiveCount, primitiveSize int
}

type field struct {
	name      string
	code      byte
	signature string // for a non-primitive field
	shared    string // the annotation of the signature's occurrence
	read      *value // the signature as decoded
}

// setSuperclass sets the superclass, which must be complete, and the derived fields.
func (c *class) setSuperclass(super *class) {
	if c.super = super; super != nil && c.flags&scExternalizable == 0 {
		c.chain = slices.Clip(super.chain)
	}
	c.chain = append(c.chain, c)
	for _, f := range c.fields {
		if size := getPrimitiveSize(f.code); size > 0 {
			c.primitiveCount++
			c.primitiveSize += size
		}
	}
}

func (c *class) isExternalizable() bool { return c.flags&scExternalizable != 0 }

// hasEndMarker reports whether the class's data ends with an end marker.
func (c *class) hasEndMarker() bool {
	if c.isExternalizable() {
		return c.flags&scBlockData != 0
	}
	return c.flags&scWriteMethod != 0
}

// getElementCode returns the type code of an array's elements, or 0 if c is not an array class.
func (c *class) getElementCode() byte {
	if len(c.name) < 2 || c.name[0] != '[' {
		return 0
	}
	return c.name[1]
}

// isEqual compares everything except the annotations.
func (c *class) isEqual(o *class) bool {
	return o != nil && c.name == o.name && c.uid == o.uid && c.flags == o.flags && c.proxy == o.proxy &&
		c.superKey == o.superKey && slices.Equal(c.interfaces, o.interfaces) &&
		slices.EqualFunc(c.fields, o.fields, func(a, b field) bool {
			return a.name == b.name && a.code == b.code && a.signature == b.signature && a.shared == b.shared
		})
}

//go:embed jdk.txt
var jdkTable string

var jdk = sync.OnceValue(func() map[string]*class {
	classes := map[string]*class{}
	for line := range strings.Lines(jdkTable) {
		words := strings.Fields(line)
		if words[0] == "#" {
			continue
		}
		c := &class{name: words[0], key: words[0], superKey: strings.TrimPrefix(words[3], "-")}
		c.uid = graph.Must(strconv.ParseInt(words[1], 10, 64))
		c.flags = byte(graph.Must(strconv.Atoi(words[2])))
		for _, word := range words[4:] {
			name, signature, _ := strings.Cut(word, ":")
			f := field{name: name, code: signature[0]}
			if getPrimitiveSize(f.code) == 0 {
				f.signature = signature
			}
			c.fields = append(c.fields, f)
		}
		classes[c.name] = c
	}
	return classes
})

// indexHandles distinguishes equal strings, assigns class keys, and returns the classes that the
// XML must list.
func indexHandles(handles []*value) []*class {
	var texts graph.Table[string, struct{}]
	for _, v := range handles {
		switch v.tag {
		case tcReset:
			texts = graph.Table[string, struct{}]{}
		case tcString:
			v.occurrence = texts.Add(v.data, struct{}{})
		}
	}
	k := keyAssigner{names: map[string]*sameName{}}
	for _, v := range handles {
		switch v.tag {
		case tcReset:
			k.resets++
		case tcClassDesc:
			k.assign(v.class)
		}
	}
	return k.listed
}

type keyAssigner struct {
	names  map[string]*sameName
	resets int
	listed []*class
}

type sameName struct {
	first  *class
	count  int
	usedAt int // the reset count when the key of first was last assigned
}

func (k *keyAssigner) assign(c *class) {
	if c.key != "" {
		return
	}
	if c.super != nil {
		k.assign(c.super)
		c.superKey = c.super.key
	}
	for i, f := range c.fields {
		if f.read != nil {
			c.fields[i].shared = f.read.getStringOccurrence().FormatAnnotation(graph.PreferReference)
		}
	}
	c.key = c.name
	switch same := k.names[c.name]; {
	case same == nil:
		k.names[c.name] = &sameName{first: c, count: 1, usedAt: k.resets}
		if c.isJDKClass = c.isEqual(jdk()[c.name]); c.isJDKClass && len(c.annotation) == 0 {
			return
		}
	case same.usedAt < k.resets && c.isEqual(same.first) && len(c.annotation)+len(same.first.annotation) == 0:
		same.usedAt, c.isJDKClass = k.resets, same.first.isJDKClass
		return
	default:
		same.count++
		c.key += "#" + strconv.Itoa(same.count)
	}
	k.listed = append(k.listed, c)
}
