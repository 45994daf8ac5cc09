package playback

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/reprise/reprise/codecs"
	jsoncodec "github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/valueclass"
)

// jwtPlaceholder starts the normalized form of a JWT in a request.
const jwtPlaceholder = "<JWT "

// signatureLifetime is how long a signed token is reused, so that concurrent responses agree.
const signatureLifetime = time.Minute

var (
	jwtPattern = regexp.MustCompile(`eyJ[\w-]+\.eyJ[\w-]+\.[\w-]*`)
	jwksURI    = regexp.MustCompile(`"jwks_uri"\s*:\s*"https?:(?:\\?/){2}[^/\\"]+([^"?]*)`)
	timeClaims = []string{"exp", "iat", "nbf", "auth_time"}
)

func findJWTs(text string) []string {
	if !strings.Contains(text, ".eyJ") {
		return nil
	}
	return jwtPattern.FindAllString(text, -1)
}

func decodeJWTPart(token string, index int) []byte {
	decoded, _ := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[index]) // invalid JSON is detected later
	return decoded
}

// parseJWTPart returns an empty object if the part is not JSON.
func parseJWTPart(token string, index int) *codecs.Node {
	if root, err := jsoncodec.Parse(decodeJWTPart(token, index)); err == nil {
		return root
	}
	return new(codecs.Node)
}

func getMemberText(object *codecs.Node, name string) string {
	if member := object.FindChild(name); member != nil {
		return member.Text
	}
	return ""
}

// maskJWT returns a placeholder that depends only on the claims that the mock never rewrites.
func maskJWT(token string) string {
	hash := fnv.New64a()
	for _, claim := range parseJWTPart(token, 1).Children {
		if value := claim.Value(); !slices.Contains(timeClaims, claim.Name) && claim.Name != "at_hash" && !containsURL(value) && !valueclass.IsPerRequestName(claim.Name) {
			fmt.Fprint(hash, claim.Name, value)
		}
	}
	return fmt.Sprintf("%s%x>", jwtPlaceholder, hash.Sum64())
}

// keyGenerators has a key for each asymmetric algorithm family. The keys last for the process.
var keyGenerators = map[string]func() (crypto.Signer, error){
	"RSA":   sync.OnceValues(func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 2048) }),
	"ES256": newCurveKeyGenerator(elliptic.P256()), "ES384": newCurveKeyGenerator(elliptic.P384()), "ES512": newCurveKeyGenerator(elliptic.P521()),
	"EdDSA": sync.OnceValues(func() (crypto.Signer, error) {
		_, key, err := ed25519.GenerateKey(nil)
		return key, err
	}),
}

func newCurveKeyGenerator(curve elliptic.Curve) func() (crypto.Signer, error) {
	return sync.OnceValues(func() (crypto.Signer, error) { return ecdsa.GenerateKey(curve, rand.Reader) })
}

func findKeyGenerator(algorithm string) func() (crypto.Signer, error) {
	if strings.HasPrefix(algorithm, "RS") || strings.HasPrefix(algorithm, "PS") {
		algorithm = "RSA"
	}
	return keyGenerators[algorithm]
}

// getSigningKey returns the mock's key for an asymmetric algorithm, or nil.
func getSigningKey(algorithm string) *jose.JSONWebKey {
	generate := findKeyGenerator(algorithm)
	if generate == nil {
		return nil
	}
	private, err := generate()
	if err != nil {
		return nil
	}
	key := &jose.JSONWebKey{Key: private, Algorithm: algorithm, Use: "sig"}
	thumbprint, _ := key.Thumbprint(crypto.SHA256) // supported for these key types
	// A new ID makes a verifier that caches keys fetch them again after a restart.
	key.KeyID = fmt.Sprintf("reprise-%s-%x", algorithm, thumbprint[:8])
	return key
}

// A jwtSigner renews the JWTs of a recording and signs them with the mock's keys.
type jwtSigner struct {
	algorithms map[string]bool // the asymmetric ones in the recording
	keySetPath string          // from a recorded discovery document

	mutex    sync.Mutex
	signed   map[string]string // by origin and original token
	signedAt time.Time
}

func (s *jwtSigner) addAlgorithm(token string) {
	if algorithm := getMemberText(parseJWTPart(token, 0), "alg"); findKeyGenerator(algorithm) != nil {
		s.algorithms[algorithm] = true
	}
}

