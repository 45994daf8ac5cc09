package valueclass

import (
	"slices"
	"strings"
)

// The table of hints about the role of a field.
var (
	identifierWords   = NewSet("id ids pk uid uuid guid ref")
	versionWords      = NewSet("version rev revision etag match seq cursor")
	labelWords        = NewSet("name title label subject")
	singleUseWords    = NewSet("idempotency nonce state traceparent")
	singleUseSuffixes = strings.Fields("requestid messageid correlationid")
	signatureWords    = NewSet("sign sig signature hmac mac digest checksum")

	// perRequestWords name a value that a client computes for each request.
	perRequestWords = NewSet(`ack seq sequence nonce receipt idempotency correlation traceparent tracestate timestamp
		elapsed latency uptime sign sig signature hmac checksum digest challenge verifier`)
	// perCallWords do so if "id" or "time" follows.
	perCallWords     = NewSet("request req trace span call invocation operation mutation")
	recordIDSuffixes = NewSet("id ids no number uuid guid")
)

func getLastWord(name string) string {
	var buffer [8]string
	if words := appendWords(buffer[:0], name); len(words) > 0 {
		return words[len(words)-1]
	}
	return ""
}

// IsIdentifierName reports whether name suggests the identifier of a record.
func IsIdentifierName(name string) bool { return identifierWords[getLastWord(name)] }

// IsVersionName reports whether name suggests a value that is read in order to be sent back.
func IsVersionName(name string) bool { return versionWords[getLastWord(name)] }

// IsLabelName reports whether name suggests the text by which a user identifies a record.
func IsLabelName(name string) bool { return labelWords[getLastWord(name)] }

// IsSignatureName reports whether name suggests a value that is computed from the request.
func IsSignatureName(name string) bool { return signatureWords[getLastWord(name)] }

// IsSingleUseName reports whether name suggests a value that a client generates for one request.
func IsSingleUseName(name string) bool {
	joined := strings.Join(Split(name), "")
	return singleUseWords.In(name) || slices.ContainsFunc(singleUseSuffixes, func(suffix string) bool { return strings.HasSuffix(joined, suffix) })
}

// IsPerRequestName reports whether name suggests a value that serves one request, such as a
// sequence number, a request ID or a signature.
func IsPerRequestName(name string) bool {
	words := Split(name)
	n := len(words)
	return slices.ContainsFunc(words, func(word string) bool { return perRequestWords[word] }) ||
		n >= 2 && perCallWords[words[n-2]] && (recordIDSuffixes[words[n-1]] || words[n-1] == "time")
}

// IsRecordIDName reports whether name suggests the identifier of a record.
func IsRecordIDName(name string) bool {
	words := Split(name)
	return len(words) > 0 && recordIDSuffixes[words[len(words)-1]] && !IsPerRequestName(name) && !IsSecretName(name)
}
