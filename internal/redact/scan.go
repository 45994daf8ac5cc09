package redact

import (
	"iter"
	"net/url"
	"regexp"
	"strings"

	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

const maxNameLength = 64

// These match the text before a pair of a connection string, and the text after the
// first pair of one.
var (
	precedingSetting = regexp.MustCompile(`[A-Za-z ]{2}[A-Za-z]=[^;{}"'\n]*; ?[A-Za-z ]*$`)
	followingSetting = regexp.MustCompile(`^; ?[A-Z][A-Za-z ]*=[^;(){}"'\n]`)
)

// scanPairs yields each name=value and "name": "value" of text whose name has a hint. It reads
// URLs, headers, scripts and logs. Text from a server may be code, so it is read more strictly.
func scanPairs(text string, hints *hintCache, fromServer bool) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for offset := 0; ; offset++ {
			distance := strings.IndexAny(text[offset:], "=:")
			if distance < 0 {
				return
			}
			offset += distance
			separator := offset
			name, delimiter := readName(text, separator)
			hint := hints.get(name)
			if hint < valueclass.KeyHint {
				continue
			}
			c, ok := readValue(text, separator, delimiter == '\n')
			isUnquoted := text[c.start-1] == '='
			if ok && hint == valueclass.KeyHint && !isUnquoted && c.start > separator+1 {
				continue
			}
			offset = max(offset, c.end-1)
			if !ok || hint == valueclass.KeyHint && !isUnquoted {
				continue
			}
			c.name, c.hint = name, hint
			if isUnquoted {
				c.isSetting = isConnectionSetting(text, separator, c.end)
			}
			if c.isSetting {
				c = extendSetting(text, c)
			}
			inURL := strings.IndexByte("?&#\n", delimiter) >= 0 || delimiter == ';' && strings.HasSuffix(strings.ToLower(name), "sessionid")
			isAssignment := !inURL && !valueclass.HasKeyEntropy(c.value) || strings.ContainsAny(c.value, ",(")
			if fromServer && isUnquoted && !c.isSetting && isAssignment {
				continue
			}
			if !yield(c) {
				return
			}
		}
	}
}

// isConnectionSetting reports whether the pair is part of "Server=db;User Id=ann;Password=…".
func isConnectionSetting(text string, separator, end int) bool {
	const window = 256
	before, after := text[max(0, separator-window):separator], text[end:min(len(text), end+maxNameLength)]
	if semicolon := strings.LastIndexByte(before, ';'); semicolon >= 0 && len(before)-semicolon <= maxNameLength {
		// Minified code has the same syntax, but it has brackets and its variables are not capitalized.
		name := strings.TrimSpace(before[semicolon+1:])
		isCode := strings.ContainsAny(before[max(0, semicolon-maxNameLength):], "(){") || strings.ContainsAny(after, "(){")
		return (name != "" && valueclass.IsUpper(name[0]) || !isCode) && precedingSetting.MatchString(before)
	}
	return followingSetting.MatchString(after)
}

// extendSetting extends the value to the next semicolon, since "&" and "#" do not end a setting.
func extendSetting(text string, c candidate) candidate {
	const maxLength = 512
	rest := text[c.end:min(len(text), c.end+maxLength)]
	if length := strings.IndexAny(rest, ";\"'<\\ \r\n"); length >= 0 {
		rest = rest[:length]
	}
	c.end += len(rest)
	c.value = text[c.start:c.end]
	return c
}

// readName returns the name before the separator and the byte before that name, which is a line
// feed at the start of text.
func readName(text string, separator int) (name string, delimiter byte) {
	before := strings.TrimRight(text[max(0, separator-maxNameLength):separator], ` "'`)
	start := len(before)
	for start > 0 && (valueclass.IsAlnum(before[start-1]) || strings.IndexByte("_-.[]%", before[start-1]) >= 0) {
		start--
	}
	name = before[start:]
	if strings.Contains(name, "%") {
		name = unescapeAll(name)
	}
	if start == 0 {
		return name, '\n'
	}
	return name, before[start-1]
}

