package playback

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// isText reports whether data has none of the control characters that indicate a binary format.
func isText(data []byte) bool {
	const recordSeparator = 0x1e
	return !slices.ContainsFunc(data[:min(len(data), 1024)], func(c byte) bool {
		return c < ' ' && c != '\t' && c != '\n' && c != '\r' && c != recordSeparator
	})
}

// needsRewrite reports whether the response depends on the client or on the mock's keys.
func (a *recordedResponse) needsRewrite() bool {
	return a.body.Loaded() && (len(a.clientTokens) > 0 || a.hasJWT || a.isKeySet)
}

// listBindings returns the live value of each token in a response that the client regenerated. The
// caller must have locked c.
func (c *clientState) listBindings(a *recordedResponse) (bindings map[string]string) {
	for token := range a.clientTokens {
		live, isBound := c.generated[token]
		// Only token characters need no escaping, in any format.
		if isBound && live != token && !strings.ContainsFunc(live, func(r rune) bool { return r > 'z' || !valueclass.InToken(byte(r)) }) {
			if bindings == nil {
				bindings = map[string]string{}
			}
			bindings[token] = live
		}
	}
	return bindings
}

// replaceTokens replaces the bound tokens of text. In binary data, only replacements of equal
// length preserve the format's length prefixes.
func replaceTokens(text string, bindings map[string]string, isBinary bool) string {
	if len(bindings) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	scanTokens(text, func(start, end int) {
		if live, isBound := bindings[text[start:end]]; isBound && (!isBinary || len(live) == end-start) {
			out.WriteString(text[done:start])
			out.WriteString(live)
			done = end
		}
	})
	return out.String() + text[done:]
}

// rewriteEntity applies a client's bindings to e, renews its JWTs and replaces its key set.
func (q *Match) rewriteEntity(e *codecs.Entity, a *recordedResponse, bindings map[string]string) *codecs.Entity {
	if len(bindings) == 0 && !a.hasJWT && !a.isKeySet && q.jsonpCallback == "" {
		return e
	}
	plain, err := e.Inflated()
	if err != nil {
		return e
	}
	result, isBinary := *plain, !isText(plain.Body)
	texts := []string{replaceTokens(string(plain.Body), bindings, isBinary)}
	if e.Type == "" {
		result.Header = slices.Clone(plain.Header)
		for _, f := range result.Header {
			texts = append(texts, replaceTokens(f.Value, bindings, false))
		}
	}
	if a.hasJWT && !isBinary {
		origins := q.player.newOriginMap(q.origin)
		renewer := strings.NewReplacer(q.player.signer.renewAll(texts, time.Since(a.sent), q.origin, func(claim string) string {
			return origins.Rewrite(replaceTokens(claim, bindings, false))
		})...)
		for i, text := range texts {
			texts[i] = renewer.Replace(text)
		}
	}
	result.Body = []byte(texts[0])
	for i, text := range texts[1:] {
		result.Header[i].Value = text
	}
	if a.isKeySet && len(q.player.signer.algorithms) > 0 {
		result.Body = q.player.KeySet()
	}
	if prefix := jsonpPrefix.Find(plain.Body); q.jsonpCallback != "" && bytes.HasPrefix(result.Body, prefix) {
		recorded := []byte(jsonpPrefix.FindStringSubmatch(string(prefix))[1])
		result.Body = append(bytes.ReplaceAll(prefix, recorded, []byte(q.jsonpCallback)), result.Body[len(prefix):]...)
	}
	return &result
}

// echoCORSHeaders adapts the CORS headers that repeated the recorded request to the live one.
func (q *Match) echoCORSHeaders(header session.Header) session.Header {
	recorded, live := q.exchange.Request.Header, q.call.Header
	origin := live.Get("Origin")
	if !q.exchange.echoesOrigin || origin == "" || origin != recorded.Get("Origin") && !q.player.IsAllowedOrigin(origin) {
		return header
	}
	header = header.With("Access-Control-Allow-Origin", origin)
	if requested := live.Get("Access-Control-Request-Headers"); requested != "" && header.Get("Access-Control-Allow-Headers") == recorded.Get("Access-Control-Request-Headers") {
		header = header.With("Access-Control-Allow-Headers", requested)
	}
	return header
}
