package correlator

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// A generator tracks the values that the client generated, and those derived from them. A token
// without a source may also be an API key or the id of an existing record, so it is regenerated
// only on evidence.
type generator struct {
	generated   map[string]*Value
	clocks      map[string]*Value // separate from generated, since the server's clock may show the same
	boundTokens map[string]*Value
	digests     map[string]digest // by the digest's text
	// requestCounts has the number of requests that contain each token.
	requestCounts map[string]int
	requestCount  int
	// isStored is set for the tokens that a write or a stream carries, or that a header repeats.
	isStored map[string]bool
	// isNewBrowser is set if the client began with a page and no cookie, so it knew nothing else.
	isNewBrowser bool
}

// A digest is a hash of a value that the client also sends.
type digest struct {
	input, format string // format has %s for the input's variable
}

func newGenerator() generator {
	return generator{
		generated: map[string]*Value{}, clocks: map[string]*Value{}, boundTokens: map[string]*Value{},
		digests: map[string]digest{}, requestCounts: map[string]int{}, isStored: map[string]bool{},
	}
}

// previewRequest learns from each request before any is analyzed.
func (a *analyzer) previewRequest(d *candidates.Document) {
	if a.requestCount++; a.requestCount == 1 {
		a.isNewBrowser = d.Event.IsNavigation() && d.Event.Entity.Header.Get("Cookie") == ""
	}
	a.addPutName(d.Event)
	isCounted := map[string]bool{}
	d.Walk(func(l candidates.Location) {
		if l.Section() == "segment" && len(l.Text) < 8 && valueclass.HasDigit(l.Text) && len(a.segmentFields[l.Text]) < maxExamined {
			a.segmentFields[l.Text] = append(a.segmentFields[l.Text], candidates.DescribeField(&l))
		}
		if len(l.Text) >= 8 && len(l.Text) <= 256 && !isCounted[l.Text] && valueclass.Varies(l.Text) {
			isCounted[l.Text] = true
			a.isStored[l.Text] = a.isStored[l.Text] || d.Event.IsUnsafe() || d.Event.Exchange.IsStream() || l.Section() != "query"
			if a.requestCounts[l.Text]++; a.requestCounts[l.Text] == 1 && len(l.Text) >= 16 {
				a.addDigests(l.Text)
			}
		}
	})
}

func (g *generator) addDigests(value string) {
	sum := sha256.Sum256([]byte(value))
	g.digests[base64.RawURLEncoding.EncodeToString(sum[:])] = digest{value, "base64url(sha256(%s))"}
	g.digests[base64.StdEncoding.EncodeToString(sum[:])] = digest{value, "base64(sha256(%s))"}
	g.digests[hex.EncodeToString(sum[:])] = digest{value, "hex(sha256(%s))"}
}

// inspectCredentials finds whether a request has a password, and whether it has a signature. A
// signature covers the nonce and the time, so those must remain as recorded.
func (a *analyzer) inspectCredentials(r *request) {
	r.Walk(func(l candidates.Location) {
		if l.IsKey || l.Section() == "cookie" {
			return
		}
		name := l.Node().Name
		control := a.forms.FindControl(&l)
		if valueclass.IsPasswordName(name) || control != nil && candidates.GetControlType(control) == "password" {
			r.Event.SendsPassword = true
		}
		isSignature := valueclass.IsSignatureName(name) || name == "authorization" && strings.Contains(strings.ToLower(l.Text), "signature=")
		r.isSigned = r.isSigned || isSignature && len(l.Text) >= 16 && a.sources[l.Text] == nil && !a.constants[l.Text]
	})
}

func (a *analyzer) declareGenerated(u *use, recorded, name, template, evidence string) *Value {
	v := a.declare(&Value{Kind: Generated, Source: newLocation(u.Event(), ""), Template: template, Recorded: recorded, Evidence: evidence}, u.Event(), name)
	a.generated[recorded] = v
	a.addPhrase(v)
	return v
}

// findClientValue returns the variable for a value that no response provided, or nil if it remains
// as recorded.
func (a *analyzer) findClientValue(r *request, u *use) *Value {
	if u.isPassword() || u.isTyped {
		return nil
	}
	if isClock(u.Text, u.Event().At) && (u.Part.Kind != candidates.Substring || len(u.Text) >= 13) {
		return a.findClockValue(r, u)
	}
	if _, wasKept := a.unsourced[sentValue{text: u.Text}]; wasKept {
		return nil
	}
	if v := a.findValueOfMissingResponse(u); v != nil {
		return v
	}
	if v := a.findDigestValue(u); v != nil {
		return v
	}
	evidence := ""
	if second, isKnown := a.second.readUse(a, u); isKnown && second == u.Text {
		return nil
	} else if isKnown && !u.Event().IsStatic && isTokenShaped(u.Text) && !isDigestShaped(u.Text) && !valueclass.IsSignatureName(u.field.Name) {
		evidence = "it differs between two recordings"
	} else {
		evidence = a.findGenerationEvidence(u)
	}
	if evidence == "" || r.isSigned {
		a.second.addUnexplained(a, u)
		return nil
	}
	return a.declareGenerated(u, u.Text, getVariableName(u.field), formatRandomTemplate(u.Text), "no response provided it, and "+evidence)
}

func isTokenShaped(text string) bool {
	return len(text) >= 8 && len(text) <= 128 && !isDate(text) && !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || !valueclass.InToken(byte(r)) })
}

