package mocktest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/mock/mocktest"
	"github.com/reprise/reprise/storage"
)

// errorCollector records errors instead of failing the test.
type errorCollector struct {
	testing.TB
	errors []string
}

func (c *errorCollector) Errorf(format string, args ...any) {
	c.errors = append(c.errors, fmt.Sprintf(format, args...))
}

func TestTransportRecordsAndReplays(t *testing.T) {
	var requestCount atomic.Int32
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.FormValue("user"), requestCount.Add(1))
	})
	name := filepath.Join(t.TempDir(), "testdata", "login")
	logIn := func(t testing.TB, client *http.Client, user string) string {
		response, err := client.PostForm(origin+"/login", url.Values{"user": {user}, "password": {"Tulip-4711"}})
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	for _, mode := range []string{"1", ""} {
		t.Run("record="+mode, func(t *testing.T) {
			t.Setenv(mocktest.RecordVariable, mode)
			client := &http.Client{Transport: mocktest.NewTransport(t, name)}
			if actual := logIn(t, client, "ann") + logIn(t, client, "bob"); actual != "ann1bob2" {
				t.Errorf("got %q", actual)
			}
		})
	}
	recording, err := storage.Load(name)
	if err != nil || requestCount.Load() != 2 || strings.Contains(string(recording.Exchanges[0].Request.Body.Data), "Tulip") {
		t.Errorf("%d real requests, error %v, or an unredacted password", requestCount.Load(), err)
	}

	collector := new(errorCollector)
	t.Run("miss", func(t *testing.T) {
		collector.TB = t
		logIn(t, &http.Client{Transport: mocktest.NewTransport(collector, name)}, "eve")
	})
	if len(collector.errors) != 1 || !strings.Contains(collector.errors[0], "body/user") {
		t.Errorf("an unmatched request reported %q", collector.errors)
	}
}
