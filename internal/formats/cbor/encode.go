package cbor

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

type encoder struct {
	out     []byte
	strings *namespace
	records map[uint64][]string
}

// Encode encodes each item in its recorded width, or in a wider one if it no longer fits.
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	items, err := nodes.SplitSequence(root)
	if err != nil {
		return nil, err
	}
	e := encoder{out: make([]byte, 0, 128), records: map[uint64][]string{}}
	err = e.encodeEach(items, e.encodeValue)
	return e.out, err
}

func (e *encoder) encodeEach(list []*codecs.Node, write func(*codecs.Node) error) error {
	for _, n := range list {
		if err := write(n); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) writeHead(major byte, arg uint64, size int) {
	e.out = appendHead(e.out, major, arg, size)
}

// parseWidth converts a width in bits to a size in bytes.
func parseWidth(bits string) (int, bool) {
	i := slices.Index([]string{"", "8", "16", "32", "64"}, bits)
	return 1 << max(i, 0) >> 1, i >= 0
}

// parseHeads parses an attribute that lists numbers in the format of decoder.formatHead.
func parseHeads(n *codecs.Node, attr string) (list []head, err error) {
	for field := range strings.FieldsSeq(n.Attr(attr)) {
		number, bits, _ := strings.Cut(field, ":")
		arg, err := strconv.ParseUint(number, 10, 64)
		size, ok := parseWidth(bits)
		if err != nil || !ok {
			return nil, nodes.NewAttrError(n, attr, "numbers, with spaces between them")
		}
		list = append(list, head{arg: arg, size: size})
	}
	return list, nil
}

func (e *encoder) encodeValue(n *codecs.Node) error {
	tags, err := parseHeads(n, "tag")
	if err != nil {
		return err
	}
	outer := e.strings
	for _, tag := range tags {
		if e.writeHead(majorTag, tag.arg, tag.size); tag.arg == tagNamespace {
			e.strings = newNamespace()
		}
	}
	err = e.encodeContent(n)
	e.strings = outer
	return err
}

func (e *encoder) encodeContent(n *codecs.Node) error {
	kind, err := nodes.ValidateType(n)
	if err != nil {
		return err
	}
	size, ok := parseWidth(n.Attr("wire"))
	if n.Attr("wire") == "indefinite" && slices.Contains([]string{"string", "bytes", "array", "object"}, kind) {
		size = indefinite
	} else if !ok {
		return nodes.NewAttrError(n, "wire", "8, 16, 32, 64 or, for what has a length, indefinite")
	}
	switch kind {
	case "string":
		err = e.encodeString(n, sharedString{majorText, n.Text}, size)
	case "bytes":
		var data string
		if data, err = nodes.ParseBytes(n); err == nil {
			err = e.encodeString(n, sharedString{majorBytes, data}, size)
		}
	case "array":
		e.writeHead(majorArray, uint64(len(n.Children)), size)
		err = e.encodeEach(n.Children, e.encodeValue)
	case "object":
		if _, ok := n.Lookup("record"); ok {
			return e.encodeRecord(n)
		}
		e.writeHead(majorMap, uint64(len(n.Children)), size)
		err = e.encodeEach(n.Children, e.encodeMember)
	default:
		return e.encodeScalar(n, kind, size)
	}
	if size == indefinite {
		e.out = append(e.out, breakCode)
	}
	return err
}

func (e *encoder) encodeScalar(n *codecs.Node, kind string, size int) error {
	switch kind {
	case "number":
		return e.encodeNumber(n, size)
	case "float":
		return e.encodeFloat(n, size)
	case "boolean":
		v, err := nodes.ParseBool(n)
		if v {
			e.writeHead(majorSimple, simpleTrue, 0)
		} else {
			e.writeHead(majorSimple, simpleFalse, 0)
		}
		return err
	case "null":
		e.writeHead(majorSimple, simpleNull, 0)
	case "undefined":
		e.writeHead(majorSimple, simpleUndefined, 0)
	case "simple":
		v, err := strconv.ParseUint(nodes.TrimText(n), 10, 8)
		if err != nil {
			return nodes.NewTextError(n, "a number from 0 to 255")
		}
		e.writeHead(majorSimple, v, 0)
	case "uuid":
		id, err := uuid.Parse(nodes.TrimText(n))
		if err != nil {
			return nodes.NewTextError(n, "a UUID")
		}
		e.writeHead(majorTag, tagUUID, 0)
		e.writeLiteral(sharedString{majorBytes, string(id[:])}, 0)
	default:
		return nodes.NewAttrError(n, "type", "string, number, float, boolean, null, undefined, simple, bytes, uuid, array or object")
	}
	return nil
}

func (e *encoder) encodeNumber(n *codecs.Node, size int) error {
	text := nodes.TrimText(n)
	if v, err := strconv.ParseUint(text, 10, 64); err == nil {
		e.writeHead(majorUint, v, size)
		return nil
	}
	if len(text) > 3*maxBignum {
		return nodes.NewTextError(n, "a shorter number")
	}
	v, ok := new(big.Int).SetString(text, 10)
	if !ok {
		if e.encodeFloat(n, 8) != nil {
			return nodes.NewTextError(n, "a number")
		}
		return nil
	}
	major, tag := byte(majorUint), uint64(tagBignum)
	if v.Sign() < 0 {
		major, tag = majorNegative, tagNegativeBignum
		v.Not(v)
	}
	if v.IsUint64() {
		e.writeHead(major, v.Uint64(), size)
		return nil
	}
	e.writeHead(majorTag, tag, 0)
	e.writeLiteral(sharedString{majorBytes, string(v.Bytes())}, 0)
	return nil
}

func (e *encoder) encodeFloat(n *codecs.Node, size int) error {
	if size < 2 {
		size = 8
	}
	bits, size, err := nodes.FitFloat(n, size)
	e.writeHead(majorSimple, bits, size)
	return err
}

func (e *encoder) writeLiteral(s sharedString, size int) {
	e.out = append(appendHead(e.out, s.major, uint64(len(s.data)), size), s.data...)
	e.strings.add(s)
}

// encodeString references an earlier string by its text, so that editing one occurrence of a
// shared string does not change the others.
func (e *encoder) encodeString(n *codecs.Node, s sharedString, size int) error {
	if size == indefinite {
		return e.encodeChunks(n, s)
	}
	if index, known := e.strings.find(s); known && n.Attr("shared") != "false" {
		e.writeHead(majorTag, tagStringRef, 0)
		e.writeHead(majorUint, index, 0)
		return nil
	}
	e.writeLiteral(s, size)
	return nil
}

// encodeChunks splits a string at its recorded boundaries. It writes a single chunk if the length
// has changed or a boundary would split a character.
func (e *encoder) encodeChunks(n *codecs.Node, s sharedString) error {
	chunks, err := parseHeads(n, "chunks")
	if err != nil {
		return err
	}
	e.writeHead(s.major, 0, indefinite)
	start, rest := len(e.out), s.data
	for _, chunk := range chunks {
		if chunk.arg > uint64(len(rest)) || s.major == majorText && !utf8.ValidString(rest[:chunk.arg]) {
			e.out, rest = e.out[:start], s.data
			break
		}
		e.out = append(appendHead(e.out, s.major, chunk.arg, chunk.size), rest[:chunk.arg]...)
		rest = rest[chunk.arg:]
	}
	if rest != "" {
		e.out = append(appendHead(e.out[:start], s.major, uint64(len(s.data)), 0), s.data...)
	}
	return nil
}

func (e *encoder) encodeMember(member *codecs.Node) error {
	if key, ok := member.Lookup("key"); ok && key != member.Name {
		return nodes.NewAttrError(member, "key", "the element's name; change both, or remove the attribute")
	}
	key, value, err := nodes.SplitMember(member)
	if err != nil {
		return err
	}
	if key == nil {
		err = e.encodeString(nil, sharedString{majorText, member.Name}, 0)
	} else {
		err = e.encodeValue(key)
	}
	if err != nil {
		return err
	}
	return e.encodeValue(value)
}

// encodeRecord redefines the keys if they differ from the current definition.
func (e *encoder) encodeRecord(n *codecs.Node) error {
	id, err := strconv.ParseUint(n.Attr("record"), 10, 16)
	keys, plain := nodes.ListKeys(n)
	if err != nil || id < firstRecord || !plain {
		return nodes.NewAttrError(n, "record", "an id from 57344 to 65535, on an object whose keys are strings")
	}
	count := uint64(len(keys))
	if known := e.records[id]; known != nil && slices.Equal(known, keys) && n.Attr("define") == "" {
		e.writeHead(majorTag, id, 0)
		e.writeHead(majorArray, count, 0)
		return e.encodeEach(n.Children, e.encodeValue)
	}
	e.records[id] = keys
	e.writeHead(majorTag, tagDefineRecord, 0)
	e.writeHead(majorArray, count+2, 0)
	e.writeHead(majorUint, id, 0)
	e.writeHead(majorArray, count, 0)
	for _, key := range keys {
		e.writeLiteral(sharedString{majorText, key}, 0)
	}
	return e.encodeEach(n.Children, e.encodeValue)
}
