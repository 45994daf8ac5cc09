package ui

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
)

// formatRows returns the rows of a call once all are read: marks by their text, exchanges by their ID.
func (r testHarness) formatRows(in rowsCall) (string, rows) {
	r.Helper()
	out := mustCall[rows](r, "rows", in)
	for out.Progress < 1 {
		out = mustCall[rows](r, "rows", in)
	}
	var words []string
	for _, row := range out.Rows {
		switch {
		case row.Exchange == nil:
			words = append(words, "["+row.Step+row.Note+"]")
		case row.Resources > 0:
			words = append(words, fmt.Sprintf("%d+%d", row.Exchange.ID, row.Resources))
		default:
			words = append(words, strconv.Itoa(row.Exchange.ID))
		}
	}
	return strings.Join(words, " "), out
}

func TestRowsAreGroupedCollapsedAndFiltered(t *testing.T) {
	r := newTestHarness(t)
	r.generateSession("shop", 2000)
	for expected, in := range map[string]rowsCall{
		"[round 0] 1+6 8 9 11+6":    {},
		"[round 0] 1+6 2 3 4":       {Open: []int{1}},
		"[round 0] 1+6 8 9 10":      {Noise: true},
		"[round 0] 1+6 5 8 9":       {Find: 5},
		"98 99 [round 1] 101+6 108": {Offset: 29},
		"1998 1999":                 {Offset: 618},
		"99 199 299 399 499":        {Only: "failed"},
		"1909 1919 1929 1939 1949":  {Query: "STOCK/19 -7 8 -/198 -/1998"},
		"1234":                      {Query: "Number 1234.", Deep: true},
		"":                          {Query: "number 1234."},
	} {
		in.Session, in.Limit = "shop", 5
		if actual, out := r.formatRows(in); actual != expected || out.Count != 2000 || out.Noise != 200 {
			t.Errorf("%+v gives %q of %d with %d noise, expected %q", in, actual, out.Count, out.Noise, expected)
		}
	}
}

func TestRowsFollowARecording(t *testing.T) {
	r, release := newTestHarness(t), make(chan struct{})
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, q *http.Request) {
		if q.URL.Path == "/slow" {
			<-release
			w.WriteHeader(http.StatusTeapot)
		}
	})
	live := sessionRef{"live"}
	mustCall[noContent](r, "record/start", recordCall{sessionRef: live, Source: "manual"})
	if message := expectError(r, "remove", live); !strings.Contains(message, "being recorded") {
		t.Error(message)
	}
	client := nettest.NewClient(t, mustCall[overview](r, "overview", noContent{}).Recording.Addresses[0], r.options.CA)
	await := func(query, expected string) {
		t.Helper()
		nettest.WaitUntil(t, expected, func() bool {
			actual, _ := r.formatRows(rowsCall{sessionRef: live, Limit: 9, Query: query})
			return actual == expected
		})
	}
	go client.Get(origin + "/slow")
	await("open", "1")
	mustCall[noContent](r, "mark", markCall{live, "pay", false})
	client.Get("http://" + r.addr + "/main.js") // the workbench itself is not recorded
	client.Get(origin + "/quick")
	await("", "1 [pay] 2")
	if message := expectError(r, "scenario/set", setCall{newStepRef("live", 1), "request/header/a", "b"}); !strings.Contains(message, "stop the recording") {
		t.Error(message)
	}
	close(release)
	await("418", "1")
	mustCall[noContent](r, "record/stop", noContent{})
	if _, out := r.formatRows(rowsCall{sessionRef: live}); out.Live || out.Count != 2 {
		t.Errorf("after the end: %+v", out)
	}
}

func TestDamagedSessionIsReportedAndRecovered(t *testing.T) {
	r := newTestHarness(t)
	r.generateSession("cut", 2000)
	os.Truncate(r.getPath("cut.reprise"), int64(len(strings.TrimRight(r.readFile("cut.reprise"), "\x00"))*3/4))
	if message := expectError(r, "rows", sessionRef{"cut"}); !strings.Contains(message, "cut.reprise") {
		t.Error(message)
	}
	found := mustCall[recoveryResult](r, "recover", sessionRef{"cut"})
	if _, out := r.formatRows(rowsCall{sessionRef: found.sessionRef}); found.ExchangeCount == 0 || out.Count != found.ExchangeCount {
		t.Errorf("saved %+v, of which %d are listed", found, out.Count)
	}
}

func TestRecordingOfAnotherProcessIsLiveAndTakesMarks(t *testing.T) {
	r, other := newTestHarness(t), sessionRef{"other"}
	recording, err := recorder.Start(r.getPath("other"), recorder.Options{Proxy: proxy.Options{CA: r.options.CA}})
	if err != nil {
		t.Fatal(err)
	}
	defer recording.Close()
	mustCall[noContent](r, "mark", markCall{other, "look", true})
	nettest.NewClient(t, recording.Addr(), r.options.CA).Get(nettest.ServeHTTP(t, nil, http.NotFound))
	nettest.WaitUntil(t, "the note and the exchange", func() bool {
		actual, out := r.formatRows(rowsCall{sessionRef: other, Limit: 9})
		return actual == "[look] 1" && out.Live
	})
}

func TestDeviceSourceRequiresCredentialsAndReverseSourceNoProxy(t *testing.T) {
	r, origin := newTestHarness(t), nettest.ServeHTTP(t, nil, http.NotFound)
	start := func(in recordCall) string {
		mustCall[noContent](r, "record/start", in)
		return mustCall[overview](r, "overview", noContent{}).Recording.Addresses[0]
	}
	address := start(recordCall{sessionRef: sessionRef{"phone"}, Source: "device", Listen: "127.0.0.1:0", Credentials: "a:b"})
	if response, err := nettest.NewClient(t, address, r.options.CA).Get(origin); err != nil || response.StatusCode != http.StatusProxyAuthRequired {
		t.Errorf("without the password: %v, %v", response, err)
	}
	mustCall[noContent](r, "record/stop", noContent{})
	http.Get("http://" + start(recordCall{sessionRef: sessionRef{"api"}, Source: "reverse", URL: origin}) + "/a")
	mustCall[noContent](r, "record/stop", noContent{})
	if actual, _ := r.formatRows(rowsCall{sessionRef: sessionRef{"api"}, Limit: 9, Query: origin + "/a"}); actual != "1" {
		t.Errorf("the reverse proxy recorded %q", actual)
	}
}
