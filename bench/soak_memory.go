package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// These soak tests record in this process, where the heap and the goroutines can be measured. The heap
// therefore includes that of the client and of any origin but nginx.

func readRuntimeMetric(name string) int {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

// measureLiveHeap returns the megabytes in use, with no garbage.
func measureLiveHeap() int {
	runtime.GC()
	return readRuntimeMetric("/gc/heap/live:bytes") / 1e6
}

func countDescriptors() int {
	open, _ := os.ReadDir("/proc/self/fd")
	return len(open)
}

// recordAndCheck records the traffic that drive sends, then passes the session to check. It returns the
// peak heap size in MB, including garbage, and fails on a leak.
func (r *harness) recordAndCheck(drive func(ctx context.Context, proxy string) error, check func(*storage.Reader) error) (peak int, err error) {
	name := r.getPath("soak.reprise")
	defer os.Remove(name)
	measureLiveHeap()
	goroutines, files := runtime.NumGoroutine(), countDescriptors()
	rec, err := recorder.Start(name, recorder.Options{Proxy: proxy.Options{CA: r.ca, Upstream: proxy.Upstream{Roots: r.ca.Pool()}}})
	if err != nil {
		return 0, err
	}
	idleGoroutines, idleFiles := runtime.NumGoroutine(), countDescriptors()
	ctx, stop := context.WithTimeout(r.ctx, 30*time.Minute)
	done := make(chan error)
	go func() { done <- drive(ctx, rec.Addr()) }()
	for running := true; running; {
		select {
		case err = <-done:
			running = false
		case <-time.After(5 * time.Millisecond):
			peak = max(peak, readRuntimeMetric("/memory/classes/heap/objects:bytes")/1e6)
		}
	}
	stop()
	err = errors.Join(err, waitForRelease("its clients left", idleGoroutines, idleFiles), rec.Close(), waitForRelease("it was closed", goroutines, files))
	if err != nil {
		return peak, err
	}
	stored, err := storage.Open(name)
	if err != nil {
		return peak, err
	}
	defer stored.Close()
	return peak, check(stored)
}

func waitForRelease(after string, goroutines, files int) error {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if runtime.NumGoroutine() <= goroutines && countDescriptors() <= files {
			return nil
		}
	}
	return fmt.Errorf("the recorder kept %d goroutines and %d descriptors after %s", runtime.NumGoroutine()-goroutines, countDescriptors()-files, after)
}

// serveHTTPS serves handler until ctx is canceled, and returns its origin and a client that uses the
// proxy.
func (r *harness) serveHTTPS(ctx context.Context, proxy string, handler http.HandlerFunc) (string, *http.Client, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(tls.NewListener(listener, r.ca.ServerConfig("127.0.0.1"))) }()
	transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy}), TLSClientConfig: &tls.Config{RootCAs: r.ca.Pool()}}
	context.AfterFunc(ctx, func() {
		server.Close()
		transport.CloseIdleConnections()
	})
	return "https://" + listener.Addr().String(), &http.Client{Transport: transport}, nil
}

func computeChecksum(src io.Reader) (string, error) {
	sum := crc32.NewIEEE()
	n, err := io.Copy(sum, src)
	return fmt.Sprintf("%d bytes with checksum %08x", n, sum.Sum32()), err
}

func (r *harness) runTransferSoak(_ *nginx, megabytes int) (string, error) {
	// Random bytes defeat the deduplication of stored chunks.
	newContent := func(seed byte) io.Reader {
		return io.LimitReader(rand.NewChaCha8([32]byte{seed}), int64(megabytes)<<20)
	}
	var uploaded atomic.Value
	var downloaded string
	peak, err := r.recordAndCheck(func(ctx context.Context, proxy string) error {
		origin, client, err := r.serveHTTPS(ctx, proxy, func(w http.ResponseWriter, request *http.Request) {
			sum, _ := computeChecksum(request.Body)
			uploaded.Store(sum)
			_, _ = io.Copy(w, newContent(2))
		})
		if err != nil {
			return err
		}
		response, err := client.Post(origin, "application/octet-stream", newContent(1))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		downloaded, err = computeChecksum(response.Body)
		return err
	}, func(stored *storage.Reader) error {
		x, err := stored.Read(1, storage.Headers)
		if err != nil {
			return err
		}
		passed := []string{uploaded.Load().(string), downloaded}
		for i, body := range []session.Body{x.Request.Body, x.Response.Body} {
			src, err := body.Open()
			if err != nil {
				return err
			}
			kept, err := computeChecksum(src)
			src.Close()
			if err != nil {
				return err
			}
			if sent, _ := computeChecksum(newContent(byte(i + 1))); kept != sent || passed[i] != sent {
				return fmt.Errorf("sent %s, received %s, stored %s", sent, passed[i], kept)
			}
		}
		return nil
	})
	if err == nil && peak >= 100 {
		err = errors.New("the heap reached 100 MB")
	}
	return fmt.Sprintf("up and down, with a heap of at most %d MB", peak), err
}

