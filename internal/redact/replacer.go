package redact

import (
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/reprise/reprise/internal/valueclass"
)

// A replacer removes secrets from text, through escapes and base64.
type replacer struct {
	matchers []*matcher
	// findByContext, if set, finds the secrets that only their surrounding text identifies.
	findByContext func(*layer) []match
	// rewriteEmbedded, if set, redacts an archive that is embedded in base64.
	rewriteEmbedded func([]byte) []byte
	// onMatch, if set, is called for every occurrence of a pattern, and nothing is replaced.
	onMatch func(*pattern)
}

// maxBase64Depth is the number of nested base64 encodings that are decoded.
const maxBase64Depth = 2

func (r *replacer) replace(text string) string {
	return applyMatches(text, r.findMatches(text, maxBase64Depth), false)
}

// remove returns text with a space instead of each match, including any encoding around the secret.
func (r *replacer) remove(text string) string {
	matches := r.findMatches(text, maxBase64Depth)
	for i, m := range matches {
		matches[i].edits = []edit{{m.start, m.end, " "}}
	}
	return applyMatches(text, matches, false)
}

func (r *replacer) findMatches(text string, base64Depth int) (matches []match) {
	if len(text) < minPatternLength {
		return nil
	}
	layers := unescapeLayers(text)
	for _, l := range layers {
		for _, m := range r.matchers {
			if r.onMatch != nil {
				for _, p := range m.findAll(l.text) {
					r.onMatch(p)
				}
				continue
			}
			for start, p := range m.findLongest(l.text) {
				matches = append(matches, p.newMatch(l, start))
			}
		}
		if r.findByContext != nil {
			matches = append(matches, r.findByContext(l)...)
		}
	}
	if base64Depth == 0 {
		return matches
	}
	innermost := layers[len(layers)-1]
	for start, end := range iterateRuns(innermost.text, isBase64) {
		// A run may begin with other text, as in a path, so each alignment is tried.
		for skip := 0; skip < 4 && end-start-skip >= 8; skip++ {
			if m, ok := r.matchBase64(innermost, start+skip, end, base64Depth-1); ok {
				if strings.Contains(text[m.start:m.end], "%") {
					m.edits[0].text = url.QueryEscape(m.edits[0].text)
				}
				matches = append(matches, m)
				break
			}
		}
	}
	return matches
}

func isBase64(c byte) bool {
	return valueclass.IsAlnum(c) || c == '+' || c == '/' || c == '-' || c == '_'
}

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/")

// decodeBase64 decodes either alphabet, without padding, up to the first invalid byte.
func decodeBase64(run string) string {
	data, _ := base64.RawStdEncoding.DecodeString(standardAlphabet.Replace(run))
	return string(data)
}

func (r *replacer) matchBase64(l *layer, start, end, depth int) (match, bool) {
	run := l.text[start:end]
	plain := decodeBase64(run)
	var replaced string
	if r.rewriteEmbedded != nil && decodeEmbeddedArchive(run) != nil {
		replaced = string(r.rewriteEmbedded([]byte(plain)))
	} else {
		replaced = applyMatches(plain, r.findMatches(plain, depth), false)
	}
	if replaced == plain {
		return match{}, false
	}
	encoding, after := base64.StdEncoding, l.text[end:]
	isURLSafe := strings.ContainsAny(run, "-_") || strings.HasPrefix(after, ".")
	if isURLSafe {
		encoding = base64.URLEncoding
	}
	if padding := "=="[:min(2, -len(run)&3)]; padding != "" && strings.HasPrefix(after, padding) {
		end += len(padding)
	} else if padding != "" || isURLSafe {
		encoding = encoding.WithPadding(base64.NoPadding)
	}
	return l.newMatch(start, end, edit{start, end, encoding.EncodeToString([]byte(replaced))}), true
}
