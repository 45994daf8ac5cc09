package cmd_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
)

// recordRequest records one request in reverse mode, as NAME.reprise.
func recordRequest(t *testing.T, name, origin, path, body string, header http.Header) {
	address, stop := startCommand(t, "record "+name+" --listen 0 --reverse "+origin)
	defer stop()
	request, _ := http.NewRequest(http.MethodPost, "http://"+address+path, strings.NewReader(body))
	request.Header, request.Close = header, true
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response, err)
	}
	io.Copy(io.Discard, response.Body)
	response.Body.Close()
}

func TestRuleReadsRecordedResponse(t *testing.T) {
	useEmptyDirectory(t)
	serve := func(body string) string {
		return nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			io.WriteString(w, body)
		})
	}
	recordRequest(t, "cart", serve(`{"total":37.5}`), "/cart", "", http.Header{})
	writeTestFile(t, "cart.yaml", `{recording: cart, changes: [{exchange: 1, verdict: false, rules: [{expect: 'at("response/body/total") == recorded("response/body/total")'}]}]}`)
	expectRun(t, 0, "replay cart.yaml --target "+serve(`{"total":37.5}`))
	expectRun(t, 1, "replay cart.yaml --target "+serve(`{"total":38.5}`), `"38.5" == "37.5"`)
	expectRun(t, 1, "replay cart.yaml --target "+serve(`{"total":null}`), "is missing or null")
}

func TestSignatureFromPluginAndFromFinishedHeaders(t *testing.T) {
	useEmptyDirectory(t)
	python := testenv.RequireProgram(t, "python3")
	sign := func(nonce, body string) string {
		mac := hmac.New(sha256.New, []byte("key"))
		io.WriteString(mac, nonce+body)
		return hex.EncodeToString(mac.Sum(nil))
	}
	usedNonces := map[string]bool{}
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if nonce := r.Header.Get("X-Once"); usedNonces[nonce] || r.Header.Get("A-Signature") != sign(nonce, string(body)) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		usedNonces[r.Header.Get("X-Once")] = true
	})
	recordRequest(t, "pay", origin, "/pay", "amount", http.Header{"X-Once": {"a"}, "A-Signature": {sign("a", "amount")}})
	expectRun(t, 1, "replay pay", "signature at request/header/a-signature", "likely cause")

	writeTestFile(t, "sign.py", `import base64, hmac, json, sys
for line in sys.stdin:
    call = json.loads(line)
    if call["op"] == "hello":
        reply = {"protocol": 1, "name": "vendor", "functions": ["vendorSign"]}
    else:
        reply = {"body": base64.b64encode(hmac.digest(b"key", b"".join(map(base64.b64decode, call["args"])), "sha256")).decode()}
    print(json.dumps(reply), flush=True)
`)
	t.Setenv("REPRISE_HOME", ".")
	writeTestFile(t, "plugins.yaml", fmt.Sprintf("plugins: [{command: '\"%s\" sign.py'}]", python))
	for signature, status := range map[string]int{
		`hmac("sha256", "key", sent("request/header/x-once") + body())`:   0,
		`vendorSign(sent("request/header/x-once"), body())`:               0,
		`hmac("sha256", "wrong", sent("request/header/x-once") + body())`: 1,
	} {
		writeTestFile(t, "pay.yaml", "recording: pay\nheaders: {A-Signature: '{{ hex("+signature+") }}', X-Once: '{{ uuid() }}'}")
		expectRun(t, status, "replay pay.yaml", []string{"PASSED", "the signature that the scenario computes"}[status])
	}
}

func TestFileAsUpload(t *testing.T) {
	useEmptyDirectory(t)
	uploads := make(chan string, 10)
	origin := nettest.ServeHTTP(t, nil, func(_ http.ResponseWriter, r *http.Request) {
		if file, _, err := r.FormFile("photo"); err == nil {
			content, _ := io.ReadAll(file)
			uploads <- string(content)
		}
	})
	const photo = "\x89PNG\x00\xff\r\n{{ user }}"
	writeTestFile(t, "tests/photo.png", photo)
	for i, recorded := range []string{"text", "\x89PNG\x00\xfe"} {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		part, _ := form.CreateFormFile("photo", "old.png")
		io.WriteString(part, recorded)
		form.Close()
		recordRequest(t, fmt.Sprint("tests/upload", i), origin, "/", body.String(), http.Header{"Content-Type": {form.FormDataContentType()}})
		<-uploads
		writeTestFile(t, "tests/upload.yaml", fmt.Sprintf(`{recording: upload%d, changes: [{exchange: 1, set: {request/body/photo: '{{ file("photo.png") }}'}}]}`, i))
		expectRun(t, 0, "replay tests/upload.yaml")
		if actual := <-uploads; actual != photo {
			t.Errorf("in place of %q, %q was uploaded", recorded, actual)
		}
	}
	writeTestFile(t, "outside.txt", "private")
	for call, c := range map[string]struct {
		status   int
		expected string
	}{`file("absent.png")`: {2, "absent.png"}, `file("../" + "outside.txt")`: {1, "escapes"}} {
		writeTestFile(t, "tests/upload.yaml", "steps: [{request: {url: '"+origin+"', body: '{{ "+call+" }}'}}]")
		expectRun(t, c.status, "replay tests/upload.yaml", c.expected)
	}
}

