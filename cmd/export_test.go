package cmd_test

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/traffic"
)

func TestRedactedSessionReplaysTheRecordedBytesAndMocks(t *testing.T) {
	useEmptyDirectory(t)
	const key, jsonHeader = "Lc7Vk4Rx9Bm1Jd6Fy3Gs0PaHq5Zt8Wn2", "\nContent-Type: application/json\n\n"
	expected := []string{`/login {"user":"maria","clave":"gira\"sol","pin":2024}`, "/hooks/" + key + "?city=Oslo {}"}
	var mu sync.Mutex
	var actual []string
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		actual = append(actual, r.RequestURI+" "+string(body))
	})
	s := traffic.Session(
		traffic.HTTP("POST /login"+jsonHeader+`{"user":"maria","clave":"gira\"sol","pin":2024}`, "200"),
		traffic.HTTP("POST /hooks/"+key+"?city=Oslo"+jsonHeader+"{}", "200"))
	for _, x := range s.Exchanges {
		x.Origin = origin
	}
	saveSession(t, "bank", s)
	expectRun(t, 0, "export bank --text shared.reprise.txt", "REPRISE_SECRET_PATH_TOKEN, REPRISE_SECRET_CLAVE", "maria", "Oslo")
	t.Setenv("REPRISE_SECRET_PIN", "2024")
	t.Setenv("REPRISE_SECRET_CLAVE", `gira"sol`)
	t.Setenv("REPRISE_SECRET_PATH_TOKEN", key)
	expectRun(t, 0, "replay shared --think 0")
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(actual, expected) {
		t.Errorf("the server received %q, expected %q", actual, expected)
	}
	address, _ := startCommand(t, "mock shared.reprise.txt --listen 0")
	expectRun(t, 0, "replay bank --think 0 --target http://"+address)
}
