package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"text/tabwriter"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// A runner has its own in-memory CA, so that the demonstration writes no key file.
type runner struct {
	out io.Writer
	ca  *certs.CA
}

// Run runs the demonstration and prints its progress to out. If name is not empty, the
// recording is kept under that name.
func Run(ctx context.Context, out io.Writer, name string) error {
	ca, err := certs.New()
	if err != nil {
		return err
	}
	if name == "" {
		dir, err := os.MkdirTemp("", "reprise-demo")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		name = filepath.Join(dir, "demo")
	}
	d := runner{out, ca}

	fmt.Fprint(out, "1. A user signs in to a small HTTPS shop, orders a mug and pays. Reprise records it.\n\n")
	recording, err := d.recordPurchase(ctx, name)
	if err != nil {
		return err
	}
	fmt.Fprint(out, "\n2. From that one recording, it finds the values that will differ next time.\n\n")
	if err := d.printCorrelations(recording); err != nil {
		return err
	}

	fmt.Fprint(out, "\n3. The shop restarts on another port, with new secrets and ids. Reprise replays the recording.\n\n")
	shop := NewShop(Password, 700)
	if passed, err := d.replayRecording(ctx, recording, shop); err != nil {
		return err
	} else if !passed || shop.CountPaidOrders() != 1 {
		return errors.New("the replay did not create a paid order")
	}
	fmt.Fprintf(out, "The new shop has %d paid order.\n", shop.CountPaidOrders())

	fmt.Fprint(out, "\n4. The password is changed. The shop rejects the login with status 200, and the replay fails.\n\n")
	if passed, err := d.replayRecording(ctx, recording, NewShop("another", 1)); err != nil {
		return err
	} else if passed {
		return errors.New("the replay passed although the login was rejected")
	}
	fmt.Fprint(out, "\nTo record your own application:\n\n  reprise record NAME --browser https://your.app\n  reprise replay NAME\n")
	return nil
}

// serveShop starts a shop on loopback.
func (d runner) serveShop(shop *Shop) (origin string, server io.Closer, err error) {
	l, err := netio.Listen("", false)
	if err != nil {
		return "", nil, err
	}
	s := &http.Server{Handler: shop, TLSConfig: d.ca.ServerConfig("127.0.0.1"), ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = s.ServeTLS(l, "", "") }() // returns after Close
	return "https://" + l.Addr().String(), s, nil
}

func (d runner) recordPurchase(ctx context.Context, name string) (*session.Session, error) {
	origin, server, err := d.serveShop(NewShop(Password, 1))
	if err != nil {
		return nil, err
	}
	defer server.Close()
	r, err := recorder.Start(name, recorder.Options{Proxy: proxy.Options{CA: d.ca, Upstream: proxy.Upstream{Roots: d.ca.Pool()}}})
	if err != nil {
		return nil, err
	}
	transport := netio.NewProxyTransport(&url.URL{Scheme: "http", Host: r.Addr()}, d.ca.Pool(), netio.OnlyHTTP1)
	err = RunPurchase(ctx, transport, origin)
	transport.CloseIdleConnections()
	if err := errors.Join(err, r.Close()); err != nil {
		return nil, err
	}
	recording, err := storage.Load(name)
	if err != nil {
		return nil, err
	}
	for _, x := range recording.Exchanges {
		fmt.Fprintf(d.out, "  %d  %d  %s\n", x.ID, x.Response.Status, x.Name)
	}
	return recording, nil
}

func (d runner) printCorrelations(recording *session.Session) error {
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	for _, v := range correlator.Analyze(recording.Exchanges, builtin.Binder()).Values {
		if len(v.Uses) > 0 {
			fmt.Fprintf(table, "  %s\tstep %d to %d\t%s\n", v.Name, v.Source.Exchange, v.Uses[0].Exchange, v.Evidence)
		}
	}
	return table.Flush()
}

func (d runner) replayRecording(ctx context.Context, recording *session.Session, shop *Shop) (passed bool, err error) {
	origin, server, err := d.serveShop(shop)
	if err != nil {
		return false, err
	}
	defer server.Close()
	plan, err := replay.FromSession(recording, replay.Options{Targets: []string{origin}, Upstream: proxy.Upstream{Roots: d.ca.Pool()}})
	if err != nil {
		return false, err
	}
	summary, err := plan.Once(ctx, replay.Hooks{Step: func(r *replay.Result) { fmt.Fprintln(d.out, plan.Describe(r)) }})
	if err != nil {
		return false, err
	}
	fmt.Fprint(d.out, summary.Verdict())
	return summary.Passed, ctx.Err()
}
