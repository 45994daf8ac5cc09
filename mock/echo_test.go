package mock_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/mocktest"
	"github.com/reprise/reprise/session"
)

const asBrowser = "User-Agent: Mozilla/5.0"

func TestClientGeneratedNamesAreEchoed(t *testing.T) {
	now := time.Now()
	for _, c := range []struct{ recorded, live, agent string }{
		{fmt.Sprint("test-", now.UnixMilli()), fmt.Sprint("test-", now.UnixMilli()+5000), ""},
		{"run_" + now.Format("20060102-150405"), "run_20310101-000000", ""},
		{"test-x7k2q9vb4m", "test-p3w8z5hd6r", ""},
		{"vakor-temus", "q4xhn-7wpzd", asBrowser},
	} {
		runFlow := func(v testClient, name string) {
			expectResponse(t, v.sendRequest("POST /projects", c.agent, asJSON, `{"name":"`+name+`"}`), `<a href="/projects/`+name+`">`)
			expectResponse(t, v.sendRequest("GET /projects/"+name, c.agent), `<a href="/projects/`+name+`">`)
		}
		_, v := recordAndMock(t, mock.Options{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain")
			io.WriteString(w, `<a href="/projects/`+c.recorded+`">`)
		}, func(v testClient) { runFlow(v, c.recorded) })
		runFlow(v, c.live)
		expectContains(t, v.sendRequest("GET /projects/other", c.agent), "404")
	}
}

func TestTypedTextOfScriptsMustMatch(t *testing.T) {
	_, v := recordAndMock(t, mock.Options{}, newCounterHandler(), func(v testClient) {
		v.sendRequest("GET /search?q=printer&x=1k3z9", asBrowser)
		v.sendRequest("POST /notes", asBrowser, asJSON, `{"title":"Calendar","count":2}`)
	})
	expectResponse(t, v.sendRequest("GET /search?q=printer&x=b7qq2", asBrowser), "1")
	expectContains(t, v.sendRequest("GET /search?q=scanner&x=b7qq2", asBrowser), "404", "query/q")
	expectContains(t, v.sendRequest("POST /notes", asBrowser, asJSON, `{"title":"Reminder","count":2}`), "404", "body/title")
	expectContains(t, v.sendRequest("POST /notes", asBrowser, asJSON, `{"title":"Calendar","count":3}`), "404", "body/count")
}

func TestFormStateMayDiffer(t *testing.T) {
	state := rand.Text()
	_, v := recordAndMock(t, mock.Options{}, func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, `<html><input type="hidden" name="zustand" value="`+state+`"><input type="hidden" name="offset" value="">`)
	}, func(v testClient) {
		v.sendRequest("GET /form")
		v.sendRequest("POST /form", asForm, "offset=0&zustand="+state)
	})
	expectContains(t, v.sendRequest("POST /form", asForm, "offset=&zustand="+rand.Text()), "<html>")
}

func TestVaryJSONPAndCORS(t *testing.T) {
	_, v := recordAndMock(t, mock.Options{}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Vary", "Accept-Language")
		w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		fmt.Fprintf(w, `%s("%s")`, r.FormValue("fn"), r.Header.Get("Accept-Language"))
	}, func(v testClient) {
		v.sendRequest("GET /?fn=cb0", "Accept-Language: en", "Origin: http://localhost:3000")
		v.sendRequest("GET /?fn=cb1", "Accept-Language: fr", "Origin: http://localhost:3000")
	})
	expectResponse(t, v.sendRequest("GET /?fn=app.done", "Accept-Language: fr"), `app.done("fr")`)
	expectResponse(t, v.sendRequest("GET /?fn=cb7", "Accept-Language: en"), `cb7("en")`)
	expectContains(t, v.sendRequest("GET /?fn=alert(1)//", "Accept-Language: en"), "404")
	for origin, expected := range map[string]string{"http://localhost:5173": "http://localhost:5173", "https://public.example.com": "http://localhost:3000"} {
		if actual := v.sendRequest("GET /?fn=cb0", "Origin: "+origin).Header.Get("Access-Control-Allow-Origin"); actual != expected {
			t.Errorf("Origin %s: got %s, expected %s", origin, actual, expected)
		}
	}
}

func TestNewCookieJarStartsNewRun(t *testing.T) {
	runFlow := func(v testClient) {
		client := *v.client
		client.Jar, _ = cookiejar.New(nil)
		v.client = &client
		for _, step := range [][2]string{{"GET /", "0"}, {"POST /login", "0"}, {"GET /", "1"}} {
			expectResponse(t, v.sendRequest(step[0]), step[1])
		}
	}
	_, v := recordAndMock(t, mock.Options{}, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "9f2c61d07ab34e58"})
		}
		fmt.Fprint(w, len(r.Cookies()))
	}, runFlow)
	runFlow(v)
	runFlow(v)
}

