package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/reprise/reprise/internal/testenv"
)

var _ goproxy.CertStorage = (*CA)(nil)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTemporaryCA(t testing.TB) *CA {
	t.Helper()
	ca, err := Open(t.TempDir())
	requireNoError(t, err)
	return ca
}

func TestOneCAPerInstallEvenWhenCreatedConcurrently(t *testing.T) {
	home := filepath.Join(t.TempDir(), "new")
	t.Setenv("REPRISE_HOME", home)
	hashes := make([]string, 16)
	var all sync.WaitGroup
	for i := range hashes {
		all.Go(func() {
			if ca, err := Default(); err != nil {
				t.Error(err)
			} else {
				hashes[i] = ca.SPKI()
			}
		})
	}
	all.Wait()
	for _, hash := range hashes {
		if hash != hashes[0] || hash == newTemporaryCA(t).SPKI() {
			t.Fatalf("keys: %q", hashes)
		}
	}
	if left, _ := os.ReadDir(home); len(left) != 1 {
		t.Errorf("temporary directories remain: %v", left)
	}
	key, err := os.Stat(filepath.Join(home, "ca", keyFile))
	requireNoError(t, err)
	if runtime.GOOS != "windows" && key.Mode().Perm() != 0o600 {
		t.Errorf("the key has mode %v", key.Mode())
	}
}

func TestDamagedCAIsNotReplaced(t *testing.T) {
	ca := newTemporaryCA(t)
	requireNoError(t, os.WriteFile(ca.Path(), []byte("oops"), 0o600))
	if _, err := Open(filepath.Dir(filepath.Dir(ca.Path()))); err == nil || !strings.Contains(err.Error(), "remove that directory") {
		t.Errorf("Open returned %v", err)
	}
}

func TestLeavesVerify(t *testing.T) {
	ca := newTemporaryCA(t)
	long := strings.Repeat("a", 60) + ".shop.test"
	for host, name := range map[string]string{
		"Shop.test.:443": "shop.test", "[::1]:8443": "::1", "[::1]": "::1", "::1": "::1", "10.0.0.1": "10.0.0.1", long: long,
	} {
		pair, err := ca.Leaf(host)
		requireNoError(t, err)
		leaf := pair.Leaf
		if _, err := leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: ca.Pool(), CurrentTime: time.Now().Add(-time.Hour)}); err != nil {
			t.Errorf("%s: %v", host, err)
		}
		if len(leaf.AuthorityKeyId) == 0 || leaf.NotAfter.Sub(leaf.NotBefore) >= 200*24*time.Hour {
			t.Errorf("%s: key id %x, valid until %v", host, leaf.AuthorityKeyId, leaf.NotAfter)
		}
	}
}

func TestStrictClientAcceptsALeaf(t *testing.T) {
	openssl, ca := testenv.RequireProgram(t, "openssl"), newTemporaryCA(t)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Listener = tls.NewListener(server.Listener, ca.ServerConfig("127.0.0.1"))
	server.Start()
	defer server.Close()
	out, err := exec.CommandContext(t.Context(), openssl, "s_client", "-connect", server.Listener.Addr().String(), "-CAfile", ca.Path(),
		"-x509_strict", "-verify_ip", "127.0.0.1", "-purpose", "sslserver", "-verify_return_error").CombinedOutput()
	if err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestLeafCacheSignsOnceAndIsBounded(t *testing.T) {
	ca := newTemporaryCA(t)
	leaves := make([]*tls.Certificate, 8)
	var all sync.WaitGroup
	for i := range leaves {
		all.Go(func() { leaves[i], _ = ca.Fetch("shop.test", nil) })
	}
	all.Wait()
	for i := range 2*generationSize + 10 {
		_, err := ca.Leaf(fmt.Sprintf("%d.test", i))
		requireNoError(t, err)
		if leaf, _ := ca.Leaf("shop.test"); leaf == nil || leaf != leaves[i%len(leaves)] {
			t.Fatal("a host in use was signed again")
		}
	}
	if count := len(ca.leaves.current) + len(ca.leaves.previous); count > 2*generationSize {
		t.Errorf("the cache contains %d leaves", count)
	}
}
