package mock_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/mocktest"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// recordWith runs a flow against the recorder's address, and returns the session.
func recordWith(t *testing.T, o recorder.Options, flow func(address string)) *session.Session {
	t.Helper()
	name := filepath.Join(t.TempDir(), "flow")
	o.Proxy.CA, o.Proxy.Upstream = nettest.NewCA(t), proxy.Upstream{DialContext: nettest.DialLoopback}
	r, err := recorder.Start(name, o)
	if err != nil {
		t.Fatal(err)
	}
	flow(r.Addr())
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	s, err := storage.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// A testClient is a client of one origin.
type testClient struct {
	t      *testing.T
	client *http.Client
	origin string
}

func (v testClient) sendRequest(parts ...string) testResponse {
	v.t.Helper()
	return sendRequest(v.t, v.client, v.origin, parts...)
}

// recordAndMock records a flow against a handler, and returns a mock of the recording and a client for it.
func recordAndMock(t *testing.T, o mock.Options, handler http.HandlerFunc, flow func(testClient)) (*mocktest.Server, testClient) {
	t.Helper()
	var stopped atomic.Bool
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if stopped.Load() {
			t.Errorf("the real server got %s", r.URL)
		}
		handler(w, r)
	})
	o.CA = nettest.NewCA(t)
	o.Recording = recordWith(t, recorder.Options{}, func(address string) {
		flow(testClient{t, nettest.NewClient(t, address, o.CA), origin})
		time.Sleep(20 * time.Millisecond) // for the recorder to see the last exchange end
	})
	stopped.Store(true)
	s := mocktest.Start(t, o)
	return s, testClient{t, nettest.NewClient(t, s.Addr(), o.CA), origin}
}

func newCounterHandler() http.HandlerFunc {
	var n atomic.Int32
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, n.Add(1)) }
}

func TestRecordedOrderIsPerClient(t *testing.T) {
	s, v := recordAndMock(t, mock.Options{}, newCounterHandler(), func(v testClient) {
		for range 3 {
			v.sendRequest(fmt.Sprint("GET /status?_=", time.Now().UnixMilli()), "X-Request-ID: "+uuid.NewString())
		}
	})
	for _, step := range []string{"a 1", "a 2", "b 1", "a 3", "a 3", "b 2"} {
		client, expected, _ := strings.Cut(step, " ")
		expectResponse(t, v.sendRequest("GET /status?_=1", "Reprise-Client: "+client), expected)
	}
	s.ResetState()
	expectResponse(t, v.sendRequest("GET /status", "Reprise-Client: a"), "1")
}

func TestEachRecordedUserGetsOwnResponses(t *testing.T) {
	users := []string{"Cookie: s=alice", "Cookie: s=bob", "Authorization: Bearer " + uuid.NewString(), "Authorization: Bearer " + uuid.NewString(), "X-Tenant-Id: 1", "X-Tenant-Id: 2"}
	formatRequest := func(i int) string { return fmt.Sprint("GET /me/", i/2) }
	_, v := recordAndMock(t, mock.Options{}, newCounterHandler(), func(v testClient) {
		for i, user := range users {
			v.sendRequest(formatRequest(i), user)
		}
	})
	for _, i := range []int{1, 1, 0, 3, 2, 5, 4} {
		expectResponse(t, v.sendRequest(formatRequest(i), users[i]), fmt.Sprint(i+1))
	}
	expectContains(t, v.sendRequest(formatRequest(4), "X-Tenant-Id: 3"), "404", "header/x-tenant-id differs")
}

func TestSecondRunRestartsRecording(t *testing.T) {
	runFlow := func(v testClient) {
		for i, request := range []string{"POST /login", "GET /cart", "POST /cart", "GET /cart"} {
			expectResponse(t, v.sendRequest(request), fmt.Sprint(i+1))
		}
	}
	_, v := recordAndMock(t, mock.Options{}, newCounterHandler(), runFlow)
	runFlow(v)
	runFlow(v)
	// A response that was read before a write is stale after it.
	v.sendRequest("POST /login")
	v.sendRequest("POST /cart")
	expectResponse(t, v.sendRequest("GET /cart"), "4")
}

