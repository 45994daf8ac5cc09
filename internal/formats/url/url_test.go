package url_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/url"
)

var subject = codectest.NewSubject("url", url.Codec{})

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		"https://[::1]:8443/files/a%2Fb/?code=x+y#top": `<body codec="url"><origin>https://[::1]:8443</origin><segment>files</segment><segment>a/b</segment><segment/>` +
			`<query><code>x y</code></query><fragment>top</fragment></body>`,
		"../a+b?": `<body codec="url" relative="true"><segment>..</segment><segment>a+b</segment><query/></body>`,
		"/100%":   `<body codec="url"><segment spelling="%">100%</segment></body>`,
	})
}

func TestEdits(t *testing.T) { subject.CheckEdits(t, []byte("/a/b?c=d&e=/"), codectest.DelimiterText) }

func TestProperties(t *testing.T) {
	subject.CheckRandomInputs(t, "%s", "http:", "/", "//", "a", "?", "#", "=", "&", "%2f", "%", "+", " ", "é")
}

func FuzzURL(f *testing.F) { subject.Fuzz(f, codectest.ToBytes("http://h/a%2fb?c=d#e", "a:b")...) }

func BenchmarkURL(b *testing.B) {
	subject.Bench(b, "small", []byte("https://shop.test/orders/17/items?page=2&sort=name"))
	subject.Bench(b, "large", []byte("https://shop.test"+strings.Repeat("/segment", 1000)+"?"+strings.Repeat("a=b%20c&", 1000)))
}
