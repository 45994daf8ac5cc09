package replay

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/session"
)

// appendUnaryCall adds a gRPC call whose reply equals its request.
func (f *fixture) appendUnaryCall(path, message string) {
	x := f.appendExchange("POST "+path+"\ncontent-type: application/grpc\nte: trailers", "200\ncontent-type: application/grpc")
	x.Kind, x.Request.Proto, x.Response.Trailer = session.GRPC, "HTTP/2.0", session.Header{{Name: "grpc-status", Value: "0"}}
	x.Messages = []session.Message{
		{Seq: 1, At: x.Start, From: session.Client, Type: session.Binary, Body: session.NewBody([]byte(message))},
		{Seq: 2, At: x.Start, From: session.Client, Type: session.Close},
		{Seq: 3, At: x.End(), From: session.Server, Type: session.Binary, Body: session.NewBody([]byte(message))},
	}
}

// A Before hook makes every stream use its own goroutine.
func TestUnaryCallHasTheSameOutcomeOnEitherGoroutine(t *testing.T) {
	const message, callCount, secondReplyStep = "\x00\x00\x00\x00\x06\x0a\x04lamp", 3, 7
	setStatus := func(w http.ResponseWriter, status string) { w.Header().Set(http.TrailerPrefix+"Grpc-Status", status) }
	writeSlowly := func(w http.ResponseWriter, data string) {
		io.WriteString(w, data)
		w.(http.Flusher).Flush()
		time.Sleep(10 * time.Millisecond)
	}
	for name, c := range map[string]struct {
		passes  bool
		respond func(http.ResponseWriter)
	}{
		"prompt":       {true, func(w http.ResponseWriter) { io.WriteString(w, message); setStatus(w, "0") }},
		"late trailer": {true, func(w http.ResponseWriter) { writeSlowly(w, message); setStatus(w, "0") }},
		"split message": {true, func(w http.ResponseWriter) {
			writeSlowly(w, message[:3])
			writeSlowly(w, message[3:])
			setStatus(w, "0")
		}},
		"many messages":   {true, func(w http.ResponseWriter) { io.WriteString(w, strings.Repeat(message, 9)); setStatus(w, "0") }},
		"only a status":   {false, func(w http.ResponseWriter) { w.Header().Set("Grpc-Status", "7") }},
		"error status":    {false, func(w http.ResponseWriter) { io.WriteString(w, message); setStatus(w, "13") }},
		"no status":       {false, func(w http.ResponseWriter) { io.WriteString(w, message) }},
		"no message":      {false, func(w http.ResponseWriter) { writeSlowly(w, ""); setStatus(w, "0") }},
		"HTTP error":      {false, func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) }},
		"reset":           {false, func(http.ResponseWriter) { panic(http.ErrAbortHandler) }},
		"reset in a body": {false, func(w http.ResponseWriter) { writeSlowly(w, message[:7]); panic(http.ErrAbortHandler) }},
	} {
		var f fixture
		for i := range callCount {
			f.appendUnaryCall(fmt.Sprint("/Shop/Get", i), message)
		}
		var requestCount atomic.Int32
		plan := f.compilePlan(t, newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
			requestCount.Add(1)
			io.Copy(io.Discard, r.Body)
			if w.Header().Set("Content-Type", "application/grpc"); r.URL.Path == "/Shop/Get1" {
				c.respond(w)
			} else {
				io.WriteString(w, message)
				setStatus(w, "0")
			}
		})))
		run := func(hooks Hooks) (results []string) {
			hooks.Step = func(r *Result) {
				// A failed status may end the iteration before or after the step that receives the reply.
				if c.passes || r.Step != secondReplyStep || r.Outcome != Passed {
					results = append(results, fmt.Sprint(r.Step, r.Outcome, r.Status))
				}
			}
			iteration := newUser(t, plan, hooks).Iterate(t.Context())
			if (iteration.Failure == nil) != c.passes {
				t.Errorf("%s: the failure is %v", name, iteration.Failure)
			} else if !c.passes {
				results = append(results, string(iteration.Failure.Code))
			}
			slices.Sort(results)
			return append(results, fmt.Sprint(requestCount.Swap(0), " requests"))
		}
		if actual, expected := run(Hooks{}), run(Hooks{Before: func(context.Context, int) {}}); !slices.Equal(actual, expected) {
			t.Errorf("%s: the results are %q, expected %q", name, actual, expected)
		}
	}
}

