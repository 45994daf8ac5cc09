package plugin_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/codecs/plugin"
	"github.com/reprise/reprise/session"
)

// The test binary is its own plug-in, given the reply to "hello" as an argument.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "plug-in" {
		servePlugin(os.Args[2])
		return
	}
	os.Exit(m.Run())
}

// servePlugin decodes a body as its text and its number in the context, unless the text is a command.
func servePlugin(hello string) {
	in, out, seen := json.NewDecoder(bufio.NewReader(os.Stdin)), json.NewEncoder(os.Stdout), map[int]int{}
	type object = map[string]any
	for {
		var call struct {
			Op, XML string
			Context int
			Body    []byte
			Value   struct{ Text string }
		}
		if in.Decode(&call) != nil {
			return
		}
		switch text := string(call.Body); {
		case call.Op == "hello":
			fmt.Println(hello)
		case call.Op == "close":
			delete(seen, call.Context)
			fmt.Println("{}")
		case call.Op == "encode":
			out.Encode(object{"body": []byte(call.Value.Text + call.XML)})
		case text == "crash":
			os.Exit(3)
		case text == "hang":
			time.Sleep(time.Minute)
		case strings.HasPrefix(text, "say "):
			fmt.Println(text[4:])
		case call.Op == "answer":
			var state struct {
				OK     bool
				Values map[string]string
			}
			for state.Values = map[string]string{}; !state.OK; in.Decode(&state) {
				n, _ := strconv.Atoi(state.Values["n"])
				out.Encode(object{"op": "set", "key": text, "if": state.Values, "values": object{"n": strconv.Itoa(n + 1)}})
			}
			out.Encode(object{"status": 201, "body": []byte(state.Values["n"])})
		default:
			seen[call.Context]++
			out.Encode(object{"name": "note", "value": object{"text": text, "seen": seen[call.Context], "contexts": len(seen)}})
		}
	}
}

const notes = `{"protocol":1,"name":"notes","stateful":true,"answers":true,"when":[{"kind":"websocket","handshake":{"Sec-WebSocket-Protocol":"notes"}}]}`

func startPlugin(t testing.TB, hello string, o plugin.Options) (*plugin.Plugin, *codecs.Binder) {
	t.Helper()
	o.Command = []string{os.Args[0], "plug-in", hello}
	p, err := plugin.Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	b := new(codecs.Binder)
	p.Bind(b)
	return p, b
}

func newMessage(channel int, text string) *codecs.Entity {
	return &codecs.Entity{
		Kind: session.WebSocket, Type: session.Text, Channel: channel, Body: []byte(text),
		Handshake: session.Header{{Name: "sec-websocket-protocol", Value: "notes"}},
	}
}

func TestCodec(t *testing.T) {
	_, b := startPlugin(t, notes, plugin.Options{Processes: 1})
	subject := codectest.Subject{Binder: b, Codec: "notes"}
	for range 2 { // the state of a closed context is discarded
		subject.ExpectXML(t, map[string]string{
			"a<é": `<body codec="notes" name="note"><contexts type="number">1</contexts><seen type="number">1</seen><text>a&lt;é</text></body>`,
		})
	}
	ctx := b.NewContext()
	defer ctx.Close()
	if actual := ctx.SelectCodec(newMessage(1, "x")) + "," + ctx.SelectCodec(&codecs.Entity{Kind: session.WebSocket, Body: []byte("x")}); actual != "notes," || !b.IsStateful("notes") {
		t.Errorf("the rules select %s", actual)
	}
	if _, err := ctx.Decode(newMessage(1, `say {"pass":true}`)); !errors.Is(err, codecs.ErrNoCodec) {
		t.Errorf("declining returned %v", err)
	}
}

func TestTreesAsXML(t *testing.T) {
	_, b := startPlugin(t, `{"protocol":1,"name":"notes","form":"xml"}`, plugin.Options{})
	ctx := b.NewContext()
	defer ctx.Close()
	d, err := ctx.DecodeAs("notes", newMessage(1, `say {"xml":"<any><a b='c'/></any>"}`))
	if err != nil {
		t.Fatal(err)
	}
	if body, err := ctx.Encode(newMessage(1, ""), d.Root); err != nil || !strings.Contains(string(body), `<a b="c"/>`) {
		t.Errorf("the plug-in got %s, %v", body, err)
	}
}

func TestEachContextKeepsItsState(t *testing.T) {
	_, b := startPlugin(t, notes, plugin.Options{Processes: 3})
	var leaseCount sync.WaitGroup
	for range 12 {
		leaseCount.Go(func() {
			ctx := b.NewContext()
			defer ctx.Close()
			for i := 1; i <= 20; i++ {
				if d, err := ctx.Decode(newMessage(1, "x")); err != nil || d.Root.FindChild("seen").Text != strconv.Itoa(i) {
					t.Errorf("message %d: %+v, %v", i, d, err)
					return
				}
			}
		})
	}
	leaseCount.Wait()
}