func TestUserSuppliedValuesMustMatch(t *testing.T) {
	known := uuid.NewString()
	formatNow := func() string { return time.Now().UTC().Format(time.RFC3339Nano) }
	type r = []string
	cases := []struct {
		recorded, same, other r
		field                 string
	}{
		{r{"POST /login", asForm, "user=a&password=Zx81kQ0pLm27vBn4"}, r{"POST /login", asForm, "password=Zx81kQ0pLm27vBn4&user=a"},
			r{"POST /login", asForm, "user=a&password=Yx81kQ0pLm27vBn5"}, "body/password"},
		{r{"GET /orders/1"}, r{"HEAD /orders/1"}, r{"GET /orders/2"}, "path"},
		{r{"GET /users?id=" + known}, r{"GET /users?id=" + known}, r{"GET /users?id=" + uuid.NewString()}, "query/id"},
		{r{"GET /find?b=1;2&sku=SKU1234567"}, r{"GET /find?sku=SKU1234567&b=1;2"}, r{"GET /find?b=1;2&sku=SKU1234568"}, "query/sku"},
		{r{"GET /day?on=2031-05-01"}, r{"GET /day?on=2031-05-01"}, r{"GET /day?on=2031-05-02"}, "query/on"},
		{r{"GET /more"}, r{"GET /more?_=123"}, r{"GET /more?page=2"}, "query/page"},
		{r{"POST /big", asJSON, `{"id":9007199254740993}`}, r{"POST /big", asJSON, `{ "id": 9007199254740993 }`}, r{"POST /big", asJSON, `{"id":9007199254740992}`}, "body/id"},
		{r{"POST /pay", asJSON, `{"sum":5,"at":"` + formatNow() + `","requestId":"a1"}`}, r{"POST /pay", asJSON, `{"requestId":"b2","sum":5,"at":"` + formatNow() + `"}`},
			r{"POST /pay", asJSON, `{"sum":6,"at":"` + formatNow() + `","requestId":"a1"}`}, "body/sum"},
		{buildUpload("one", "smoke"), buildUpload("two", "smoke"), buildUpload("one", "fire"), "body/a"},
		{r{"POST /soap", asXML, buildSOAPRequest("m", "urn:m", "7")}, r{"POST /soap", asXML, buildSOAPRequest("ns1", "urn:m", "7")}, r{"POST /soap", asXML, buildSOAPRequest("m", "urn:m", "8")}, "{urn:m}id"},
		{r{"GET /me", "Authorization: Basic YTpi"}, r{"GET /me", "Authorization: Basic YTpi"}, r{"GET /me", "Authorization: Basic YTpj"}, "header/authorization"},
		{r{"POST /in", asForm, "user=a&password=REPRISE_SECRET_A"}, r{"POST /in", asForm, "user=a&password=any"}, r{"POST /in", asForm, "user=b&password=any"}, "body/user"},
		{r{"GET /skin?mood=good&n=1"}, r{"GET /skin?mood=bad&n=1"}, r{"GET /skin?mood=good&n=2"}, "query/n"},
	}
	record := func(v testClient) {
		for _, c := range cases {
			v.sendRequest(c.recorded...)
		}
	}
	_, v := recordAndMock(t, mock.Options{Ignore: []string{"mood"}}, newCounterHandler(), record)
	for i, c := range cases {
		if a := v.sendRequest(c.same...); a.StatusCode != http.StatusOK || a.body != fmt.Sprint(i+1) && a.Request.Method != http.MethodHead {
			t.Errorf("%s: %s", c.same, a)
		}
		miss := v.sendRequest(c.other...)
		if expectContains(t, miss, "404", c.field+" differs"); strings.Contains(miss.body, "Zx81") || strings.Contains(miss.body, "YTpi") {
			t.Errorf("a miss shows a secret: %s", miss)
		}
	}
	_, v = recordAndMock(t, mock.Options{Loose: true}, newCounterHandler(), record)
	if a := v.sendRequest(cases[3].other...); a.body != "4" || a.Header.Get("Reprise-Differs") != "query/sku" {
		t.Errorf("loose: %s %v", a, a.Header)
	}
}

