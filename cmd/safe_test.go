package cmd_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/cmd/internal/demo"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

const commandTimeout = time.Minute

var loopbackAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// startCommand runs a server command, and returns the first address that it prints.
// stop interrupts it, and returns its output.
func startCommand(t testing.TB, line string) (address string, stop func() string) {
	t.Helper()
	var output screen
	ctx, interrupt := context.WithCancel(t.Context())
	status := make(chan int, 1)
	go func() { status <- cmd.Run(ctx, strings.Fields(line), strings.NewReader(""), &output, &output) }()
	stop = sync.OnceValue(func() string {
		if interrupt(); <-status != 0 {
			t.Errorf("%s exited with a non-zero status:\n%s", line, output.String())
		}
		return output.String()
	})
	t.Cleanup(func() { stop() })
	nettest.WaitUntil(t, line, func() bool { return len(status) > 0 || loopbackAddress.MatchString(output.String()) })
	return loopbackAddress.FindString(output.String()), stop
}

// A shopHarness serves demo shops over TLS with the CA in origin.cer, and collects every secret that is sent to them.
type shopHarness struct {
	t       *testing.T
	ca      *certs.CA
	secrets sync.Map
}

func newShopHarness(t *testing.T) *shopHarness {
	useEmptyDirectory(t)
	r := &shopHarness{t: t, ca: nettest.NewCA(t)}
	os.WriteFile("origin.cer", r.ca.Certificate().Certificate[0], 0o600)
	return r
}

func (r *shopHarness) serveShop(shop http.Handler) string {
	return nettest.ServeHTTP(r.t, nettest.NewTLSConfig(r.ca, "http/1.1"), func(w http.ResponseWriter, request *http.Request) {
		_, session, _ := strings.Cut(request.Header.Get("Cookie"), "=")
		_, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
		for _, secret := range []string{session, token, request.FormValue("csrf"), request.FormValue("password")} {
			r.secrets.Store(secret, true)
		}
		shop.ServeHTTP(w, request)
	})
}

// recordPurchase writes visit.reprise, and returns the recorder's output.
func (r *shopHarness) recordPurchase(flags string) (output string, err error) {
	address, stop := startCommand(r.t, "record visit --listen 0 "+flags)
	ca, err := certs.Default()
	if err == nil {
		err = demo.RunPurchase(r.t.Context(), nettest.NewClient(r.t, address, ca).Transport, r.serveShop(demo.NewShop(demo.Password, 1)))
	}
	return stop(), err
}

// listEncodings returns the forms in which secret may occur in a file: escaped, in hexadecimal, and at each offset in base64.
func listEncodings(secret string) []string {
	all := []string{secret, url.QueryEscape(secret), url.PathEscape(secret), hex.EncodeToString([]byte(secret))}
	for skip := range 3 {
		aligned := []byte(secret[skip:][:(len(secret)-skip)/3*3])
		all = append(all, base64.StdEncoding.EncodeToString(aligned), base64.URLEncoding.EncodeToString(aligned))
	}
	return all
}

