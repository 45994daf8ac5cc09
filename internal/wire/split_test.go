package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func readMessages(src io.Reader, f Framing) (messages []string, err error) {
	for r := NewMessageReader(src, f); ; {
		m, err := r.Next()
		if err != nil {
			return messages, err
		}
		messages = append(messages, string(m))
	}
}

func TestFramings(t *testing.T) {
	for text, frame := range map[string]string{
		`delimiter:\r\n`:              "abc\r\n",
		`delimiter:\x00`:              "abc\x00",
		"length:4":                    "\x00\x00\x00\x03abc",
		"length:2le":                  "\x03\x00abc",
		"length:2,inclusive":          "\x00\x05abc",
		"length:4,offset=1,adjust=-4": "Q\x00\x00\x00\x07abc",
		"length:varint,offset=1":      "0\x03abc",
		"digits:4":                    "0003abc",
	} {
		f, err := ParseFraming(text)
		if err != nil || f.String() != text {
			t.Fatalf("%s: %v, %v", text, f, err)
		}
		for _, src := range []io.Reader{strings.NewReader(frame + frame), iotest.OneByteReader(strings.NewReader(frame + frame))} {
			if actual, err := readMessages(src, f); !slices.Equal(actual, []string{frame, frame}) || !errors.Is(err, io.EOF) {
				t.Errorf("%s: %q, %v", text, actual, err)
			}
		}
		payload := f.Payload([]byte(frame))
		if again, err := f.AppendFrame(nil, payload, []byte(frame)); string(payload) != "abc" || string(again) != frame {
			t.Errorf("%s: payload %q, frame %q, %v", text, payload, again, err)
		}
	}
	for _, text := range []string{"length", "length:9", "lines", "delimiter:", "idle:soon", "digits:4,big"} {
		if _, err := ParseFraming(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
	if _, err := (Framing{kind: byLength, width: 1}).AppendFrame(nil, make([]byte, 256), nil); err == nil {
		t.Error("256 bytes fit a length of one byte")
	}
}

func TestEvents(t *testing.T) {
	expected := []string{"data: a\ndata: b\n\n", "\n: c\r\n\r\n", "data: d\r\r", "data: cut"}
	in := strings.Join(expected, "")
	for _, src := range []io.Reader{strings.NewReader(in), iotest.OneByteReader(strings.NewReader(in))} {
		if actual, _ := readMessages(src, SSE); !slices.Equal(actual, expected) {
			t.Errorf("%q", actual)
		}
	}
}

func TestIdleTimeEndsMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			for i, part := range []string{"a", "b", "c", "d"} {
				time.Sleep(DefaultIdle / 2 * time.Duration(1+2*((i+1)%2)))
				_, _ = io.WriteString(far, part)
			}
		}()
		if actual, _ := readMessages(near, Framing{}); !slices.Equal(actual, []string{"ab", "cd"}) {
			t.Errorf("%q", actual)
		}
	})
}

// FuzzFraming checks that a framing round-trips through String and that splitting loses no byte.
func FuzzFraming(f *testing.F) {
	f.Add("length:1,offset=1", []byte("a\x01bc\x00"))
	f.Add(`delimiter:\n`, []byte("a\nb"))
	f.Add("events", []byte("a\n\nb\r\r"))
	f.Fuzz(func(t *testing.T, text string, in []byte) {
		framing, err := ParseFraming(text)
		if err != nil {
			framing = SSE
		} else if again, err := ParseFraming(framing.String()); err == nil && again.String() != framing.String() {
			t.Fatalf("%v became %v", framing, again)
		}
		messages, err := readMessages(iotest.HalfReader(bytes.NewReader(in)), framing)
		joined := strings.Join(messages, "")
		if !bytes.HasPrefix(in, []byte(joined)) || errors.Is(err, io.EOF) && len(joined) != len(in) {
			t.Fatalf("%q became %q", in, messages)
		}
	})
}
