package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	fixture "github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

const chainSteps = 20

// The body sizes of the cases whose rows change.
const (
	htmlRowsSize  = 60_000
	jsonRowsSize  = 20_000
	largeJSONSize = 1_000_000
)

// A chain is a session in which each step sends the token of the previous response, with an equivalent
// k6 script.
type chain struct {
	name, title string
	recording   *session.Session
	k6          string
}

func newToken(size int) string {
	random := make([]byte, size)
	rand.Read(random)
	return hex.EncodeToString(random)
}

// recordChain builds a recording. step returns an exchange, given the token that it sends and the one
// that it receives.
func recordChain(origin string, step func(i int, sent, received string) *session.Exchange) *session.Session {
	var exchanges []*session.Exchange
	for i, sent := 0, "start"; i < chainSteps; i++ {
		received := newToken(16)
		exchanges, sent = append(exchanges, step(i, sent, received)), received
	}
	return buildSession(origin, exchanges...)
}

func buildSession(origin string, exchanges ...*session.Exchange) *session.Session {
	s := fixture.Session(exchanges...)
	_, host, _ := strings.Cut(origin, "://")
	for _, x := range s.Exchanges {
		x.Origin, x.Request.Header = origin, x.Request.Header.With("Host", host)
		if size := len(x.Request.Body.Data); size > 0 {
			x.Request.Header = x.Request.Header.With("Content-Length", strconv.Itoa(size))
		}
	}
	return s
}

// buildK6HTTPScript returns the script of a chain, given the expressions for its request and for its token.
func buildK6HTTPScript(request, token string) string {
	return `import http from 'k6/http';
export default function () {
  let token = 'start';
  for (let i = 0; i < steps; i++) {
    const r = ` + request + `;
    token = ` + token + `;
    if (r.status !== 200 || !token) throw new Error('step ' + i);
  }
  passed.add(1);
}`
}

const k6Socket = `import ws from 'k6/ws';
export default function () {
  let responses = 0;
  ws.connect(origin.replace('http', 'ws') + '/socket', {}, (socket) => {
    socket.on('open', () => socket.send(JSON.stringify({ token: 'start' })));
    socket.on('message', (text) => ++responses < steps ? socket.send(JSON.stringify({ token: JSON.parse(text).id })) : socket.close());
  });
  if (responses === steps) passed.add(1);
}`

// renderFormPage returns 100 kB of HTML, with a form at its end.
func renderFormPage(token string) string {
	var page strings.Builder
	page.WriteString(`<!doctype html><html><head><title>Catalogue</title></head><body><h1>Catalogue</h1><table>`)
	for i := 0; page.Len() < 100_000; i++ {
		fmt.Fprintf(&page, `<tr class="row"><td><a href="/articles/%d">Article number %[1]d</a></td><td class="price">%d.95</td><td><span class="stock">In stock</span></td></tr>`+"\n", i, 10+i%80)
	}
	return page.String() + `</table><form method="post" action="/html"><input type="hidden" name="csrf" value="` + token + `"><button>Next</button></form></body></html>`
}

func compressGzip(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text) // to memory
	w.Close()
	return out.String()
}

