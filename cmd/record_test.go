package cmd_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

func TestRecordAndMark(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("REPRISE_HOME", t.TempDir())
	originCA := nettest.NewCA(t)
	origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(originCA, "h2"), func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "hello") })
	os.WriteFile("origin.cer", originCA.Certificate().Certificate[0], 0o600)
	free := nettest.Listen(t)
	address := free.Addr().String()
	free.Close()

	var output bytes.Buffer
	ctx, interrupt := context.WithCancel(t.Context())
	status := make(chan int, 1)
	go func() {
		status <- cmd.Run(ctx, []string{"record", "visit", "--listen", address, "--upstream-ca", "origin.cer", "--exclude", origin + "/health"}, nil, io.Discard, &output)
	}()
	nettest.WaitUntil(t, "the proxy", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	mark := func(args ...string) int {
		return cmd.Run(t.Context(), append([]string{"mark", "visit"}, args...), nil, io.Discard, io.Discard)
	}
	if mark("log", "in") != 0 || mark("--note", "slow") != 0 {
		t.Error("a mark was rejected")
	}
	ca, _ := certs.Default()
	for _, path := range []string{"/health", "/cart"} {
		response, err := nettest.NewClient(t, address, ca).Get(origin + path)
		if err != nil {
			t.Fatal(err)
		}
		io.ReadAll(response.Body)
	}
	if interrupt(); <-status != 0 || !strings.Contains(output.String(), "200 GET /cart") || mark("late") != 2 {
		t.Errorf("record output:\n%s", &output)
	}
	s, err := storage.Load("visit")
	if err != nil || len(s.Exchanges) != 1 || !s.Finished || len(s.Marks) != 2 || s.Marks[0].Text != "log in" || s.Marks[1].Kind != session.NoteMark {
		t.Errorf("stored %+v, %v", s, err)
	}
}

func TestRecordAppliesAndReloadsRules(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("REPRISE_HOME", t.TempDir())
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"price":12.5,"channel":%q}`, r.Header.Get("X-Channel"))
	})
	os.WriteFile("shop.rules", []byte(`rules:
  - {name: discount, request: {path: /item}, set: {request/header/x-channel: beta, response/body/price: "0.01"}}
`), 0o600)
	unused := nettest.Listen(t)
	address := unused.Addr().String()
	unused.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	status := make(chan int, 1)
	go func() {
		status <- cmd.Run(ctx, []string{"record", "visit", "--listen", address, "--rules", "shop.rules"}, nil, io.Discard, io.Discard)
	}()
	client := nettest.NewClient(t, address, nettest.NewCA(t))
	getBody := func(path string) string {
		response, err := client.Get(origin + path)
		if err != nil {
			return ""
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	var body string
	nettest.WaitUntil(t, "the proxy", func() bool {
		body = getBody("/item")
		return body != ""
	})
	if expected := `{"price":0.01,"channel":"beta"}`; body != expected {
		t.Errorf("the client received %s, expected %s", body, expected)
	}
	os.WriteFile("shop.rules", []byte("rules: [{response: {text: local}}]\n"), 0o600)
	nettest.WaitUntil(t, "the changed rules", func() bool { return getBody("/other") == "local" })
	interrupt()
	if code := <-status; code != 0 {
		t.Fatalf("record exited with %d", code)
	}

	var output bytes.Buffer
	cmd.Run(t.Context(), []string{"show", "visit", "1"}, nil, &output, &output)
	if expected := `rule "discount": set response/body/price (was "12.5")`; !strings.Contains(output.String(), expected) {
		t.Errorf("show lacks %s:\n%s", expected, &output)
	}
}

func TestRecordRejectsInvalidOptions(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("REPRISE_HOME", t.TempDir())
	t.Setenv("REPRISE_BROWSER", "no-such-browser")
	os.WriteFile("taken.reprise", []byte("mine"), 0o600)
	breakRules := filepath.Join(t.TempDir(), "break.rules")
	os.WriteFile(breakRules, []byte("rules: [{break: request}]"), 0o600)
	for args, expected := range map[string]string{
		"taken":           "already exists",
		"new --listen :0": "--allow-remote",
		"new --listen " + nettest.Listen(t).Addr().String(): "choose another address",
		"new --reverse shop.test":                           "invalid origin",
		"new --reverse tcp://shop.test":                     "needs a port",
		"new --framing lines":                               "length:4",
		"new --rules missing.rules":                         "missing.rules",
		"new --rules " + breakRules:                         "workbench",
		"new --forward 6380":                                "6380=tcp://",
		"new --credentials ann":                             "USER:PASSWORD",
		"new --upstream-ca taken.reprise":                   "contains no PEM or DER certificate",
		"new --client-cert taken.reprise":                   "must be PEM",
		"new --upstream-proxy ftp://ann:secret@x":           "socks5",
		"new --browser http://127.0.0.1:1":                  "no-such-browser",
	} {
		var output bytes.Buffer
		status := cmd.Run(t.Context(), strings.Fields("record --listen 0 "+args), nil, io.Discard, &output)
		if status != 2 || !strings.Contains(output.String(), expected) || strings.Contains(output.String(), "secret") {
			t.Errorf("%s: exit %d, %s", args, status, &output)
		}
	}
	if entries, _ := os.ReadDir("."); len(entries) != 1 {
		t.Errorf("unexpected files: %v", entries)
	}
}
