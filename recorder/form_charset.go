package recorder

import (
	"bytes"
	"cmp"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/formats/form"
	"github.com/reprise/reprise/internal/formats/html"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
	"github.com/reprise/reprise/session"
)

// maxIndexedPages bounds the memory of a pageIndex.
const maxIndexedPages = 4096

// A pageIndex records how recent pages encode their forms. A browser submits a form in the
// charset of its page or its accept-charset attribute, and declares neither in the request.
type pageIndex struct {
	// pages is keyed by URL. An origin is the key of that origin's latest page.
	pages map[string]*page
}

// A page is nil if it submits all its forms in UTF-8.
type page struct {
	charset string // empty for UTF-8
	forms   []pageForm
}

type pageForm struct {
	actionPath string
	isGET      bool
	charset    string
	fieldNames map[string]bool
}

// normalizeCharset returns "" for a label whose forms are submitted in UTF-8.
func normalizeCharset(label string) string {
	charset, err := htmlindex.Get(label)
	if err != nil {
		return ""
	}
	if name, _ := htmlindex.Name(charset); !strings.HasPrefix(name, "utf-") && name != "replacement" {
		return name
	}
	return ""
}

// add indexes p, the result of parsePage for response.
func (ix *pageIndex) add(response *codecs.Entity, p *page) {
	if p == nil && ix.pages == nil {
		return
	}
	if ix.pages == nil || len(ix.pages) >= maxIndexedPages {
		ix.pages = map[string]*page{}
	}
	ix.pages[response.URL()], ix.pages[response.Origin] = p, p
}

// parsePage finds the charset and the forms of a decompressed HTML response.
func parsePage(response *codecs.Entity) *page {
	_, params, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	p := &page{charset: normalizeCharset(cmp.Or(params["charset"], html.Codec{}.Charset(response.Body)))}
	if p.charset == "" && !hasLegacyAcceptCharset(response.Body) {
		return nil
	}
	if base, err := url.Parse(response.URL()); err == nil {
		// The page is not converted, so field names have the bytes that a request has.
		if !html.Seek(response.Body, formTags, nil, &formCollector{page: p, base: base}) {
			p.forms = nil
			_ = html.Codec{}.Walk(response.Body, &formCollector{page: p, base: base}) // it accepts any input
		}
	}
	return p
}

var formTags = html.NewTargets([]html.Target{{Name: "form"}, {Name: "input"}, {Name: "select"}, {Name: "textarea"}, {Name: "button"}}...)

// A formCollector is the [html.Seeker] that adds the forms of a page to it.
type formCollector struct {
	page *page
	base *url.URL
	// formAttrs are the attributes of a form whose start tag is being reported, and otherwise nil.
	formAttrs map[string]string
}

func (c *formCollector) Open(name []byte) codecs.VisitAction {
	c.endStartTag()
	if string(name) == "form" {
		c.formAttrs = map[string]string{}
	}
	return codecs.Continue
}

func (c *formCollector) Attr(name []byte, value codecs.Token) codecs.VisitAction {
	if c.formAttrs != nil {
		c.formAttrs[string(name)] = string(value.AppendText(nil))
	} else if forms := c.page.forms; len(forms) > 0 && string(name) == "name" {
		// Old pages often open a form in one table cell and close it in another, so nesting is ignored.
		forms[len(forms)-1].fieldNames[string(value.AppendText(nil))] = true
	}
	return codecs.Continue
}

func (c *formCollector) Text(codecs.Token) codecs.VisitAction { return codecs.Continue }

func (c *formCollector) GetContentAction() codecs.VisitAction { return codecs.Skip }

func (c *formCollector) Close() codecs.VisitAction {
	c.endStartTag()
	return codecs.Continue
}

