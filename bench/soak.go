package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/storage"
)

func runSoakTests(flags *flag.FlagSet) func(*harness) error {
	kills := flags.Int("kills", 100, "how often the recorder is killed")
	megabytes := flags.Int("megabytes", 2048, "the size of the download and of the upload")
	exchanges := flags.Int("exchanges", 1_000_000, "the number of exchanges in one recording")
	sockets := flags.Int("sockets", 1000, "the number of concurrent WebSockets")
	return func(r *harness) error {
		origin, err := r.startNginx(anyCore)
		if err != nil {
			return err
		}
		var failures []error
		for _, soakCase := range []struct {
			name string
			size int
			run  func(*nginx, int) (string, error)
		}{
			{"kills", *kills, r.runKillSoak},
			{"megabytes", *megabytes, r.runTransferSoak},
			{"exchanges", *exchanges, r.runExchangeSoak},
			{"sockets", *sockets, r.runSocketSoak},
		} {
			if soakCase.size == 0 {
				continue
			}
			start := time.Now()
			found, err := soakCase.run(origin, soakCase.size)
			fmt.Printf("%d %s, in %v: %s\n", soakCase.size, soakCase.name, time.Since(start).Round(time.Second), found)
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", soakCase.name, err))
			}
		}
		return errors.Join(failures...)
	}
}

func (r *harness) runKillSoak(origin *nginx, kills int) (string, error) {
	var worst time.Duration
	for i := range kills {
		lost, err := r.killOnce(origin, i%4 == 0)
		if err != nil {
			return "stopped", fmt.Errorf("kill %d: %w", i+1, err)
		}
		worst = max(worst, lost)
	}
	found := fmt.Sprintf("every file opened; the oldest lost exchange completed %v before its kill", worst.Round(time.Millisecond))
	if worst > time.Second {
		return found, errors.New("more than a second was lost")
	}
	return found, nil
}

// killOnce returns how long before the kill the oldest exchange that is incomplete in the file got its
// response.
func (r *harness) killOnce(origin *nginx, isUnthrottled bool) (lost time.Duration, err error) {
	name, address := r.getPath("killed.reprise"), findFreeAddress()
	defer os.Remove(name)
	p, err := r.serve(anyCore, address, r.reprise, "record", name, "--quiet", "--listen", address, "--upstream-ca", r.ca.Path())
	if err != nil {
		return 0, err
	}
	var mu sync.Mutex
	responseTimes := map[int64]time.Time{}
	killed := make(chan time.Time, 1)
	time.AfterFunc(rand.N(2*time.Second), func() {
		killed <- time.Now()
		p.kill()
	})
	// The traffic ends with an error when the proxy is killed.
	_, _ = traffic{proxy: address, origin: origin.secure, path: "/distinct/", connections: 4, duration: time.Minute, onResponse: func(n int64) {
		mu.Lock()
		responseTimes[n] = time.Now()
		mu.Unlock()
		if !isUnthrottled {
			time.Sleep(5 * time.Millisecond)
		}
	}}.run(r.ctx)
	at := <-killed
	<-p.ended

	stored, err := storage.Open(name)
	if err != nil {
		return 0, err
	}
	defer stored.Close()
	for x, err := range stored.All(storage.XML) {
		if err != nil {
			return 0, err
		}
		if x.Response != nil && len(x.Response.Body.Data) > 1000 {
			n, _ := strconv.ParseInt(strings.TrimPrefix(x.Request.Target, "/distinct/"), 10, 64)
			delete(responseTimes, n)
		}
	}
	for _, when := range responseTimes {
		lost = max(lost, at.Sub(when))
	}
	return lost, nil
}
