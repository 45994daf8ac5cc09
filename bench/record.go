package main

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/storage"
)

// A recordCase is one kind of response.
type recordCase struct {
	name, title string
	codec       string // with which every response must be decoded
	// render returns a response body. If it is nil, nginx serves 1 KB of JSON under path.
	render                func() []byte
	path                  string
	contentType, encoding string
}

func listRecordCases() []recordCase {
	pages := newPageGenerator(1)
	compress := func(body []byte) []byte {
		compressed, _ := codecs.Deflate("gzip", body) // gzip into memory cannot fail
		return compressed
	}
	bundle := compress(pages.RenderScript(2_000_000))
	renderTemplatePage := newTemplatePageRenderer(pages, 300_000)
	return []recordCase{
		{
			name: "html", title: "300 KB of changing HTML in gzip", codec: "html", contentType: "text/html; charset=utf-8", encoding: "gzip",
			render: func() []byte { return compress(pages.RenderHTML(300_000, rand.Text())) },
		},
		{
			name: "json", title: "20 KB of changing JSON", codec: "json", contentType: "application/json",
			render: func() []byte { return pages.RenderJSON(20_000, rand.Text()) },
		},
		{
			name: "template", title: "300 KB of changing HTML in gzip, with forms, icons and character references in every row",
			codec: "html", contentType: "text/html; charset=utf-8", encoding: "gzip",
			render: func() []byte { return compress(renderTemplatePage()) },
		},
		{
			name: "latin1", title: "300 KB of changing HTML in ISO-8859-1 and gzip", codec: "html", contentType: latin1Type, encoding: "gzip",
			render: func() []byte { return compress(convertToLatin1(pages.RenderHTML(300_000, rand.Text()))) },
		},
		{
			name: "escaped", title: "20 KB of changing JSON with spaces and escapes", codec: "json", contentType: "application/json",
			render: newEscapedListRenderer(pages, 20_000),
		},
		{
			name: "bundle", title: "the same 2 MB script in gzip", codec: "text", contentType: "text/javascript", encoding: "gzip",
			render: func() []byte { return bundle },
		},
		{name: "small", title: "1 KB of JSON with a changing id, from nginx", codec: "json", path: "/distinct/"},
		{name: "constant", title: "the same 1 KB of JSON, from nginx", codec: "json", path: "/orders/"},
	}
}

func newRecordBenchmark(flags *flag.FlagSet) func(*harness) error {
	var load traffic
	flags.DurationVar(&load.duration, "duration", 5*time.Second, "duration of each run")
	flags.IntVar(&load.connections, "connections", 32, "number of client connections")
	flags.BoolVar(&load.http2, "http2", false, "use HTTP/2 on both sides")
	selected := flags.String("case", "", "run only these comma-separated cases: html, json, template, latin1, escaped, bundle, small, constant")
	return func(r *harness) error {
		if err := pinSelf(); err != nil {
			return err
		}
		for _, c := range listRecordCases() {
			if !strings.Contains(*selected, c.name) && *selected != "" {
				continue
			}
			if err := r.runRecordCase(c, load); err != nil {
				return fmt.Errorf("case %s: %w", c.name, err)
			}
		}
		return nil
	}
}

// A recordingProxy is a program under measurement.
type recordingProxy struct {
	name, file string
	start      func(address, file string) (*process, error)
	// verify checks that file contains exchangeCount exchanges.
	verify func(file string, exchangeCount int) error
}

func (r *harness) runRecordCase(c recordCase, load traffic) error {
	var wireSize atomic.Int64 // of the response bodies; not counted for nginx
	if c.render == nil {
		origin, err := r.startNginx(otherCores)
		if err != nil {
			return err
		}
		defer origin.kill()
		load.origin, load.path = origin.secure, c.path
	} else {
		origin, err := r.serveRendered(c, &wireSize)
		if err != nil {
			return err
		}
		defer origin.Close()
		load.origin, load.path = origin.Addr, "/pages/"
	}
	proxies := []recordingProxy{{"reprise", r.getPath("bench.reprise"), r.startReprise, c.verifySession}}
	if findPeer("mitmdump") != "" {
		proxies = []recordingProxy{{"mitmdump", r.getPath("flows"), r.startMitmdump, verifyFlows}, proxies[0]}
	}
	var rates []rate
	for _, p := range proxies {
		measured, err := r.measureRecording(p, load, &wireSize)
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		rates = append(rates, measured)
	}
	return printRates(fmt.Sprintf("Recording HTTPS on one core, %d connections, distinct URLs: %s", load.connections, c.title), "requests", rates)
}

