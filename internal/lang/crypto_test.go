package lang

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base32"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
)

func TestPublishedVectors(t *testing.T) {
	// The AES vectors are from NIST SP 800-38A, and test case 2 of the GCM specification.
	const key, block = `unhex("2b7e151628aed2a6abf7158809cf4f3c")`, `unhex("6bc1bee22e409f96e93d7e117393172a")`
	formatZeros := func(count int) string { return `unhex("` + strings.Repeat("00", count) + `")` }
	for source, expectedPrefix := range map[string]string{
		`aesEncrypt("ecb", ` + key + `, ` + block + `)`:                                                "3ad77bb40d7a3660a89ecaf32466ef97",
		`aesEncrypt("CBC", ` + key + `, ` + block + `, unhex("000102030405060708090a0b0c0d0e0f"))`:     "7649abac8119b246cee98e9b12e9197d",
		`aesEncrypt("ctr", ` + key + `, ` + block + `, unhex("f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff"))`:     "874d6191b620e3261bef6864990db6ce",
		`aesEncrypt("gcm", ` + formatZeros(16) + `, ` + formatZeros(16) + `, ` + formatZeros(12) + `)`: "0388dace60b6a392f328c2b971b2fe78ab6e47d42cec13bdf53a67b21257bddf",
		`charset("GBK", "a你")`: "61c4e3",
	} {
		if actual, err := render("{{ hex(" + source + ") }}"); !strings.HasPrefix(actual, expectedPrefix) || err != nil {
			t.Errorf("%s = %s, %v", source, actual, err)
		}
	}
	// From RFC 6238, appendix B.
	for secret, c := range map[string][2]string{"12345678901234567890": {"sha1", "07081804"}, "12345678901234567890123456789012": {"SHA-256", "68084774"}} {
		encoded := strings.ToLower(base32.StdEncoding.EncodeToString([]byte(secret)))
		if actual, err := computeTOTP([]string{encoded, "8", "30", c[0]}, time.Unix(1111111109, 0)); actual != c[1] {
			t.Errorf("TOTP with %s = %s, %v", c[0], actual, err)
		}
	}
}

func TestAESRoundTrip(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		args := []string{rapid.SampledFrom([]string{"cbc", "ecb", "ctr", "gcm"}).Draw(t, "mode"), "0123456789abcdef", text, "fedcba9876543210"}
		decryptAES(args) // arbitrary ciphertext must not panic
		args[2], _ = encryptAES(args)
		if actual, err := decryptAES(args); actual != text || err != nil {
			t.Fatalf("actual %q, %v", actual, err)
		}
	})
}

func TestRSAEncryptionAcceptsEveryKeyFormat(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 1024)
	der, _ := x509.MarshalPKIXPublicKey(&key.PublicKey)
	for _, source := range []string{
		fmt.Sprintf("%q", pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})),
		fmt.Sprintf("%q", pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: x509.MarshalPKCS1PublicKey(&key.PublicKey)})),
		fmt.Sprintf("%q", base64.StdEncoding.EncodeToString(der)),
		fmt.Sprintf(`rsaKey("%X", "010001")`, key.N),
	} {
		oaep, errOAEP := render(`{{ rsaEncrypt("oaep-sha256", ` + source + `, "secret") }}`)
		pkcs1, errPKCS1 := render(`{{ rsaEncrypt("pkcs1", ` + source + `, "secret") }}`)
		first, _ := rsa.DecryptOAEP(sha256.New(), nil, key, []byte(oaep), nil)
		second, _ := key.Decrypt(nil, []byte(pkcs1), nil)
		if string(first) != "secret" || string(second) != "secret" {
			t.Errorf("%s: %v, %v", source, errOAEP, errPKCS1)
		}
	}
}

func TestJWTVerifies(t *testing.T) {
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 1024)
	ecKey, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	encode := func(key any) string {
		der, _ := x509.MarshalPKCS8PrivateKey(key)
		return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	}
	for algorithm, c := range map[string]struct {
		signingKey      string
		verificationKey any
	}{"HS256": {"secret", []byte("secret")}, "RS256": {encode(rsaKey), &rsaKey.PublicKey}, "ES256": {encode(ecKey), &ecKey.PublicKey}} {
		signed, err := render(fmt.Sprintf(`{{ jwt(%q, %q, {sub: code, exp: unix() + 600}, {kid: "k1"}) }}`, algorithm, c.signingKey))
		token, errParse := jwt.Parse(signed, func(*jwt.Token) (any, error) { return c.verificationKey, nil }, jwt.WithExpirationRequired())
		if err != nil || errParse != nil || token.Claims.(jwt.MapClaims)["sub"] != "007" || token.Header["kid"] != "k1" {
			t.Errorf("%s: %s, %v, %v", algorithm, signed, err, errParse)
		}
	}
}

func TestCryptoErrorsDoNotContainKeys(t *testing.T) {
	for source, expected := range map[string]string{
		`aesEncrypt("cbc", price, "a")`:            "key of 5 bytes",
		`aesEncrypt(price, "cbc", "a")`:            "invalid AES mode",
		`aesEncrypt("cbc", id, "a")`:               "IV of 0 bytes",
		`aesDecrypt("ecb", id, price)`:             "decryption failed",
		`rsaEncrypt("pkcs1", price, "a")`:          "invalid key",
		`jwt("none", price, {})`:                   "invalid signature algorithm",
		`jwt("HS256", price, "a")`:                 "expected an object",
		`totp(price)`:                              "expected base32",
		`charset("shift_jis", "😀")`:                "lacks",
		`sign("HS256", at("response/body/no"), 1)`: "has no value",
	} {
		if _, err := render("{{ " + source + " }}"); err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "10.50") {
			t.Errorf("%s: error %v, expected %q", source, err, expected)
		}
	}
}
