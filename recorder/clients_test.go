package recorder_test

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
)

func TestCurl(t *testing.T) {
	curl := testenv.RequireProgram(t, "curl")
	hints := make(chan string, 10)
	var o recorder.Options
	o.Proxy.Hint = func(hint string) { hints <- hint }
	r := newHarness(t, o)
	origin, trust := r.serveHTTP(echoRequest), filepath.Join(t.TempDir(), "ca.pem")
	run := func(flags ...string) (string, error) {
		flags = append(flags, "--silent", "--show-error", "--noproxy", "", "--proxy", r.Addr(), "--cacert", trust,
			"--header", "Content-Type: application/json", "--data", `{"a":1}`, "--write-out", " %{http_version}", origin)
		out, err := exec.Command(curl, flags...).CombinedOutput()
		return string(out), err
	}
	os.WriteFile(trust, r.ca.PEM(), 0o600)
	for flag, version := range map[string]string{"--http1.1": "1.1", "--http2": "2"} {
		if out, err := run(flag); out != `{"a":1} `+version {
			t.Errorf("%s: %s, %v", flag, out, err)
		}
	}
	os.WriteFile(trust, r.originCA.PEM(), 0o600)
	if _, err := run(); err == nil {
		t.Error("curl accepted the proxy without its CA")
	}
	nettest.WaitUntil(t, "a hint about trust", func() bool { return len(hints) > 0 })
	if stored := r.finish(2); stored[0].Request.Proto == stored[1].Request.Proto || stored[1].Response.Body.Codec != "json" {
		t.Errorf("stored %+v", stored[1])
	}
}

func TestGRPC(t *testing.T) {
	for _, secure := range []bool{true, false} {
		r := newHarness(t, recorder.Options{})
		serverSide, clientSide := insecure.NewCredentials(), insecure.NewCredentials()
		if secure {
			serverSide, clientSide = credentials.NewTLS(nettest.NewTLSConfig(r.originCA, "h2")), credentials.NewTLS(&tls.Config{RootCAs: r.ca.Pool()})
		}
		listener, server, service := nettest.Listen(t), grpc.NewServer(grpc.Creds(serverSide)), health.NewServer()
		service.SetServingStatus("shop", healthpb.HealthCheckResponse_SERVING)
		healthpb.RegisterHealthServer(server, service)
		go server.Serve(listener)
		t.Cleanup(server.Stop)
		conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(clientSide),
			grpc.WithContextDialer(func(_ context.Context, address string) (net.Conn, error) {
				return nettest.OpenTunnel(t, r.Addr(), address), nil
			}))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		client, shop := healthpb.NewHealthClient(conn), &healthpb.HealthCheckRequest{Service: "shop"}

		if reply, err := client.Check(t.Context(), shop); reply.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			t.Fatal(reply, err)
		}
		if _, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{Service: "none"}); status.Code(err) != codes.NotFound {
			t.Errorf("a trailers-only response: %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		watch, _ := client.Watch(ctx, shop)
		watch.Recv()
		service.Shutdown()
		if reply, err := watch.Recv(); reply.GetStatus() != healthpb.HealthCheckResponse_NOT_SERVING {
			t.Error(reply, err)
		}
		cancel()

		stored := r.finish(3)
		const request, serving = "> binary \x00\x00\x00\x00\x06\n\x04shop", "< binary \x00\x00\x00\x00\x02\x08\x01"
		expectMessages(t, formatMessages(stored[0], session.Client), request, "> close ")
		expectMessages(t, formatMessages(stored[0], session.Server), serving)
		expectMessages(t, formatMessages(stored[2], session.Server), serving, "< binary \x00\x00\x00\x00\x02\x08\x02")
		if x := stored[0]; x.Kind != session.GRPC || x.Response.Trailer.Get("grpc-status") != "0" || x.Failure != nil || !strings.Contains(string(x.Messages[0].Body.XML), "shop") {
			t.Errorf("stored %+v with %+v", x, x.Response)
		}
		if stored[1].Response.Header.Get("grpc-status") != "5" || stored[2].Failure.By != session.Client {
			t.Errorf("stored %+v and %+v", stored[1].Response, stored[2].Failure)
		}
	}
}
