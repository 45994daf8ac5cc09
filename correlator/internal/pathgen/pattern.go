package pathgen

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
)

func formatRegexStage(pattern string) string { return " >> regex(" + codecs.QuoteXPath(pattern) + ")" }

// FindSubstringStage returns a stage that selects text[start:end] by the first of the prefix
// patterns with which it is the first match, else by counting matches. It returns "" if none does.
func FindSubstringStage(text string, start, end int, prefixes ...string) (stage string) {
	capture := "(" + getCharacterClass(text[start:end], text[end:]) + "+)"
	for _, prefix := range prefixes {
		pattern, err := regexp.Compile(prefix + capture)
		if err != nil {
			continue
		}
		matches := pattern.FindAllStringSubmatchIndex(text[:min(len(text), end+1)], -1)
		index := slices.IndexFunc(matches, func(match []int) bool { return match[2] == start && match[3] == end })
		if index == 0 {
			return formatRegexStage(prefix + capture)
		} else if index > 0 {
			stage = " >> regex(" + codecs.QuoteXPath(prefix+capture) + ", " + strconv.Itoa(index+1) + ")"
		}
	}
	return stage
}

// getCharacterClass returns the characters that a value like this one may have.
func getCharacterClass(value, rest string) string {
	if valueclass.IsNumber(value) && len(value) < 8 { // a longer one may be a token that lacks letters by chance
		return `\d`
	}
	class := `\w`
	for _, c := range []byte(candidates.LongTokenBytes + "=-") {
		isLikely := c == '-' || len(value) >= 16 && (c == '+' || c == '/' || c == '=')
		if strings.IndexByte(value, c) >= 0 || isLikely && (rest == "" || rest[0] != c) {
			class += string(c)
		}
	}
	if strings.HasPrefix(rest, "_") && !strings.Contains(value, "_") {
		class = "A-Za-z0-9" + class[len(`\w`):]
	}
	return "[" + class + "]"
}

// generalizePrefix returns a pattern for about length bytes at the end of text.
func generalizePrefix(text string, length int) string {
	start := max(0, len(text)-length)
	for start > 0 && valueclass.InToken(text[start-1]) && valueclass.InToken(text[start]) {
		start--
	}
	if lineEnd := strings.LastIndexAny(strings.TrimRight(text[start:], " \t\r\n"), "\r\n"); lineEnd >= 0 {
		start += lineEnd + 1
	}
	if start == 0 && len(text) < 8 {
		return "^" + generalizePattern(text)
	}
	return generalizePattern(text[start:])
}

var trailingFieldName = regexp.MustCompile(`(?:^[a-z]+:|\b[A-Za-z_]{1,24}(?: ?= ?|: |":)"?|[^\w\s]|\s)$`)

// GetFieldPrefix returns a pattern for the field name or punctuation in which text ends. It
// repeats nothing else of a request's text, which may be a secret.
func GetFieldPrefix(text string) string {
	if text == "" {
		return "^"
	}
	return generalizePattern(trailingFieldName.FindString(text[max(0, len(text)-64):]))
}

// generalizePattern quotes text for a regular expression, with a wildcard for each token that may vary.
func generalizePattern(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); {
		end := i + 1
		extendWhile := func(accepts func(byte) bool) {
			for end < len(text) && accepts(text[end]) {
				end++
			}
		}
		switch c := text[i]; {
		case valueclass.InToken(c):
			extendWhile(valueclass.InToken)
			if valueclass.Varies(text[i:end]) {
				out.WriteString(`[\w-]+`)
			} else {
				out.WriteString(text[i:end])
			}
		case c == '%' && i+2 < len(text) && valueclass.IsAlnum(text[i+1]) && valueclass.IsAlnum(text[i+2]):
			end += 2
			out.WriteString(text[i:end])
		case c <= ' ':
			extendWhile(func(c byte) bool { return c <= ' ' })
			out.WriteString(`\s*`)
		case c > '~':
			extendWhile(func(c byte) bool { return c > '~' })
			out.WriteString(strings.ToValidUTF8(text[i:end], ""))
		case c == '\'':
			out.WriteString(`\x27`) // so that the path needs only one kind of quote
		default:
			out.WriteString(regexp.QuoteMeta(text[i:end]))
		}
		i = end
	}
	return out.String()
}