func readValue(text string, separator int, startsLine bool) (c candidate, ok bool) {
	rest := strings.TrimLeft(text[separator+1:], " ")
	c.start = len(text) - len(rest)
	isColon := text[separator] == ':'
	length := 0
	switch {
	case rest == "":
	case rest[0] == '"' || rest[0] == '\'':
		for length = 1; length < len(rest) && rest[length] != rest[0] && rest[length] != '\n'; length++ {
			if rest[length] == '\\' && length+1 < len(rest) {
				length++
			}
		}
		c.start, c.value, length = c.start+1, unescapeAll(rest[1:length]), length-1
	case isColon && separator > 0 && text[separator-1] == '"' && valueclass.IsDigit(rest[0]): // a JSON number
		length = len(rest) - len(strings.TrimLeft(rest, "0123456789"))
		c.value = rest[:length]
	case !isColon && (c.start == separator+1 || startsLine) && rest[0] != '=' || isColon && startsLine:
		if length = strings.IndexAny(rest, "&;#\"<>\\ \t\r\n"); length < 0 {
			length = len(rest)
		}
		if (isColon || c.start > separator+1) && length < len(rest) && rest[length] != '\r' && rest[length] != '\n' {
			c.end = c.start + length
			return c, false // a sentence or a statement
		}
		length = len(strings.TrimRight(rest[:length], "',)"))
		c.value = unescapeQueryValue(rest[:length])
	}
	c.end = c.start + length
	return c, length > 0
}

func unescapeQueryValue(raw string) string {
	if value, err := url.QueryUnescape(raw); err == nil && !isOpaque(raw) {
		return value
	}
	return unescapeAll(raw) // the plus signs of a token are not spaces
}

// iterateQuery yields the decoded names and values of the query of target.
func iterateQuery(target string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		_, query, _ := strings.Cut(target, "?")
		for pair := range strings.SplitSeq(query, "&") {
			name, value, hasValue := strings.Cut(pair, "=")
			if !hasValue {
				name, value = "", name
			}
			if value != "" && !yield(unescapeAll(name), unescapeQueryValue(value)) {
				return
			}
		}
	}
}

// loginCommand matches the login of a line protocol: Redis, FTP, POP or IMAP.
var loginCommand = regexp.MustCompile(`(?i)^(?:\*[23]\r\n\$4\r\nAUTH\r\n(?:\$\d+\r\n\S+\r\n)?\$\d+\r\n|PASS |AUTH (?:\S+ )?|\S+ LOGIN \S+ )([^\r\n]+)\r?\n?$`)

// findCommandPassword returns the offsets of the password in a [loginCommand].
func findCommandPassword(e entity, data []byte) (start, end int, ok bool) {
	if e.Kind == session.TCP && e.From == session.Client && len(data) < 1024 {
		if match := loginCommand.FindSubmatchIndex(data); match != nil {
			return match[2], match[3], true
		}
	}
	return 0, 0, false
}

func isAuthorization(header session.Field) bool {
	return header.Is("Authorization") || header.Is("Proxy-Authorization") || header.Is("X-Authorization")
}

// parseAuthorization returns the secret in an Authorization value. For Basic, that is the password
// or, if there is none, the user name; userInfo is then the decoded text that the offsets refer to.
func parseAuthorization(value string) (c candidate, userInfo string) {
	scheme, rest, ok := strings.Cut(value, " ")
	if !ok {
		return candidate{name: "token", value: value, hint: valueclass.TokenHint, end: len(value)}, ""
	}
	rest = strings.TrimLeft(rest, " ")
	if user, password, ok := strings.Cut(decodeBase64(strings.TrimRight(rest, "=")), ":"); ok && strings.EqualFold(scheme, "Basic") {
		userInfo = user + ":" + password
		if password == "" || len(password) == 1 && isOpaque(user) {
			return candidate{name: "api key", value: user, hint: valueclass.TokenHint, end: len(user)}, userInfo
		}
		return candidate{name: "password", value: password, hint: valueclass.PasswordHint, start: len(user) + 1, end: len(userInfo)}, userInfo
	}
	return candidate{name: "token", value: rest, hint: valueclass.TokenHint, start: len(value) - len(rest), end: len(value)}, ""
}