// checkHeapIsFlat fails if the later half of the samples exceeds the earlier by more than the size of
// the write queue.
func checkHeapIsFlat(heaps []int) error {
	if early, late := slices.Max(heaps[:len(heaps)/2]), slices.Max(heaps[len(heaps)/2:]); late > early+25 {
		return fmt.Errorf("the heap grew from %d MB to %d MB", early, late)
	}
	return nil
}

const soakRounds = 10

func (r *harness) runExchangeSoak(origin *nginx, exchanges int) (string, error) {
	var heaps []int
	perRound := max(exchanges/soakRounds, 1)
	peak, err := r.recordAndCheck(func(ctx context.Context, proxy string) error {
		for round := range soakRounds {
			load := traffic{proxy: proxy, origin: origin.secure, path: "/distinct/" + strconv.Itoa(round) + "/", connections: 32, duration: time.Hour, limit: int64(perRound)}
			if _, err := load.run(ctx); err != nil {
				return err
			}
			heaps = append(heaps, measureLiveHeap())
		}
		return checkHeapIsFlat(heaps)
	}, func(stored *storage.Reader) error {
		if count := stored.Info().Count; count != perRound*soakRounds {
			return fmt.Errorf("%d exchanges are stored", count)
		}
		return nil
	})
	return fmt.Sprintf("the heap after each tenth was %v MB, and at most %d MB", heaps, peak), err
}

func (r *harness) runSocketSoak(_ *nginx, count int) (string, error) {
	const perRound = 10
	var heaps []int
	message := []byte(buildOrderJSON("an order that is echoed"))
	_, err := r.recordAndCheck(func(ctx context.Context, proxy string) error {
		origin, client, err := r.serveHTTPS(ctx, proxy, func(w http.ResponseWriter, request *http.Request) {
			conn, err := websocket.Accept(w, request, nil)
			if err != nil {
				return
			}
			defer func() { _ = conn.CloseNow() }()
			for kind, data, err := conn.Read(ctx); err == nil && conn.Write(ctx, kind, data) == nil; {
				kind, data, err = conn.Read(ctx)
			}
		})
		conns := make([]*websocket.Conn, count)
		forEachSocket := func(do func(i int) error) {
			var group errgroup.Group
			group.SetLimit(64)
			for i := 0; i < count && err == nil; i++ {
				group.Go(func() error { return do(i) })
			}
			err = cmp.Or(err, group.Wait())
		}
		forEachSocket(func(i int) (err error) {
			conns[i], _, err = websocket.Dial(ctx, origin, &websocket.DialOptions{HTTPClient: client})
			return err
		})
		for range soakRounds {
			for range perRound {
				forEachSocket(func(i int) error { return echoMessages(ctx, conns[i], message) })
			}
			heaps = append(heaps, measureLiveHeap())
		}
		forEachSocket(func(i int) error { return conns[i].Close(websocket.StatusNormalClosure, "") })
		return cmp.Or(err, checkHeapIsFlat(heaps))
	}, func(stored *storage.Reader) error {
		for id := 1; id <= count; id++ {
			if actual, expected := stored.MessageCount(id), 2*soakRounds*perRound+2; actual != expected {
				return fmt.Errorf("socket %d has %d messages, not %d", id, actual, expected)
			}
		}
		return nil
	})
	return fmt.Sprintf("the heap, with both ends of each, after each tenth of the messages was %v MB", heaps), err
}

func echoMessages(ctx context.Context, conn *websocket.Conn, message []byte) error {
	if err := conn.Write(ctx, websocket.MessageText, message); err != nil {
		return err
	}
	_, data, err := conn.Read(ctx)
	if err == nil && !bytes.Equal(data, message) {
		err = fmt.Errorf("the echo was %.60q", data)
	}
	return err
}
