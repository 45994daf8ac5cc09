package cmd_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	grpcgo "google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/internal/formats/grpc"
)

type grpcGreeter struct {
	testpb.UnimplementedTestServiceServer
}

func (grpcGreeter) UnaryCall(_ context.Context, r *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{Username: "hello " + string(r.GetPayload().GetBody())}, nil
}

func serveGRPC(t *testing.T, register func(*grpcgo.Server)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpcgo.NewServer()
	testpb.RegisterTestServiceServer(server, grpcGreeter{})
	register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

const grpcMethod = "/grpc.testing.TestService/UnaryCall"

func callGRPC(t *testing.T, address, body string) string {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+grpcMethod, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Grpc-Encoding": {"gzip"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	responseText, err := io.ReadAll(response.Body)
	if err != nil || response.Trailer.Get("Grpc-Status") != "0" {
		t.Fatalf("the call failed: %v %v %v", err, response.Header, response.Trailer)
	}
	return string(responseText)
}

func TestGRPCServerAcceptsEditsMadeWithItsReflectedSchema(t *testing.T) {
	address := serveGRPC(t, func(s *grpcgo.Server) { reflection.RegisterV1(s) })
	run := func(input string, args ...string) string {
		var out, errs bytes.Buffer
		args = append(args, "--reflect", address, "--path", grpcMethod, "--content-type", "application/grpc", "--header", "grpc-encoding: gzip")
		if cmd.Run(t.Context(), args, strings.NewReader(input), &out, &errs) != 0 {
			t.Fatalf("%v: %s", args, &errs)
		}
		return out.String()
	}
	const plain = "\x00\x00\x00\x00\x09\x1a\x07\x12\x05alice"
	compressed := run(strings.Replace(run(plain, "decode"), "<message ", `<message compression="gzip" `, 1), "encode")
	if !strings.HasPrefix(compressed[5:], "\x1f\x8b") {
		t.Fatalf("%q is not compressed", compressed)
	}
	name := strings.Repeat("Zoë", 100)
	for _, recorded := range []string{plain, compressed} {
		edited := run(strings.Replace(run(recorded, "decode"), "<body>alice<", "<body>"+name+"<", 1), "encode")
		if responseText := run(callGRPC(t, address, edited), "decode", "--response"); !strings.Contains(responseText, "<username>hello "+name+"</username>") {
			t.Errorf("the server responded %s", responseText)
		}
	}
}

func TestReflectionV1AlphaAndUnsupported(t *testing.T) {
	older := serveGRPC(t, func(s *grpcgo.Server) {
		grpc_reflection_v1alpha.RegisterServerReflectionServer(s, reflection.NewServer(reflection.ServerOptions{Services: s}))
	})
	if files, err := grpc.Reflect(t.Context(), "http://"+older); err != nil || len(files) < 3 {
		t.Errorf("got %d files and the error %v", len(files), err)
	}
	if _, err := grpc.Reflect(t.Context(), serveGRPC(t, func(*grpcgo.Server) {})); err == nil || !strings.Contains(err.Error(), "--proto") {
		t.Errorf("got the error %v", err)
	}
}