func TestShareableOutputContainsNoSecret(t *testing.T) {
	r := newShopHarness(t)
	output, err := r.recordPurchase("--upstream-ca origin.cer")
	if err != nil {
		t.Fatal(err)
	}
	outputs := map[string]string{"record": output}
	run := func(expectedStatus int, line string) {
		var output screen
		if status := cmd.Run(t.Context(), strings.Fields(line), strings.NewReader(""), &output, &output); status != expectedStatus {
			t.Errorf("%s: exit %d\n%s", line, status, output.String())
		}
		outputs[line] = output.String()
	}
	os.Mkdir("out", 0o700)
	run(0, "script visit --output out/visit.yaml")
	run(0, "export visit --har out/visit.har")
	run(0, "export visit --html out/visit.html")
	run(0, "export visit --session out/copy")

	// This shop fails at the payment, and echoes every credential that it has received.
	shop, received := demo.NewShop(demo.Password, 700), &screen{}
	echoingShop := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprintln(received, request.Header.Get("Cookie"), request.Header.Get("Authorization"), request.PostForm.Encode(), request.FormValue("password"))
		if strings.HasSuffix(request.URL.Path, "/pay") {
			http.Error(w, received.String(), http.StatusInternalServerError)
			return
		}
		shop.ServeHTTP(w, request)
	})
	for i, c := range []struct {
		shop   http.Handler
		status int
	}{{demo.NewShop(demo.Password, 300), 0}, {demo.NewShop("another", 1), 1}, {echoingShop, 1}} {
		replay := "replay visit --upstream-ca origin.cer --target " + r.serveShop(c.shop)
		for j, mode := range []string{"", " --json", " --users 1 --iterations 1", " --users 1 --iterations 1 --json"} {
			run(c.status, replay+mode+fmt.Sprintf(" --junit out/%d-%d.xml --report out/%[1]d-%[2]d.html", i, j))
		}
	}
	files, _ := filepath.Glob("out/*")
	for _, file := range files {
		data, _ := os.ReadFile(file)
		outputs[file] = string(data)
	}
	if len(files) < 4+3*4*2 {
		t.Errorf("wrote only %v", files)
	}
	r.secrets.Delete("")
	count := 0
	for secret := range r.secrets.Range {
		count++
		for source, text := range outputs {
			text = html.UnescapeString(text)
			for _, encoded := range listEncodings(secret.(string)) {
				if at := strings.Index(text, encoded); at >= 0 {
					t.Errorf("%s contains %q: %q", source, secret, text[max(0, at-80):at+len(encoded)])
					break
				}
			}
		}
	}
	if count < 10 {
		t.Errorf("looked for only %d secrets", count)
	}
}

func TestOriginsAreVerifiedAndFilesArePrivate(t *testing.T) {
	r := newShopHarness(t)
	if output, err := r.recordPurchase(""); err == nil || !strings.Contains(output, "certificate") {
		t.Errorf("recorded an origin of an unknown CA: %v\n%s", err, output)
	}
	os.Remove("visit.reprise")
	if _, err := r.recordPurchase("--upstream-ca origin.cer"); err != nil {
		t.Fatal(err)
	}
	expectRun(t, 1, "replay visit", "certificate")

	expectRun(t, 0, "export visit --secrets --har secrets.har")
	expectRun(t, 0, "import secrets.har imported")
	private := []string{"visit.reprise", "imported.reprise", "secrets.har"}
	inHome, _ := filepath.Glob(filepath.Join(os.Getenv("REPRISE_HOME"), "ca", "*"))
	for _, file := range inHome {
		if data, _ := os.ReadFile(file); bytes.Contains(data, []byte("PRIVATE KEY")) {
			private = append(private, file)
		}
	}
	for _, file := range private {
		if info, err := os.Stat(file); err != nil || len(private) < 4 || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s of %v: %v, %v", file, private, info.Mode(), err)
		}
	}
}

func TestNonLoopbackListenRequiresAFlag(t *testing.T) {
	useEmptyDirectory(t)
	expectUsageError(t, "record new --listen 0.0.0.0:0", "--allow-remote")
	expectUsageError(t, "record new --listen 0 --credentials a:b --forward 0.0.0.0:0=tcp://"+findFreeAddress(t), "--allow-remote")
	expectUsageError(t, "mock --listen 0.0.0.0:0", "--allow-remote")
	expectUsageError(t, "ui --no-open --listen 0.0.0.0:0", "0.0.0.0")
}