func TestClientValuesAreEchoed(t *testing.T) {
	var nonce atomic.Value
	runFlow := func(v testClient) {
		state, ownEntry := uuid.NewString(), uuid.NewString()
		if to := v.sendRequest("GET /auth?state=" + state + "&nonce=" + ownEntry).Header.Get("Location"); to != v.origin+"/back?state="+state {
			t.Errorf("redirected to %s", to)
		}
		var response struct{ Token string }
		json.Unmarshal([]byte(v.sendRequest("POST /token").body), &response)
		if claims, _ := base64.RawURLEncoding.DecodeString(strings.Split(response.Token+"..", ".")[1]); string(claims) != `{"nonce":"`+ownEntry+`"}` {
			t.Errorf("the claims are %s", claims)
		}
	}
	s, v := recordAndMock(t, mock.Options{}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/auth" {
			nonce.Store(r.FormValue("nonce"))
			http.Redirect(w, r, "http://"+r.Host+"/back?state="+r.FormValue("state"), http.StatusFound)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"token":"eyJhbGciOiJIUzI1NiJ9.%s.c2lnbmF0dXJlLWJ5dGVz"}`, base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"nonce":"%s"}`, nonce.Load())))
	}, runFlow)
	runFlow(v)
	// As a server, the mock replaces the recorded origin with its own.
	runFlow(testClient{t, &http.Client{Transport: &http.Transport{}, CheckRedirect: directClient.CheckRedirect}, s.URL()})
}

func TestParallelCallsGetTheirOwnIDs(t *testing.T) {
	call := func(v testClient, id int) {
		expectResponse(t, v.sendRequest("POST /rpc", asJSON, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"m"}`, id)), fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":{"id":1}}`, id))
	}
	_, v := recordAndMock(t, mock.Options{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":{"id":1}}`)
	}, func(v testClient) { call(v, 1) })
	var all sync.WaitGroup
	for id := range 20 {
		all.Go(func() { call(v, id) })
	}
	all.Wait()
}

func TestRecordedHeadersAndEncodings(t *testing.T) {
	packed, _ := codecs.Deflate("br", []byte("text"))
	s, v := recordAndMock(t, mock.Options{Latency: true}, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{"b=1; Domain=shop.test; Secure", "a=2"}
		w.Header()["X-Build-JNLP-Port"] = []string{"1"}
		w.Header().Set("ETag", `"v1"`)
		if r.URL.Path == "/slow" {
			time.Sleep(80 * time.Millisecond)
		} else if r.Header.Get("If-None-Match") != "" {
			w.WriteHeader(http.StatusNotModified)
		} else {
			w.Header().Set("Content-Encoding", "br")
			w.Write(packed)
		}
	}, func(v testClient) {
		v.sendRequest("GET /a", "Accept-Encoding: br")
		v.sendRequest("GET /a", `If-None-Match: "v1"`)
		v.sendRequest("GET /slow")
	})
	expectResponse(t, v.sendRequest("GET /a", "Accept-Encoding: gzip, br"), string(packed))
	expectResponse(t, v.sendRequest("GET /a", "Accept-Encoding: identity"), "text")
	expectResponse(t, v.sendRequest("GET /a", `If-None-Match: W/"v1"`), "304 ")
	peer, start := nettest.Dial(t, s.Addr()), time.Now()
	peer.WriteString("GET /slow HTTP/1.1\r\nHost: " + s.Addr() + "\r\n\r\n")
	if headerBlock, _ := peer.ReadFullResponse(); !strings.Contains(headerBlock.Raw(), "Set-Cookie: b=1\r\nSet-Cookie: a=2\r\nX-Build-JNLP-Port: 1\r\n") || time.Since(start) < 70*time.Millisecond {
		t.Errorf("after %s:\n%s", time.Since(start), headerBlock.Raw())
	}
}

func TestPushesWaitForTheirCause(t *testing.T) {
	events := map[string]chan string{"/poll": make(chan string, 1), "/events": make(chan string, 1)}
	runFlow := func(v testClient) {
		var isWritten atomic.Bool
		var all sync.WaitGroup
		all.Go(func() {
			if expectResponse(t, v.sendRequest("GET /poll"), "news"); !isWritten.Load() {
				t.Error("the poll completed before its cause")
			}
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r, _ := http.NewRequestWithContext(ctx, http.MethodGet, v.origin+"/events", nil)
		response, err := v.client.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		events := bufio.NewScanner(response.Body)
		all.Go(func() {
			for _, expected := range []string{"data: hello", "", "data: news"} {
				if events.Scan(); events.Text() != expected || expected == "data: news" && !isWritten.Load() {
					t.Errorf("got the event %q; its cause has happened: %v", events.Text(), isWritten.Load())
				}
			}
		})
		time.Sleep(400 * time.Millisecond)
		isWritten.Store(true)
		v.sendRequest("POST /messages")
		all.Wait()
	}
	_, v := recordAndMock(t, mock.Options{}, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/messages":
			events["/poll"] <- "news"
			events["/events"] <- "news"
		case "/poll":
			io.WriteString(w, <-events["/poll"])
		default:
			w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
			for text := "hello"; ; {
				fmt.Fprintf(w, "data: %s\n\n", text)
				w.(http.Flusher).Flush()
				select {
				case text = <-events["/events"]:
				case <-r.Context().Done():
					return
				}
			}
		}
	}, runFlow)
	runFlow(v)
}

