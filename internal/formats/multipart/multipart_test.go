package multipart_test

import (
	"bytes"
	"fmt"
	"io"
	std "mime/multipart"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/multipart"
	"github.com/reprise/reprise/session"
)

var subject = codectest.NewSubject("multipart", multipart.Codec{})

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

var upload = crlf(`--b
Content-Disposition: form-data; name="issue[subject]"

Fire
--b
Content-Disposition: form-data; name="meta"
Content-Type: application/json

{"id":1}
--b
Content-Disposition: form-data; name="file"; filename="a%22.png"
Content-Type: image/png

`) + "\x89PNG" + crlf("\n--b--\n")

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		upload: `<body codec="multipart" boundary="b"><_ _name="issue[subject]">Fire</_><meta codec="json" content-type="application/json"><id type="number">1</id></meta>` +
			`<file encoding="base64" filename="a&quot;.png" content-type="image/png">iVBORw==</file></body>`,
		"hello\n--b\nContent-ID: 1\n\n--bb\n--b--": `<body codec="multipart" boundary="b" prefix="hello&#10;" newline="lf" suffix=""><part head="&#10;Content-ID: 1">--bb</part></body>`,
	})
	subject.ExpectSyntaxErrors(t, map[string]int{"a": 0, "--b\r\n\r\nx": 8, "--b\r\nA: 1\r\n--b--": 9})
}

func TestDeclaredBoundaryTakesPrecedence(t *testing.T) {
	declared := subject
	declared.Entity.Header = session.Header{{Name: "Content-Type", Value: `multipart/mixed; boundary="b"`}}
	if root := declared.RoundTrip(t, []byte("--not this\r\n"+upload)); len(root.Children) != 3 {
		t.Errorf("%d parts", len(root.Children))
	}
}

func TestEdits(t *testing.T) {
	subject.CheckEdits(t, []byte(upload), codectest.DelimiterText+"\r\n")
	root := subject.RoundTrip(t, []byte(crlf("--b\ncontent-disposition: form-data; name=a\nContent-Length: 1\n\nx\n--b--")))
	root.Children[0].Name, root.Children[0].Text = "a b", "longer"
	root.Add(codecs.Leaf("added", "y").Set("filename", "y.txt"))
	parts := std.NewReader(bytes.NewReader(subject.Encode(t, string(codecs.AppendXML(nil, root)))), "b")
	for _, candidate := range []string{"a b,,6,longer", "added,y.txt,,y"} {
		part, err := parts.NextPart()
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(part)
		if actual := strings.Join([]string{part.FormName(), part.FileName(), part.Header.Get("Content-Length"), string(body)}, ","); actual != candidate {
			t.Errorf("the part is %s, not %s", actual, candidate)
		}
	}
}

func TestValueCannotAddAPart(t *testing.T) {
	const value = "x\r\n--b\r\n\r\ny"
	d, err := subject.Decode([]byte(upload))
	if err != nil {
		t.Fatal(err)
	}
	ctx, e, field := subject.Binder.NewContext(), new(codecs.Entity), d.Root.Children[0]
	spliced, err := ctx.Edit(e, d, []codecs.Edit{{At: codecs.Ref{Node: field}, Value: value}})
	if err != nil || len(subject.RoundTrip(t, spliced).Children) != 3 {
		t.Errorf("spliced: %q, %v", spliced, err)
	}
	field.Text = value
	if body, err := ctx.Encode(e, d.Root); err == nil {
		t.Errorf("encoded: %q", body)
	}
}

func TestProperties(t *testing.T) {
	subject.CheckRandomInputs(t, "--b\r\n%s\r\n--b--", "\r\n", "\r\n\r\n", "\r\n--b\r\n", "Content-Disposition: form-data", `; name="a"`, "; filename=b", "Content-Type: text/xml",
		"Content-Length: 4", "<a/>", "\x00", "--b", " ")
}

func FuzzMultipart(f *testing.F) {
	subject.Fuzz(f, codectest.ToBytes(upload, "--b\nContent-Length: 1\n\nx\n--b--")...)
}

func BenchmarkMultipart(b *testing.B) {
	subject.Bench(b, "small", []byte(upload))
	subject.Bench(b, "1MB", []byte(strings.Replace(upload, "\x89PNG", strings.Repeat("\x89PNG", 256<<10), 1)))
}

func TestServerActionArgumentsAreSubtrees(t *testing.T) {
	action := subject
	action.Entity.From, action.Entity.Header = session.Client, session.Header{{Name: "Accept", Value: "text/x-component"}}
	const part = "--b\r\nContent-Disposition: form-data; name=\"%s\"\r\n\r\n[\"n7\"]\r\n"
	root := action.RoundTrip(t, fmt.Appendf(nil, part+part+"--b--\r\n", "0", "1_text"))
	if argument, field := root.FindChild("0").FindChild("item").Value(), root.FindChild("1_text").Text; argument != "n7" || field != `["n7"]` {
		t.Errorf("argument %q and form field %q, expected a subtree and plain text", argument, field)
	}
}