// startS3 runs SeaweedFS on loopback with two static accounts, and returns its origin.
func startS3(t *testing.T) string {
	testenv.RequireProgram(t, "weed")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	directory := t.TempDir()
	writeTestFile(t, "s3.json", `{"identities": [{"name": "test", "actions": ["Admin"], "credentials": [
		{"accessKey": "recorder", "secretKey": "first-secret"}, {"accessKey": "replayer", "secretKey": "second-secret"}]}]}`)
	args := []string{
		"server", "-dir=" + directory, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=32", "-volume.max=32", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	var origin string
	var listeners []net.Listener // open until all ports are chosen, so that they differ
	for _, flag := range strings.Fields("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc s3.port") {
		listener := nettest.Listen(t)
		listeners, origin = append(listeners, listener), "http://"+listener.Addr().String()
		args = append(args, fmt.Sprintf("-%s=%d", flag, listener.Addr().(*net.TCPAddr).Port))
	}
	for _, listener := range listeners {
		listener.Close()
	}
	var output screen
	server := exec.CommandContext(t.Context(), "weed", args...)
	server.Stdout, server.Stderr = &output, &output
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Wait() })
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if conn, err := net.Dial("tcp", strings.TrimPrefix(origin, "http://")); err == nil {
			conn.Close()
			return origin
		}
	}
	t.Fatalf("weed did not start:\n%s", output.String())
	return ""
}

func TestSigV4MultipartUpload(t *testing.T) {
	useEmptyDirectory(t)
	curl, origin := testenv.RequireProgram(t, "curl"), startS3(t)
	proxy := ""
	// send signs with curl, and returns the response with its headers.
	send := func(method, target, body string) string {
		sum := sha256.Sum256([]byte(body))
		command := exec.Command(curl, "--disable", "--silent", "--include", "--fail-with-body", "--proxy", proxy, "--noproxy", "", "--aws-sigv4", "aws:amz:us-east-1:s3",
			"--user", "recorder:first-secret", "--request", method, "--header", "X-Amz-Content-Sha256: "+hex.EncodeToString(sum[:]),
			"--header", "Content-Type: application/octet-stream", "--data-binary", "@-", origin+target)
		command.Stdin = strings.NewReader(body)
		output, err := command.Output()
		if err != nil {
			t.Fatalf("%s %s: %v\n%s", method, target, err, output)
		}
		return string(output)
	}
	find := func(pattern, text string) string { return regexp.MustCompile(pattern).FindStringSubmatch(text)[1] }
	send("PUT", "/bucket", "")

	address, stop := startCommand(t, "record upload --listen 0")
	proxy = "http://" + address
	const object = "/bucket/report.bin"
	firstPart, completion := strings.Repeat("a", 5<<20), ""
	uploadID := find(`<UploadId>(.*?)<`, send("POST", object+"?uploads=", ""))
	for i, part := range []string{firstPart, "recorded end"} {
		etag := find(`(?i)etag: (".*")`, send("PUT", fmt.Sprintf("%s?partNumber=%d&uploadId=%s", object, i+1, uploadID), part))
		completion += fmt.Sprintf("<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>", i+1, etag)
	}
	send("POST", object+"?uploadId="+uploadID, "<CompleteMultipartUpload>"+completion+"</CompleteMultipartUpload>")
	stop()
	proxy = ""
	send("DELETE", object, "")

	// The upload id is new, so the recorded signatures are wrong from the second request on.
	expectRun(t, 1, "replay upload --think 0", "403", "add sigv4")

	t.Setenv("AWS_ACCESS_KEY_ID", "replayer")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "second-secret")
	writeTestFile(t, "end.bin", "replayed end \x00\xff")
	writeTestFile(t, "upload.yaml", "recording: upload\nsigv4: {}\nchanges: [{exchange: 3, set: {request/text: '{{ file(\"end.bin\") }}'}}]")
	expectRun(t, 0, "replay upload.yaml --think 0", "PASSED: 4 requests")
	if stored := send("GET", object, ""); !strings.HasSuffix(stored, "\r\n\r\n"+firstPart+"replayed end \x00\xff") {
		t.Errorf("the stored object ends with %q", stored[len(stored)-40:])
	}
	os.Setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
	if output := expectRun(t, 1, "replay upload.yaml", "the signature that the scenario computes"); strings.Contains(output, "wrong-secret") {
		t.Errorf("the secret key is printed:\n%s", output)
	}
}
