package lang

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	neturl "net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/formats/form"
	"github.com/reprise/reprise/internal/formats/html"
	"github.com/reprise/reprise/internal/formats/script"
	"github.com/reprise/reprise/internal/formats/url"
	"github.com/reprise/reprise/internal/zerocopy"
)

// Stages are the parts of a path after each ">>". Each stage decodes or filters the output of the
// one before.
type Stages []*stage

type stageKind uint8

const (
	codecStage stageKind = iota
	regexStage
	unquoteStage
	linkStage
	highestStage
	allStage
	onlyStage
	bytesStage
)

type stage struct {
	kind   stageKind
	source string

	codec    string
	selector *selector
	regex    *regexp.Regexp
	nth      int // 1-based index of the regex match to use; 0 for every match
	escaping *codecs.Escaping

	start, end int // of a byte range

	isURLComponent bool // selects one segment or parameter of a URL
}

// percent is the escaping of JavaScript's encodeURIComponent, in which "+" does not mean a space.
var percent = &codecs.Escaping{Name: "percent", Unescape: url.Segment.Unescape, Escape: func(dst, text []byte) []byte {
	for {
		word, rest, more := bytes.Cut(text, []byte(" "))
		if dst = form.Escaping.Escape(dst, word); !more {
			return dst
		}
		dst, text = append(dst, "%20"...), rest
	}
}}

var (
	unquoteEscapings = map[string]*codecs.Escaping{"percent": percent, "html": html.Escaping, "js": script.String}

	callStage         = regexp.MustCompile(`^(regex|unquote)\(\s*('[^']*'|"[^"]*"|concat\((?:\s*` + xpathString + `\s*,?)+\))\s*(?:,\s*([1-9]\d{0,8})\s*)?\)$`)
	byteRangeStage    = regexp.MustCompile(`^bytes\(\s*(\d{1,9})\s*,\s*(\d{1,9})\s*\)$`)
	urlComponentStage = regexp.MustCompile(`^url/(segment|query/[\w.-]+)(\[\d+\])?$`)
	codecStart        = regexp.MustCompile(`(?s)^([A-Za-z][\w.+-]*)(/.+)?$`)
)

func parseStage(source string) (st *stage, err error) {
	st = &stage{source: source}
	call, named := callStage.FindStringSubmatch(source), codecStart.FindStringSubmatch(source)
	byteRange := byteRangeStage.FindStringSubmatch(source)
	switch {
	case source == "link":
		st.kind = linkStage
	case source == "highest":
		st.kind = highestStage
	case source == "all":
		st.kind = allStage
	case source == "only":
		st.kind = onlyStage
	case byteRange != nil:
		st.kind = bytesStage
		st.start, _ = strconv.Atoi(byteRange[1]) // nine digits at most
		length, _ := strconv.Atoi(byteRange[2])
		st.end = st.start + length
	case call != nil:
		var arg strings.Builder
		for _, literal := range quoted.FindAllString(call[2], -1) {
			arg.WriteString(unquoteText(literal))
		}
		if call[1] == "regex" {
			st.kind = regexStage
			st.nth, _ = strconv.Atoi(call[4]) // 0 if absent
			st.regex, err = regexp.Compile(arg.String())
		} else if st.kind, st.escaping = unquoteStage, unquoteEscapings[arg.String()]; st.escaping == nil {
			err = fmt.Errorf("invalid unquote argument %s: expected 'percent', 'html' or 'js'", call[2])
		}
	case named != nil:
		st.codec, st.isURLComponent = named[1], urlComponentStage.MatchString(source)
		st.selector, err = newSelector("message/body" + named[2])
	default:
		err = fmt.Errorf("invalid path stage %q: expected CODEC/path, regex('...'), unquote('...'), bytes(OFFSET, LENGTH), link, highest, only or all", source)
	}
	return st, err
}

// forEachMatch yields the output of the last stage for each of texts.
func (stages Stages) forEachMatch(s *Subject, texts iter.Seq[[]byte], yield func([]byte) bool) {
	for _, st := range stages {
		texts = st.apply(s, texts)
	}
	texts(yield)
}

// appendFirst appends the first output of the stages for text.
func (stages Stages) appendFirst(dst []byte, s *Subject, text []byte) (_ []byte, found bool) {
	stages.forEachMatch(s, slices.Values([][]byte{text}), func(output []byte) bool {
		dst, found = append(dst, output...), true
		return false
	})
	return dst, found
}

// hasMatch reports whether the stages produce any output for text.
func (stages Stages) hasMatch(s *Subject, text []byte) bool {
	_, found := stages.appendFirst(nil, s, text)
	return found
}

// readsAllMatches reports whether the output of the stage depends on more than one match.
func (st *stage) readsAllMatches() bool {
	return st.kind == allStage || st.kind == onlyStage || st.kind == highestStage
}

func (st *stage) apply(s *Subject, texts iter.Seq[[]byte]) iter.Seq[[]byte] {
	switch st.kind {
	case allStage:
		return func(yield func([]byte) bool) {
			var lines []byte
			for text := range texts {
				lines = append(append(lines, text...), '\n')
			}
			yield(bytes.TrimSuffix(lines, []byte("\n")))
		}
	case onlyStage:
		return func(yield func([]byte) bool) {
			var first []byte
			found := false
			for text := range texts {
				if found && !bytes.Equal(text, first) {
					return
				}
				first, found = append(first[:0], text...), true
			}
			if found {
				yield(first)
			}
		}
	case highestStage:
		return func(yield func([]byte) bool) {
			var best []byte
			found := false
			for text := range texts {
				if !found || CompareNatural(text, best) > 0 {
					best, found = append(best[:0], text...), true
				}
			}
			if found {
				yield(best)
			}
		}
	}
	return func(yield func([]byte) bool) {
		more := true
		texts(func(text []byte) bool {
			st.applyToText(s, text, func(inner []byte) bool {
				more = yield(inner)
				return more
			})
			return more
		})
	}
}

