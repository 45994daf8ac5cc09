package storage

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/reprise/reprise/session"
)

var killCount = flag.Int("kills", 1, "how often to kill a recorder")

func TestUnusableFilesReportErrors(t *testing.T) {
	dir := t.TempDir()
	createFile := func(name, content string) string {
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}
	createDatabase := func(name string, change func(*bolt.Tx) error) string {
		db, err := bolt.Open(filepath.Join(dir, name), 0o600, nil)
		requireNoError(t, err)
		requireNoError(t, errors.Join(db.Update(change), db.Close()))
		return filepath.Join(dir, name)
	}
	requireNoError(t, Save(filepath.Join(dir, "new"), newSampleSession()))
	requireNoError(t, os.Mkdir(filepath.Join(dir, "directory.reprise"), 0o700))
	for name, expected := range map[string]string{
		filepath.Join(dir, "missing"):                                   `no session "missing"`,
		filepath.Join(dir, "directory"):                                 "is not a file",
		createFile("empty.reprise", ""):                                 "is empty",
		createFile("short.reprise", "hello"):                            "is not a Reprise session",
		createFile("long.reprise", string(makeRandomBytes(3, 50_000))):  "is not a Reprise session",
		createFile("a.har", "{}"):                                       "reprise import",
		createDatabase("other.db", func(*bolt.Tx) error { return nil }): "is not a Reprise session",
		createDatabase("new.reprise", func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(versionKey, []byte("3")) }): "format version 3",
	} {
		if _, err := Load(name); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", name, err, expected)
		}
	}
	if _, err := Create(filepath.Join(dir, "no", "such")); err == nil || !strings.Contains(err.Error(), "cannot create") {
		t.Errorf("in a missing directory: %v", err)
	}
}

func TestExistingNameIsRejected(t *testing.T) {
	name := newSessionPath(t)
	w, err := Create(name)
	requireNoError(t, err)
	w.Put(newExchange(1))
	if _, err := Create(name); !errors.Is(err, fs.ErrExist) || !strings.Contains(err.Error(), "is being recorded") {
		t.Errorf("while recording: %v", err)
	}
	requireNoError(t, w.Close())
	if err := Save(name, newSampleSession()); !errors.Is(err, fs.ErrExist) {
		t.Errorf("afterwards: %v", err)
	}
	if err := SendMark(name, session.Mark{}); !errors.Is(err, ErrNotRecording) {
		t.Errorf("a late mark: %v", err)
	}
	file, err := os.Stat(name + Ext)
	requireNoError(t, err)
	if info, _, err := Stat(name); err != nil || info.Count != 1 || runtime.GOOS != "windows" && file.Mode().Perm() != 0o600 {
		t.Errorf("%+v, %v, %v", info, file.Mode(), err)
	}
}

func TestAFullDiskKeepsWhatWasStored(t *testing.T) {
	name := newSessionPath(t)
	w, err := Create(name)
	requireNoError(t, err)
	w.Put(newExchange(1))
	requireNoError(t, w.Flush())
	w.committing.Lock()
	w.db.MaxSize = 1 << 20
	w.committing.Unlock()
	body := w.Body(2, session.Server)
	for i := 0; err == nil; i++ {
		_, err = body.Write(makeRandomBytes(byte(i), 1<<20))
	}
	<-w.Failed()
	w.Put(newExchange(3))
	if err := w.Close(); err == nil || !strings.Contains(err.Error(), "cannot write "+name) {
		t.Errorf("Close: %v", err)
	}
	s, err := readAll(name)
	requireNoError(t, err)
	if s.Finished || !reflect.DeepEqual(s.Exchanges, []*session.Exchange{newExchange(1)}) {
		t.Errorf("got %+v", s)
	}
}

// TestRecorderToKill is the child process of the next test. It prints the number of exchanges that
// it has stored, and never flushes.
func TestRecorderToKill(t *testing.T) {
	name := os.Getenv("RECORD_UNTIL_KILLED")
	if name == "" {
		return
	}
	w, err := Create(name)
	requireNoError(t, err)
	open := newExchange(1)
	open.Response.Body = session.Body{}
	w.Progress(open)
	w.Message(1, &newSampleSession().Exchanges[1].Messages[0])
	fmt.Fprint(w.Body(1, session.Server), "so far")
	for id := 2; id < 1e5; id++ {
		w.Put(newExchange(id))
		fmt.Println(id)
		time.Sleep(time.Millisecond)
	}
}

