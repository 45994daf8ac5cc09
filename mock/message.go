package mock

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	xmlcodec "github.com/reprise/reprise/codecs/xml"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

// A messageTemplate is the compiled headers and body of a response or a callback.
type messageTemplate struct {
	header, trailer []fieldTemplate
	data            []byte                        // the body, if it is not a text template
	text            *filter.Map                   // escapes each value for its syntactic context
	renderText      func(*worker) (string, error) // renders a Handlebars body
	isDynamic       bool                          // the text contains expressions
	usesCodec       bool                          // the text is the XML form of a codec
	charset         string
	headerLength    string // the Content-Length of a response to HEAD, if the rule declares one without a body
}

var responseTextPath = lang.MustParsePath("response/text")

func (m *messageTemplate) isConstant() bool {
	return !m.isDynamic && m.renderText == nil && m.headerLength == "" &&
		!slices.ContainsFunc(slices.Concat(m.header, m.trailer), func(f fieldTemplate) bool { return f.evaluate != nil })
}

func (k *ruleCompiler) compileMessage(headers, trailers rule.Fields, c *rule.Content) (m messageTemplate, err error) {
	if err := c.Validate(); err != nil {
		return m, err
	}
	header, templated := convertFields(headers), isTemplate(c)
	if c.CountBodies() == 0 {
		m.headerLength = header.Get("Content-Length")
	}
	header = serve.RemoveFraming(header)
	if c.Handlebars || k.Stub != "" && !templated {
		if m.header, err = k.compileFields(header, c); err == nil {
			err = k.compileStubBody(c, &m)
		}
		return m, err
	}
	text, media, err := k.resolveContent(c, &m, templated)
	if err != nil {
		return m, err
	}
	contentType, given := header.Lookup("Content-Type")
	_, params, _ := mime.ParseMediaType(contentType)
	charset := cmp.Or(c.Charset, params["charset"], xmlcodec.Codec{}.Charset([]byte(text[:min(len(text), 128)])))
	if k.socket != nil {
		charset = cmp.Or(charset, k.socket.Charset)
	}
	if !given && media != "" {
		contentType, given = media, true
	}
	if given && text != "" && !m.usesCodec && params["charset"] == "" && (charset != "" || contentType == "text/plain" && header.Get("Content-Type") == "") {
		contentType += "; charset=" + cmp.Or(charset, "utf-8")
	}
	if given {
		header = header.With("Content-Type", contentType)
	}
	if strings.HasPrefix(contentType, "application/grpc") && !strings.HasPrefix(contentType, "application/grpc-web") && len(trailers) == 0 && header.Get("Grpc-Status") == "" {
		trailers = rule.Fields{{Name: "grpc-status", Value: "0"}}
	}
	if m.header, err = k.compileFields(header, c); err == nil {
		m.trailer, err = k.compileFields(convertFields(trailers), c)
	}
	m.charset = charset
	if err != nil || text == "" {
		return m, err
	}
	// The filter selects the escaping by media type, and encodes in the charset.
	contextHeader := session.Header{{Name: "Content-Type", Value: "application/xml"}}
	if !m.usesCodec {
		if header.MediaType() != "" && c.JSON == "" && c.XML == "" && (k.socket == nil || c.Text == "") {
			media = header.MediaType()
		} else if c.JSON == "" && c.XML == "" && !strings.HasPrefix(text, "{{") {
			media = map[byte]string{'{': "application/json", '<': "application/xml"}[text[0]]
		}
		contextHeader = session.Header{{Name: "Content-Type", Value: cmp.Or(media, "text/plain") + "; charset=" + cmp.Or(charset, "utf-8")}}
		if encoding := header.Get("Content-Encoding"); encoding != "" {
			contextHeader = contextHeader.With("Content-Encoding", encoding)
		}
	}
	value := lang.Literal(text)
	if templated {
		if value, err = k.scope.Template(text); err != nil {
			return m, err
		}
	}
	_, constant := value.Constant()
	m.isDynamic = !constant
	m.text, err = filter.Compile(k.ctx, &codecs.Entity{Kind: session.HTTP, From: session.Server, Status: 200, Header: contextHeader},
		[]filter.Filter{{Path: responseTextPath, Value: value}}, filter.Options{})
	return m, err
}

var codecName = regexp.MustCompile(`codec=["']([\w-]+)`)

var mediaTypes = map[string]string{
	"json": "application/json", "xml": "application/xml", "html": "text/html", "form": "application/x-www-form-urlencoded",
	"msgpack": "application/msgpack", "cbor": "application/cbor", "protobuf": "application/x-protobuf", "grpc": "application/grpc",
	"hessian": "x-application/hessian", "amf": "application/x-amf", "java": "application/x-java-serialized-object",
}