// endStartTag adds the form of formAttrs, if there is one.
func (c *formCollector) endStartTag() {
	attrs := c.formAttrs
	if attrs == nil {
		return
	}
	c.formAttrs = nil
	action, err := c.base.Parse(strings.TrimSpace(attrs["action"]))
	if err != nil {
		return
	}
	f := pageForm{
		actionPath: action.EscapedPath(), isGET: !strings.EqualFold(attrs["method"], "post"),
		charset: c.page.charset, fieldNames: map[string]bool{},
	}
	if labels := strings.Fields(strings.ReplaceAll(attrs["accept-charset"], ",", " ")); len(labels) > 0 {
		f.charset = normalizeCharset(labels[0])
	}
	c.page.forms = append(c.page.forms, f)
}

// hasLegacyAcceptCharset reports whether body may have an accept-charset other than UTF-8.
func hasLegacyAcceptCharset(body []byte) bool {
	for {
		// The search stops at each occurrence of its first byte, and "-" is much rarer than "a".
		before, rest, found := bytes.Cut(body, []byte("-charset="))
		if !found {
			return false
		}
		body = bytes.TrimLeft(rest, `"' `)
		if bytes.HasSuffix(before, []byte("accept")) && !bytes.EqualFold(body[:min(len(body), 3)], []byte("utf")) {
			return true
		}
	}
}

// findReferringPage returns the page named by the request's Referer or, failing that, the
// latest page of the referring origin.
func (ix *pageIndex) findReferringPage(x *session.Exchange) *page {
	referer := x.Request.Header.Get("Referer")
	if p, ok := ix.pages[referer]; ok {
		return p
	}
	if u, err := url.Parse(cmp.Or(referer, x.Request.Header.Get("Origin"))); err == nil && u.Host != "" {
		return ix.pages[u.Scheme+"://"+u.Host]
	}
	return ix.pages[x.Origin]
}

// deriveFormCharset returns the value of [session.Request.FormCharset] for x.
func (ix *pageIndex) deriveFormCharset(x *session.Exchange) string {
	if ix.pages == nil {
		return ""
	}
	p, request := ix.findReferringPage(x), &x.Request
	if p == nil {
		return ""
	}
	if request.Method == http.MethodGet {
		return p.findQueryCharset(request)
	}
	fields := request.Body.Data
	switch request.Header.MediaType() {
	case "application/x-www-form-urlencoded":
		fields = form.Escaping.Unescape(nil, fields)
	case "multipart/form-data":
	default:
		return ""
	}
	// A script encodes in UTF-8 whatever the page's charset, unless it converts explicitly.
	isASCII := valueclass.IsASCII(zerocopy.ToString(fields))
	if !isNavigation(request.Header) && utf8.Valid(fields) && (!isASCII || isFromScript(request.Header)) {
		return ""
	}
	if isFromScript(request.Header) && request.Header.MediaType() == "multipart/form-data" {
		return "" // FormData is always UTF-8; the invalid bytes are those of a file
	}
	for _, f := range p.forms {
		if !f.isGET && f.actionPath == request.Path() {
			return f.charset
		}
	}
	return p.charset
}

// findQueryCharset returns the charset of the GET form that request submits. A link's query
// is encoded by the server and must remain equal to its href, so it has no charset.
func (p *page) findQueryCharset(request *session.Request) string {
	path, query, _ := strings.Cut(request.Target, "?")
	values, err := url.ParseQuery(query)
	if err != nil || len(values) == 0 || isFromScript(request.Header) {
		return ""
	}
	for _, f := range p.forms {
		matches := f.isGET && f.actionPath == path
		for name := range values {
			matches = matches && f.fieldNames[name]
		}
		if matches {
			return f.charset
		}
	}
	return ""
}

func isNavigation(header session.Header) bool {
	return !isFromScript(header) && strings.HasPrefix(header.Get("Accept"), "text/html")
}

func isFromScript(header session.Header) bool {
	if mode := header.Get("Sec-Fetch-Mode"); mode != "" {
		return mode != "navigate"
	}
	// Browsers send Sec-Fetch-Mode only to secure origins.
	isBrowser := strings.HasPrefix(header.Get("User-Agent"), "Mozilla/")
	return header.Get("X-Requested-With") != "" || isBrowser && !strings.HasPrefix(header.Get("Accept"), "text/html")
}