func TestWebSocketPlayback(t *testing.T) {
	runStream := func(v testClient, steps ...string) {
		conn, _, err := websocket.Dial(t.Context(), v.origin+"/ws", &websocket.DialOptions{
			HTTPClient: v.client, Subprotocols: []string{"other", "chat"}, CompressionMode: websocket.CompressionContextTakeover,
		})
		if err != nil || conn.Subprotocol() != "chat" {
			t.Fatal(conn, err)
		}
		defer conn.Close(websocket.StatusNormalClosure, "")
		for _, step := range steps {
			if step[0] == '>' {
				conn.Write(t.Context(), websocket.MessageText, []byte(step[1:]))
			} else if _, actual, err := conn.Read(t.Context()); string(actual) != step && websocket.CloseStatus(err).String() != step {
				t.Errorf("got %s (%v), expected %s", actual, err, step)
			}
		}
	}
	call := func(id int, method string) string {
		return fmt.Sprintf(`>{"id":%d,"method":"%s","params":[]}`, id, method)
	}
	formatResponse := func(id int, method string) string { return fmt.Sprintf(`{"id":%d,"result":"%s done"}`, id, method) }
	s, v := recordAndMock(t, mock.Options{}, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"chat"}, CompressionMode: websocket.CompressionContextTakeover})
		for out := "welcome"; err == nil; {
			conn.Write(r.Context(), websocket.MessageText, []byte(out))
			var text []byte
			var in struct {
				ID     int
				Method string
			}
			_, text, err = conn.Read(r.Context())
			if json.Unmarshal(text, &in); in.Method == "quit" {
				conn.Close(websocket.StatusGoingAway, "bye")
				return
			}
			out = formatResponse(in.ID, in.Method)
		}
	}, func(v testClient) {
		runStream(v, "welcome", call(1, "a"), formatResponse(1, "a"), call(2, "b"), formatResponse(2, "b"), call(3, "quit"), "StatusGoingAway")
	})
	runStream(v, "welcome", call(7, "b"), formatResponse(7, "b"), call(8, "unknown"), call(9, "a"), call(10, "a"), formatResponse(9, "a"), formatResponse(10, "a"), call(11, "quit"), "StatusGoingAway")
	if missed := s.Journal(1); len(missed) != 1 || missed[0].Miss.Field != "body/method" {
		t.Errorf("the journal has %+v", missed)
	}
}

func TestGRPCPlayback(t *testing.T) {
	listener, server, states := nettest.Listen(t), grpc.NewServer(), health.NewServer()
	states.SetServingStatus("up", healthpb.HealthCheckResponse_SERVING)
	states.SetServingStatus("down", healthpb.HealthCheckResponse_NOT_SERVING)
	healthpb.RegisterHealthServer(server, states)
	go server.Serve(listener)
	expectedResults := map[string]string{"up": "SERVING OK", "down": "NOT_SERVING OK", "absent": "UNKNOWN NotFound", "new": "UNKNOWN Unimplemented"}
	runFlow := func(address string, services ...string) {
		conn, _ := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		defer conn.Close()
		client := healthpb.NewHealthClient(conn)
		for _, service := range services {
			response, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{Service: service})
			if actual := fmt.Sprint(response.GetStatus(), " ", status.Code(err)); actual != expectedResults[service] {
				t.Errorf("%s: got %s (%v)", service, actual, err)
			}
		}
		watch, err := client.Watch(t.Context(), &healthpb.HealthCheckRequest{Service: "down"})
		if err != nil {
			t.Fatal(err)
		}
		if response, err := watch.Recv(); response.GetStatus() != healthpb.HealthCheckResponse_NOT_SERVING || status.Code(err) != codes.OK {
			t.Errorf("watch: %v %v", response, err)
		}
	}
	recording := recordWith(t, recorder.Options{Proxy: proxy.Options{Reverse: "http://" + listener.Addr().String()}}, func(address string) { runFlow(address, "up", "down", "absent") })
	server.Stop()
	s := mocktest.Start(t, mock.Options{Recording: recording})
	runFlow(s.Addr(), "absent", "down", "new", "up", "down")

	s.Add(`{request: {path: /grpc.health.v1.Health/Check, decoded: '<body codec="grpc"><message><field-1>new</field-1></message></body>'},
  response: {encode: '<body codec="grpc"><message><field-1 type="varint">1</field-1></message></body>'}}`)
	expectedResults["new"] = expectedResults["up"]
	runFlow(s.Addr(), "new", "down")
}