// resolveContent returns the body's text and default media type. A binary body is stored in m.
func (k *ruleCompiler) resolveContent(c *rule.Content, m *messageTemplate, templated bool) (text, media string, err error) {
	const octets = "application/octet-stream"
	switch {
	case c.JSON != "":
		if text = strings.TrimSpace(string(c.JSON)); templated {
			text = convertJSONTemplate(text)
		}
		if !strings.Contains(text, "{{") && !json.Valid([]byte(text)) {
			err = errors.New("json: the string is not valid JSON; write the value as YAML, or use text")
		}
		return text, "application/json", err
	case c.XML != "":
		return strings.TrimSpace(c.XML), "application/xml", nil
	case c.Text != "":
		return c.Text, "text/plain", nil
	case c.Encode != "":
		name := codecName.FindStringSubmatch(c.Encode)
		if m.usesCodec = true; name == nil || k.ctx.Binder().Decoder(name[1]) == nil {
			return "", "", fmt.Errorf(`encode: expected <body codec="NAME">, where NAME is one of: %s`, strings.Join(k.ctx.Binder().Names(), ", "))
		}
		return c.Encode, cmp.Or(mediaTypes[name[1]], octets), nil
	case c.Base64 != "":
		m.data, err = decodeBase64(c.Base64)
		return "", octets, err
	case c.File != "":
		text, err = k.resolveFileContent(c, m)
		return text, cmp.Or(mime.TypeByExtension(path.Ext(c.File)), octets), err
	}
	return "", "", nil
}

func (k *ruleCompiler) resolveFileContent(c *rule.Content, m *messageTemplate) (string, error) {
	if strings.Contains(c.File, "{{") {
		return "", errors.New("file: the path cannot be a template")
	}
	data, err := k.readRuleFile(c.File)
	switch {
	case err != nil:
		return "", err
	case c.Template == nil || !*c.Template:
		m.data = data
		return "", nil
	case !utf8.Valid(data):
		return "", fmt.Errorf("template file %s is not UTF-8; save it as UTF-8, and use charset for the response encoding", c.File)
	}
	return strings.TrimPrefix(string(data), "\ufeff"), nil
}

var (
	jsonString        = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	expressionPattern = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
)

// convertJSONTemplate converts JSON whose strings are templates into one template. A string that
// is a single expression is replaced by the JSON encoding of its result. Text that is not valid
// JSON is returned unchanged.
func convertJSONTemplate(text string) string {
	if !strings.Contains(text, "{{") || !json.Valid([]byte(text)) {
		return text
	}
	unquote := func(quoted string) (s string) {
		_ = json.Unmarshal([]byte(quoted), &s) // a substring of valid JSON
		return s
	}
	var out strings.Builder
	done := 0
	for _, at := range jsonString.FindAllStringIndex(text, -1) {
		quoted := text[at[0]:at[1]]
		if !strings.Contains(quoted, "{{") {
			continue
		}
		out.WriteString(text[done:at[0]])
		done = at[1]
		isKey := strings.HasPrefix(strings.TrimSpace(text[done:]), ":")
		if inner := quoted[1 : len(quoted)-1]; inner != "" && expressionPattern.FindString(inner) == inner && !isKey {
			out.WriteString("{{ json(" + unquote(`"`+inner[2:len(inner)-2]+`"`) + ") }}")
		} else {
			out.WriteString(expressionPattern.ReplaceAllStringFunc(quoted, func(h string) string { return unquote(`"` + h + `"`) }))
		}
	}
	return out.String() + text[done:]
}

// render fills the headers, body and trailers of r, which are valid until w renders again.
func (m *messageTemplate) render(w *worker, r *serve.Response) (err error) {
	if r.Header, err = renderFields(r.Header[:0], m.header, w); err != nil {
		return err
	}
	if r.Trailer, err = renderFields(r.Trailer[:0], m.trailer, w); err != nil {
		return err
	}
	if m.headerLength != "" && w.input.Entity.Method == http.MethodHead {
		r.Header = append(r.Header, session.Field{Name: "Content-Length", Value: m.headerLength})
	}
	if m.renderText != nil {
		text, err := m.renderText(w)
		r.Body = []byte(text)
		return err
	}
	if r.Body = m.data; m.text == nil {
		return nil
	}
	if err := m.text.Resolve(&w.buffer, &w.input.Env); err != nil {
		return err
	}
	if r.Body = w.buffer.Body(); !m.usesCodec {
		return nil
	}
	root, err := codecs.ParseXML(r.Body)
	if err != nil {
		return err
	}
	request := w.input.Entity
	r.Body, err = w.input.Context.Encode(&codecs.Entity{
		Kind: session.HTTP, From: session.Server, Status: r.Status, Header: r.Header,
		Origin: request.Origin, Method: request.Method, Target: request.Target,
	}, root)
	return err
}
