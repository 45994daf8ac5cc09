package storage

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise/session"
)

var epoch = time.Unix(1_800_000_000, 123)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func makeRandomBytes(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func newDecodedBody(data, xml string) session.Body {
	b := session.NewBody([]byte(data))
	b.Codec, b.XML = "json", []byte(xml)
	return b
}

func newExchange(id int) *session.Exchange {
	return &session.Exchange{
		ID: id, Kind: session.HTTP, Name: "POST /orders/{id}", Conn: 2, Origin: "https://shop.test",
		Start: epoch.Add(time.Duration(id) * time.Second), Timing: session.Timing{Sent: 1, FirstByte: 2, End: 3},
		Request: session.Request{
			Method: "POST", Target: fmt.Sprintf("/orders/%d?a=%%2F", id), Proto: "HTTP/1.1",
			Header: session.Header{{Name: "Host", Value: "shop.test"}, {Name: "X-JNLP", Value: "\xff"}},
			Body:   newDecodedBody(`{"n":1}`, `<body codec="json"><n type="number">1</n></body>`),
		},
		Response: &session.Response{
			Proto: "HTTP/1.1", Status: 201, Reason: "Created",
			Header:  session.Header{{Name: "Set-Cookie", Value: "a=1"}, {Name: "Set-Cookie", Value: "b=2"}},
			Body:    newDecodedBody(fmt.Sprintf(`{"id":"%d"}`, id), fmt.Sprintf(`<body codec="json"><id>%d</id></body>`, id)),
			Trailer: session.Header{{Name: "grpc-status", Value: "0"}},
		},
	}
}

// newSampleSession uses every field of format version 1. The fixtures in testdata contain it, so
// it must not change.
func newSampleSession() *session.Session {
	socket := newExchange(2)
	socket.Kind, socket.Notes = session.WebSocket, []string{"one", "two"}
	socket.Messages = []session.Message{
		{Seq: 1, From: session.Client, Type: session.Text, At: epoch, Name: "join", Body: newDecodedBody(`"hi"`, `<body>hi</body>`)},
		{Seq: 2, From: session.Server, Type: session.Close, At: epoch.Add(time.Minute)},
	}
	truncated := newExchange(3)
	truncated.Response.Body = session.Body{Size: 300, Data: makeRandomBytes(1, 300), Truncated: true}
	failed := &session.Exchange{
		ID: 5, Kind: session.TCP, Origin: "tcp://db.test:5432", Framing: "length:4", Start: epoch,
		Failure: &session.Failure{By: session.Server, Cause: "refused"},
	}
	return &session.Session{
		Info: session.Info{
			ID: "0194b8a0-0000-7000-8000-000000000001", Name: "sample", Started: epoch, Ended: epoch.Add(time.Hour),
			Count: 4, Finished: true, Notes: []string{"imported"},
		},
		Exchanges: []*session.Exchange{newExchange(1), socket, truncated, failed},
		Marks:     []session.Mark{{At: epoch, Kind: session.StepMark, Text: "log in"}, {At: epoch.Add(1), Kind: session.NoteMark, Text: "slow"}},
	}
}

func newSessionPath(t testing.TB) string { return filepath.Join(t.TempDir(), "sample") }

func readAll(name string) (*session.Session, error) {
	r, err := Open(name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.Session(XML)
}

func readContent(t testing.TB, b *session.Body) []byte {
	t.Helper()
	r, err := b.Open()
	requireNoError(t, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	requireNoError(t, err)
	return data
}

func TestSavedSessionReadsBackTheSame(t *testing.T) {
	name := newSessionPath(t)
	requireNoError(t, Save(name, newSampleSession()))
	actual, err := readAll(name + Ext)
	requireNoError(t, err)
	if !reflect.DeepEqual(actual, newSampleSession()) {
		t.Errorf("got %+v", actual)
	}
}

func TestReaderFollowsARecordingToItsEnd(t *testing.T) {
	name := newSessionPath(t)
	w, err := Create(name)
	requireNoError(t, err)
	defer w.Close()
	download := newExchange(1)
	download.Response.Body = session.Body{}
	w.Progress(download)
	data := makeRandomBytes(2, 3*chunkSize+17)
	body := w.Body(1, session.Server)
	_, err = body.Write(data[:chunkSize+5])
	requireNoError(t, err)
	requireNoError(t, SendMark(name, session.Mark{Kind: session.StepMark, Text: "pay"}))

	r, err := Open(name)
	requireNoError(t, err)
	defer r.Close()
	x, err := r.Exchange(1)
	requireNoError(t, err)
	if !r.Live() || x.Failure != nil || !bytes.Equal(x.Response.Body.Data, data[:chunkSize+5]) || r.Marks()[0].Text != "pay" {
		t.Fatalf("while recording: live %v, %d bytes, failure %v", r.Live(), x.Response.Body.Size, x.Failure)
	}

	_, err = body.Write(data[chunkSize+5:])
	requireNoError(t, err)
	requireNoError(t, body.Close())
	download.Response.Body.Size = int64(len(data))
	w.Put(newExchange(2))
	w.Put(download)
	requireNoError(t, w.Close())

	changed, err := r.Refresh()
	requireNoError(t, err)
	page, err := r.Page(0, 10)
	requireNoError(t, err)
	if info := r.Info(); !changed || r.Live() || !info.Finished || info.Count != 2 || page[1].ID != 2 {
		t.Errorf("afterwards: changed %v, live %v, %+v", changed, r.Live(), info)
	}
	if b := &page[0].Response.Body; b.Data != nil || b.Truncated || !bytes.Equal(readContent(t, b), data) {
		t.Error("the streamed body differs")
	}
}

// The first release wrote this file. It must never be regenerated.
func TestFormatVersion1Opens(t *testing.T) {
	actual, err := readAll("testdata/version1.reprise")
	requireNoError(t, err)
	expected := newSampleSession()
	if expected.Name = "version1"; !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v", actual)
	}
}

func TestIdenticalBodiesAreDeduplicated(t *testing.T) {
	name, large := newSessionPath(t), makeRandomBytes(4, 2*chunkSize+100)
	w, err := Create(name)
	requireNoError(t, err)
	var all sync.WaitGroup
	for id := 1; id <= 50; id++ {
		all.Go(func() {
			x := newExchange(id)
			w.Progress(x)
			x.Response.Body = session.NewBody(large)
			w.Put(x)
		})
	}
	all.Wait()
	requireNoError(t, w.Close())
	file, err := os.Stat(name + Ext)
	requireNoError(t, err)
	s, err := Load(name)
	requireNoError(t, err)
	first, last := s.Exchanges[0].Response.Body.Data, s.Exchanges[49].Response.Body.Data
	if file.Size() > 4*int64(len(large)) || s.Count != 50 || !bytes.Equal(last, large) || &first[0] != &last[0] {
		t.Errorf("%d exchanges in %d bytes", s.Count, file.Size())
	}
}

func TestLargeBodyIsStreamedAndCopied(t *testing.T) {
	name, part := newSessionPath(t), makeRandomBytes(5, 1<<20)
	w, err := Create(name)
	requireNoError(t, err)
	x, body, expected := newExchange(1), w.Body(1, session.Client), crc32.NewIEEE()
	for x.Request.Body = (session.Body{}); x.Request.Body.Size <= MaxLoaded; x.Request.Body.Size += int64(len(part)) {
		_, err := io.MultiWriter(body, expected).Write(part)
		requireNoError(t, err)
	}
	requireNoError(t, body.Close())
	w.Put(x)
	requireNoError(t, w.Close())

	s, err := Load(name)
	requireNoError(t, err)
	requireNoError(t, Save(name+"2", s))
	s, err = Load(name + "2")
	requireNoError(t, err)
	if b := &s.Exchanges[0].Request.Body; b.Data != nil || b.Truncated || crc32.ChecksumIEEE(readContent(t, b)) != expected.Sum32() {
		t.Errorf("%d bytes, %d in memory", b.Size, len(b.Data))
	}
}

func TestLiveSessionWithALongPath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	requireNoError(t, os.Mkdir(dir, 0o700))
	w, err := Create(filepath.Join(dir, "run"))
	requireNoError(t, err)
	defer w.Close()
	w.Progress(newExchange(1))
	t.Chdir(dir)
	if info, live, err := Stat("run"); err != nil || !live || info.Count != 1 || info.Finished {
		t.Errorf("%+v, %v, %v", info, live, err)
	}
}

// BenchmarkPut stores distinct exchanges of 1 KB of JSON and 3 KB of XML.
func BenchmarkPut(b *testing.B) {
	w, err := Create(newSessionPath(b))
	requireNoError(b, err)
	x := newExchange(0)
	x.Request.Body, x.Response.Body = session.Body{}, session.NewBody(makeRandomBytes(1, 1<<10))
	x.Response.Body.XML = makeRandomBytes(2, 3<<10)
	for b.Loop() {
		x.ID++
		le.PutUint64(x.Response.Body.Data, uint64(x.ID))
		le.PutUint64(x.Response.Body.XML, uint64(x.ID))
		w.Put(x)
	}
	requireNoError(b, w.Close())
}
