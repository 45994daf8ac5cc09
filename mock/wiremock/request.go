package wiremock

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"

	"github.com/reprise/reprise/mock/internal/pattern"
	"github.com/reprise/reprise/mock/rule"
)

var charsetParameter = regexp.MustCompile(`(?i)charset=[\w-]+`)

func convertRequest(o *object) rule.Request {
	r := rule.Request{
		Method: o.getText("method"), Path: o.getText("urlPathTemplate"), At: map[string]rule.Match{},
		Query: convertMatcherMap(o.getObject("queryParameters")), Headers: convertMatcherMap(o.getObject("headers")),
		Cookies: convertMatcherMap(o.getObject("cookies")), Form: convertMatcherMap(o.getObject("formParameters")),
	}
	if r.Method == "GET_OR_HEAD" {
		r.Method, r.At["request/method"] = "", rule.Match{Matches: "GET|HEAD"}
	} else if strings.EqualFold(r.Method, "ANY") {
		r.Method = ""
	}
	// Of several URL keys, WireMock uses the first in this order.
	switch {
	case o.has("url"):
		r.Path, r.URL = "", new(rule.Equal(o.getText("url")))
	case o.has("urlPattern"):
		r.Path, r.URL = "", &rule.Match{Matches: getPattern(o, "urlPattern")}
	case o.has("urlPath"):
		r.Path, r.At["request/path"] = "", rule.Equal(o.getText("urlPath"))
	case o.has("urlPathPattern"):
		r.Path, r.At["request/path"] = "", rule.Match{Matches: getPattern(o, "urlPathPattern")}
	}
	o.ignore("url", "urlPattern", "urlPath", "urlPathPattern")
	for name, m := range convertMatcherMap(o.getObject("pathParameters")) {
		if before, _, found := strings.Cut(r.Path, "{"+name+"}"); found {
			r.At["request/segment["+strconv.Itoa(strings.Count(before, "/"))+"]"] = m
		} else {
			o.fail("pathParameters", "urlPathTemplate has no {%s}", name)
		}
	}
	for name, path := range map[string]string{"host": "request/host", "clientIp": "request/client"} {
		if o.has(name) {
			r.At[path] = convertMatcher(o.getObject(name))
		}
	}
	for _, name := range []string{"scheme", "port"} {
		if o.has(name) {
			r.At["request/"+name] = rule.Equal(o.getText(name))
		}
	}
	for name, m := range r.Headers {
		if strings.EqualFold(name, "Content-Type") && m.Equals != nil && !m.IgnoreCase && charsetParameter.MatchString(*m.Equals) {
			r.Headers[name] = rule.Match{Matches: charsetParameter.ReplaceAllString(regexp.QuoteMeta(*m.Equals), "(?i:$0)")}
		}
	}
	for _, name := range []string{"basicAuth", "basicAuthCredentials"} {
		if auth := o.getObject(name); o.has(name) {
			credentials := base64.StdEncoding.EncodeToString([]byte(auth.getText("username") + ":" + auth.getText("password")))
			r.Headers["Authorization"] = rule.Match{Matches: "(?i:Basic) " + regexp.QuoteMeta(credentials)}
		}
	}
	r.Body = convertBodyPatterns(o)
	for _, part := range o.listObjects("multipartPatterns") {
		r.Parts = append(r.Parts, rule.Part{
			Name: part.getText("name"), Every: part.getText("matchingType") == "ALL",
			Headers: convertMatcherMap(part.getObject("headers")), Body: convertBodyPatterns(part),
		})
	}
	return r
}

func convertBodyPatterns(o *object) *rule.Match {
	if all := convertMatcherList(o, "bodyPatterns"); len(all) > 0 {
		return &rule.Match{All: all}
	}
	return nil
}

func convertMatcherMap(o *object) map[string]rule.Match {
	matches := map[string]rule.Match{}
	for _, name := range o.listNames() {
		matches[name] = convertMatcher(o.getObject(name))
	}
	return matches
}

func convertMatcherList(o *object, name string) (matches []rule.Match) {
	for _, item := range o.listObjects(name) {
		matches = append(matches, convertMatcher(item))
	}
	return matches
}