func TestUnaryCallTimesOutAndCanBeInterrupted(t *testing.T) {
	const message = "\x00\x00\x00\x00\x06\x0a\x04lamp"
	var f fixture
	f.appendUnaryCall("/Shop/Get", message)
	f.appendUnaryCall("/Shop/Hang", message)
	arrived := make(chan struct{}, 2)
	options := newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/Shop/Hang" {
			arrived <- struct{}{}
			<-r.Context().Done()
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		io.Copy(w, r.Body)
	}))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-arrived
		cancel()
	}()
	if iteration := newUser(t, f.compilePlan(t, options), Hooks{}).Iterate(ctx); iteration.Outcome != Interrupted {
		t.Errorf("the outcome is %v with %v, expected an interruption", iteration.Outcome, iteration.Failure)
	}
	options.Timeout = 300 * time.Millisecond
	expectFailure(t, f.compilePlan(t, options))
}

func TestOneBrokenResponseInABurstFailsItsStep(t *testing.T) {
	const stepCount = 12
	var f fixture
	f.addExchange(0, 5, "GET /start", "200\n\nready").Request.Proto = "HTTP/2.0"
	for i := 1; i < stepCount; i++ {
		f.addExchange(10, 100, fmt.Sprint("GET /items/", i), "200\n\n"+`{"title":"lamp"}`).Request.Proto = "HTTP/2.0"
	}
	var brokenStep atomic.Int32
	user := newUser(t, f.compilePlan(t, newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch step := brokenStep.Load(); {
		case r.URL.Path == "/start":
			io.WriteString(w, "ready")
		case r.URL.Path != fmt.Sprint("/items/", step):
			writeBody(w, `{"title":"lamp"}`)
		case step%2 == 0:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			panic(http.ErrAbortHandler)
		}
	}))), Hooks{})
	random := rand.New(rand.NewPCG(7, 8))
	for range 100 {
		step := random.IntN(2) * random.IntN(stepCount) // 0 for none
		brokenStep.Store(int32(step))
		failure := user.Iterate(t.Context()).Failure
		if (failure == nil) != (step == 0) || failure != nil && failure.Step != step {
			t.Fatalf("with a broken response to step %d, the failure is %+v", step, failure)
		}
	}
}

// Replies are large enough for their trees to be pooled among the users.
func TestConcurrentUsersReadOnlyTheirOwnReplies(t *testing.T) {
	const tokenLength, stepCount = 26, 4
	frame := func(message string) string {
		return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))) + message
	}
	formatRequest := func(token string) string { return frame("\x0a\x1a" + token) }
	formatReply := func(token string) string {
		return frame("\x0a\x1a" + token + strings.Repeat("\x12\x06\x0a\x04lamp", 90))
	}
	var f fixture
	for i, token := 0, strings.Repeat("a", tokenLength); i < stepCount; i++ {
		f.appendUnaryCall("/Chain/Next", formatRequest(token))
		token = cryptorand.Text()
		f.Exchanges[i].Messages[2].Body = session.NewBody([]byte(formatReply(token)))
	}
	var tokens sync.Map // the latest, by connection
	options := newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		token := cryptorand.Text()
		expected, _ := tokens.Swap(r.RemoteAddr, token)
		if string(request) != formatRequest(strings.Repeat("a", tokenLength)) && string(request) != formatRequest(fmt.Sprint(expected)) {
			t.Errorf("the request is %q, expected the token %v", request, expected)
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		io.WriteString(w, formatReply(token))
	}))
	options.Load = true
	plan := f.compilePlan(t, options)
	var users sync.WaitGroup
	for range 8 {
		user := newUser(t, plan, Hooks{})
		users.Go(func() {
			for range 20 {
				if failure := user.Iterate(t.Context()).Failure; failure != nil {
					t.Error(failure)
				}
			}
		})
	}
	users.Wait()
}
