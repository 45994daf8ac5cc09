package cmd_test

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/reprise/reprise/internal/testenv"
)

// An object has those fields of Kubernetes' objects that a pod's run depends on.
type object struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Data       map[string]string
	Spec       struct {
		Completions int
		Template    struct {
			Spec struct {
				Containers []struct{ Args []string }
				Volumes    []struct {
					Secret struct{ Items []struct{ Key, Path string } }
				}
			}
		}
	}
	source string
}

func parseObjects(t *testing.T, manifest string) (objects []object) {
	for _, source := range strings.Split(manifest, "\n---\n")[1:] {
		o := object{source: source}
		if err := yaml.Unmarshal([]byte(source), &o); err != nil {
			t.Fatal(err)
		}
		objects = append(objects, o)
	}
	return objects
}

// The test replaces the kubelet: it mounts the files, expands the arguments and starts the processes.
func TestPodsOfTheManifestRunTheTest(t *testing.T) {
	s := startOrderServer(t)
	if plain := expectRun(t, 0, "kubernetes order.yaml", "kubectl create secret generic reprise-order-files", "=accounts.csv"); strings.Contains(plain, "kind: Secret") {
		t.Errorf("the files are embedded unasked:\n%s", plain)
	}
	if manifest := expectRun(t, 0, "kubernetes order.yaml --redis redis://:hunter2@127.0.0.1:1", "secretKeyRef"); strings.Contains(manifest, "hunter2") {
		t.Errorf("the password of Redis is in:\n%s", manifest)
	}
	expectRun(t, 2, "kubernetes order.yaml --upstream-proxy http://ann:hunter2@127.0.0.1:1", "REPRISE_UPSTREAM_PROXY")
	expectRun(t, 2, "kubernetes broken.yaml", "--users")
	expectRun(t, 2, "kubernetes order.yaml --report load.html", "reprise report")

	os.Mkdir("sub", 0o700)
	t.Chdir("sub")
	objects := parseObjects(t, expectRun(t, 0, "kubernetes ../order.yaml --embed --shards 2 --iterations 10 --threshold errors<1% --correlation-header X-$SHARD"))
	secret, job := objects[0], objects[len(objects)-1]
	pod := job.Spec.Template.Spec
	t.Chdir(t.TempDir())
	for _, item := range pod.Volumes[0].Secret.Items {
		content, _ := base64.StdEncoding.DecodeString(secret.Data[item.Key])
		os.MkdirAll(filepath.Dir(item.Path), 0o700)
		os.WriteFile(item.Path, content, 0o400)
	}
	t.Setenv("REPRISE_REDIS", startRedis(t))
	var pods []*shard
	for i := range job.Spec.Completions {
		args := strings.NewReplacer("$$", "$", "$(SHARD)", fmt.Sprint(i)).Replace(strings.Join(pod.Containers[0].Args, "\n"))
		pods = append(pods, startShard(t, strings.Split(args, "\n")...))
	}
	for _, pod := range pods {
		if status, out := pod.end(); status != 0 || parseResult(t, out).Iterations.Passed != 10 {
			t.Errorf("a pod ends with %d:\n%s", status, out)
		}
	}
	if distinct, _ := s.resetCounts(); distinct != 10 {
		t.Errorf("%d accounts ordered", distinct)
	}
}

// startAPIServer returns a way to post to a new kube-apiserver, which enforces the restricted policy for pods.
func startAPIServer(t *testing.T) func(path, body string) error {
	testenv.RequireProgram(t, "kube-apiserver")
	store, peers, address := "http://"+findFreeAddress(t), "http://"+findFreeAddress(t), findFreeAddress(t)
	startServer(t, "ready to serve client requests", "etcd", "--data-dir", "etcd", "--unsafe-no-fsync", "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	os.WriteFile("tokens.csv", []byte("test,admin,1,system:masters\n"), 0o600)
	// The key that it makes for TLS also serves for accounts.
	key := filepath.Join("pki", "apiserver.key")
	startServer(t, "Serving securely", "kube-apiserver", "--etcd-servers", store, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
		"--secure-port", strings.TrimPrefix(address, "127.0.0.1:"), "--endpoint-reconciler-type", "none", "--cert-dir", "pki", "--token-auth-file", "tokens.csv",
		"--service-account-key-file", key, "--service-account-signing-key-file", key, "--service-account-issuer", "https://127.0.0.1", "--service-cluster-ip-range", "10.0.0.0/24")
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	post := func(path, body string) error {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+address+path, strings.NewReader(body))
		request.Header = http.Header{"Authorization": {"Bearer test"}, "Content-Type": {"application/yaml"}}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusCreated || response.Header.Get("Warning") != "" {
			return errors.New(response.Status + " " + response.Header.Get("Warning") + " " + string(bytes.TrimSpace(text)))
		}
		return nil
	}
	namespace := "metadata: {name: load, labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}}"
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := post("/api/v1/namespaces/default/services?dryRun=All", "{metadata: {name: ready}, spec: {ports: [{port: 1}]}}")
		if err == nil {
			if err = post("/api/v1/namespaces", namespace); err == nil {
				return post
			}
		}
		if time.Since(start) > 3*time.Minute {
			t.Fatal(err)
		}
	}
}

func TestAPIServerAcceptsTheManifest(t *testing.T) {
	startOrderServer(t)
	post := startAPIServer(t)
	create := func(o object) error {
		group, kinds := "/apis/", strings.Replace(strings.ToLower(o.Kind)+"s", "cys", "cies", 1)
		if o.APIVersion == "v1" {
			group = "/api/"
		}
		return post(group+o.APIVersion+"/namespaces/load/"+kinds+"?fieldValidation=Strict", o.source)
	}
	os.WriteFile("large.yaml", []byte("version: 1\nsteps: [{request: GET http://127.0.0.1:1/}]\n"+strings.Repeat("# padding\n", 110_000)), 0o600)
	var last object
	for i, flags := range []string{"order.yaml --embed", "order.yaml --shards 1000 --redis redis://:secret@redis:6379", "order.yaml --claim files", "large.yaml --users 5"} {
		for _, last = range parseObjects(t, expectRun(t, 0, fmt.Sprintf("kubernetes %s --name %d_Zoë's-%s", flags, i, strings.Repeat("long", 20)))) {
			if err := create(last); err != nil {
				t.Errorf("%s: %v\n%s", flags, err, last.source)
			}
		}
	}
	last.source = strings.Replace(last.source, "parallelism", "paralelism", 1)
	if err := create(last); err == nil || !strings.Contains(err.Error(), "paralelism") {
		t.Errorf("a misspelt field gets %v", err)
	}
}
