package namer_test

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

func TestRouteReplacesIDs(t *testing.T) {
	for target, expected := range map[string]string{
		"/orders/17/invoice?lang=de":                    "/orders/{id}/invoice",
		"/a/0194b8a0-0000-7000-8000-000000000001/":      "/a/{id}/",
		"/issues/12.json":                               "/issues/{id}.json",
		"/commit/9fceb02d":                              "/commit/{id}",
		"/login/V1StGXR8_Z5jdHi6B-myT":                  "/login/{id}",
		"/customers/cus_NffrFeUfNV2Hib":                 "/customers/{id}",
		"/x/01ARZ3NDEKTSV4RRFFQ69G5FAV":                 "/x/{id}",
		"/browse/PROJ-7":                                "/browse/{id}",
		"/days/2027-01-02":                              "/days/{id}",
		"/users/ann%40shop.test":                        "/users/{id}",
		"/odata/Orders(17)/Lines":                       "/odata/Orders({id})/Lines",
		"/cart;jsessionid=1A530637289A03B07199A44E8D53": "/cart",
		"/100%": "/100%",
		"*":     "*",
	} {
		if actual := namer.Route(target); actual != expected {
			t.Errorf("%s: got %s", target, actual)
		}
	}
	for _, unchanged := range strings.Fields(`/ /api/v2/oauth2/sha256 /api/2.1/s3 /v1beta1/i18n /checkout/step-2 /js/jquery-3.7.1.min.js
		/getUserProfileByEmailAddress /RelatedObjectLookups.js /feed/decade /img/logo@2x.png /ec2/x86_64 /SelectFilter2.js
		/OAuth2AuthorizationCallback /Untitled.ipynb /a%2Fb /2fa/b2b /getAPIKeyByID /k8s-v1beta1 /oauth2-pkce-s256 /iso-8859-1 /i18n-zh-CN /Base64Converter`) {
		if actual := namer.Route(unchanged); actual != unchanged {
			t.Errorf("%s: got %s", unchanged, actual)
		}
	}
}

func TestRandomTokensAreIDs(t *testing.T) {
	source, token, missed := rand.NewChaCha8([32]byte{}), make([]byte, 16), 0
	for range 2000 {
		_, _ = source.Read(token)
		if !namer.IsID(base64.RawURLEncoding.EncodeToString(token)) {
			missed++
		}
	}
	if missed > 60 {
		t.Errorf("missed %d of 2000", missed)
	}
}

func parseHeader(lines ...string) (h session.Header) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		h = append(h, session.Field{Name: name, Value: value})
	}
	return h
}

