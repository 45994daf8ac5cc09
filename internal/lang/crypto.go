package lang

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/base32"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/text/encoding/htmlindex"
)

// These functions compute what a client computes before it sends a request, so they include
// the weak modes that applications use. Their errors never contain a key.

// getOptional returns args[index], or fallback if there is no such argument.
func getOptional(args []string, index int, fallback string) string {
	if index < len(args) {
		return args[index]
	}
	return fallback
}

// newAES returns the cipher and the IV for the arguments mode, key, text and iv.
func newAES(args []string) (mode string, block cipher.Block, iv []byte, err error) {
	mode, iv = strings.ToLower(args[0]), []byte(getOptional(args, 3, ""))
	switch block, err = aes.NewCipher([]byte(args[1])); {
	case !slices.Contains([]string{"cbc", "ecb", "ctr", "gcm"}, mode):
		err = errors.New(`invalid AES mode: expected "cbc", "ecb", "ctr" or "gcm" as the first argument`)
	case err != nil:
		err = fmt.Errorf("invalid AES key of %d bytes: expected 16, 24 or 32; decode it with unhex() or unbase64()", len(args[1]))
	case mode == "gcm" && len(iv) == 0:
		err = errors.New("AES mode gcm needs a nonce as the fourth argument")
	case (mode == "cbc" || mode == "ctr") && len(iv) != aes.BlockSize:
		err = fmt.Errorf("invalid AES IV of %d bytes: expected %d as the fourth argument", len(iv), aes.BlockSize)
	}
	return mode, block, iv, err
}

func encryptAES(args []string) (string, error) {
	mode, block, iv, err := newAES(args)
	if err != nil {
		return "", err
	}
	data := []byte(args[2])
	if mode == "cbc" || mode == "ecb" {
		padding := aes.BlockSize - len(data)%aes.BlockSize // PKCS #7
		data = append(data, bytes.Repeat([]byte{byte(padding)}, padding)...)
	}
	switch mode {
	case "gcm":
		gcm, err := cipher.NewGCMWithNonceSize(block, len(iv))
		if err != nil {
			return "", err
		}
		data = gcm.Seal(nil, iv, data, nil)
	case "ctr":
		cipher.NewCTR(block, iv).XORKeyStream(data, data)
	case "cbc":
		cipher.NewCBCEncrypter(block, iv).CryptBlocks(data, data)
	default:
		for chunk := range slices.Chunk(data, aes.BlockSize) {
			block.Encrypt(chunk, chunk)
		}
	}
	return string(data), nil
}

var errAESDecryption = errors.New("AES decryption failed: the key, IV or ciphertext is wrong")

func decryptAES(args []string) (string, error) {
	mode, block, iv, err := newAES(args)
	data := []byte(args[2])
	switch {
	case err != nil:
		return "", err
	case mode == "ctr":
		return encryptAES(args)
	case mode == "gcm":
		gcm, err := cipher.NewGCMWithNonceSize(block, len(iv))
		if err != nil {
			return "", err
		}
		if data, err = gcm.Open(nil, iv, data, nil); err != nil {
			return "", errAESDecryption
		}
		return string(data), nil
	case len(data) == 0 || len(data)%aes.BlockSize != 0:
		return "", errAESDecryption
	case mode == "cbc":
		cipher.NewCBCDecrypter(block, iv).CryptBlocks(data, data)
	default:
		for chunk := range slices.Chunk(data, aes.BlockSize) {
			block.Decrypt(chunk, chunk)
		}
	}
	padding := data[len(data)-1]
	text, isPadded := bytes.CutSuffix(data, bytes.Repeat([]byte{padding}, int(padding)))
	if !isPadded || padding == 0 || padding > aes.BlockSize {
		return "", errAESDecryption
	}
	return string(text), nil
}

var parsedKeys = newCache(parseKey)

// parseKey parses a public key, private key or certificate in PEM or base64 DER, or an RSA
// public key as a JWK.
func parseKey(text string) (any, error) {
	var jwk struct{ N, E string }
	if json.Unmarshal([]byte(text), &jwk) == nil && jwk.N != "" {
		modulus, errModulus := decodeBase64(jwk.N)
		exponent, errExponent := decodeBase64(jwk.E)
		if errModulus == nil && errExponent == nil {
			return &rsa.PublicKey{N: new(big.Int).SetBytes(modulus), E: int(new(big.Int).SetBytes(exponent).Int64())}, nil
		}
	}
	// An environment variable often has \n in place of each line break.
	text = strings.ReplaceAll(text, `\n`, "\n")
	der, _ := decodeBase64(strings.Join(strings.Fields(text), ""))
	for rest := []byte(text); ; {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			break
		}
		if der = block.Bytes; !strings.HasSuffix(block.Type, "PARAMETERS") {
			break
		}
	}
	for _, parse := range []func([]byte) (any, error){
		x509.ParsePKIXPublicKey, x509.ParsePKCS8PrivateKey,
		func(der []byte) (any, error) { return x509.ParsePKCS1PublicKey(der) },
		func(der []byte) (any, error) { return x509.ParsePKCS1PrivateKey(der) },
		func(der []byte) (any, error) { return x509.ParseECPrivateKey(der) },
	} {
		if key, err := parse(der); err == nil {
			return key, nil
		}
	}
	if certificate, err := x509.ParseCertificate(der); err == nil {
		return certificate.PublicKey, nil
	}
	return nil, errors.New("invalid key: expected an unencrypted key or a certificate, in PEM or base64, or an RSA public key as a JWK")
}