func convertMatcher(o *object) (m rule.Match) {
	present := new(false)
	// WireMock ignores the options of other matchers.
	defer o.ignore("caseInsensitive", "ignoreArrayOrder", "ignoreExtraElements", "xPathNamespaces")
	switch {
	case o.has("equalTo"):
		m.Equals, m.IgnoreCase = new(o.getText("equalTo")), o.getFlag("caseInsensitive")
		if *m.Equals == "" { // an empty body is absent
			m.Absent = present
		}
	case o.has("binaryEqualTo"):
		m.Base64 = o.getText("binaryEqualTo")
	case o.has("contains"):
		m.Contains, m.Absent = o.getText("contains"), present
	case o.has("doesNotContain"):
		m.Not = &rule.Match{Contains: o.getText("doesNotContain"), Absent: present}
	case o.has("matches"):
		m.Matches = getPattern(o, "matches")
	case o.has("doesNotMatch"):
		m.Not = &rule.Match{Matches: getPattern(o, "doesNotMatch")}
	case o.has("absent"):
		o.ignore("absent") // WireMock ignores its value
		m.Absent = new(true)
	case o.has("anything"):
		o.ignore("anything")
		m.Any = []rule.Match{{Absent: present}, {Absent: new(true)}}
	case o.has("equalToJson"):
		m.JSON, m.Exact, m.Ordered = rule.JSON(o.getText("equalToJson")), !o.getFlag("ignoreExtraElements"), !o.getFlag("ignoreArrayOrder")
		m.Whole, m.Literal = m.Exact, true
	case o.has("equalToXml"):
		m.XML, m.Exact, m.Literal = o.getText("equalToXml"), true, true
		m.Ordered, m.NoPlaceholders = !o.getFlag("ignoreOrderOfSameNode"), !o.getFlag("enablePlaceholders")
	case o.has("matchesJsonPath"):
		m.JSONPath, m.Value = convertSelection(o, "matchesJsonPath")
	case o.has("matchesXPath"):
		m.As, m.Markup = "xml", true
		m.Select, m.Value = convertSelection(o, "matchesXPath")
		o.decode("xPathNamespaces", &m.Namespaces)
	case o.has("matchesJsonSchema"):
		m.Schema = rule.JSON(o.getText("matchesJsonSchema"))
		o.ignore("schemaVersion")
	case o.has("before") || o.has("after") || o.has("equalToDateTime"):
		offset := ""
		if o.has("expectedOffset") {
			offset = " " + o.getText("expectedOffset") + " " + o.getText("expectedOffsetUnit")
		}
		getBound := func(name string) string { return strings.Replace(o.getText(name), "now", "now"+offset, 1) }
		m.Time = &rule.TimeMatch{
			Before: getBound("before"), After: getBound("after"), Equals: getBound("equalToDateTime"),
			Format: o.getText("actualFormat"), TruncateExpected: o.getText("truncateExpected"), TruncateActual: o.getText("truncateActual"),
		}
	case o.has("not"):
		m.Not = new(convertMatcher(o.getObject("not")))
	case o.has("and"):
		m.All = convertMatcherList(o, "and")
	case o.has("or"):
		m.Any = convertMatcherList(o, "or")
	case o.has("includes"):
		m.All = convertMatcherList(o, "includes")
	case o.has("hasExactly"):
		m.All = convertMatcherList(o, "hasExactly")
		m.Count = new(len(m.All))
	case len(o.members) == 0:
		o.fail("", "expected a matcher, such as equalTo")
	}
	return m
}

// convertSelection returns the expression of a path matcher, and its nested matcher or nil.
func convertSelection(o *object, name string) (expression string, nested *rule.Match) {
	if o.members[name][0] != '{' {
		return o.getText(name), nil
	}
	inner := o.getObject(name)
	if expression = inner.getText("expression"); len(inner.members) > 1 {
		nested = new(convertMatcher(inner))
	}
	return expression, nested
}

func getPattern(o *object, name string) string {
	return cmp.Or(pattern.TranslateJava(o.getText(name)), "(?:)")
}