// serveRendered starts an HTTPS origin in this process, which adds the size of each body to wireSize.
func (r *harness) serveRendered(c recordCase, wireSize *atomic.Int64) (*http.Server, error) {
	certificate, err := r.ca.Leaf("127.0.0.1")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Addr: listener.Addr().String(), TLSConfig: &tls.Config{Certificates: []tls.Certificate{*certificate}}}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		body := c.render()
		wireSize.Add(int64(len(body)))
		w.Header().Set("Content-Type", c.contentType)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		if c.encoding != "" {
			w.Header().Set("Content-Encoding", c.encoding)
		}
		_, _ = w.Write(body) // the client reports a failed transfer
	})
	go func() { _ = server.ServeTLS(listener, "", "") }() // returns on Close
	return server, nil
}

const warmUpRequestCount = 200

// measureMedianLatency returns the median latency of a single connection, through proxy unless it is empty.
func (r *harness) measureMedianLatency(load traffic, proxy string) (time.Duration, error) {
	load.proxy, load.connections, load.limit, load.duration = proxy, 1, warmUpRequestCount, time.Hour
	latencies, err := load.run(r.ctx)
	if err != nil {
		return 0, err
	}
	return latencies[len(latencies)/2], nil
}

func (r *harness) measureRecording(p recordingProxy, load traffic, wireSize *atomic.Int64) (rate, error) {
	load.proxy = findFreeAddress()
	defer os.Remove(p.file)
	process, err := p.start(load.proxy, p.file)
	if err != nil {
		return rate{}, err
	}
	directLatency, err := r.measureMedianLatency(load, "")
	if err != nil {
		return rate{}, err
	}
	wireSize.Store(0)
	proxiedLatency, err := r.measureMedianLatency(load, load.proxy) // also warms up the proxy
	if err != nil {
		return rate{}, err
	}
	time.Sleep(300 * time.Millisecond)
	cpuBefore := process.getCPUTime()
	latencies, err := load.run(r.ctx)
	if err != nil {
		return rate{}, err
	}
	// Stopping first includes the work that is still queued when the traffic ends.
	if err := process.stop(); err != nil {
		return rate{}, err
	}
	measured := rate{name: p.name, count: len(latencies), cpu: process.getCPUTime() - cpuBefore}
	measured.note = fmt.Sprintf("adds %v to the median latency of one connection", (proxiedLatency - directLatency).Round(time.Microsecond))
	if file, err := os.Stat(p.file); err == nil && wireSize.Load() > 0 {
		measured.note += fmt.Sprintf("; the file is %.2fx the bodies on the wire", float64(file.Size())/float64(wireSize.Load()))
	}
	return measured, p.verify(p.file, len(latencies)+warmUpRequestCount)
}

func (r *harness) startReprise(address, file string) (*process, error) {
	return r.serve(measuredCore, address, r.reprise, "record", file, "--listen", address, "--upstream-ca", r.ca.Path())
}

// verifySession checks that every exchange is named and decoded, and that every 100th has complete XML.
func (c recordCase) verifySession(file string, exchangeCount int) error {
	stored, err := storage.Open(file)
	if err != nil {
		return err
	}
	defer stored.Close()
	for x, err := range stored.All(storage.Headers) {
		if err != nil {
			return err
		}
		if x.Name == "" || x.Response == nil || x.Response.Body.Codec != c.codec {
			continue
		}
		if x.ID%100 == 1 {
			if x, err = stored.Exchange(x.ID); err != nil || !bytes.HasSuffix(x.Response.Body.XML, []byte("</body>\n")) {
				continue
			}
		}
		exchangeCount--
	}
	if exchangeCount != 0 {
		return fmt.Errorf("%d exchanges are not stored, decoded and named", exchangeCount)
	}
	return nil
}

func (r *harness) startMitmdump(address, file string) (*process, error) {
	host, port, _ := net.SplitHostPort(address)
	return r.serve(measuredCore, address, "mitmdump", "--quiet", "--listen-host", host, "--listen-port", port, "--save-stream-file", file,
		"--set", "confdir="+r.getPath("mitmproxy"), "--set", "ssl_verify_upstream_trusted_ca="+r.ca.Path())
}

func verifyFlows(file string, exchangeCount int) error {
	flows, err := os.Stat(file)
	if err == nil && flows.Size() < int64(exchangeCount)*1000 {
		err = fmt.Errorf("only %d bytes are stored for %d requests", flows.Size(), exchangeCount)
	}
	return err
}