// inspectDocument detects a JSON Web Key Set, and the discovery document that names one.
func (s *jwtSigner) inspectDocument(response *recordedResponse, text string) {
	if len(text) > maxScannedValue || !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return
	}
	if m := jwksURI.FindStringSubmatch(text); m != nil {
		s.keySetPath = strings.ReplaceAll(m[1], `\`, "")
	}
	var document struct{ Keys []struct{ Kty string } }
	response.isKeySet = strings.Contains(text, `"kty"`) && json.Unmarshal([]byte(text), &document) == nil && len(document.Keys) > 0 && document.Keys[0].Kty != ""
}

// KeySet returns the JSON Web Key Set that verifies the recording's JWTs, or nil if none has an
// asymmetric signature.
func (t *Player) KeySet() []byte {
	var set jose.JSONWebKeySet
	for _, algorithm := range slices.Sorted(maps.Keys(t.signer.algorithms)) {
		if key := getSigningKey(algorithm); key != nil {
			set.Keys = append(set.Keys, key.Public())
		}
	}
	if set.Keys == nil {
		return nil
	}
	text, _ := json.Marshal(set) // public keys of supported types are encodable
	return text
}

// IsKeySetPath reports whether verifiers request the key set at path. A server-side verifier does
// so outside the recording.
func (t *Player) IsKeySetPath(path string) bool {
	return path == "/.well-known/jwks.json" || path != "" && path == t.signer.keySetPath
}

// renewAll returns the replacement of each JWT in texts, as arguments for strings.NewReplacer.
func (s *jwtSigner) renewAll(texts []string, age time.Duration, origin string, rewriteClaim func(string) string) (pairs []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Since(s.signedAt) > signatureLifetime || len(s.signed) > 10_000 {
		s.signed, s.signedAt = map[string]string{}, time.Now()
	}
	tokens := findJWTs(strings.Join(texts, " "))
	// An ID token's at_hash depends on the access token, so it is renewed afterwards.
	hashes := map[string]string{}
	for _, hasHash := range []bool{false, true} {
		for _, token := range tokens {
			claims := parseJWTPart(token, 1)
			if (claims.FindChild("at_hash") != nil) != hasHash {
				continue
			}
			for _, claim := range claims.Children {
				if renewed := hashes[claim.Text]; renewed != "" && claim.Name == "at_hash" {
					claim.Text = renewed
				} else if claim.Attr("type") == "" {
					claim.Text = rewriteClaim(claim.Text)
				}
			}
			key := origin + token + claims.Value()
			if s.signed[key] == "" {
				s.signed[key] = renewJWT(token, claims, age)
			}
			hashes[computeTokenHash(token)] = computeTokenHash(s.signed[key])
			pairs = append(pairs, token, s.signed[key])
		}
	}
	return pairs
}

// computeTokenHash returns OpenID Connect's at_hash for the algorithms that use SHA-256.
func computeTokenHash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return base64.RawURLEncoding.EncodeToString(sum[:len(sum)/2])
}

// renewJWT advances a token's times by age and signs it. A symmetric signature cannot be renewed,
// so such a token changes only once it has expired.
func renewJWT(token string, claims *codecs.Node, age time.Duration) string {
	header := parseJWTPart(token, 0)
	key := getSigningKey(getMemberText(header, "alg"))
	expiry, err := strconv.ParseInt(getMemberText(claims, "exp"), 10, 64)
	if key == nil && (err != nil || time.Now().Unix() < expiry) {
		return token
	}
	for _, claim := range claims.Children {
		if seconds, err := strconv.ParseInt(claim.Text, 10, 64); err == nil && slices.Contains(timeClaims, claim.Name) {
			claim.Text = strconv.FormatInt(seconds+int64(age.Seconds()), 10)
		}
	}
	payload := jsoncodec.Append(nil, claims)
	if key == nil {
		parts := strings.Split(token, ".")
		return parts[0] + "." + base64.RawURLEncoding.EncodeToString(payload) + "." + parts[2]
	}
	options := new(jose.SignerOptions)
	if kind := getMemberText(header, "typ"); kind != "" {
		options.WithType(jose.ContentType(kind))
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, options)
	if err != nil { // an unknown algorithm
		return token
	}
	signature, err := signer.Sign(payload)
	if err != nil {
		return token
	}
	signed, _ := signature.CompactSerialize() // possible for a single signature
	return signed
}
