package inspect_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/reprise/reprise/cmd/internal/inspect"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
)

const json = "200\nContent-Type: application/json\n\n"

var binder = builtin.Binder()

func TestCurlSendsTheSameRequest(t *testing.T) {
	testenv.RequireProgram(t, "curl")
	actual := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		actual <- fmt.Sprintf("%s %s %q %q %s", r.Method, r.RequestURI, r.Header["X-A"], r.Header["Content-Type"], body)
	}))
	defer server.Close()
	for _, request := range []string{
		"GET /a/../b?q='$(exit)'&l[0]={a,b}\nX-A: it's `x` $HOME \\ !!",
		"HEAD /\nX-A: ",
		"PUT /\nX-A: \xe9\u009b\nContent-Type: text/plain\n\n@file 'quoted'\n",
		"GET /\n\n-%s\x00\r\n\xff\\1\n",
	} {
		x := traffic.HTTP(request, "200")
		x.Origin = server.URL
		command, err := inspect.FormatCurlCommand(x, "s.reprise")
		if err != nil || printable.Text(command) != command {
			t.Fatalf("%q, %v", command, err)
		}
		if out, err := exec.CommandContext(t.Context(), testenv.RequireProgram(t, "sh"), "-c", command+" --noproxy '*' -sS").CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", command, err, out)
		}
		r := x.Request
		expected := fmt.Sprintf("%s %s %q %q %s", r.Method, r.Target, r.Header.Values("X-A"), r.Header.Values("Content-Type"), r.Body.Data)
		if sent := <-actual; sent != expected {
			t.Errorf("%s\nsent %q\nwant %q", command, sent, expected)
		}
	}
}

func TestSearch(t *testing.T) {
	zipped, _ := codecs.Deflate("gzip", []byte(`{"state":"Out of STOCK","who":"\u00c9mile \u0026 co"}`))
	x := traffic.HTTP("GET /find?q=red+shoes\nX-Trace: Abc", "200\nContent-Type: application/json\nContent-Encoding: gzip\n\n"+string(zipped))
	large := traffic.HTTP("GET /", "200")
	large.Response.Body = session.Body{Size: 1 << 20, Stream: func() (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(strings.Repeat("-", 256<<10+9) + "needle")), nil
	}}
	exchanges := []*session.Exchange{x, large, traffic.Stream(session.WebSocket, ">hi", "<bye")}
	for _, x := range exchanges {
		recorder.NewDecoder(binder).DecodeExchange(x)
	}
	for text, expected := range map[string]string{
		"red shoes": "url", "x-trace: ABC": "request header", "out of stock": "response body", "émile & CO": "response body",
		"needle": "response body", "BYE": "message 2", "codec": "",
	} {
		var where string
		for _, x := range exchanges {
			hits, err := inspect.NewQuery(text).Find(x)
			if err != nil {
				t.Fatal(err)
			}
			for _, hit := range hits {
				where += hit.Where
			}
		}
		if where != expected {
			t.Errorf("%q is in %q, expected %q", text, where, expected)
		}
	}
}

func TestDiffExcludesVolatileValues(t *testing.T) {
	a := traffic.Session(
		traffic.HTTP("GET /cart", json+`{"lines":[]}`),
		traffic.HTTP("POST /orders", json+`{"id":7,"at":"2027-01-02T10:00:00Z","token":"abc","self":"/orders/7","total":10.5,"gift":true}`),
		traffic.HTTP("GET /cart", json+`{"lines":["tea","cup"]}`),
		traffic.HTTP("GET /orders/7", "200"),
	)
	b := traffic.Session(
		traffic.HTTP("POST /orders", json+`{"id":9,"at":"2027-01-03T11:00:00Z","token":"xyz","self":"/orders/9","total":12.5}`),
		traffic.HTTP("GET /help", "200"),
		traffic.HTTP("GET /orders/9", "500"),
		traffic.HTTP("GET /cart", json+`{"lines":["cup","tea"]}`),
	)
	var actual strings.Builder
	for _, step := range inspect.Diff(a, b, binder, false) {
		fmt.Fprintf(&actual, "%s %d %d", step.Name, step.A, step.B)
		for _, c := range step.Changes {
			fmt.Fprintf(&actual, " %s=%s", c.Path, *c.A)
			if c.B != nil {
				fmt.Fprint(&actual, ">", *c.B)
			}
		}
		actual.WriteString("\n")
	}
	if expected := `GET /cart 1 0
POST /orders 2 1 response/body/total=10.5>12.5 response/body/gift=true
GET /help 0 2
GET /cart 3 4
GET /orders/{id} 4 3 response/status=200>500
`; actual.String() != expected {
		t.Errorf("got\n%s", &actual)
	}
	if changes := inspect.Diff(a, b, binder, true)[1].Changes; len(changes) != 6 {
		t.Errorf("exactly: %d changes", len(changes))
	}
}

func TestViewDecodesWhatWasNotAndShowsTheRest(t *testing.T) {
	x := traffic.HTTP("POST /\nContent-Type: application/json\n\n{\"a\":\"b\"}", json+`{"cut`)
	x.Response.Body.Truncated = true
	view := inspect.BuildView(binder.NewContext(), x)
	if cut := view.FindChild("response").FindChild("body"); view.FindChild("request").FindChild("body").FindChild("a").Value() != "b" || cut.Text != `{"cut` || cut.Attr("cut") == "" {
		t.Errorf("%s", codecs.AppendXML(nil, view))
	}
}

func TestDiffShowsBusinessDataAndCountsWhatItIgnores(t *testing.T) {
	for _, c := range []struct{ a, b, expected string }{
		{`{"n":10}`, `{"n":"10"}`, "response/body/n: 10 (a number) -> 10 (a string); 0 ignored"},
		{`{"iban":"DE89370400440532013000"}`, `{"iban":"DE02120300000000202051"}`, "response/body/iban: DE89370400440532013000 -> DE02120300000000202051; 0 ignored"},
		{`{"to":"buyer1@shop.test"}`, `{"to":"buyer2@shop.test"}`, "response/body/to: buyer1@shop.test -> buyer2@shop.test; 0 ignored"},
		{`{"due":"2027-03-01","sum":1700000000}`, `{"due":"2027-04-01","sum":1750000000}`, "response/body/due: 2027-03-01 -> 2027-04-01; response/body/sum: 1700000000 -> 1750000000; 0 ignored"},
		{
			`[{"id":1,"name":"pen","price":3},{"id":2,"name":"lamp","price":18}]`, `[{"id":8,"name":"lamp","price":3},{"id":9,"name":"pen","price":18}]`,
			"response/body/item[name='pen']/price: 3 -> 18; response/body/item[name='lamp']/price: 18 -> 3; 2 ignored",
		},
		{`{"trace":"0b6f3c1e-52d7-4a88-9c41-7e2d90a5f3b6","made":"2026-03-02T10:00:00Z"}`, `{"trace":"d41a97e0-8c35-4f12-b6e9-3a70c5d2184f","made":"2026-03-03T11:30:12Z"}`, "2 ignored"},
	} {
		step := inspect.Diff(traffic.Session(traffic.HTTP("GET /", json+c.a)), traffic.Session(traffic.HTTP("GET /", json+c.b)), binder, false)[0]
		var actual strings.Builder
		for _, change := range step.Changes {
			fmt.Fprintf(&actual, "%s: %s -> %s; ", change.Path, *change.A, *change.B)
		}
		fmt.Fprint(&actual, step.Ignored, " ignored")
		if actual.String() != c.expected {
			t.Errorf("got %s, expected %s", &actual, c.expected)
		}
	}
}