func (st *stage) applyToText(s *Subject, text []byte, yield func([]byte) bool) {
	switch st.kind {
	case codecStage:
		st.selector.forEachMatch(s.getNested(st.codec, text), true, yield)
	case bytesStage:
		if st.end <= len(text) {
			yield(text[st.start:st.end])
		}
	case unquoteStage:
		yield(st.escaping.Unescape(nil, text))
	case regexStage:
		for span := range st.matches(text) {
			if !yield(text[span.Start:span.End]) {
				return
			}
		}
	case linkStage:
		if target, ok := resolveLink(s.Entity().Target, string(text)); ok {
			yield(target)
		}
	}
}

// matches yields the byte range of each regex match: its first group, or the entire match if it
// has no group.
func (st *stage) matches(text []byte) iter.Seq[codecs.Span] {
	return func(yield func(codecs.Span) bool) {
		yieldMatch := func(m []int) bool {
			if len(m) > 2 {
				m = m[2:]
			}
			return m[0] < 0 || yield(codecs.Span{Start: int32(m[0]), End: int32(m[1]), Escaping: codecs.Verbatim})
		}
		if st.nth > 1 {
			if all := st.regex.FindAllSubmatchIndex(text, st.nth); len(all) == st.nth {
				yieldMatch(all[st.nth-1])
			}
			return
		}
		// Most callers need only the first match, so the search for the others is deferred.
		if first := st.regex.FindSubmatchIndex(text); first == nil || !yieldMatch(first) || st.nth == 1 || first[1] == len(text) {
			return
		}
		for _, m := range st.regex.FindAllSubmatchIndex(text, -1)[1:] {
			if !yieldMatch(m) {
				return
			}
		}
	}
}

// CompareNatural orders texts with their digit sequences compared as numbers. A name with a number
// sorts after the same name without one: "a1.txt" after "a.txt".
func CompareNatural(a, b []byte) int {
	for len(a) > 0 && len(b) > 0 {
		restA, restB := bytes.TrimLeft(a, "0123456789"), bytes.TrimLeft(b, "0123456789")
		numberA, numberB := a[:len(a)-len(restA)], b[:len(b)-len(restB)]
		if len(numberA) == 0 && len(numberB) == 0 {
			if a[0] != b[0] {
				// A suffix such as " (1)" or "-1" also sorts after the dot of an extension.
				return cmp.Or(cmp.Compare(rankByte(a[0]), rankByte(b[0])), cmp.Compare(a[0], b[0]))
			}
			a, b = a[1:], b[1:]
			continue
		}
		numberA, numberB = bytes.TrimLeft(numberA, "0"), bytes.TrimLeft(numberB, "0")
		if c := cmp.Or(cmp.Compare(len(numberA), len(numberB)), bytes.Compare(numberA, numberB)); c != 0 {
			return c
		}
		a, b = restA, restB
	}
	return cmp.Compare(len(a), len(b))
}

func rankByte(c byte) int {
	if c == '.' {
		return 0
	}
	return 1
}

var linkStart = regexp.MustCompile(`^(?:([A-Za-z][A-Za-z0-9+.-]*):)?(//[^/?]*)?`)

// resolveLink returns the request target that a browser would send for a link on the page at base.
// It works on raw text, because net/url normalizes escapes and rejects an unescaped percent sign.
func resolveLink(base, link string) ([]byte, bool) {
	link, _, _ = strings.Cut(link, "#")
	link = strings.TrimFunc(link, func(r rune) bool { return r <= ' ' })
	if strings.ContainsAny(link, "\t\r\n") {
		link = strings.NewReplacer("\t", "", "\r", "", "\n", "").Replace(link)
	}
	start := []string{"", "", ""}
	if len(link) < 2 || link[0] != '/' || link[1] == '/' { // an absolute path needs no regex
		start = linkStart.FindStringSubmatch(link)
	}
	if start[1] != "" && start[2] == "" {
		return nil, false // mailto:, javascript:, data:
	}
	path, query, hasQuery := strings.Cut(link[len(start[0]):], "?")
	path = strings.ReplaceAll(path, `\`, "/")
	basePath, baseQuery, baseHasQuery := strings.Cut(base, "?")
	switch {
	case start[2] != "":
		path = cmp.Or(path, "/")
	case path == "" && !hasQuery:
		path, query, hasQuery = basePath, baseQuery, baseHasQuery
	case path == "":
		path = basePath
	case path[0] != '/':
		path = basePath[:strings.LastIndexByte(basePath, '/')+1] + path
	}
	if strings.Contains(path, "/.") {
		// With the percent signs in URL.Path, net/url removes dot segments and changes nothing else.
		path = new(neturl.URL).ResolveReference(&neturl.URL{Path: path}).Path
	}
	target := AppendTarget(make([]byte, 0, len(path)+1+len(query)), zerocopy.ToBytes(path), "\"<>^`{|}")
	if hasQuery {
		target = AppendTarget(append(target, '?'), zerocopy.ToBytes(query), `"<>'`)
	}
	return target, true
}

// AppendTarget appends part of a URL. It percent-encodes the bytes that are invalid in a request
// line and the characters in also. Existing escapes are kept.
func AppendTarget(dst, text []byte, also string) []byte {
	const digits = "0123456789ABCDEF"
	for _, c := range text {
		if c <= ' ' || c > '~' || also != "" && strings.IndexByte(also, c) >= 0 {
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