func TestKilledRecorderLosesOnlyUncommittedData(t *testing.T) {
	for range *killCount {
		name := newSessionPath(t)
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestRecorderToKill$")
		child.Env = append(os.Environ(), "RECORD_UNTIL_KILLED="+name)
		out, err := child.StdoutPipe()
		requireNoError(t, err)
		requireNoError(t, child.Start())
		// The line count is a clock that scales with machine speed: 1000 lines take more than a second.
		stored, last := 0, 1000+rand.IntN(300)
		for lines := bufio.NewScanner(out); stored < last && lines.Scan(); {
			stored, _ = strconv.Atoi(lines.Text())
		}
		requireNoError(t, child.Process.Kill())
		_ = child.Wait()
		if socket, err := getSocketPath(name + Ext); err == nil {
			_ = os.Remove(socket)
		}

		s, err := readAll(name)
		requireNoError(t, err)
		if s.Finished || s.Count <= stored-1000 || !reflect.DeepEqual(s.Exchanges[s.Count-1], newExchange(s.Count)) {
			t.Fatalf("%d of %d exchanges, finished %v", s.Count, stored, s.Finished)
		}
		if x := s.Exchanges[0]; x.Failure == nil || len(x.Messages) != 1 || string(x.Response.Body.Data) != "so far" || !x.Response.Body.Truncated {
			t.Fatalf("the open exchange: %+v, %+v", x, x.Response)
		}
	}
}

// makeSessionFile returns a session file that was written in several commits.
func makeSessionFile(t testing.TB, count int) []byte {
	name := newSessionPath(t)
	w, err := Create(name)
	requireNoError(t, err)
	for id := 1; id <= count; id++ {
		x := newExchange(id)
		x.Request.Body = session.Body{}
		if w.Put(x); id%(count/10) == 0 {
			requireNoError(t, w.Flush())
		}
	}
	requireNoError(t, w.Close())
	data, err := os.ReadFile(name + Ext)
	requireNoError(t, err)
	return data
}

// countRecovered checks that a corrupt file reads correctly or returns an error, and returns the
// number of intact exchanges after recovery.
func countRecovered(t *testing.T, data []byte, expected *session.Session) (intact int) {
	t.Helper()
	name := newSessionPath(t)
	requireNoError(t, os.WriteFile(name+Ext, data, 0o600))
	actual, err := readAll(name)
	if err == nil {
		if !reflect.DeepEqual(actual, expected) {
			t.Fatal("corruption changed the session without an error")
		}
		return len(actual.Exchanges)
	}
	if !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
	if _, err := Recover(name, name+"2"); err != nil {
		return 0
	}
	actual, err = readAll(name + "2")
	requireNoError(t, err)
	for _, x := range actual.Exchanges {
		if body := x.Response.Body; bytes.Equal(body.Data, expected.Exchange(x.ID).Response.Body.Data) {
			intact++
		} else if !body.Truncated || x.Notes == nil {
			t.Fatalf("exchange %d changed without a note", x.ID)
		}
	}
	return intact
}

func TestCorruptionIsDetectedAndRecovered(t *testing.T) {
	const count = 200
	data := makeSessionFile(t, count)
	name := newSessionPath(t)
	requireNoError(t, os.WriteFile(name+Ext, data, 0o600))
	expected, err := readAll(name)
	requireNoError(t, err)

	random, page := rand.New(rand.NewPCG(1, 2)), os.Getpagesize()
	for i := range 120 {
		at := random.IntN(len(data))
		if i%2 == 0 {
			at = at/page*page + random.IntN(96) // bbolt's own structure
		}
		flipped := slices.Clone(data)
		flipped[at] ^= 1 << random.IntN(8)
		if intact := countRecovered(t, flipped, expected); intact < count-1 {
			t.Fatalf("a bit of byte %d cost %d exchanges", at, count-intact)
		}
	}
	for tenths := 1; tenths < 10; tenths++ {
		if intact := countRecovered(t, data[:len(data)*tenths/10], expected); tenths >= 7 && intact < count/3 {
			t.Errorf("%d tenths of the file returned %d exchanges", tenths, intact)
		}
	}
	if intact := countRecovered(t, append(make([]byte, 2*page), data[2*page:]...), expected); intact != count {
		t.Errorf("without its first pages: %d exchanges", intact)
	}
}

func FuzzFile(f *testing.F) {
	data := makeSessionFile(f, 20)
	f.Add(uint(16), []byte{0xff})
	f.Add(uint(3*4096+10), []byte("\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, at uint, garbage []byte) {
		changed, name := slices.Clone(data), newSessionPath(t)
		copy(changed[at%uint(len(data)):], garbage)
		requireNoError(t, os.WriteFile(name+Ext, changed, 0o600))
		if s, err := readAll(name); err == nil && s.Count != 20 {
			t.Errorf("%d exchanges, and no error", s.Count)
		}
	})
}

func FuzzRecords(f *testing.F) {
	var e encoder
	e.writeExchange(newExchange(1), false, bodyLocation{}, bodyLocation{data: []ref{{1, 2}}})
	f.Add([]byte(e))
	f.Fuzz(func(t *testing.T, payload []byte) {
		for kind := range contentFrame {
			new(index).add(0, kind, payload)
		}
		d := decoder{rest: string(payload)}
		if h := d.readExchange(); !d.failed {
			var again encoder
			again.writeExchange(h.Exchange, h.isOpen, h.request, h.response)
			if decoded := (&decoder{rest: string(again)}).readExchange(); !reflect.DeepEqual(decoded, h) {
				t.Errorf("%+v became %+v", h, decoded)
			}
		}
	})
}