// isDigestShaped reports whether text has the length and alphabet of a hash, and is not a UUID
// without its hyphens.
func isDigestShaped(text string) bool {
	isUUID := len(text) == 32 && text[12] == '4' && strings.Contains("89ab", text[16:17])
	return (len(text) == 32 || len(text) == 40 || len(text) == 64) && getAlphabet(strings.ToLower(text)) == "h" && !isUUID
}

var longNumber = regexp.MustCompile(`\d{5,}`)

// findGenerationEvidence returns why a token without a source is client-generated, or "".
func (a *analyzer) findGenerationEvidence(u *use) string {
	e, section, text := u.Event(), u.Section(), u.Text
	status := 0
	if e.Seq == 0 && e.Response != nil {
		status = e.Response.Entity.Status
	}
	// A long number, alone or in a code, may have been typed.
	isRandom := valueclass.IsUUID(text) || valueclass.IsRandom(longNumber.ReplaceAllString(text, "")) ||
		a.requestCounts[text] > 1 && len(text) >= 10 && valueclass.HasDigit(text) && !longNumber.MatchString(text) && !strings.ContainsAny(text, "-_")
	isLookup := !e.IsUnsafe() && e.Exchange.Kind == session.HTTP && (e.IsNavigation() || status == http.StatusOK && u.field.HasIdentifierName() && isGenericName(&u.field) || u.field.IsSegment ||
		section == "query" && u.Depth() == 0 && !a.isStored[text])
	switch {
	case !isTokenShaped(text) || e.IsStatic || u.IsKey && !valueclass.IsUUID(text):
	case (valueclass.IsSingleUseName(u.field.Name) || valueclass.IsSingleUseName(u.Node().Name)) && valueclass.IsRandom(text):
		return "its name suggests a single use"
	case !isRandom || isDigestShaped(text) || section == "header" && valueclass.IsSecretName(u.field.Name) || e.SendsPassword && section == "body":
	case a.isNewBrowser && !isLookup && (u.Part.Kind != candidates.Substring || valueclass.IsUUID(text)):
		return "the browser began without stored state"
	case !valueclass.IsUUID(text):
	case section == "header" && e.IsUnsafe() && a.requestCounts[text] == 1 && a.requestCount > 1:
		return "it is a UUID in a header of one write"
	case status == http.StatusCreated && (u.field.IsSegment && e.Entity.Method == http.MethodPut || section == "body" && !u.field.IsNested &&
		compareNames(&u.field, &candidates.Field{Owner: e.RouteWords()}).has(evidenceSameResource)):
		return "it is the UUID of the record that the request creates"
	}
	return ""
}

// findDigestValue returns the variable for a hash of another value, or nil. If that value is
// client-generated and sent later, as a PKCE verifier is, it is declared here.
func (a *analyzer) findDigestValue(u *use) *Value {
	d, isDigest := a.digests[u.Text]
	if !isDigest {
		return nil
	}
	input := a.generated[d.input]
	if input == nil {
		input = a.boundTokens[d.input]
	}
	if input == nil {
		// A hash in a write may be that of a password.
		_, wasSent := a.sentValues[sentValue{text: d.input}]
		if wasSent || a.sources[d.input] != nil || !isTokenShaped(d.input) || u.Event().SendsPassword {
			return nil
		}
		input = a.declareGenerated(u, d.input, "verifier", formatRandomTemplate(d.input), "the client generated it, and sends its hash first")
	}
	return a.declareGenerated(u, u.Text, u.field.Name, "{{ "+strings.Replace(d.format, "%s", input.Name, 1)+" }}", "the SHA-256 hash of "+input.Name)
}

func (a *analyzer) findClockValue(r *request, u *use) *Value {
	e, text := u.Event(), u.Text
	if r.isSigned || u.field.HasIdentifierName() && !e.IsUnsafe() {
		return nil
	}
	if a.clocks[text] != nil {
		return a.clocks[text]
	}
	template := "{{ shifted(" + strconv.Quote(text) + ") }}"
	if len(text) == len(compactTimeLayout)+3 && valueclass.IsNumber(text) {
		template = "{{ shifted(" + strconv.Quote(text[:len(compactTimeLayout)]) + ") }}" + text[len(compactTimeLayout):]
	}
	if a.requestValues[text] <= e.Order {
		return &Value{Template: template}
	}
	a.clocks[text] = a.declare(&Value{Kind: Clock, Source: newLocation(e, ""), Template: template, Recorded: text, Evidence: "the client's clock"}, e, "time")
	return a.clocks[text]
}

const compactTimeLayout = "20060102150405"

var (
	datePrefix      = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)
	timestampPrefix = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?$`)
)

func isDate(text string) bool {
	return len(text) >= 10 && text[4] == '-' && datePrefix.MatchString(text)
}

func isTimestamp(text string) bool { return isDate(text) && timestampPrefix.MatchString(text) }

// isClock reports whether text is about the time at which it was sent.
func isClock(text string, sentAt time.Time) bool {
	var t time.Time
	tolerance := 39 * time.Hour // the zone may be unknown, and a deadline may be a day ahead
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		switch len(text) {
		case 10:
			t, tolerance = time.Unix(number, 0), 10*time.Minute
		case 13:
			t = time.UnixMilli(number)
		case 16:
			t, tolerance = time.UnixMicro(number), 10*time.Minute
		case len(compactTimeLayout), len(compactTimeLayout) + 3:
			t, _ = time.Parse(compactTimeLayout, text[:len(compactTimeLayout)])
		}
	} else if isTimestamp(text) {
		t, _ = time.Parse(time.DateTime, text[:10]+" "+text[11:19])
	}
	return !t.IsZero() && t.Sub(sentAt).Abs() <= tolerance
}
