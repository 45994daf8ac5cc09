package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// browserHeaders are those of a fetch in Chromium, by a user who has logged in.
var browserHeaders = session.Header{
	{Name: "User-Agent", Value: "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"},
	{Name: "Accept", Value: "application/json, text/plain, */*"},
	{Name: "Accept-Encoding", Value: "gzip, deflate, br, zstd"},
	{Name: "Accept-Language", Value: "en-US,en;q=0.9"},
	{Name: "sec-ch-ua", Value: `"Chromium";v="140", "Not=A?Brand";v="24"`},
	{Name: "sec-ch-ua-mobile", Value: "?0"},
	{Name: "sec-ch-ua-platform", Value: `"Linux"`},
	{Name: "Sec-Fetch-Site", Value: "same-origin"},
	{Name: "Sec-Fetch-Mode", Value: "cors"},
	{Name: "Sec-Fetch-Dest", Value: "empty"},
	{Name: "X-Requested-With", Value: "XMLHttpRequest"},
	{Name: "Referer", Value: "https://shop.test/orders"},
	{Name: "Cookie", Value: "session=9f2c61d07ab34e589f2c61d07ab34e58; theme=dark; _ga=GA1.1.1234567890.1767225600"},
}

// startRecordedMock serves a recording of a login page and of the requests of w, each with its own response.
func (b *mockBench) startRecordedMock(w workload) (s measuredServer, err error) {
	recording := new(session.Session)
	for i, target := range append([]string{"/"}, expandNumbers(w.count, w.path)...) {
		response := &session.Response{
			Proto: "HTTP/1.1", Status: http.StatusOK, Header: session.Header{{Name: "Content-Type", Value: "application/json"}},
			Body: session.NewBody([]byte(buildOrderJSON(fmt.Sprintf("%032d", i-1)))),
		}
		if i == 0 {
			response.Header = append(response.Header, session.Field{Name: "Set-Cookie", Value: "session=9f2c61d07ab34e589f2c61d07ab34e58"})
		}
		recording.Exchanges = append(recording.Exchanges, &session.Exchange{
			ID: i + 1, Kind: session.HTTP, Origin: "https://shop.test", Start: time.Now().Add(time.Duration(i) * time.Second),
			Request: session.Request{Method: w.method, Target: target, Proto: "HTTP/1.1", Header: w.header}, Response: response,
		})
	}
	s = measuredServer{name: "reprise", address: findFreeAddress(), workload: w}
	name := b.getPath(strings.ReplaceAll(s.address, ":", "-"))
	if err = storage.Save(name, recording); err == nil {
		s.process, err = b.serve(measuredCore, s.address, b.reprise, "mock", name, "--listen", s.address)
	}
	return s, err
}

func (b *mockBench) compareRecordings() error {
	for _, c := range []struct {
		title   string
		header  session.Header
		isHTTP2 bool
	}{
		{"100 recorded exchanges", nil, false},
		{"100 recorded exchanges, browser headers, HTTP/1", browserHeaders, false},
		{"100 recorded exchanges, browser headers, HTTP/2 over TLS", browserHeaders, true},
	} {
		var servers serverList
		w := workload{method: "GET", path: "/api/orders/#?view=full", header: c.header, isHTTP2: c.isHTTP2, count: 100, expectedBody: kilobyte}
		if findPeer("nginx") != "" {
			n, err := b.startNginx(measuredCore)
			if err != nil {
				return err
			}
			servers.add(measuredServer{name: "nginx, a constant", address: n.plain, secureAddress: n.secure, process: n.process, workload: w}, nil)
		}
		servers.add(b.startRecordedMock(w))
		if err := b.compare(c.title, servers); err != nil {
			return err
		}
	}
	return nil
}

// sendHTTP2Load sends a workload on 4 connections with 16 streams each, since wrk has no HTTP/2.
func (b *mockBench) sendHTTP2Load(s measuredServer, duration time.Duration) (requestCount int, _ error) {
	group, ctx := errgroup.WithContext(b.ctx)
	var count atomic.Int64
	deadline, targets := time.Now().Add(duration), expandNumbers(s.count, "https://"+cmp.Or(s.secureAddress, s.address)+s.path)
	for range 4 {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: b.ca.Pool()}, Protocols: new(http.Protocols), MaxConnsPerHost: 1}
		transport.Protocols.SetHTTP2(true)
		defer transport.CloseIdleConnections()
		for range 16 {
			group.Go(func() (err error) {
				for err == nil && time.Now().Before(deadline) {
					err = fetchKilobyte(ctx, transport, targets[int(count.Add(1))*37%len(targets)], s.header)
				}
				return err
			})
		}
	}
	err := group.Wait()
	return int(count.Load()), err
}

func fetchKilobyte(ctx context.Context, transport *http.Transport, url string, header session.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	for _, f := range header {
		request.Header.Set(f.Name, f.Value)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || size != int64(len(kilobyte))) {
		err = fmt.Errorf("got status %d with %d bytes, expected 200 with %d", response.StatusCode, size, len(kilobyte))
	}
	return err
}