func TestTargetMustMapEveryOriginThatReceivesWrites(t *testing.T) {
	useEmptyDirectory(t)
	var calls atomic.Int32
	serve := func() string {
		return nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, _ *http.Request) { calls.Add(1); w.WriteHeader(http.StatusNoContent) })
	}
	shop, bank, staging := serve(), serve(), serve()
	s := traffic.Session(traffic.HTTP("GET /", "204"), traffic.HTTP("GET /cart", "204"), traffic.HTTP("POST /charge", "204"))
	s.Exchanges[0].Origin, s.Exchanges[1].Origin, s.Exchanges[2].Origin = shop, shop, bank
	saveSession(t, "visit", s)
	expectUsageError(t, "replay visit --target "+staging, bank)
	expectUsageError(t, "replay visit --users 2 --iterations 2 --target "+staging, bank)
	if calls.Load() != 0 {
		t.Errorf("%d requests were sent", calls.Load())
	}
}

func TestAScenarioOrRuleFileCannotNameAProgram(t *testing.T) {
	useEmptyDirectory(t)
	saveSession(t, "visit", newShopSession("http://"+findFreeAddress(t)))
	os.WriteFile("untrusted.yaml", []byte("version: 1\nrecording: visit.reprise\nplugins: [touch started]\n"), 0o600)
	os.WriteFile("rules.yaml", []byte("plugins: [touch started]\nrules: []\n"), 0o600)
	os.WriteFile("plugins.yaml", []byte("- touch started\n"), 0o600)
	expectUsageError(t, "replay untrusted.yaml", "plugins")
	expectUsageError(t, "mock rules.yaml --listen 0", "plugins")
	expectRun(t, 0, "script visit")
	if _, err := os.Stat("started"); err == nil {
		t.Error("a file started a program")
	}
}

func TestAValueCannotSplitADelimitedMessage(t *testing.T) {
	useEmptyDirectory(t)
	received := make(chan string, 2)
	server := nettest.Serve(t, nettest.Listen(t), func(p nettest.Conn) { received <- p.ReadRemainder() })
	x := traffic.Stream(session.TCP, ">SET name ann\n")
	x.Origin, x.Framing = "tcp://"+server, `delimiter:\n`
	saveSession(t, "visit", traffic.Session(x))
	os.WriteFile("edit.yaml", []byte(`version: 1
recording: visit.reprise
steps:
  - exchange: 1
  - exchange: 1
    send: 1
    set: {message/text: "SET name {{ env('WHO') }}\n"}
`), 0o600)
	t.Setenv("WHO", "bob")
	expectRun(t, 0, "replay edit.yaml")
	if actual := <-received; actual != "SET name bob\n" {
		t.Errorf("sent %q", actual)
	}
	t.Setenv("WHO", "bob\nSET other x")
	expectRun(t, 1, "replay edit.yaml", "would split the message")
	if actual := <-received; actual != "" {
		t.Errorf("sent %q", actual)
	}
}

func TestARedactedSecretIsEscapedForItsEnclosingFormat(t *testing.T) {
	useEmptyDirectory(t)
	const live = `a"b\c'd&e<f +1`
	actual := make(chan url.Values, 1)
	x := traffic.HTTP("POST /login\nContent-Type: application/x-www-form-urlencoded\n\n"+url.Values{
		"json": {`{"password":"hunter22"}`}, "xml": {"<in><p>hunter22</p></in>"}, "query": {"user=ann&password=hunter22"},
	}.Encode(), "204")
	x.Origin = nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		r.ParseForm()
		actual <- r.PostForm
		w.WriteHeader(http.StatusNoContent)
	})
	saveSession(t, "visit", traffic.Session(x))
	expectRun(t, 0, "export visit --session copy")
	expectUsageError(t, "replay copy", "REPRISE_SECRET_PASSWORD")
	t.Setenv("REPRISE_SECRET_PASSWORD", live)
	expectRun(t, 0, "replay copy")
	form := <-actual
	var inJSON, inXML struct {
		Password string `json:"password" xml:"p"`
	}
	json.Unmarshal([]byte(form.Get("json")), &inJSON)
	xml.Unmarshal([]byte(form.Get("xml")), &inXML)
	if query, _ := url.ParseQuery(form.Get("query")); inJSON.Password != live || inXML.Password != live || query.Get("password") != live {
		t.Errorf("sent %q", form)
	}
}
