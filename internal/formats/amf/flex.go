package amf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// wrappers are the Externalizable classes that contain one value.
var wrappers = []string{
	"flex.messaging.io.ArrayCollection", "flex.messaging.io.ArrayList", "flex.messaging.io.ObjectProxy",
	"flex.messaging.io.SerializationProxy", "mx.collections.ArrayCollection", "mx.collections.ArrayList", "mx.utils.ObjectProxy",
}

// A level describes one class of a Flex small message: flag bytes, followed by a value for each
// set bit. It lists the names of the bits, byte by byte.
type level [][]string

const (
	bitsPerFlag = 7
	moreFlags   = 0x80
	maxFlags    = 8 // bytes per level; Flex uses at most two
)

var (
	abstractLevel = level{
		{"body", "clientId", "destination", "headers", "messageId", "timestamp", "timeToLive"},
		{"clientIdBytes", "messageIdBytes"},
	}
	asyncLevel = level{{"correlationId", "correlationIdBytes"}}

	async       = []level{abstractLevel, asyncLevel}
	acknowledge = []level{abstractLevel, asyncLevel, {}}
	command     = []level{abstractLevel, asyncLevel, {{"operation"}}}
)

var smallMessages = map[string][]level{
	"DSA": async, "flex.messaging.messages.AsyncMessageExt": async,
	"DSK": acknowledge, "flex.messaging.messages.AcknowledgeMessageExt": acknowledge,
	"DSC": command, "flex.messaging.messages.CommandMessageExt": command,
}

// getBitName returns the name of a bit, indexed across all the level's bytes.
func (l level) getBitName(depth, bit int) string {
	if i, j := bit/bitsPerFlag, bit%bitsPerFlag; i < len(l) && j < len(l[i]) {
		return l[i][j]
	}
	return fmt.Sprintf("reserved-%d-%d", depth, bit)
}

func (l level) findBit(depth int, name string) int {
	for i, names := range l {
		if j := slices.Index(names, name); j >= 0 {
			return i*bitsPerFlag + j
		}
	}
	var at, bit int
	if strings.HasPrefix(name, "reserved-") {
		if _, err := fmt.Sscanf(name, "reserved-%d-%d", &at, &bit); err == nil && at == depth && bit < maxFlags*bitsPerFlag {
			return bit
		}
	}
	return -1
}

func formatFlagsAttr(depth int) string { return fmt.Sprint("flag-bytes-", depth) }

func (d *decoder) decodeExternal(n *codecs.Node, class string) {
	if slices.Contains(wrappers, class) {
		d.Push(d.decodeValue3("source"))
		return
	}
	levels := smallMessages[class]
	for depth := 0; depth < len(levels) && !d.truncated; depth++ {
		start := d.Pos
		for d.ReadUint8("the flags of a Flex message")&moreFlags != 0 {
			if d.Pos-start == maxFlags {
				graph.Fail(start, "at most %d flag bytes", maxFlags)
			}
		}
		flags := d.Src[start:d.Pos]
		if len(flags) > 1 && flags[len(flags)-1] == 0 {
			n.Set(formatFlagsAttr(depth), d.FormatInt(int64(len(flags))))
		}
		for bit := range len(flags) * bitsPerFlag {
			if flags[bit/bitsPerFlag]>>(bit%bitsPerFlag)&1 != 0 {
				d.Push(formatID(d.decodeValue3(levels[depth].getBitName(depth, bit))))
			}
		}
	}
	if levels == nil {
		if d.end < d.Pos {
			graph.Fail(d.Pos, "an exact length for a message that contains the Externalizable %.80q", class)
		}
		rest := d.NewTypedLeaf("data", "unframed", "")
		nodes.SetBase64(rest, d.ReadBytes(int64(d.end-d.Pos), "data"))
		d.Push(rest)
		d.truncated = true
	}
}

// formatID formats a 16-byte id as Flex formats it in text, so that the two forms correlate.
func formatID(n *codecs.Node) *codecs.Node {
	if strings.HasSuffix(n.Name, "IdBytes") && n.Attr("type") == "bytes" {
		if id, err := uuid.FromBytes([]byte(parseBytes(n))); err == nil {
			n.Set("encoding", "uuid").Text = strings.ToUpper(id.String())
		}
	}
	return n
}

func parseBytes(n *codecs.Node) string {
	if n.Attr("encoding") != "uuid" {
		return graph.Must(nodes.ParseBytes(n))
	}
	id, err := uuid.Parse(nodes.TrimText(n))
	if err != nil {
		graph.Abort(nodes.NewTextError(n, "a UUID"))
	}
	return string(id[:])
}

func (e *encoder) encodeExternal(n *codecs.Node, class string) {
	levels := smallMessages[class]
	if slices.Contains(wrappers, class) {
		e.encodeValue3(graph.RequireSingleChild(n))
		return
	}
	if levels == nil {
		e.writeString(parseBytes(graph.RequireSingleChild(n)))
		e.truncated = true
		return
	}
	rest := slices.Clone(graph.RequireChildren(n))
	for depth, l := range levels {
		var values [maxFlags * bitsPerFlag]*codecs.Node
		var flags [maxFlags]byte
		size := min(max(1, int(graph.ParseIntegerAttr(n, formatFlagsAttr(depth), 1))), maxFlags)
		rest = slices.DeleteFunc(rest, func(child *codecs.Node) bool {
			bit := l.findBit(depth, child.Name)
			if bit < 0 || values[bit] != nil {
				return false
			}
			values[bit], size = child, max(size, bit/bitsPerFlag+1)
			flags[bit/bitsPerFlag] |= 1 << (bit % bitsPerFlag)
			return true
		})
		for _, flag := range flags[:size-1] {
			e.writeBytes(flag | moreFlags)
		}
		e.writeBytes(flags[size-1])
		for _, value := range values {
			if value != nil {
				e.encodeValue3(value)
			}
		}
	}
	if len(rest) > 0 {
		graph.Reject(rest[0], "is not a valid member of a %s message", class)
	}
}

// commands names the operations of a CommandMessage.
var commands = map[string]string{
	"0": "subscribe", "1": "unsubscribe", "2": "poll", "4": "sync", "5": "ping", "7": "cluster", "8": "login",
	"9": "logout", "10": "invalidate", "11": "multi-subscribe", "12": "disconnect", "13": "connect",
}

func getFlexName(message *codecs.Node) string {
	operation := message.FindChild("operation").Value()
	if class := message.Attr("class"); class == "DSC" || strings.Contains(class, ".CommandMessage") {
		operation = cmp.Or(commands[cmp.Or(operation, "0")], "command")
	}
	// A gateway with a single destination distinguishes its services by source.
	service := cmp.Or(message.FindChild("source").Value(), message.FindChild("destination").Value())
	return strings.Trim(service+"."+operation, ".")
}