func (r *harness) buildChains() ([]chain, error) {
	web, err := r.startNginx(otherCores)
	if err != nil {
		return nil, err
	}
	app, err := serveChains(r.ctx)
	if err != nil {
		return nil, err
	}
	const asJSON, asProto = "\nContent-Type: application/json\n\n", "\nContent-Type: application/x-protobuf\n\n"
	newBearerFactory := func(proto string) func(int, string, string) *session.Exchange {
		return func(i int, sent, received string) *session.Exchange {
			x := fixture.HTTP(fmt.Sprintf("GET /distinct/%d\nAuthorization: Bearer %s", i, sent), "200"+asJSON+buildOrderJSON(received))
			x.Request.Proto, x.Response.Proto = proto, proto
			return x
		}
	}
	k6Bearer := buildK6HTTPScript(`http.get(origin + '/distinct/' + i, { headers: { Authorization: 'Bearer ' + token } })`, `r.json('id')`)
	const asForm = "\nContent-Type: application/x-www-form-urlencoded\n\n"
	pages := newPageGenerator(1)
	newListChain := func(name, title string, size int) chain {
		return chain{name, title, recordChain(app, func(_ int, sent, received string) *session.Exchange {
			return fixture.HTTP("GET /"+name+"\nAuthorization: Bearer "+sent, "200"+asJSON+string(pages.RenderJSON(size, received)))
		}), buildK6HTTPScript(`http.get(origin + '/`+name+`', { headers: { Authorization: 'Bearer ' + token } })`, `/"csrf_token":"(\w+)"/.exec(r.body)[1]`)}
	}
	var messages []string
	for sent := "start"; len(messages) < 2*chainSteps; {
		received := newToken(16)
		messages, sent = append(messages, `>{"token":"`+sent+`"}`, "<"+buildOrderJSON(received)), received
	}
	socket := fixture.Stream(session.WebSocket, messages...)
	socket.Request.Target = "/socket"
	chains := []chain{
		{"json", "1 kB of JSON from nginx", recordChain("http://"+web.plain, newBearerFactory("HTTP/1.1")), k6Bearer},
		{"tls", "the same over TLS", recordChain("https://"+web.secureHTTP1, newBearerFactory("HTTP/1.1")), k6Bearer},
		{"http2", "the same over HTTP/2", recordChain("https://"+web.secure, newBearerFactory("HTTP/2.0")), k6Bearer},
		{overlappingCase, "the same with all steps but the first concurrent", recordOverlapping("https://"+web.secure, newBearerFactory("HTTP/2.0")), k6Overlapping},
		{"gzip", "1 kB of JSON in gzip", recordChain(app, func(_ int, sent, received string) *session.Exchange {
			return fixture.HTTP("GET /gzip\nAccept-Encoding: gzip\nAuthorization: Bearer "+sent, "200\nContent-Encoding: gzip"+asJSON+compressGzip(buildOrderJSON(received)))
		}), buildK6HTTPScript(`http.get(origin + '/gzip', { headers: { 'Accept-Encoding': 'gzip', Authorization: 'Bearer ' + token } })`, `r.json('id')`)},
		{"html", "100 kB of HTML with a hidden token, which k6 finds with a regular expression", recordChain(app, func(_ int, sent, received string) *session.Exchange {
			return fixture.HTTP("POST /html\nContent-Type: application/x-www-form-urlencoded\n\ncsrf="+sent, "200\nContent-Type: text/html; charset=utf-8\n\n"+renderFormPage(received))
		}), buildK6HTTPScript(`http.post(origin + '/html', { csrf: token })`, `/name="csrf" value="(\w+)"/.exec(r.body)[1]`)},
		{"html-rows", "60 kB of HTML whose rows change in every response", recordChain(app, func(_ int, sent, received string) *session.Exchange {
			return fixture.HTTP("POST /html-rows"+asForm+"csrf_token="+sent, "200\nContent-Type: text/html; charset=utf-8\n\n"+string(pages.RenderHTML(htmlRowsSize, received)))
		}), buildK6HTTPScript(`http.post(origin + '/html-rows', { csrf_token: token })`, `/name="csrf_token" value="(\w+)"/.exec(r.body)[1]`)},
		newListChain("json-rows", "20 kB of JSON whose rows change in every response", jsonRowsSize),
		newListChain("json-large", "1 MB of JSON whose rows change in every response", largeJSONSize),
		{"websocket", "each a message and its reply of 1 kB", buildSession(app, socket), k6Socket},
		{"protobuf", "1 kB of protobuf whose rows change, each with an edit that changes lengths", recordChain(app, func(_ int, sent, received string) *session.Exchange {
			return fixture.HTTP("POST /protobuf"+asProto+buildOrdersProto(sent, 1), "200"+asProto+buildOrdersProto(received, protoRowCount))
		}), ""},
		{"grpc", "the same as unary calls", recordChain(app, newUnaryCall), k6GRPC},
	}
	for _, style := range listResponseStyles(pages) {
		chains = append(chains, style.buildChain(app))
	}
	return chains, nil
}

// serveChains serves the cases that nginx cannot. It cycles through pre-rendered responses with tokens
// of several lengths, and rejects a request that has none of those tokens.
func serveChains(ctx context.Context) (origin string, _ error) {
	const livePrefix = "5eed"
	var requestCount atomic.Uint32
	prepare := func(render func(token string) string) func() []byte {
		var responses [64][]byte
		for i := range responses {
			responses[i] = []byte(render(livePrefix + newToken(14+i%4)))
		}
		return func() []byte { return responses[requestCount.Add(1)%64] }
	}
	isLive := func(sent []byte) bool {
		return bytes.Contains(sent, []byte(livePrefix)) || bytes.Contains(sent, []byte("start"))
	}
	mux := http.NewServeMux()
	handle := func(path string, next func() []byte, header ...string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); !isLive(append(body, r.Header.Get("Authorization")+r.URL.RawQuery...)) {
				http.Error(w, "stale token", http.StatusForbidden)
				return
			}
			response := next()
			for i := 0; i < len(header); i += 2 {
				w.Header().Set(header[i], header[i+1])
			}
			if r.ProtoMajor == 1 {
				w.Header().Set("Content-Length", strconv.Itoa(len(response)))
			}
			_, _ = w.Write(response) // the load generator reports a failed write
		})
	}
	handle("/gzip", prepare(func(token string) string { return compressGzip(buildOrderJSON(token)) }), "Content-Type", jsonType, "Content-Encoding", "gzip")
	handle("/html", prepare(renderFormPage), "Content-Type", htmlType)
	pages := newPageGenerator(2)
	handle("/html-rows", prepare(func(token string) string { return string(pages.RenderHTML(htmlRowsSize, token)) }), "Content-Type", htmlType)
	for path, size := range map[string]int{"/json-rows": jsonRowsSize, "/json-large": largeJSONSize} {
		handle(path, prepare(func(token string) string { return string(pages.RenderJSON(size, token)) }), "Content-Type", jsonType)
	}
	for _, style := range listResponseStyles(pages) {
		handle("/"+style.name, prepare(func(token string) string { return string(style.render(token)) }), "Content-Type", style.contentType)
	}
	handle("/protobuf", prepare(func(token string) string { return buildOrdersProto(token, protoRowCount) }), "Content-Type", "application/x-protobuf")
	handle("/Chain/Next", prepare(func(token string) string { return buildGRPCFrame(buildOrdersProto(token, protoRowCount)) }), "Content-Type", "application/grpc", http.TrailerPrefix+"Grpc-Status", "0")
	next := prepare(buildOrderJSON)
	mux.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		for {
			_, message, err := conn.Read(context.Background())
			if err != nil || !isLive(message) || conn.Write(context.Background(), websocket.MessageText, next()) != nil {
				return
			}
		}
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: mux, Protocols: new(http.Protocols), ReadHeaderTimeout: time.Minute}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	context.AfterFunc(ctx, func() { server.Close() })
	return "http://" + listener.Addr().String(), nil
}
