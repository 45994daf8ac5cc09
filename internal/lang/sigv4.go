package lang

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/smithy-go/aws-http-auth/credentials"
	"github.com/aws/smithy-go/aws-http-auth/sigv4"
	v4 "github.com/aws/smithy-go/aws-http-auth/v4"

	"github.com/reprise/reprise/internal/zerocopy"
)

type signedHeaderRules struct{}

func (signedHeaderRules) IsSigned(name string) bool {
	return name == "host" || name == "content-type" || name == "content-md5" || strings.HasPrefix(name, "x-amz-")
}

// signAWSRequest returns the Authorization header of the request being sent, for the
// arguments access key, secret key, region and service.
func signAWSRequest(env *Env, args []Value) (Value, error) {
	e := env.Sent.Entity()
	if e == nil {
		return nil, errNothingSent
	}
	signedAt, err := time.Parse("20060102T150405Z", e.Header.Get("X-Amz-Date"))
	if err != nil {
		return nil, errors.New("the request has no valid X-Amz-Date header")
	}
	target, err := url.ParseRequestURI(e.Target)
	if err != nil {
		return nil, fmt.Errorf("the request cannot be signed: %w", err)
	}
	service := Text(args[3])
	if service == "s3" {
		// S3 escapes the decoded path again, with only the unreserved characters left as they are.
		target.RawPath = strings.ReplaceAll(string(percent.Escape(nil, zerocopy.ToBytes(target.Path))), "%2F", "/")
		target.RawPath = strings.NewReplacer("*", "%2A", "%7E", "~").Replace(target.RawPath)
	}
	request := &http.Request{Method: e.Method, URL: target, Host: e.Header.Get("Host"), Header: http.Header{}}
	for _, f := range e.Header {
		request.Header.Add(f.Name, strings.Join(strings.Fields(f.Value), " "))
	}
	input := &sigv4.SignRequestInput{
		Request: request, Time: signedAt, Region: Text(args[2]), Service: service,
		Credentials: credentials.Credentials{AccessKeyID: Text(args[0]), SecretAccessKey: Text(args[1])},
	}
	switch declared := e.Header.Get("X-Amz-Content-Sha256"); declared {
	case "":
		sum := sha256.Sum256(e.Body)
		input.PayloadHash = sum[:]
	case string(v4.UnsignedPayload()):
		input.PayloadHash = v4.UnsignedPayload()
	default:
		if input.PayloadHash, err = hex.DecodeString(declared); err != nil {
			return nil, fmt.Errorf("X-Amz-Content-Sha256 %q is not supported: expected a SHA-256 hash or UNSIGNED-PAYLOAD; record with chunked uploads disabled", declared)
		}
	}
	err = sigv4.New().SignRequest(input, func(o *v4.SignerOptions) {
		o.HeaderRules, o.DisableDoublePathEscape = signedHeaderRules{}, service == "s3"
	})
	return request.Header.Get("Authorization"), err
}
