package mocktest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/storage"
)

// RecordVariable is the environment variable that makes [NewTransport] record, if it is "1".
const RecordVariable = "REPRISE_RECORD"

// NewTransport returns an [http.RoundTripper] that replays the recording name, such as
// "testdata/checkout". It calls no real server, and an unmatched request fails the test.
//
// If [RecordVariable] is set, it sends the requests to the real servers instead. When the test
// ends without a failure, the traffic replaces the recording, with its secrets redacted.
func NewTransport(t testing.TB, name string) http.RoundTripper {
	t.Helper()
	return NewTransportWithOptions(t, mock.Options{Source: name})
}

// NewTransportWithOptions is [NewTransport] for the recording o.Source. Recording uses o.Binder
// and o.Upstream.
func NewTransportWithOptions(t testing.TB, o mock.Options) http.RoundTripper {
	t.Helper()
	if os.Getenv(RecordVariable) == "1" {
		return newRecordingTransport(t, o)
	}
	if _, err := os.Stat(storage.Path(o.Source)); errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("mock: recording %s not found; run the test with %s=1 to create it", storage.Path(o.Source), RecordVariable)
	}
	s := Start(t, o)
	t.Cleanup(s.ExpectNoMisses)
	return s.Client().Transport
}

func newRecordingTransport(t testing.TB, o mock.Options) http.RoundTripper {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(o.Source), 0o750))
	requireNoError(t, atomicfile.Check(storage.Path(o.Source), atomicfile.Recording))
	if o.Binder == nil {
		o.Binder = builtin.Binder()
	}
	ca, err := certs.New()
	requireNoError(t, err)
	rawName, password := filepath.Join(t.TempDir(), "raw"), rand.Text()
	r, err := recorder.Start(rawName, recorder.Options{Binder: o.Binder, Proxy: proxy.Options{CA: ca, Upstream: o.Upstream, Credentials: "test:" + password}})
	requireNoError(t, err)
	transport := netio.NewProxyTransport(&url.URL{Scheme: "http", Host: r.Addr(), User: url.UserPassword("test", password)}, ca.Pool(), netio.NegotiatedHTTP)
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		err := r.Close()
		if err == nil && !t.Failed() {
			err = saveRedacted(rawName, o)
		}
		if err != nil {
			t.Errorf("mock: recording %s: %v", o.Source, err)
		}
	})
	return transport
}

// saveRedacted copies the recording rawName to o.Source, without its secrets.
func saveRedacted(rawName string, o mock.Options) error {
	recording, err := storage.Load(rawName)
	if err != nil {
		return err
	}
	result := redact.Session(recording, o.Binder, redact.Options{})
	if len(result.Exclusions) > 0 {
		return fmt.Errorf("%d bodies cannot be searched for secrets; use reprise record for this traffic", len(result.Exclusions))
	}
	redactedName := filepath.Join(filepath.Dir(rawName), "redacted")
	if err := storage.Save(redactedName, recording); err != nil {
		return err
	}
	content, err := os.ReadFile(storage.Path(redactedName))
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(storage.Path(o.Source), atomicfile.Recording, content)
}