// listURLFilters returns stages that accept only URLs like the one that has a part: first by the
// path, then also by the parameters that are plain words.
func listURLFilters(part *candidates.Location) []string {
	origin, target := candidates.SplitOrigin(part.Outer.Text)
	target, _, _ = strings.Cut(target, "#")
	path, query, _ := strings.Cut(target, "?")
	pattern := "^"
	if origin != "" {
		pattern += `[^/]*//[^/]+`
	}
	if strings.HasPrefix(path, "/") {
		pattern += "/"
	}
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	for i, segment := range segments {
		isValue := part.Part.Kind == candidates.Segment && part.Part.Index == i+1
		segments[i] = generalizePattern(segment)
		if valueclass.IsNumber(segment) && len(segment) < 8 {
			segments[i] = `\d+`
		} else if isValue && !strings.ContainsAny(segment, ".;") {
			segments[i] = `[^/?#]+`
		}
	}
	pattern += strings.Join(segments, "/")
	strictPattern := pattern + `\?`
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if value != part.Text && len(value) <= 24 && !valueclass.IsSecretName(name) && generalizePattern(pair) == pair {
			strictPattern += ".*" + pair
		}
	}
	return []string{formatRegexStage(pattern + `(?:[?#].*)?$`), formatRegexStage(strictPattern + ".*")}
}

// formatPartStage returns the stage from the text around a part to the part.
func formatPartStage(l *candidates.Location) string {
	p, index := l.Part, ""
	if p.Index > 1 {
		index = "[" + strconv.Itoa(p.Index) + "]"
	}
	switch p.Kind {
	case candidates.Segment:
		return " >> url/segment[" + strconv.Itoa(p.Index) + "]"
	case candidates.Parameter:
		return " >> url/query/" + codecs.FormatXPathStep(p.Name) + index
	case candidates.Fragment:
		return " >> url/fragment"
	case candidates.FormField:
		return " >> form/" + codecs.FormatXPathStep(p.Name) + index
	case candidates.Unescaped:
		return " >> unquote('percent')"
	case candidates.Credentials:
		return formatRegexStage("Basic (.+)")
	}
	text, start := l.Outer.Text, p.Index
	return FindSubstringStage(text, start, start+len(l.Text), generalizePrefix(text[:start], 16), generalizePrefix(text[:start], 48))
}

// listPartStages returns the ways from a leaf to the part of it that l is, the most general one
// first. In a page, where many elements are alike, they also test the form of the text.
func listPartStages(l *candidates.Location) (variants []string) {
	switch {
	case l.Outer == nil && l.IsInPage() && (l.Attr == "name" || l.Attr == "id" || l.Attr == "href" || l.Attr == "src"):
		return []string{formatRegexStage("^" + generalizePattern(l.Text) + "$")}
	case l.Outer == nil && l.Document.Codec == "script" && !valueclass.IsRandom(l.Text):
		// A short id may read as a word, so a name that is not minified identifies it better than its text.
		const maxMinifiedLength = 3
		variants = []string{formatRegexStage("^" + generalizePattern(l.Text) + "$"), ""}
		if len(l.Node().Attr("after")) > maxMinifiedLength {
			slices.Reverse(variants)
		}
		return variants
	case l.Outer == nil:
		return []string{""}
	}
	stage, outerVariants := formatPartStage(l), []string{""}
	if stage == "" {
		return nil
	}
	if l.Outer.Outer != nil {
		outerVariants = listPartStages(l.Outer)
	}
	for _, outer := range outerVariants {
		if !l.IsURLPart() || !l.IsInPage() {
			variants = append(variants, outer+stage)
		}
		if l.IsURLPart() {
			for _, filter := range listURLFilters(l) {
				variants = append(variants, outer+filter+stage)
			}
		}
	}
	return variants
}
