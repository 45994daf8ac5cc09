package replay

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// http2StepCount is the number of requests in an iteration of these benchmarks.
const http2StepCount = 10

func runIterations(b *testing.B, f *fixture, origin string) {
	options := newOptions(origin)
	options.Load = true
	user := newUser(b, f.compilePlan(b, options), Hooks{})
	b.ReportAllocs()
	for b.Loop() {
		if iteration := user.Iterate(b.Context()); iteration.Failure != nil {
			b.Fatal(iteration.Failure)
		}
	}
}

func BenchmarkUnaryGRPC(b *testing.B) {
	items := strings.Repeat("\x12\x2e\x0a\x2aA desk lamp, in a plain box made of carton\x10\x01", 20)
	message := string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(items)))) + items
	var f fixture
	for range http2StepCount {
		f.appendUnaryCall("/Shop/Get", message)
	}
	runIterations(b, &f, startServer(b, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		io.Copy(w, r.Body)
	}))
}

func BenchmarkOverlappingHTTP2(b *testing.B) {
	body := `{"title":"` + strings.Repeat("lamp ", 200) + `"}`
	var f fixture
	for i := range http2StepCount {
		f.addExchange(0, 100, fmt.Sprint("GET /items/", i), "200\n\n"+body).Request.Proto = "HTTP/2.0"
	}
	runIterations(b, &f, startServer(b, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, body)
	}))
}
