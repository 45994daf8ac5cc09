package msgpack

import (
	"strconv"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// The Unix time range of the years 0 to 9999, which RFC 3339 can represent.
const minSeconds, maxSeconds = -62167219200, 253402300799

// decodeTimestamp formats the data of a timestamp extension as a date, and reports whether it is
// valid.
func (d *decoder) decodeTimestamp(n *codecs.Node, data string) bool {
	var seconds, nanos int64
	switch len(data) {
	case 4:
		seconds = int64(nodes.DecodeBigEndian(data))
	case 8:
		v := nodes.DecodeBigEndian(data)
		seconds, nanos = int64(v&(1<<34-1)), int64(v>>34)
	case 12:
		seconds, nanos = int64(nodes.DecodeBigEndian(data[4:])), int64(nodes.DecodeBigEndian(data[:4]))
	default:
		return false
	}
	if seconds < minSeconds || seconds > maxSeconds || nanos >= 1e9 {
		return false
	}
	t := time.Unix(seconds, nanos).UTC()
	n.Text = t.Format(time.RFC3339Nano)
	d.AddAttr(n, "type", "time")
	if len(data) != getTimestampSize(t) {
		d.AddAttr(n, "bits", strconv.Itoa(8*len(data)))
	}
	return true
}

// getTimestampSize returns the minimum size of a timestamp that represents t.
func getTimestampSize(t time.Time) int {
	switch {
	case t.Unix()>>34 != 0:
		return 12
	case t.Unix()>>32 != 0 || t.Nanosecond() != 0:
		return 8
	}
	return 4
}

func encodeTimestamp(n *codecs.Node) ([]byte, error) {
	t, err := time.Parse(time.RFC3339Nano, nodes.TrimText(n))
	if err != nil {
		return nil, nodes.NewTextError(n, "a time such as 2024-02-29T12:00:00Z")
	}
	seconds, nanos := uint64(t.Unix()), uint64(t.Nanosecond())
	switch size, bits := getTimestampSize(t), n.Attr("bits"); {
	case size == 12 || bits == "96":
		return nodes.AppendBigEndian(nodes.AppendBigEndian(nil, nanos, 4), seconds, 8), nil
	case size == 8 || bits == "64":
		return nodes.AppendBigEndian(nil, nanos<<34|seconds, 8), nil
	}
	return nodes.AppendBigEndian(nil, seconds, 4), nil
}
