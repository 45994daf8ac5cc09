package protobuf

import (
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// wireTypes maps each kind to its wire type. Kinds that are not listed are varints.
var wireTypes = [...]protowire.Type{
	protoreflect.FloatKind: protowire.Fixed32Type, protoreflect.DoubleKind: protowire.Fixed64Type,
	protoreflect.Fixed32Kind: protowire.Fixed32Type, protoreflect.Fixed64Kind: protowire.Fixed64Type,
	protoreflect.Sfixed32Kind: protowire.Fixed32Type, protoreflect.Sfixed64Kind: protowire.Fixed64Type,
	protoreflect.StringKind: protowire.BytesType, protoreflect.BytesKind: protowire.BytesType,
	protoreflect.MessageKind: protowire.BytesType, protoreflect.GroupKind: protowire.StartGroupType,
	protoreflect.Sint64Kind: protowire.VarintType,
}

func isNumber(wire protowire.Type) bool {
	return wire != protowire.BytesType && wire != protowire.StartGroupType
}

// formatScalar formats a number. It returns false if v is outside the type's range, because the
// text would not encode back to v.
func (d *decoder) formatScalar(fd protoreflect.FieldDescriptor, v uint64) (string, bool) {
	isInt32 := int64(v) == int64(int32(v))
	switch fd.Kind() {
	case protoreflect.BoolKind:
		return strconv.FormatBool(v != 0), v <= 1
	case protoreflect.EnumKind:
		if value := fd.Enum().Values().ByNumber(protoreflect.EnumNumber(v)); value != nil {
			return string(value.Name()), isInt32
		}
		return d.FormatInt(int64(v)), isInt32
	case protoreflect.Int32Kind:
		return d.FormatInt(int64(v)), isInt32
	case protoreflect.Sfixed32Kind:
		return d.FormatInt(int64(int32(v))), true
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return d.FormatInt(int64(v)), true
	case protoreflect.Sint32Kind:
		return d.FormatInt(protowire.DecodeZigZag(v)), v <= math.MaxUint32
	case protoreflect.Sint64Kind:
		return d.FormatInt(protowire.DecodeZigZag(v)), true
	case protoreflect.Uint32Kind:
		return d.FormatUint(v), v <= math.MaxUint32
	case protoreflect.FloatKind:
		return d.FormatFloat(v, 4), true
	case protoreflect.DoubleKind:
		return d.FormatFloat(v, 8), true
	}
	return d.FormatUint(v), true
}

// parseScalar is the inverse of decoder.formatScalar.
func parseScalar(fd protoreflect.FieldDescriptor, n *codecs.Node) (bits uint64, err error) {
	text, kind, size := nodes.TrimText(n), fd.Kind(), 64
	var signed int64
	switch kind {
	case protoreflect.FloatKind:
		return nodes.ParseFloat(n, 4)
	case protoreflect.DoubleKind:
		return nodes.ParseFloat(n, 8)
	case protoreflect.BoolKind:
		v, err := nodes.ParseBool(n)
		return protowire.EncodeBool(v), err
	case protoreflect.EnumKind:
		if value := fd.Enum().Values().ByName(protoreflect.Name(text)); value != nil {
			return uint64(value.Number()), nil
		}
		if signed, err = strconv.ParseInt(text, 10, 32); err != nil {
			return 0, nodes.NewTextError(n, "a name or number of "+string(fd.Enum().FullName()))
		}
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		bits, err = strconv.ParseUint(text, 10, 32)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		bits, err = strconv.ParseUint(text, 10, 64)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		size = 32
		fallthrough
	default:
		signed, err = strconv.ParseInt(text, 10, size)
	}
	if err != nil {
		return 0, nodes.NewTextError(n, "a number that fits "+kind.String())
	}
	if kind == protoreflect.Sint32Kind || kind == protoreflect.Sint64Kind {
		return protowire.EncodeZigZag(signed), nil
	}
	return bits | uint64(signed), nil
}
