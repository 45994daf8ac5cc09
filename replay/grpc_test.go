package replay

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
)

// A tokenService issues a token, and requires it in the metadata and in the messages of a stream.
type tokenService struct {
	pb.UnimplementedTestServiceServer
	token        string
	isClosed     bool
	messageCount atomic.Int32
}

func (b *tokenService) UnaryCall(context.Context, *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Username: "tester", OauthScope: b.token}, nil
}

func (b *tokenService) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	if actual := metadata.ValueFromIncomingContext(stream.Context(), "authorization"); len(actual) != 1 || actual[0] != "Bearer "+b.token {
		return status.Error(codes.Unauthenticated, "invalid token")
	}
	for {
		in, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF) && b.isClosed:
			return status.Error(codes.FailedPrecondition, "the service is closed")
		case errors.Is(err, io.EOF):
			return nil
		case string(in.GetPayload().GetBody()) != b.token:
			return status.Error(codes.PermissionDenied, "wrong token")
		}
		b.messageCount.Add(1)
		stream.Send(&pb.StreamingOutputCallResponse{Payload: &pb.Payload{Body: []byte("thank you")}})
	}
}

func (b *tokenService) serve(t *testing.T) string {
	server, listener := grpc.NewServer(), nettest.Listen(t)
	pb.RegisterTestServiceServer(server, b)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

func TestGRPCSessionWithAToken(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	name := filepath.Join(t.TempDir(), "bank")
	rec, err := recorder.Start(name, recorder.Options{Proxy: proxy.Options{CA: nettest.NewCA(t), Reverse: (&tokenService{token: recordedToken}).serve(t)}})
	must(err)
	conn, err := grpc.NewClient(rec.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(err)
	client := pb.NewTestServiceClient(conn)
	login, err := client.UnaryCall(t.Context(), &pb.SimpleRequest{FillUsername: true})
	must(err)
	stream, err := client.FullDuplexCall(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+login.OauthScope))
	must(err)
	for range 2 {
		must(stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte(login.OauthScope)}}))
		_, err = stream.Recv()
		must(err)
	}
	must(stream.CloseSend())
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	must(errors.Join(conn.Close(), rec.Close()))

	// The live token is longer, so every enclosing length prefix must change.
	live := &tokenService{token: "Live0Pa7Tt3Vb9Km2AndMore55"}
	p, err := Open(name, newOptions(live.serve(t)))
	must(err)
	if expectPass(t, p); live.messageCount.Load() != 2 {
		t.Fatalf("%d messages", live.messageCount.Load())
	}
	p, err = Open(name, newOptions((&tokenService{token: live.token, isClosed: true}).serve(t)))
	must(err)
	expectFailure(t, p, "gRPC status", "the service is closed")
}