func TestLongPollWithEarlyHeadersWaitsForCause(t *testing.T) {
	written := make(chan bool, 1)
	runFlow := func(v testClient) {
		var isWritten atomic.Bool
		var poll sync.WaitGroup
		poll.Go(func() {
			if expectResponse(t, v.sendRequest("GET /events"), "event"); !isWritten.Load() {
				t.Error("the poll completed before its cause")
			}
		})
		time.Sleep(700 * time.Millisecond)
		isWritten.Store(true)
		v.sendRequest("POST /messages")
		poll.Wait()
	}
	_, v := recordAndMock(t, mock.Options{}, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			written <- true
			return
		}
		w.(http.Flusher).Flush()
		<-written
		io.WriteString(w, "event")
	}, runFlow)
	runFlow(v)
}

func TestJWTIsSignedWithServedKey(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
	recordedAt := time.Now().Add(-48 * time.Hour)
	token, _ := jwt.Signed(signer).Claims(jwt.Claims{Issuer: "https://id.test", Subject: "ann", Expiry: jwt.NewNumericDate(recordedAt.Add(time.Hour))}).Serialize()
	keys, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}})
	recording := new(session.Session)
	for path, body := range map[string]string{"/token": `{"access_token":"` + token + `"}`, "/keys": string(keys), "/me": "ann"} {
		x := &session.Exchange{ID: len(recording.Exchanges) + 1, Kind: session.HTTP, Origin: "https://id.test", Start: recordedAt,
			Request: session.Request{Method: "GET", Target: path}, Response: &session.Response{Status: 200, Body: session.NewBody([]byte(body))}}
		if path == "/me" {
			x.Start, x.Request.Header = recordedAt.Add(time.Second), session.Header{{Name: "Authorization", Value: "Bearer " + token}}
		}
		recording.Exchanges = append(recording.Exchanges, x)
	}
	s := mocktest.Start(t, mock.Options{Recording: recording})
	live := strings.Split(sendRequest(t, directClient, s.URL(), "GET /token").body+`"""`, `"`)[3]
	expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /me", "Authorization: Bearer "+live), "ann")
	parsed, err := jwt.ParseSigned(live, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"/keys", "/.well-known/jwks.json"} {
		var set jose.JSONWebKeySet
		var claims jwt.Claims
		json.Unmarshal([]byte(sendRequest(t, directClient, s.URL(), "GET "+path).body), &set)
		if err = parsed.Claims(set, &claims); err == nil {
			err = claims.Validate(jwt.Expected{Issuer: s.URL(), Subject: "ann"})
		}
		if err != nil {
			t.Errorf("with the keys at %s: %v", path, err)
		}
	}
}

func TestMissNamesRuleAndExchangeWithoutSecrets(t *testing.T) {
	const sessionID = "7C1E94B2A60D38F5E7194CB20A6D83F5"
	buildLogin := func(password string) string {
		return `{"fields":[{"name":"user","value":"ann"},{"name":"password","value":"` + password + `"}]}`
	}
	s, v := recordAndMock(t, mock.Options{}, newCounterHandler(), func(v testClient) { v.sendRequest("POST /login", asJSON, buildLogin("Tulip-4711")) })
	s.Add(`{name: guest, request: {path: /login, json: {guest: true}}}`)
	miss := v.sendRequest("POST /login", asJSON, buildLogin("wrong"))
	expectContains(t, miss, `rule "guest"`, "exchange 1: POST /login")
	v.sendRequest("GET /help;jsessionid=" + sessionID)
	journal := sendRequest(t, directClient, s.URL(), "GET /__admin/journal")
	if expectContains(t, journal, "/help"); strings.Contains(miss.body, "Tulip") || strings.Contains(journal.body, sessionID) {
		t.Errorf("a secret is disclosed in %s or %s", miss, journal)
	}
}

func TestFormInPageCharset(t *testing.T) {
	runFlow := func(v testClient) {
		v.sendRequest("GET /form", asBrowser)
		expectContains(t, v.sendRequest("POST /form", asBrowser, asForm, "Referer: "+v.origin+"/form", "city=%B1%B1%BE%A9"), "<form")
	}
	_, v := recordAndMock(t, mock.Options{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=GBK")
		io.WriteString(w, `<form method="post" action="/form"><input name="city"></form>`)
	}, runFlow)
	runFlow(v)
}
