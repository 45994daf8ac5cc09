package jwt_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/jwt"
)

var subject = codectest.NewSubject("jwt", jwt.Codec{})

func makeToken(payload string) string {
	return "eyJhbGciOiJIUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(payload)) + ".c2ln"
}

func TestTrees(t *testing.T) {
	const around = `<body codec="jwt"><header codec="json"><alg>HS256</alg></header>%s<signature>c2ln</signature></body>`
	subject.ExpectXML(t, map[string]string{
		makeToken(`{"sub":"7"}`): strings.Replace(around, "%s", `<payload codec="json"><sub>7</sub></payload>`, 1),
		makeToken("plain"):       strings.Replace(around, "%s", "<payload>plain</payload>", 1),
	})
	subject.ExpectBytes(t, map[string]string{strings.Replace(around, "%s", "<payload><sub>longer</sub></payload>", 1): makeToken(`{"sub":"longer"}`)})
	subject.ExpectSyntaxErrors(t, map[string]int{"a.b": 3, "YQ.YQ.": 0, "e30.e!0.": 5})
	subject.CheckRandomInputs(t, "e30.%s.", "e30", "IHt9", "YWJj", "=", ".", "\n")
}

func FuzzJWT(f *testing.F) {
	subject.Fuzz(f, codectest.ToBytes(makeToken(`{"a": [1]}`), "e30=.YQ==.")...)
}

func BenchmarkJWT(b *testing.B) {
	subject.Bench(b, "small", []byte(makeToken(`{"sub":"7","exp":1798900727}`)))
	subject.Bench(b, "large", []byte(makeToken(`{"groups":[`+strings.Repeat(`"support",`, 1000)+`""]}`)))
}
