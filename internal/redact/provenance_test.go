package redact_test

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

const (
	sessionCookie = "200\nSet-Cookie: sid=Vb8Nc1Xm6Hd3Fq7Lw2Zr9Tk4"
	randomKey     = "Lc7Vk4Rx9Bm1Jd6Fy3Gs0PaHq5Zt8Wn2"
)

func postForm(path, body, response string) *session.Exchange {
	return traffic.HTTP("POST "+path+"\n"+form+"\n\n"+body, response)
}

func postJSON(path, body, response string) *session.Exchange {
	return traffic.HTTP("POST "+path+"\n"+json+"\n\n"+body, response)
}

func getJSON(path, body string) *session.Exchange {
	return traffic.HTTP("GET "+path, "200\n"+json+"\n\n"+body)
}

func formatTraffic(s *session.Session) string {
	var text strings.Builder
	for _, x := range s.Exchanges {
		fmt.Fprintf(&text, "%s %v %s\n%v %s\n", x.Request.Target, x.Request.Header, x.Request.Body.Data, x.Response.Header, x.Response.Body.Data)
		for _, message := range x.Messages {
			fmt.Fprintf(&text, "%s\n", message.Body.Data)
		}
	}
	return text.String()
}

func TestSecretsAreFoundByProvenance(t *testing.T) {
	type exchanges = []*session.Exchange
	const rpcCall = "POST /rpc\nContent-Type: text/xml\n\n<methodCall><methodName>%s</methodName><params>" +
		"<param><value><string>maria</string></value></param><param><value><string>%s</string></value></param></params></methodCall>"
	rollingCookie := func(index int, body string) *session.Exchange {
		return traffic.HTTP(fmt.Sprintf("POST /notes/%d\n%s\nCookie: s=%s%d\n\n%s", index, form, randomKey, index, body), fmt.Sprintf("200\nSet-Cookie: s=%s%d", randomKey, index+1))
	}
	for name, c := range map[string]struct {
		exchanges      exchanges
		secret, public string // separated by spaces
	}{
		"no hint in any name": {exchanges{postForm("/entrar", "usuario=maria&clave=girasol", sessionCookie)}, "girasol", "maria"},
		"sorted members":      {exchanges{postJSON("/entrar", `{"clave":"girasol","usuario":"maria"}`, sessionCookie)}, "girasol", ""},
		"displayed account":   {exchanges{postJSON("/entrar", `{"clave":"girasol","usuario":"maria"}`, sessionCookie+"\n\nHola maria")}, "girasol", "maria"},
		"failed attempt":      {exchanges{postForm("/e", "a=maria&b=girasoll", "200"), postForm("/e", "a=maria&b=girasol", sessionCookie)}, "girasol", "maria"},
		"rejected":            {exchanges{postForm("/e", "user=maria&b=girasol", "401")}, "girasol", "maria"},
		"query":               {exchanges{traffic.HTTP("GET /e?user=maria&k=girasol", sessionCookie)}, "girasol", "maria"},
		"very short":          {exchanges{postForm("/login", "user=maria&k=zq", "200")}, "k=zq", "maria"},
		"bearer token": {exchanges{
			postJSON("/e", `{"wer":"maria","wort":"girasol"}`, "200\n"+json+"\n\n"+`{"t":"`+randomKey+`","name":"maria"}`),
			traffic.HTTP("GET /me\nAuthorization: Bearer "+randomKey, "200"),
		}, "girasol " + randomKey, "maria"},
		"message": {exchanges{traffic.Stream(session.WebSocket, `>{"op":"hello","user":"maria","w":"girasol"}`, `<{"token":"`+randomKey+`"}`)}, "girasol", "maria hello"},
		"served fields": {exchanges{
			traffic.HTTP("GET /", "200\n"+page+"\n\n<input name=realm value=staff>"),
			postForm("/login", "realm=staff&user=maria&w=girasol&grant_type=password&client_id=webshop", sessionCookie),
		}, "girasol", "realm=staff maria grant_type=password webshop"},
		"registration":      {exchanges{postForm("/join", "email=m%40a.test&vorname=Maria&ort=Bremen&w=girasol", sessionCookie+"\n\nMaria, Bremen")}, "girasol", "Maria Bremen m%40a.test"},
		"password change":   {exchanges{postJSON("/me/password", `{"a":"girasol","b":"tulipan"}`, "204")}, "girasol tulipan", ""},
		"confirmed change":  {exchanges{newLogin(), postForm("/perfil", "vieja=Tr0ub4dor+%26%2B%22%C3%A9&nueva=tulipan&otra=tulipan", "204")}, "tulipan", ""},
		"typed credential":  {exchanges{postJSON("/users/7", `{"type":"password","value":"girasol"}`, "204")}, "girasol", `"password"`},
		"GraphQL variable":  {exchanges{postJSON("/gql", `{"query":"mutation($x: String) { a(pwd: $x) }","variables":{"x":"girasol","y":"blue"}}`, "200")}, "girasol", "blue"},
		"call arguments":    {exchanges{traffic.HTTP(fmt.Sprintf(rpcCall, "list", "girasol7"), "200")}, "girasol7", "maria"},
		"repeated argument": {exchanges{nameExchange("list", traffic.HTTP(fmt.Sprintf(rpcCall, "list", "girasol"), "200")), nameExchange("get", traffic.HTTP(fmt.Sprintf(rpcCall, "get", "girasol"), "200"))}, "girasol", "maria"},
		"one-time code":     {exchanges{postJSON("/confirm", `{"code":"739205"}`, "204"), postJSON("/ship", `{"postal_code":"60314827"}`, "204")}, "739205", "60314827"},
		"recovery codes":    {exchanges{getJSON("/mfa", `{"backup_codes":["48201937","ABCD-EFGH"]}`)}, "48201937 ABCD-EFGH", ""},
		"card":              {exchanges{postForm("/pay", "n=5555+5555+5555+4444&m=12&z=737&amount=120&order=4026030200004711", "204")}, "4444 z=737", "amount=120 4026030200004711"},
		"IBAN":              {exchanges{getJSON("/me", `{"a":"GB82 WEST 1234 5698 7654 32","b":"GB83WEST12345698765432"}`)}, "GB82", "GB83WEST"},
		"path token":        {exchanges{traffic.HTTP("GET /bot"+randomKey+"/ten-ways-to-fold-a-map-in-2026", "204")}, randomKey, "ten-ways-to-fold-a-map-in-2026"},
		"header and query":  {exchanges{traffic.HTTP("GET /?ak="+randomKey+"&q=Oslo\nX-Tenant: 9f86d081884c7d659a2f", "204")}, randomKey + " 9f86d081884c7d659a2f", "Oslo"},
		"served id":         {exchanges{getJSON("/", `{"ref":"`+randomKey+`"}`), traffic.HTTP("GET /item-"+randomKey, "204")}, "", "item-" + randomKey},
		"vendor key":        {exchanges{getJSON("/", `{"a":"use dop_v1_`+strings.Repeat("9f86d081884c7d65", 4)+` here"}`)}, "9f86d081884c7d65", "here"},
		"connection strings": {exchanges{getJSON("/", `{"a":"Host=db1;AccountKey=`+randomKey+`==;Suffix=x.test","b":"Server=db2;User Id=maria;Password=gira#sol","keys":[{"name":"main","value":"x`+randomKey[2:]+`"}]}`)},
			randomKey[2:] + " gira #sol", "db1 db2 maria x.test"},
		"short PIN": {exchanges{postJSON("/login", `{"user":"maria","pin":"2024"}`, "204"), getJSON("/", `{"date":"2024-05-01","year":2024,"text":"Your PIN is 2024"}`)},
			`"pin":"2024" 2024"}`, `"2024-05-01" "year":2024`},
		"first cart item": {exchanges{postForm("/cart", "sku=PEN-2041", sessionCookie+"\n\nAdded PEN-2041")}, "", "sku=PEN-2041"},
		"first search":    {exchanges{traffic.HTTP("GET /search?q=notebook", sessionCookie)}, "", "notebook"},
		"rolling cookie":  {exchanges{rollingCookie(1, "a=first"), rollingCookie(2, "b=second"), rollingCookie(3, "c=third")}, randomKey, "first second third"},
	} {
		s, _ := redactExchanges(c.exchanges...)
		actual := formatTraffic(s)
		for value := range strings.FieldsSeq(c.secret) {
			if strings.Contains(actual, value) {
				t.Errorf("%s: %q remains in\n%s", name, value, actual)
			}
		}
		for value := range strings.FieldsSeq(c.public) {
			if !strings.Contains(actual, value) {
				t.Errorf("%s: %q is missing from\n%s", name, value, actual)
			}
		}
	}
}

