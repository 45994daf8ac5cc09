package scenario

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// SigV4 signs requests with AWS Signature Version 4: those that were signed in the recording, and manual ones.
type SigV4 struct {
	Pos Pos
	// AccessKey is a template. The default is the environment variable AWS_ACCESS_KEY_ID.
	AccessKey string `yaml:"accessKey"`
	// SecretKey is a template. The default is the environment variable AWS_SECRET_ACCESS_KEY.
	SecretKey string `yaml:"secretKey"`
	// SessionToken is a template, for temporary credentials.
	SessionToken string `yaml:"sessionToken"`
	// Region is that of the recorded signature by default.
	Region string `yaml:"region"`
	// Service is that of the recorded signature by default.
	Service string `yaml:"service"`
}

var sigV4Scope = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=[^/]*/\d{8}/([^/]+)/([^/]+)/`)

// addSigV4 adds the edits that sign each request again. A step's own edits take precedence.
func (s *Scenario) addSigV4() error {
	v := s.SigV4
	if v == nil {
		return nil
	}
	newPair := func(key, value string) Pair { return Pair{Pos: v.Pos, Key: key, Value: value, implied: true} }
	s.Vars = append(s.Vars,
		newPair("awsAccessKey", cmp.Or(v.AccessKey, `{{ env("AWS_ACCESS_KEY_ID") }}`)),
		newPair("awsSecretKey", cmp.Or(v.SecretKey, `{{ env("AWS_SECRET_ACCESS_KEY") }}`)))
	signedCount := 0
	for st := range s.All() {
		request := &st.RecordedExchange.Request
		wasSigned := request.Header.Get("X-Amz-Date") != "" && request.Header.Get("Authorization") != ""
		if st.IsSend() || st.IsReceive() || !wasSigned && (st.Request == nil || v.Service == "") {
			continue
		}
		scope := append(sigV4Scope.FindStringSubmatch(request.Header.Get("Authorization")), "", "", "")
		region, service := cmp.Or(v.Region, scope[1]), cmp.Or(v.Service, scope[2])
		if region == "" || service == "" {
			return v.Pos.Errorf("step %q has no recorded region and service; set region and service under sigv4", st.Name)
		}
		edits := Pairs{
			newPair("request/header/X-Amz-Date", `{{ now("YYYYMMDD'T'HHmmss'Z'", "", "UTC") }}`),
			newPair("request/header/Authorization", fmt.Sprintf("{{ awsSigV4(awsAccessKey, awsSecretKey, %q, %q) }}", region, service)),
		}
		if v.SessionToken != "" {
			edits = append(edits, newPair("request/header/X-Amz-Security-Token", v.SessionToken))
		} else if request.Header.Get("X-Amz-Security-Token") != "" && !st.listOverrides().covers("request/header/x-amz-security-token") {
			st.Remove = append(slices.Clip(st.Remove), "request/header/x-amz-security-token")
		}
		// A body that is too large to load is sent unchanged, so its recorded hashes remain valid.
		payloadHash, isLoaded := request.Header.Get("X-Amz-Content-Sha256"), request.Body.Size == int64(len(request.Body.Data))
		switch {
		case strings.HasPrefix(payloadHash, "STREAMING-"):
			return st.Pos.Errorf("step %q is an aws-chunked upload, which cannot be signed again; record with chunked encoding and trailing checksums disabled in the client", st.Name)
		case isLoaded && payloadHash != "UNSIGNED-PAYLOAD" && (payloadHash != "" || service == "s3"):
			edits = append(edits, newPair("request/header/X-Amz-Content-Sha256", "{{ hex(sha256(body())) }}"))
		}
		if isLoaded && request.Header.Get("Content-MD5") != "" {
			edits = append(edits, newPair("request/header/Content-MD5", "{{ base64(md5(body())) }}"))
		}
		st.Set = slices.Concat(edits, st.Set)
		signedCount++
	}
	if signedCount == 0 {
		return v.Pos.Errorf("sigv4 applies to no step: no recorded request is signed, and a manual request needs region and service")
	}
	return nil
}

var (
	signingFunction = regexp.MustCompile(`\b(awsSigV4|hmac|sign|jwt|md5|sha\d+)\(`)
	// signatureParameter matches a signature inside a longer value, as in an Authorization header.
	signatureParameter = regexp.MustCompile(`(?i)^\S*(hmac|signature)\S* |\b(sig|signature|mac)=["':]?[\w+/%-]{16}`)
	// digestValue matches a hash of 128 to 512 bits or an RSA signature, in hex or base64.
	digestValue    = regexp.MustCompile(`^(?:\w+=)?:?[\w+/-]{22,}={0,2}:?$`)
	signatureWords = valueclass.NewSet("sig sign signature signed hmac mac digest checksum")
)

// ExplainSignature returns a hint for a request that the server has rejected, if the request
// is signed; otherwise "".
func (s *Scenario) ExplainSignature(st *Step) string {
	hint, ok := s.signatureHints.Load(st)
	if !ok {
		hint = s.findSignature(st)
		s.signatureHints.Store(st, hint)
	}
	return hint.(string)
}

func (s *Scenario) findSignature(st *Step) string {
	for _, p := range st.Set {
		if strings.Contains(p.Value, "{{") && signingFunction.MatchString(p.Value) && !strings.Contains(p.Key, "/Content-MD5") && !strings.HasSuffix(p.Key, "-Sha256") {
			return "the request is signed, so the likely cause is the signature that the scenario computes for " + p.Key + ": check its key and its input"
		}
	}
	e := st.Entity()
	if e == nil || e.From != session.Client {
		return ""
	}
	if sigV4Scope.MatchString(e.Header.Get("Authorization")) {
		return "the request has a recorded AWS signature, which is the likely cause: add sigv4 to the scenario to sign it again"
	}
	ctx := s.binder.NewContext()
	defer ctx.Close()
	for path, ref := range walkValues(lang.NewSubject(ctx, e).View()) {
		words := valueclass.Split(getFieldName(path))
		hasSignatureName := slices.ContainsFunc(words, func(word string) bool { return signatureWords[word] })
		isSignature := hasSignatureName && digestValue.MatchString(ref.Value()) || strings.Contains(path, "/header/") && signatureParameter.MatchString(ref.Value())
		// A signature that is extracted from a response is the server's own.
		if isSignature && !strings.Contains(path, "cookie") && !strings.HasSuffix(path, "/referer") && !s.isSetFromResponse(st, path) {
			return "the request has a signature at " + path + " that the client computed, which is the likely cause: compute it with set in a scenario"
		}
	}
	return ""
}

func (s *Scenario) isSetFromResponse(st *Step, path string) bool {
	isExtracted := func(name string) bool {
		for other := range s.All() {
			if slices.ContainsFunc(other.Extract, func(e Extract) bool { return e.Name == name }) {
				return true
			}
		}
		return false
	}
	return slices.ContainsFunc(st.Set, func(p Pair) bool {
		return (&Step{Set: Pairs{p}}).listOverrides().covers(path) && slices.ContainsFunc(namesIn(p.Value), isExtracted)
	})
}
