package recorder

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// makeChunks converts lines to chunks, 60 ms apart. A line starts with > for the client or < for
// the server.
func makeChunks(lines ...string) (chunks []chunk) {
	for i, line := range lines {
		from := map[byte]session.Side{'>': session.Client, '<': session.Server}[line[0]]
		chunks = append(chunks, chunk{from, []byte(line[1:]), time.Unix(1, 0).Add(time.Duration(i) * 60 * time.Millisecond)})
	}
	return chunks
}

func TestInferFraming(t *testing.T) {
	for _, c := range []struct {
		expected string
		lines    []string
	}{
		{"length:4", []string{">\x00\x00\x00\x03ab\n", "<\x00\x00\x00\x01\n"}},
		{"length:4le", []string{">\x03\x00\x00\x00a", ">bc"}},
		{"length:2", []string{">\x00\x03abc\x00\x01d", "<\x00\x02ok"}},
		{"length:2,inclusive", []string{">\x00\x05abc", "<\x00\x04ok"}},
		{"length:2,offset=4", []string{">\x01\x07\x00\x00\x00\x06\x01\x03\x00\x00\x00\x02", "<\x01\x07\x00\x00\x00\x03\x01\x83\x02"}},
		{"digits:8", []string{">00000005hello", "<00000002ok"}},
		{"length:varint,offset=1", []string{">\x10\x04MQTT", "< \x02\x00\x00", ">0\x03\x00\x01t"}},
		{`delimiter:\r\n`, []string{"<220 mail\r\n", ">EHLO x\r\n", "<250-a\r\n250 b\r\n"}},
		{`delimiter:\n`, []string{">{\"a\":1}\n{\"b\"", ">:2}\n", "<ok\r\n"}},
		{`delimiter:\x00`, []string{">CONNECT\nhost:a\n\n\x00", "<CONNECTED\n\n\x00"}},
		{`delimiter:\x1c\r`, []string{">\x0bMSH|a\rPID|b\r\x1c\r"}},
		{"idle:50ms", []string{">*1\r\n$4\r\nPING\r\n", "<+PONG\r\n"}},
		{"idle:50ms", []string{">{\n \"a\": 1\n}\n"}},
		{"idle:50ms", []string{"<Welcome\nlogin: ", ">ann\n"}},
		{"idle:50ms", []string{">hello", "<world"}},
		{"idle:50ms", []string{">\x00\x00\x00\x00\x00\x00\x00\x00"}},
		{"idle:50ms", nil},
	} {
		if actual := inferFraming(makeChunks(c.lines...)).String(); actual != c.expected {
			t.Errorf("%q: %s, expected %s", c.lines, actual, c.expected)
		}
	}
}

func TestWrongFramingFallsBackToIdleGaps(t *testing.T) {
	lines, _ := wire.ParseFraming(`delimiter:\n`)
	var actual []string
	splitter := newTCPSplitter(lines, true, func(p chunk, _ bool) { actual = append(actual, string(p.data)) })
	splitter.onFallback = func() { actual = append(actual, "abandoned") }
	for _, p := range makeChunks("<hello\n", "<login: ", ">ann\n", "<a\nb\n", ">c", ">d") {
		splitter.add(p)
	}
	if expected := []string{"hello\n", "abandoned", "login: ", "ann\n", "a\nb\n", "c"}; !slices.Equal(actual, expected) {
		t.Errorf("%q", actual)
	}
}

// FuzzTCP checks that no byte is lost or reordered under any inferred framing.
func FuzzTCP(f *testing.F) {
	f.Add("\x00\x01a|\x00\x01b|\x00\x09c")
	f.Fuzz(func(t *testing.T, text string) {
		var lines []string
		for i, part := range strings.Split(text, "|") {
			lines = append(lines, "><"[i%2:i%2+1]+part)
		}
		chunks, sent, emitted := makeChunks(lines...), map[session.Side][]byte{}, map[session.Side][]byte{}
		splitter := newTCPSplitter(inferFraming(chunks[:min(2, len(chunks))]), true, func(p chunk, _ bool) { emitted[p.from] = append(emitted[p.from], p.data...) })
		splitter.onFallback = func() {}
		for _, p := range chunks {
			splitter.add(p)
			sent[p.from] = append(sent[p.from], p.data...)
		}
		for from := range sent {
			if splitter.flush(from); !bytes.Equal(sent[from], emitted[from]) {
				t.Fatalf("%q became %q", sent[from], emitted[from])
			}
		}
	})
}

// FuzzWebSocket checks that the messages do not depend on read boundaries.
func FuzzWebSocket(f *testing.F) {
	f.Add([]byte("\x01\x02ab\x89\x80mask\x80\x7e\x00\x01c\xc1\x05\xf2\x00\x11\x00\x00"))
	f.Fuzz(func(t *testing.T, frames []byte) {
		read := func(size int) (messages []string) {
			tap := &tap{recorder: &Recorder{queue: newQueue()}, x: &session.Exchange{Response: &session.Response{}}, saved: true}
			socket := newWebSocket(tap)
			for p := range slices.Chunk(frames, size) {
				socket.add(session.Client, p)
			}
			socket.end(session.Client, true)
			for _, j := range tap.recorder.queue.jobs {
				messages = append(messages, string(j.message.Type)+string(j.message.Body.Data))
			}
			return messages
		}
		if completeCount, slow := read(len(frames)+1), read(1); !slices.Equal(completeCount, slow) {
			t.Fatalf("%q, or byte by byte %q", completeCount, slow)
		}
	})
}
