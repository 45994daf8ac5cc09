package ui

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/cmd/internal/demo"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/storage"
)

// reviews would change the title of any page that ran it.
const reviews = `<!doctype html><h1>Reviews</h1><img src="/star.svg" onload="document.title='ran'"><p id="chat"></p>
<script>document.title = "ran"
const socket = new WebSocket("wss://" + location.host + "/chat")
socket.onopen = () => socket.send('{"type":"say","text":"hello"}')
socket.onmessage = (event) => { chat.textContent = JSON.parse(event.data).text }</script>`

const star = `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"><script>top.document.title="ran"</script><circle cx="20" cy="20" r="18"/></svg>`

func TestWorkflowInChromium(t *testing.T) {
	r, shop := newTestHarness(t), demo.NewShop(demo.Password, 1)
	for path, file := range map[string][2]string{"/reviews": {"text/html", reviews}, "/star.svg": {"image/svg+xml", star}} {
		shop.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", file[0])
			fmt.Fprint(w, file[1])
		})
	}
	shop.HandleFunc("GET /chat", func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		for err == nil {
			if _, _, err = socket.Read(t.Context()); err == nil {
				err = socket.Write(t.Context(), websocket.MessageText, []byte(`{"type":"output","text":"echo: hello"}`))
			}
		}
	})
	var gifts atomic.Int64
	origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(r.options.CA, "http/1.1"), func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(`"gift":"for <Ada>"`)) {
			gifts.Add(1)
		}
		shop.ServeHTTP(w, r)
	})

	runBrowserScript(t, "workflow.mjs", r.TicketURL(), origin)

	// The tester paid once, one of two replays did, and so did six iterations of load.
	if shop.CountPaidOrders() != 8 || gifts.Load() != 8 {
		t.Errorf("the shop has %d paid orders and saw %d edited ones, expected 8 of each", shop.CountPaidOrders(), gifts.Load())
	}
	scenario := r.readFile("checkout.yaml")
	for _, expected := range []string{"group: sign in", "group: buy a mug", "# the form served", `at("response/body/status") == "open"`} {
		if !strings.Contains(scenario, expected) || strings.Contains(scenario, "horse") {
			t.Errorf("the scenario lacks %q, or has the password:\n%s", expected, scenario)
		}
	}
}

// saveShop saves the session "shop", in which an order has three ids from a list. The live list has
// other ids.
func (r testHarness) saveShop() *requestLog {
	const items = `[{"id":"item-a5Rv64yHd8"},{"id":"item-b7Kq92xLm4"},{"id":"item-c3Zt81wPn6"}]`
	const list = `[{"id":"item-a5Rv64yHd8","name":"Pen"},{"id":"item-b7Kq92xLm4","name":"Ink"},{"id":"item-c3Zt81wPn6","name":"Pad"}]`
	log := startRequestLog(r, map[string]string{"/items": strings.ReplaceAll(list, "item-", "live-")})
	r.saveSession("shop", log.origin,
		traffic.HTTP("GET /items", "200"+jsonHeader+list),
		traffic.HTTP("POST /orders?mode=slow"+jsonHeader+`{"items":`+items+`,"address":"1 High St"}`, "200"+jsonHeader+"{}"))
	return log
}

func TestEditsReachTheServerInChromium(t *testing.T) {
	r := newTestHarness(t)
	runBrowserScript(t, "edits.mjs", r.TicketURL(), r.options.Dir, r.saveShop().origin)
}

func TestNothingIsLostInChromium(t *testing.T) {
	r := newTestHarness(t)
	longLine := strings.Repeat("x", 60_000) + "second page"
	r.saveSession("large", r.saveShop().origin, traffic.HTTP("GET /long", "200\nContent-Type: text/plain\n\n"+longLine+strings.Repeat("y", 3_000_000-len(longLine))))
	runBrowserScript(t, "files.mjs", r.TicketURL(), r.options.Dir, nettest.ServeHTTP(t, nettest.NewTLSConfig(nettest.NewCA(t), "http/1.1"), http.NotFound))
	if r.loadTests.isRunning("copy") {
		t.Error("the load test of the deleted session is still running")
	}
}

func echoMessages(w http.ResponseWriter, request *http.Request) {
	socket, err := websocket.Accept(w, request, nil)
	for err == nil {
		var message []byte
		if _, message, err = socket.Read(context.Background()); err == nil {
			err = socket.Write(context.Background(), websocket.MessageText, message)
		}
	}
}

func TestScreenIsCurrentInChromium(t *testing.T) {
	r, released := newTestHarness(t), make(chan struct{})
	r.saveShop()
	terminal, err := recorder.Start(r.getPath("terminal"), recorder.Options{Binder: r.options.Binder, Proxy: proxy.Options{CA: r.options.CA}})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	terminal.Pause()
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/slow":
			select {
			case <-released:
			case <-request.Context().Done():
			}
			fmt.Fprint(w, "finally")
		case "/release":
			close(released)
		case "/chat", "/late":
			echoMessages(w, request)
		case "/page":
			fmt.Fprint(w, "<html><img src=missing.png>")
		case "/truncated":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "short")
		default:
			http.NotFound(w, request)
		}
	})
	runBrowserScript(t, "live.mjs", r.URL(), origin)

	recording, err := storage.Load(r.getPath("live"))
	if err != nil {
		t.Fatal(err)
	}
	var stored []string
	for _, x := range recording.Exchanges {
		for _, message := range x.Messages {
			if message.IsData() {
				stored = append(stored, string(message.Body.Data))
			}
		}
	}
	if actual, expected := strings.Join(stored, " "), "first first second second resumed resumed"; actual != expected {
		t.Errorf("the session has the messages %q, expected %q", actual, expected)
	}
}
