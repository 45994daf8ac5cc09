package main

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tinylib/msgp/msgp"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
)

// contentView prints the number of bodies that a mitmproxy view renders in a given CPU time, and
// the time used in nanoseconds.
const contentView = `
import sys, time
from mitmproxy import contentviews
view, body, metadata = contentviews.registry[sys.argv[1]], sys.stdin.buffer.read(), contentviews.Metadata()
assert "SKU-3" in view.prettify(body, metadata), "the view does not show the body's values"
count, start = 0, time.process_time_ns()
while time.process_time_ns() - start < int(sys.argv[2]):
    for _ in range(int(sys.argv[3])):
        view.prettify(body, metadata)
        count += 1
print(count, time.process_time_ns() - start)
`

// newCodecsBenchmark compares decoding a body to XML with mitmproxy's rendering of the same body as
// text.
func newCodecsBenchmark(flags *flag.FlagSet) func(*harness) error {
	duration := flags.Duration("duration", 2*time.Second, "CPU time for each tool on each body")
	return func(r *harness) error {
		runtime.GOMAXPROCS(1) // like the peer; this also excludes the CPU time of idle GC workers
		python := findMitmproxyPython()
		for _, format := range []struct {
			name   string
			orders func(count int) []byte
		}{{"msgpack", buildMsgpackOrders}, {"protobuf", buildProtobufOrders}} {
			for _, count := range []int{1, 100, 10000} {
				run := codecRun{format.name, format.orders(count), *duration, max(1, 1000/count)}
				repriseResult, err := run.measureReprise()
				rates := []rate{repriseResult}
				if err == nil && python != "" {
					var peerResult rate
					peerResult, err = run.measureMitmproxy(r, python)
					rates = []rate{peerResult, repriseResult}
				}
				if err == nil {
					err = printRates(fmt.Sprintf("%s, %d bytes", format.name, len(run.body)), "bodies", rates)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// findMitmproxyPython returns the interpreter that mitmdump names on its first line, or "".
func findMitmproxyPython() string {
	script, err := os.ReadFile(findPeer("mitmdump"))
	line, _, _ := bytes.Cut(script, []byte("\n"))
	if python, ok := strings.CutPrefix(string(line), "#!"); ok {
		return python
	}
	if err == nil {
		fmt.Fprintln(os.Stderr, "mitmdump is no Python script, and is skipped")
	}
	return ""
}

type codecRun struct {
	codec    string
	body     []byte
	duration time.Duration
	batch    int // bodies between clock readings
}

func (c codecRun) measureRate(name string, count int, cpu time.Duration) rate {
	return rate{name, count, cpu, fmt.Sprintf("%.1f MB/s", float64(count*len(c.body))/1e6/cpu.Seconds())}
}

func (c codecRun) measureReprise() (rate, error) {
	ctx, e := builtin.Binder().NewContext(), &codecs.Entity{Body: c.body}
	var xml []byte
	count, start := 0, getOwnCPUTime()
	for ; getOwnCPUTime()-start < c.duration; count += c.batch {
		for range c.batch {
			ctx.Recycle() // as the recorder does
			d, err := ctx.DecodeAs(c.codec, e)
			if err != nil {
				return rate{}, err
			}
			xml = codecs.AppendXML(xml[:0], d.Root)
		}
	}
	return c.measureRate("reprise", count, getOwnCPUTime()-start), nil
}

func getOwnCPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on invalid arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (c codecRun) measureMitmproxy(r *harness, python string) (rate, error) {
	view := exec.CommandContext(r.ctx, python, "-c", contentView, c.codec, strconv.Itoa(int(c.duration)), strconv.Itoa(c.batch))
	view.Stdin, view.Stderr = bytes.NewReader(c.body), os.Stderr
	output, err := view.Output()
	var count int
	var cpu time.Duration
	if err == nil {
		_, err = fmt.Sscan(string(output), &count, &cpu)
	}
	if err != nil {
		return rate{}, fmt.Errorf("mitmproxy's view of %s: %w", c.codec, err)
	}
	return c.measureRate("mitmproxy", count, cpu), nil
}

const orderLines = 4

// buildMsgpackOrders and protobufOrders encode the same orders: a reference, a customer and several
// lines.
func buildMsgpackOrders(count int) []byte {
	appendText := func(dst []byte, key, value string) []byte {
		return msgp.AppendString(msgp.AppendString(dst, key), value)
	}
	out := msgp.AppendArrayHeader(nil, uint32(count))
	for i := range count {
		out = appendText(msgp.AppendMapHeader(out, 3), "ref", fmt.Sprintf("ORD-%06d", i))
		out = msgp.AppendMapHeader(msgp.AppendString(out, "customer"), 3)
		out = msgp.AppendUint(msgp.AppendString(out, "id"), uint(i))
		out = appendText(appendText(out, "name", "Zoë Martin"), "email", fmt.Sprintf("user%d@example.com", i))
		out = msgp.AppendArrayHeader(msgp.AppendString(out, "lines"), orderLines)
		for line := range orderLines {
			out = appendText(msgp.AppendMapHeader(out, 3), "sku", fmt.Sprint("SKU-", line))
			out = msgp.AppendInt(msgp.AppendString(out, "qty"), line+1)
			out = msgp.AppendFloat64(msgp.AppendString(out, "price"), float64(1999+line)/100)
		}
	}
	return out
}

func buildProtobufOrders(count int) (out []byte) {
	appendText := func(dst []byte, number protowire.Number, value string) []byte {
		return protowire.AppendString(protowire.AppendTag(dst, number, protowire.BytesType), value)
	}
	appendNumber := func(dst []byte, number protowire.Number, value int) []byte {
		return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), uint64(value))
	}
	for i := range count {
		customer := appendText(appendText(appendNumber(nil, 1, i), 2, "Zoë Martin"), 3, fmt.Sprintf("user%d@example.com", i))
		order := appendText(appendText(nil, 1, fmt.Sprintf("ORD-%06d", i)), 2, string(customer))
		for line := range orderLines {
			fields := protowire.AppendTag(appendNumber(appendText(nil, 1, fmt.Sprint("SKU-", line)), 2, line+1), 3, protowire.Fixed64Type)
			order = appendText(order, 3, string(protowire.AppendFixed64(fields, math.Float64bits(float64(1999+line)/100))))
		}
		out = appendText(out, 1, string(order))
	}
	return out
}