func parseTree(t testing.TB, body string) *codecs.Node {
	t.Helper()
	parse := json.Parse
	if strings.HasPrefix(body, "<") {
		parse = codecs.ParseXML
	}
	root, err := parse([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func newPOST(target string, lines ...string) *session.Exchange {
	return &session.Exchange{Kind: session.HTTP, Request: session.Request{Method: "POST", Target: target, Header: parseHeader(lines...)}}
}

func TestOperations(t *testing.T) {
	ctx := new(codecs.Binder).NewContext()
	for body, expected := range map[string]string{
		`{"item":1}`:                                                                        "",
		`{"query":"red shoes"}`:                                                             "",
		`{"query":"query plans"}`:                                                           "",
		`{"method":"card","amount":12}`:                                                     "",
		`{"jsonrpc":"2.0","method":"cart.add","id":1}`:                                      " cart.add",
		`[{"jsonrpc":"2.0","method":"a"},{"method":"b","params":[]}]`:                       " a+b",
		`{"operationName":"AddItem","query":"mutation Other{a}"}`:                           " AddItem",
		`{"operationName":null,"query":"# c\nmutation Pay($a: In = {b: 1}) { pay }"}`:       " Pay",
		`{"query":"fragment F on U { id } query($id: ID) { me: user(id: $id) {...F}}"}`:     " user",
		`{"query":"{ orders { id } }"}`:                                                     " orders",
		`<body><Envelope><Header/><Body><GetPrice><a/></GetPrice></Body></Envelope></body>`: " GetPrice",
		`<body><methodCall><methodName>wp.getPosts</methodName></methodCall></body>`:        " wp.getPosts",
	} {
		if actual := namer.Exchange(ctx, newPOST("/api/7"), parseTree(t, body)); actual != "POST /api/{id}"+expected {
			t.Errorf("%s: got %q", body, actual)
		}
	}
	for expected, x := range map[string]*session.Exchange{
		"POST /g Cart":       newPOST("/g?query=query+Cart%7Bid%7D"),
		"POST /ws Upload":    newPOST("/ws", `SOAPAction: "http://shop.test/Upload"`),
		"TLS db.test:1":      {Kind: session.TCP, Origin: "tls://db.test:1"},
		"WS /chat/{id}":      {Kind: session.WebSocket, Request: session.Request{Method: "GET", Target: "/chat/4"}},
		"gRPC shop.Cart/Add": {Kind: session.GRPC, Request: session.Request{Target: "/shop.Cart/Add"}},
	} {
		if actual := namer.Exchange(ctx, x, nil); actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
}

func TestBinderNamersTakePrecedence(t *testing.T) {
	b := new(codecs.Binder)
	b.WhenObject(func(*codecs.Node) bool { return true }).
		NameWith(codecs.NamerFunc(func(*codecs.Context, *codecs.Entity, *codecs.Node) string { return "mine" }))
	if actual := namer.Exchange(b.NewContext(), newPOST("/"), parseTree(t, `{"operationName":"A"}`)); actual != "POST / mine" {
		t.Error(actual)
	}
}

func TestMessages(t *testing.T) {
	ctx, e := new(codecs.Binder).NewContext(), &codecs.Entity{Kind: session.WebSocket, Type: session.Text}
	for body, expected := range map[string]string{
		`{"type":"join","room":1}`: "join",
		`{"type":"subscribe","payload":{"query":"subscription Ticks{at}"}}`: "subscribe Ticks",
		`{"header":{"msg_type":"execute_request"},"content":{}}`:            "execute_request",
		`{"msg":"my password is swordfish"}`:                                "text",
	} {
		if actual := namer.Message(ctx, e, parseTree(t, body)); actual != expected {
			t.Errorf("%s: got %q", body, actual)
		}
	}
}

func TestClassify(t *testing.T) {
	const browser = "User-Agent: Mozilla/5.0"
	for _, c := range []struct {
		expected          namer.Class
		url, responseType string
		header            session.Header
	}{
		{namer.Page, "shop.test/", "text/html", parseHeader("Sec-Fetch-Dest: document")},
		{namer.Page, "shop.test/a.png", "image/png", parseHeader(browser, "Accept: text/html,*/*")},
		{namer.Page, "analytics.google.com/", "text/html", parseHeader(browser, "Sec-Fetch-Dest: document")},
		{namer.Static, "shop.test/avatar/1", "image/png", nil},
		{namer.Static, "shop.test/app.js?v=1", "", parseHeader(browser)},
		{namer.API, "shop.test/issues/1/edit.js", "text/javascript", parseHeader("Sec-Fetch-Dest: empty")},
		{namer.API, "shop.test/files/a.png", "application/json", nil},
		{namer.API, "www.google-analytics.com/collect", "", parseHeader("User-Agent: curl")},
		{namer.Noise, "www.google-analytics.com/collect", "image/gif", parseHeader(browser)},
		{namer.Noise, "update.googleapis.com/service", "", nil},
		{namer.Noise, "any.test/time", "", parseHeader("Sec-Fetch-Site: none", "Sec-Fetch-Mode: no-cors", "Sec-Fetch-Dest: empty")},
	} {
		host, target, _ := strings.Cut(c.url, "/")
		x := &session.Exchange{
			Kind: session.HTTP, Origin: "https://" + host,
			Request:  session.Request{Method: "GET", Target: "/" + target, Header: c.header},
			Response: &session.Response{Header: parseHeader("Content-Type: " + c.responseType)},
		}
		if actual := namer.Classify(x); actual != c.expected {
			t.Errorf("%s: got %s, expected %s", c.url, actual, c.expected)
		}
	}
}

func FuzzNames(f *testing.F) {
	f.Add("/a/1(2);x?query=%7Ba%7D", "fragment A on B {c} query Q($a: Int) @d {e}")
	ctx := new(codecs.Binder).NewContext()
	f.Fuzz(func(t *testing.T, target, query string) {
		namer.Exchange(ctx, newPOST(target), codecs.Element("body", codecs.Leaf("query", query)))
		path, _, _ := strings.Cut(target, "?")
		if route := namer.Route(target); strings.Count(route, "/") != strings.Count(path, "/") {
			t.Errorf("%q lost a segment: %q", target, route)
		}
	})
}

func BenchmarkExchange(b *testing.B) {
	ctx, x, root := new(codecs.Binder).NewContext(), newPOST("/api/v2/orders/1042/lines?page=2"), parseTree(b, `{"sku":"A-1","count":2}`)
	for b.Loop() {
		namer.Exchange(ctx, x, root)
	}
}
