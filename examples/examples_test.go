//go:build unix

// Package examples_test builds the Go example, and uses both examples as their users would.
package examples_test

import (
	"bytes"
	"compress/zlib"
	"crypto/rand"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
)

// A binary is a build of the Go example.
type binary string

func TestExamples(t *testing.T) {
	till := filepath.Join(t.TempDir(), "till")
	if out, err := exec.Command(testenv.RequireProgram(t, "go"), "build", "-o", till, "./till").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	plugin := `python3 "` + filepath.Join(testenv.FindModuleRoot(t), "examples", "deflate", "deflate.py") + `"`
	t.Setenv("REPRISE_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	t.Run("Go", binary(till).testTill)
	t.Run("Python", func(t *testing.T) { binary(till).testDeflate(t, plugin) })
}

// run fails unless the command succeeds and prints the expected text.
func (b binary) run(t *testing.T, expected string, args ...string) {
	t.Helper()
	if out, err := exec.Command(string(b), args...).CombinedOutput(); err != nil || !strings.Contains(string(out), expected) {
		t.Fatalf("%s: %v; expected %q\n%s", args, err, expected, out)
	}
}

// serve runs a command that listens for as long as use takes.
func (b binary) serve(t *testing.T, use func(url string), args ...string) {
	t.Helper()
	free := nettest.Listen(t)
	address := free.Addr().String()
	free.Close()
	var receivedCount bytes.Buffer
	c := exec.Command(string(b), append(args, "--listen", address)...)
	if c.Stderr = &receivedCount; c.Start() != nil {
		t.Fatal("it does not start")
	}
	defer func() {
		if c.Process.Signal(os.Interrupt); c.Wait() != nil || t.Failed() {
			t.Errorf("%s said:\n%s", args, &receivedCount)
		}
	}()
	nettest.WaitUntil(t, args[0], func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	use("http://" + address)
}

func postBody(t *testing.T, url string, body []byte) string {
	t.Helper()
	r, err := http.Post(url, "application/x-till", bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Body.Close()
	responseText, _ := io.ReadAll(r.Body)
	return string(responseText)
}

// encodeSale writes a message of the till, with one line.
func encodeSale(action, ticket string) []byte {
	body, sum := []byte(action+"\x00"+ticket+"\x00\x00\x00\x00\x07\x00\x00\x01\x00"), byte(0)
	for _, b := range body {
		sum ^= b
	}
	return append(body, sum)
}

func (b binary) testTill(t *testing.T) {
	var open atomic.Value
	var paid atomic.Int32
	shop := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-till")
		if body, _ := io.ReadAll(r.Body); bytes.Equal(body, encodeSale("open", "")) {
			open.Store(rand.Text())
			w.Write(encodeSale("opened", open.Load().(string)))
		} else if bytes.Equal(body, encodeSale("pay", open.Load().(string))) {
			paid.Add(1)
		} else {
			w.WriteHeader(http.StatusConflict)
		}
	})
	b.serve(t, func(url string) {
		postBody(t, url+"/till", encodeSale("open", ""))
		postBody(t, url+"/till", encodeSale("pay", open.Load().(string)))
	}, "record", "sales", "--reverse", shop)

	b.run(t, `<cents type="number">256</cents>`, "show", "sales", "2")
	b.run(t, "till   3     0", "codecs", "check", "sales")
	if b.run(t, "pay", "replay", "sales", "--think", "0"); paid.Load() != 2 {
		t.Errorf("%d sales were paid", paid.Load())
	}
}

// A peer is one end of the protocol that the Python example reads.
type peer struct {
	conn     net.Conn
	deflated bytes.Buffer
	deflater *zlib.Writer
	inflater func() (*json.Decoder, error)
}

type chat struct {
	Op    string `json:"op"`
	Token string `json:"token"`
}

func newPeer(t *testing.T, ws *websocket.Conn) *peer {
	p := &peer{conn: websocket.NetConn(t.Context(), ws, websocket.MessageBinary)}
	p.deflater = zlib.NewWriter(&p.deflated)
	p.inflater = sync.OnceValues(func() (*json.Decoder, error) {
		r, err := zlib.NewReader(p.conn)
		return json.NewDecoder(r), err
	})
	return p
}

func (p *peer) send(op, token string) {
	json.NewEncoder(p.deflater).Encode(chat{op, token})
	p.deflater.Flush()
	p.deflated.WriteTo(p.conn)
}

// receive returns the zero message at the end.
func (p *peer) receive() (m chat) {
	if in, err := p.inflater(); err == nil {
		in.Decode(&m)
	}
	return m
}

func (b binary) testDeflate(t *testing.T, plugin string) {
	testenv.RequireProgram(t, "python3")
	protocols := []string{"json.deflate"}
	var receivedCount atomic.Int32
	server := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: protocols})
		if err != nil {
			return
		}
		defer ws.CloseNow()
		p, token := newPeer(t, ws), rand.Text()
		for m := p.receive(); m.Op != ""; m = p.receive() {
			if m.Op == "join" {
				p.send("joined", token)
			} else if m.Token == token {
				receivedCount.Add(1)
				p.send("heard", token)
			}
		}
	})
	exchangeMessages := func(url string) {
		ws, _, err := websocket.Dial(t.Context(), url+"/chat", &websocket.DialOptions{Subprotocols: protocols})
		if err != nil {
			t.Fatal(err)
		}
		defer ws.Close(websocket.StatusNormalClosure, "")
		p := newPeer(t, ws)
		p.conn.SetDeadline(time.Now().Add(time.Minute))
		p.send("join", "")
		token := p.receive().Token
		for range 2 {
			if p.send("say", token); p.receive().Op != "heard" {
				t.Fatal("the server received no message from the client")
			}
		}
	}
	b.serve(t, exchangeMessages, "record", "chat", "--reverse", server, "--plugin", plugin)
	b.run(t, "<op>heard</op>", "show", "chat", "1")
	if b.run(t, "say", "replay", "chat", "--think", "0", "--plugin", plugin); receivedCount.Load() != 4 {
		t.Errorf("the server received %d messages with their token", receivedCount.Load())
	}
	b.serve(t, func(url string) {
		for _, expected := range []string{"1", "2"} {
			exchangeMessages(url)
			if actual := postBody(t, url+"/tickets", nil); actual != expected {
				t.Errorf("the ticket is %q, not %s", actual, expected)
			}
		}
	}, "mock", "chat", "--plugin", plugin)
}