func nameExchange(operation string, x *session.Exchange) *session.Exchange {
	x.Name = "POST /rpc " + operation
	return x
}

func makeZIP(name string, content []byte) []byte {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	member, _ := writer.Create(name)
	member.Write(content)
	writer.Close()
	return archive.Bytes()
}

func readZIP(t *testing.T, data []byte) []byte {
	t.Helper()
	reader, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	member, _ := reader.File[0].Open()
	content, _ := io.ReadAll(member)
	return content
}

func TestArchivesAreRedactedAtAnyDepth(t *testing.T) {
	nested := makeZIP("inner.zip", makeZIP("a.ini", []byte("note="+password+"\napi_key = "+randomKey+"\n"+strings.Repeat("#\n", 99))))
	download := traffic.HTTP("GET /a.zip", "200\nContent-Type: application/zip\n\n"+string(nested))
	embedded := getJSON("/", `"`+base64.StdEncoding.EncodeToString(nested)+`"`)
	_, result := redactExchanges(newLogin(), download, embedded)
	decoded, _ := base64.StdEncoding.DecodeString(strings.Trim(string(embedded.Response.Body.Data), `"`))
	for _, data := range [][]byte{download.Response.Body.Data, decoded} {
		if actual := string(readZIP(t, readZIP(t, data))); !strings.HasPrefix(actual, "note="+placeholder+"\napi_key = REDACTED") || result.Exclusions != nil {
			t.Errorf("the member is %.80q, exclusions are %v", actual, result.Exclusions)
		}
	}
}