// buildRSAKey returns the JWK for a modulus and an exponent in hexadecimal.
func buildRSAKey(args []string) (string, error) {
	var encoded [2]string
	for i, text := range []string{args[0], getOptional(args, 1, "10001")} {
		number, ok := new(big.Int).SetString(text, 16)
		if !ok {
			return "", errors.New("invalid RSA modulus or exponent: expected hexadecimal digits")
		}
		encoded[i] = base64.RawURLEncoding.EncodeToString(number.Bytes())
	}
	return fmt.Sprintf(`{"kty":"RSA","n":%q,"e":%q}`, encoded[0], encoded[1]), nil
}

// encryptRSA takes the arguments padding, key and text.
func encryptRSA(args []string) (string, error) {
	parsed, err := parsedKeys.get(args[1])
	if err != nil {
		return "", err
	}
	key, isRSA := parsed.(*rsa.PublicKey)
	if !isRSA {
		return "", fmt.Errorf("invalid key of type %T: expected an RSA public key", parsed)
	}
	var ciphertext []byte
	switch hashName, isOAEP := strings.CutPrefix(strings.ToLower(args[0]), "oaep-"); {
	case isOAEP && hashes[hashName] != nil:
		ciphertext, err = rsa.EncryptOAEP(hashes[hashName](), rand.Reader, key, []byte(args[2]), nil)
	case strings.EqualFold(args[0], "pkcs1"):
		ciphertext, err = rsa.EncryptPKCS1v15(rand.Reader, key, []byte(args[2])) //nolint:staticcheck // the application chooses the padding
	default:
		err = errors.New(`invalid RSA padding: expected "pkcs1", "oaep-sha1" or "oaep-sha256" as the first argument`)
	}
	return string(ciphertext), err
}

// signText takes the arguments algorithm, key and text, and returns a raw JWS signature.
func signText(args []string) (string, error) {
	method := jwt.GetSigningMethod(args[0])
	if method == nil || method == jwt.SigningMethodNone {
		return "", errors.New("invalid signature algorithm: expected HS256, RS256, PS256, ES256, their 384 and 512 variants, or EdDSA as the first argument")
	}
	var key any = []byte(args[1])
	if _, isHMAC := method.(*jwt.SigningMethodHMAC); !isHMAC {
		var err error
		if key, err = parsedKeys.get(args[1]); err != nil {
			return "", err
		}
	}
	signature, err := method.Sign(args[2], key)
	return string(signature), err
}

// buildJWT takes the arguments algorithm, key, claims and header. The last two are JSON objects.
func buildJWT(args []string) (string, error) {
	var claims, header map[string]json.RawMessage
	if json.Unmarshal([]byte(args[2]), &claims) != nil || json.Unmarshal([]byte(getOptional(args, 3, "{}")), &header) != nil || claims == nil || header == nil {
		return "", errors.New(`invalid JWT claims or header: expected an object such as {sub: "ann", exp: unix() + 300}`)
	}
	header["alg"] = json.RawMessage(toJSON(args[0]))
	if header["typ"] == nil {
		header["typ"] = json.RawMessage(`"JWT"`)
	}
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	unsigned := encode(toJSON(header)) + "." + encode(args[2])
	signature, err := signText([]string{args[0], args[1], unsigned})
	return unsigned + "." + encode(signature), err
}

// computeTOTP returns the code of RFC 6238 for the arguments secret, digits, period and algorithm.
func computeTOTP(args []string, now time.Time) (string, error) {
	secret := strings.ToUpper(strings.NewReplacer(" ", "", "-", "", "=", "").Replace(args[0]))
	key, errKey := base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(secret)
	digitCount, _ := strconv.Atoi(getOptional(args, 1, "6"))
	period, _ := strconv.ParseInt(getOptional(args, 2, "30"), 10, 64)
	newHash := sha1.New
	if len(args) > 3 {
		newHash = findHash(args[3])
	}
	switch {
	case errKey != nil || len(key) == 0:
		return "", errors.New("invalid TOTP secret: expected base32, as an authenticator app is given it")
	case digitCount < 6 || digitCount > 10 || period < 1 || newHash == nil || newHash().Size() < sha1.Size:
		return "", errors.New(`invalid TOTP parameters: expected 6 to 10 digits, a period in seconds, and "sha1", "sha256" or "sha512"`)
	}
	mac := hmac.New(newHash, key)
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(now.Unix()/period)))
	sum := mac.Sum(nil)
	code := fmt.Sprintf("%010d", binary.BigEndian.Uint32(sum[sum[len(sum)-1]&0x0f:])&0x7fffffff)
	return code[len(code)-digitCount:], nil
}

// encodeCharset takes the arguments charset and text.
func encodeCharset(args []string) (string, error) {
	charset, err := htmlindex.Get(args[0])
	if err != nil {
		return "", errors.New(`unknown charset: expected a name such as "gbk", "shift_jis" or "utf-16le" as the first argument`)
	}
	encoded, err := charset.NewEncoder().String(args[1])
	if err != nil {
		return "", fmt.Errorf("the text has a character that the charset %s lacks", args[0])
	}
	return encoded, nil
}
