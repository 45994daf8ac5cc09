package mock_test

import (
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/mocktest"
)

// startRedis runs a server without automatic snapshots, and returns a function that kills it.
func startRedis(t *testing.T, address, directory string, flags ...string) (kill func()) {
	_, port, _ := net.SplitHostPort(address)
	server := exec.Command(testenv.RequireProgram(t, "redis-server"), append([]string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", directory}, flags...)...)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	kill = func() {
		server.Process.Kill()
		server.Wait()
	}
	t.Cleanup(kill)
	nettest.WaitUntil(t, "redis", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return kill
}

func TestInstancesShareThroughRedis(t *testing.T) {
	address := findFreeAddress(t)
	kill := startRedis(t, address, t.TempDir())
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "body.txt"), "from a file")
	a := mocktest.Start(t, mock.Options{Redis: "redis://" + address, Source: writeFile(t, filepath.Join(dir, "r.yaml"), stepRules+"\n- {request: {path: /file}, response: {file: body.txt}}")})
	b := mocktest.Start(t, mock.Options{Redis: address})
	waitForResponse := func(s *mocktest.Server, path, expected string) {
		t.Helper()
		nettest.WaitUntil(t, path+" to be "+expected, func() bool { return sendRequest(t, directClient, s.URL(), "GET "+path).String() == expected })
	}
	expectResponse(t, sendRequest(t, directClient, b.URL(), "GET /file"), "from a file")
	runConcurrentRequests(t, a.URL(), b.URL())
	b.Add(`{id: added, request: {path: /file}, response: {json: {id: 9007199254740993, text: "é\"\n😀"}}}`)
	const added = `{"id":9007199254740993,"text":"é\"\n😀"}`
	waitForResponse(a, "/file", added)
	if err := b.ResetState(); err != nil {
		t.Fatal(err)
	}
	expectResponse(t, sendRequest(t, directClient, a.URL(), "GET /pay"), "0.10")

	kill()
	expectResponse(t, sendRequest(t, directClient, a.URL(), "GET /file"), added)
	if down := sendRequest(t, directClient, a.URL(), "GET /pay"); down.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("while Redis is down: %s", down)
	}
	expectContains(t, sendRequest(t, directClient, b.URL(), "POST /__admin/rules", "response: {}"), "503")

	startRedis(t, address, t.TempDir())
	waitForResponse(a, "/pay", "0.10")
	waitForResponse(b, "/pay", "0.20")
	c := mocktest.Start(t, mock.Options{Redis: address})
	waitForResponse(c, "/file", added)
	nettest.WaitUntil(t, "the removal", func() bool { return a.Remove("added") == nil })
	waitForResponse(c, "/file", "from a file")
	waitForResponse(b, "/file", "from a file")
}

func findFreeAddress(t *testing.T) string {
	listener := nettest.Listen(t)
	defer listener.Close()
	return listener.Addr().String()
}

func TestRulesAreRestoredAfterRestartFromOlderSnapshot(t *testing.T) {
	address, directory := findFreeAddress(t), t.TempDir()
	kill := startRedis(t, address, directory)
	a := mocktest.Start(t, mock.Options{Redis: address})
	a.Add(`[{request: {path: /saved}}, {id: deleted, request: {path: /deleted}}]`)
	client := redis.NewClient(&redis.Options{Addr: address})
	defer client.Close()
	if err := client.Save(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	a.Add(`request: {path: /unsaved}`)
	if err := a.Remove("deleted"); err != nil {
		t.Fatal(err)
	}
	kill()
	startRedis(t, address, directory)
	// A new instance may extend the outdated log before the first one polls it.
	b := mocktest.Start(t, mock.Options{Redis: address})
	for range 3 {
		b.Add(`request: {path: /new}`)
	}
	for _, s := range []*mocktest.Server{a, b} {
		for path, status := range map[string]int{"/saved": 200, "/unsaved": 200, "/new": 200, "/deleted": 404} {
			nettest.WaitUntil(t, path, func() bool { return sendRequest(t, directClient, s.URL(), "GET "+path).StatusCode == status })
		}
	}
}

func TestStateInRedisCluster(t *testing.T) {
	address := findFreeAddress(t)
	_, busPort, _ := net.SplitHostPort(findFreeAddress(t))
	startRedis(t, address, t.TempDir(), "--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-announce-ip", "127.0.0.1")
	client := redis.NewClient(&redis.Options{Addr: address})
	defer client.Close()
	if err := client.ClusterAddSlotsRange(t.Context(), 0, 16383).Err(); err != nil {
		t.Fatal(err)
	}
	nettest.WaitUntil(t, "the cluster", func() bool { return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	a := mocktest.Start(t, mock.Options{Redis: address})
	a.Add(stepRules)
	runConcurrentRequests(t, a.URL(), mocktest.Start(t, mock.Options{Redis: address}).URL())
	if records, err := a.State().List("", 10); len(records) != 2 {
		t.Errorf("got the records %v, error %v", records, err)
	}
}