func TestUnsearchableContentIsExcluded(t *testing.T) {
	encrypted := makeZIP("a", []byte("text"))
	encrypted[bytes.LastIndex(encrypted, []byte("PK\x01\x02"))+8] |= 1
	for cause, content := range map[string]string{
		"encrypted": string(encrypted), "invalid ZIP": string(encrypted[:40]), "7z": "7z\xbc\xaf\x27\x1c\x00\x04",
		"PDF": "%PDF-1.7 <</Filter/FlateDecode>>", "not loaded": "\x21\x78", "limit": string(makeZIP("a", make([]byte, 65<<20))),
	} {
		x := traffic.HTTP("GET /file", "200\nContent-Type: application/octet-stream\n\n"+content)
		if cause == "not loaded" {
			x.Response.Body.Codec = "private"
		}
		if _, result := redactExchanges(x); x.Response.Body.Size != 0 || len(result.Exclusions) != 1 || !strings.Contains(result.Exclusions[0].Cause, cause) {
			t.Errorf("%s: %d bytes remain, exclusions are %v", cause, x.Response.Body.Size, result.Exclusions)
		}
	}
}

func TestResultListsReplacedAndTypedValues(t *testing.T) {
	s := traffic.Session(postForm("/login", "user=maria&psw=girasol", sessionCookie), postForm("/ship", "city=Bremen&door=417", "204"))
	actual := redact.Session(s, binder, redact.Options{Hide: []string{"417"}})
	expected := redact.Result{
		Replacements: []redact.Replacement{
			{Exchange: 1, Field: "sid", Reason: redact.ByCookie},
			{Exchange: 1, Field: "psw", Reason: redact.ByAuthentication, Variable: placeholder},
			{Exchange: 2, Field: "door", Reason: redact.ByRequest, Variable: "REPRISE_SECRET_DOOR"},
		},
		Variables:   []string{"REPRISE_SECRET_DOOR", placeholder},
		TypedValues: []redact.TypedValue{{Exchange: 1, Field: "user", Value: "maria"}, {Exchange: 2, Field: "city", Value: "Bremen"}},
	}
	if !reflect.DeepEqual(actual, expected) || strings.Contains(formatTraffic(s), "417") {
		t.Errorf("result is %+v, expected %+v\n%s", actual, expected, formatTraffic(s))
	}
}

func TestPlaceholdersAreReproducibleAndIndependentOfTheSecret(t *testing.T) {
	redactCookie := func(value string) *session.Session {
		s, _ := redactExchanges(traffic.HTTP("GET /", "200\nSet-Cookie: sid="+value))
		return s
	}
	first := redactCookie(randomKey)
	expected := formatTraffic(first)
	redact.Session(first, binder, redact.Options{})
	for _, actual := range []string{formatTraffic(first), formatTraffic(redactCookie(randomKey[7:] + randomKey[:7]))} {
		if actual != expected {
			t.Errorf("traffic is %s, expected %s", actual, expected)
		}
	}
}

func TestBrowserActionsAreRedacted(t *testing.T) {
	s := traffic.Session(postForm("/e", "blob=zzzz", "204"))
	s.Actions = []*session.Action{
		{Kind: session.ActionFill, Value: "maria"},
		{Kind: session.ActionFill, Value: "girasol", Secret: true, Screenshot: session.NewBody([]byte("JPEG"))},
		{Kind: session.ActionClick, NewText: []string{"Wrong: girasol"}},
	}
	result := redact.Session(s, binder, redact.Options{})
	actual := []string{s.Actions[0].Value, s.Actions[1].Value, s.Actions[2].NewText[0]}
	if !slices.Equal(actual, []string{"maria", placeholder, "Wrong: " + placeholder}) || s.Actions[1].Screenshot.Size != 0 || result.ExcludedScreenshots != 1 {
		t.Errorf("texts are %q, result is %+v", actual, result)
	}
}

func TestScrubberLearnsPasswordFields(t *testing.T) {
	scrubber := redact.NewScrubber(traffic.Session(postJSON("/login", `{"user":"maria","psw":"2024"}`, sessionCookie)), binder)
	if actual := scrubber.Scrub(`{"psw":"another","year":2024}`); actual != `{"psw":"[redacted]","year":2024}` {
		t.Errorf("Scrub returned %s", actual)
	}
	if actual := scrubber.ScrubTarget("/cart;jsessionid=7C1E94B2/" + randomKey); strings.Contains(actual, "7C1E") || strings.Contains(actual, randomKey) {
		t.Errorf("ScrubTarget returned %s", actual)
	}
	for path, expected := range map[string]bool{"body/psw": true, "body/password/value": true, "cookie/a": true, "body/user": false} {
		if scrubber.IsSensitive(path, "text") != expected {
			t.Errorf("IsSensitive(%q) = %t, expected %t", path, !expected, expected)
		}
	}
}