func TestFailures(t *testing.T) {
	for order, expected := range map[string]string{
		"crash":                                `the process exited during "decode" (exit status 3)`,
		"hang":                                 `did not reply to "decode" within 2s`,
		"say debugging":                        `invalid reply "debugging"`,
		`say {"valeu":1}`:                      `unknown field "valeu"`,
		`say {"op":"get"}`:                     `unexpected request "get"`,
		`say {"error":"bad magic","offset":4}`: "notes: at byte 4: bad magic",
	} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			_, b := startPlugin(t, notes, plugin.Options{Timeout: 2 * time.Second})
			ctx := b.NewContext()
			defer ctx.Close()
			if _, err := ctx.Decode(newMessage(1, order)); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("the error is %v", err)
			}
			if _, err := ctx.Decode(newMessage(2, "x")); err != nil {
				t.Errorf("on a new channel: %v", err)
			}
			// Continuing without the channel's state would decode incorrectly.
			if _, err := ctx.Decode(newMessage(1, "x")); (err == nil) != strings.Contains(order, "error") {
				t.Errorf("on the same channel: %v", err)
			}
		})
	}
}

func TestFailingPluginBacksOff(t *testing.T) {
	_, b := startPlugin(t, notes, plugin.Options{})
	ctx := b.NewContext()
	defer ctx.Close()
	var err error
	for channel := range 4 {
		_, err = ctx.Decode(newMessage(channel, "crash"))
	}
	if err == nil || !strings.Contains(err.Error(), "failed 3 consecutive times") {
		t.Errorf("the error is %v", err)
	}
}

func TestStartErrors(t *testing.T) {
	for hello, expected := range map[string]string{
		`{"protocol":2,"name":"a"}`:                            "unsupported protocol 2",
		`{"protocol":1,"name":"a b"}`:                          "invalid name",
		`{"protocol":1,"name":"a","when":[{"kind":"ws"}]}`:     `kind "ws"`,
		`{"protocol":1,"name":"a","when":[{"content":"a/b"}]}`: `unknown field "content"`,
	} {
		if _, err := plugin.Start(plugin.Options{Command: []string{os.Args[0], "plug-in", hello}}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: %v", hello, err)
		}
	}
	if _, err := plugin.Start(plugin.Options{Command: []string{t.TempDir() + "/absent"}}); err == nil {
		t.Error("a program that does not exist starts")
	}
}

func TestMockHandlerWithState(t *testing.T) {
	p, _ := startPlugin(t, notes, plugin.Options{Processes: 3})
	var mu sync.Mutex
	stored := map[string]map[string]string{}
	updateState := func(key string, change func(map[string]string) map[string]string) error {
		mu.Lock()
		defer mu.Unlock()
		if values := change(stored[key]); values != nil {
			stored[key] = values
		}
		return nil
	}
	var clients sync.WaitGroup
	var numbers sync.Map
	for range 30 {
		clients.Go(func() {
			r, err := p.HandleRequest(t.Context(), &codecs.Entity{Body: []byte("orders")}, "127.0.0.1", updateState)
			if err != nil || r.Status != 201 {
				t.Errorf("%+v, %v", r, err)
			} else if _, twice := numbers.LoadOrStore(string(r.Body.Data), true); twice {
				t.Errorf("two clients got %s", r.Body.Data)
			}
		})
	}
	if clients.Wait(); stored["orders"]["n"] != "30" {
		t.Errorf("the state is %v", stored)
	}
	if r, err := p.HandleRequest(t.Context(), &codecs.Entity{Body: []byte(`say {"delay_ms":1500}`)}, "127.0.0.1", updateState); err != nil || r.Delay != 1500*time.Millisecond {
		t.Errorf("delay_ms: %+v, %v", r, err)
	}
	for text, fails := range map[string]bool{`{"pass":true}`: false, `{"status":101}`: true, `{"header":[["A","b\r\nC: d"]]}`: true} {
		if r, err := p.HandleRequest(t.Context(), &codecs.Entity{Body: []byte("say " + text)}, "127.0.0.1", updateState); r != nil || (err != nil) != fails {
			t.Errorf("%s: %+v, %v", text, r, err)
		}
	}
}

func BenchmarkPlugin(b *testing.B) {
	_, binder := startPlugin(b, notes, plugin.Options{})
	codectest.Subject{Binder: binder, Codec: "notes"}.Bench(b, "1KB", []byte(strings.Repeat("x", 1024)))
}
