package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/proxy"
)

// traffic is GETs of distinct URLs over HTTPS, each connection sending the next after a response.
type traffic struct {
	proxy       string // empty to go direct
	origin      string
	path        string // a number from 1 is appended
	http2       bool
	connections int
	duration    time.Duration
	limit       int64       // of requests, if not 0
	onResponse  func(int64) // if set, receives the number of each completed request
}

// run returns the time that each request took, sorted.
func (t traffic) run(ctx context.Context) ([]time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, t.duration+time.Minute)
	defer cancel()
	var group errgroup.Group
	var requestCount atomic.Int64
	end, times := time.Now().Add(t.duration), make([][]time.Duration, t.connections)
	for i := range times {
		group.Go(func() error {
			get, err := t.connect(ctx)
			for start := time.Now(); err == nil && start.Before(end); start = time.Now() {
				n := requestCount.Add(1)
				if n > cmp.Or(t.limit, n) {
					break
				}
				if err = get(t.path + strconv.FormatInt(n, 10)); err == nil {
					if times[i] = append(times[i], time.Since(start)); t.onResponse != nil {
						t.onResponse(n)
					}
				}
			}
			return err
		})
	}
	err := group.Wait()
	all := slices.Concat(times...)
	slices.Sort(all)
	return all, err
}

func (t traffic) connect(ctx context.Context) (get func(path string) error, err error) {
	// Each proxy signs with a CA of its own, and the client's trust is not what is measured.
	upstream := proxy.Upstream{Insecure: true}
	if t.proxy != "" {
		upstream.Proxy = &url.URL{Scheme: "http", Host: t.proxy}
	}
	if t.http2 {
		return t.connectHTTP2(ctx, upstream)
	}
	conn, err := upstream.Dial(ctx, "https://"+t.origin, "http/1.1")
	if err != nil {
		return nil, err
	}
	reader := wire.NewReader(conn, 4<<10)
	var head wire.HeaderBlock
	var request []byte
	return func(path string) error {
		request = wire.AppendField(wire.AppendRequestLine(request[:0], http.MethodGet, path, "HTTP/1.1"), "Host", t.origin)
		request = append(request, "User-Agent: bench\r\nAccept: application/json\r\n\r\n"...)
		if _, err := conn.Write(request); err != nil {
			return err
		}
		if err := reader.ReadResponse(&head); err != nil {
			return err
		}
		body := head.ResponseBody(http.MethodGet)
		size, err := reader.SkipBody(&body)
		return cmp.Or(err, checkResponse(head.Status, size))
	}, nil
}

func (t traffic) connectHTTP2(ctx context.Context, upstream proxy.Upstream) (get func(path string) error, err error) {
	transport := &http.Transport{
		ForceAttemptHTTP2: true, DisableCompression: true, TLSClientConfig: &tls.Config{},
		DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
			return upstream.Dial(ctx, "https://"+t.origin, "h2", "http/1.1")
		},
	}
	client := &http.Client{Transport: transport}
	return func(path string) error {
		response, err := client.Get("https://" + t.origin + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.ProtoMajor != 2 {
			return fmt.Errorf("the response used %s", response.Proto)
		}
		size, err := io.Copy(io.Discard, response.Body)
		return cmp.Or(err, checkResponse(response.StatusCode, size))
	}, nil
}

func checkResponse(status int, size int64) error {
	if status != http.StatusOK || size < 1000 {
		return fmt.Errorf("the response had status %d, with %d bytes", status, size)
	}
	return nil
}