func TestTCPPlayback(t *testing.T) {
	address := nettest.Serve(t, nettest.Listen(t), func(p nettest.Conn) {
		p.WriteString("220 ready\n")
		for lines := bufio.NewScanner(p); lines.Scan(); {
			p.WriteString("250 " + strings.ToUpper(lines.Text()) + "\n")
		}
	})
	recording := recordWith(t, recorder.Options{Proxy: proxy.Options{Reverse: "tcp://" + address}, Framing: `delimiter:\n`}, func(address string) {
		peer := nettest.Dial(t, address)
		peer.ExpectString("220 ready\n")
		for _, word := range []string{"one", "two"} {
			peer.WriteString(word + "\n")
			peer.ExpectString("250 " + strings.ToUpper(word) + "\n")
		}
		peer.CloseWrite()
		peer.ReadRemainder()
	})
	s := mocktest.Start(t, mock.Options{Recording: recording})
	for _, peer := range []nettest.Conn{nettest.Dial(t, s.Addr()), nettest.OpenTunnel(t, s.Addr(), address)} {
		peer.ExpectString("220 ready\n")
		peer.WriteString("tw")
		peer.WriteString("o\none\n")
		peer.ExpectString("250 TWO\n250 ONE\n")
		peer.WriteString("three\n")
		if rest := peer.ReadRemainder(); rest != "" {
			t.Errorf("an unknown message got %q", rest)
		}
	}
}

func TestRuleFromExchange(t *testing.T) {
	for contentType, body := range map[string]string{
		"application/json": `{"id":9007199254740993}`, "text/plain": "a {{ b }}\n", "text/xml; charset=GBK": encodeGBK("<a>成功</a>"),
		"application/msgpack": "\x81\xa1a\x01", "image/png": "\x89PNG\x00\xff",
	} {
		request := session.Request{Method: "POST", Target: "/a?q=1&_=1798900727204", Header: session.Header{{Name: "Content-Type", Value: "application/json"}},
			Body: session.NewBody([]byte(`{"user":"a","password":"s3cret"}`))}
		r, err := mock.RuleFromExchange(&session.Session{Exchanges: []*session.Exchange{{ID: 1, Start: time.UnixMilli(1798900727204), Kind: session.HTTP, Request: request, Response: &session.Response{
			Status: 201, Header: session.Header{{Name: "Content-Type", Value: contentType}}, Body: session.NewBody([]byte(body)),
		}}}}, 1, builtin.Binder())
		text, _ := rule.Marshal(r)
		if err != nil || strings.Contains(string(text), "s3cret") {
			t.Fatalf("%s%v", text, err)
		}
		s := mocktest.New(t, string(text))
		expectResponse(t, sendRequest(t, directClient, s.URL(), "POST /a?q=1", `{"user":"a"}`), "201 "+body)
		expectContains(t, sendRequest(t, directClient, s.URL(), "POST /a?q=1", `{"user":"b"}`), "404")
	}
}

func TestRuleFromExchangeBehavesLikeRecording(t *testing.T) {
	call := func(id int, state string) []string {
		return []string{fmt.Sprintf("POST /rpc?state=%s&zz=%d", state, time.Now().UnixMilli()+int64(id)), asJSON, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"login"}`, id)}
	}
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "sid=1; Domain=shop.test; Secure; HttpOnly")
		w.Header().Set("Location", "http://"+r.Host+"/home?state="+r.FormValue("state"))
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":{"id":1}}`)
	})
	recording := recordWith(t, recorder.Options{}, func(address string) {
		sendRequest(t, nettest.NewClient(t, address, nettest.NewCA(t)), origin, call(1, uuid.NewString())...)
	})
	r, err := mock.RuleFromExchange(recording, recording.Exchanges[0].ID, builtin.Binder())
	if err != nil {
		t.Fatal(err)
	}
	s := mocktest.Start(t, mock.Options{Rules: []rule.Rule{r}})
	response := sendRequest(t, directClient, s.URL(), call(7, "live")...)
	expectResponse(t, response, `{"jsonrpc":"2.0","id":7,"result":{"id":1}}`)
	if response.Header.Get("Set-Cookie") != "sid=1; HttpOnly" || response.Header.Get("Location") != s.URL()+"/home?state=live" {
		t.Errorf("got %v", response.Header)
	}
}
