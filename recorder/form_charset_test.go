package recorder_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

func TestFormIsDecodedAndEditedInCharsetOfPage(t *testing.T) {
	const (
		urlEncoded = "application/x-www-form-urlencoded"
		shiftJIS   = "text/html; charset=Shift_JIS"
		postForm   = `<form method="post" action="apply"><input name="city"></form>`
		multipart  = "--b\r\nContent-Disposition: form-data; name=\"city\"\r\n\r\n\x93\x8c\x8b\x9e\r\n--b--\r\n"
	)
	navigation := session.Field{Name: "Sec-Fetch-Mode", Value: "navigate"}
	script := session.Field{Name: "Sec-Fetch-Mode", Value: "cors"}
	for _, c := range []struct {
		name, pageType, page, target, contentType, body string
		mode                                            session.Field
		expectedValue, expectedEdit                     string
	}{
		{"header", shiftJIS, postForm, "/apply", urlEncoded, "city=%93%8C%8B%9E", navigation, "東京", "%91%E5%8D%E3"},
		{"meta", "text/html", `<meta charset="shift_jis">` + postForm, "/apply", urlEncoded, "city=x", navigation, "x", "%91%E5%8D%E3"},
		{"multipart", shiftJIS, postForm, "/apply", "multipart/form-data; boundary=b", multipart, navigation, "東京", "\x91\xe5\x8d\xe3"},
		{"accept-charset", "text/html", `<form method=post action=/apply accept-charset="Shift_JIS">`, "/apply", urlEncoded, "city=%93%8C%8B%9E", navigation, "東京", "%91%E5%8D%E3"},
		{"accept-charset UTF-8", shiftJIS, `<form method=post action=/apply accept-charset="UTF-8">`, "/apply", urlEncoded, "city=%E6%9D%B1", navigation, "東", "%E5%A4%A7"},
		{"script", shiftJIS, postForm, "/apply", urlEncoded, "city=%E6%9D%B1", script, "東", "%E5%A4%A7"},
		{"GET form", shiftJIS, `<form action="/find"><input name="city"></form>`, "/find?city=%93%8C%8B%9E", "", "", navigation, "東京", ""},
		{"link", shiftJIS, postForm, "/find?city=%E6%9D%B1", "", "", navigation, "東", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			page := &session.Exchange{
				ID: 1, Kind: session.HTTP, Origin: "http://shop.test", Request: session.Request{Method: "GET", Target: "/form"},
				Response: &session.Response{Status: 200, Header: session.Header{{Name: "Content-Type", Value: c.pageType}}, Body: session.NewBody([]byte(c.page))},
			}
			submission := &session.Exchange{ID: 2, Kind: session.HTTP, Origin: page.Origin, Request: session.Request{
				Method: "POST", Target: c.target, Body: session.NewBody([]byte(c.body)),
				Header: session.Header{{Name: "Content-Type", Value: c.contentType}, {Name: "Accept", Value: "text/html"}, c.mode},
			}}
			if c.body == "" {
				submission.Request.Method = "GET"
			}
			decoder := recorder.NewDecoder(builtin.Binder())
			defer decoder.Close()
			decoder.DecodeExchange(page)
			decoder.DecodeExchange(submission)
			path := filepath.Join(t.TempDir(), "forms")
			if err := storage.Save(path, &session.Session{Exchanges: []*session.Exchange{page, submission}}); err != nil {
				t.Fatal(err)
			}
			loaded, err := storage.Load(path)
			if err != nil {
				t.Fatal(err)
			}

			request, ctx := codecs.RequestOf(loaded.Exchanges[1]), builtin.Binder().NewContext()
			field := codecs.BuildView(request, nil).FindChild("query").FindChild("city")
			if c.body != "" {
				document, err := ctx.Decode(request)
				if err != nil {
					t.Fatal(err)
				}
				field = document.Root.FindChild("city")
				edited, err := ctx.Edit(request, document, []codecs.Edit{{At: codecs.Ref{Node: field}, Value: "大阪"}})
				if err != nil || !strings.Contains(string(edited), c.expectedEdit) {
					t.Errorf("edited body %q (error %v), expected it to contain %q", edited, err, c.expectedEdit)
				}
				if encoded, err := ctx.Encode(request, document.Root); err != nil || string(encoded) != c.body {
					t.Errorf("encoded body %q (error %v), expected %q", encoded, err, c.body)
				}
			}
			if field.Value() != c.expectedValue {
				t.Errorf("field value %q, expected %q", field.Value(), c.expectedValue)
			}
		})
	}
}
