package har

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// convertBodies treats a body that cannot be decoded as missing.
func (r *reader) convertBodies(e *entry, x *session.Exchange) {
	r.convertRequestBody(e, x)
	if x.Response == nil {
		return
	}
	if e.Extension != nil && len(e.Extension.Rest) > 0 {
		x.Response.Body = session.NewBody(e.Extension.Rest)
		x.Response.Body.Truncated = e.Response.Truncated
	}
	hasContent := e.Response.Content.Text != "" || e.Response.Content.File != ""
	if hasContent && x.Response.Status == http.StatusNotModified && x.Request.Method == http.MethodGet {
		// The content is the cached body, so this is the exchange of a client with an empty cache.
		x.Response.Status, x.Response.Reason = http.StatusOK, "OK"
		x.Request.Header = x.Request.Header.Without("If-None-Match", "If-Modified-Since")
		x.Notes = append(x.Notes, "the HAR has status 304 with the cached body")
		r.cachedResponses.count++
	}
	if !wire.IsBodiless(x.Request.Method, x.Response.Status) && x.Kind != session.SSE {
		r.convertResponseBody(e, x)
	}
}

// readAttachment reads a file next to the HAR. Hidden files and other directories are not readable.
func (r *reader) readAttachment(name string) ([]byte, error) {
	if r.attachments == nil {
		return nil, fmt.Errorf("the attached file %.80q is not available; import the ZIP archive, or the HAR file by its path", name)
	}
	if !fs.ValidPath(name) || strings.Contains("/"+name, "/.") {
		return nil, fmt.Errorf("the attached file %.80q is hidden or outside the directory of the HAR", name)
	}
	if info, err := fs.Stat(r.attachments, name); err == nil && (!info.Mode().IsRegular() || info.Size() > maxEntrySize) {
		return nil, fmt.Errorf("the attached file %.80q is not a regular file of at most %d MiB", name, maxEntrySize>>20)
	}
	return fs.ReadFile(r.attachments, name)
}

// decodeChunks decodes text, which is one chunk or, from Polly.js, a JSON array of them.
func decodeChunks(text string, decode func([]byte, []byte) ([]byte, error)) (data []byte, isArray bool, err error) {
	var chunks []string
	if isArray = strings.HasPrefix(text, "[") && json.Unmarshal([]byte(text), &chunks) == nil; !isArray {
		chunks = []string{text}
	}
	for _, chunk := range chunks {
		if data, err = decode(data, []byte(chunk)); err != nil {
			return nil, isArray, err
		}
	}
	return data, isArray, nil
}

func getDeclaredLength(h session.Header) int {
	n, _ := strconv.Atoi(strings.TrimSpace(h.Get("Content-Length")))
	return n
}

func (r *reader) convertRequestBody(e *entry, x *session.Exchange) {
	var err error
	stored, header := &e.Request.Data, &x.Request.Header
	if e.Extension == nil && (stored.Text != "" || stored.File != "" || len(stored.Params) > 0) {
		addIfAbsent(header, "Content-Type", stored.Type)
	}
	length := getDeclaredLength(*header)
	data, incomplete := []byte(stored.Text), false
	switch {
	case stored.File != "" && stored.Text == "":
		data, err = r.readAttachment(stored.File)
	case cmp.Or(stored.Encoding, stored.Alias) == "base64":
		data, err = base64.StdEncoding.DecodeString(stored.Text)
	case e.Extension != nil:
	case stored.Text != "":
		data = restoreBytes(stored.Text, header.Get("Content-Type"), cmp.Or(length, int(e.Request.BodySize)))
	case len(stored.Params) > 0:
		data, incomplete = buildForm(stored.Params, header, length)
	}
	if err != nil {
		r.addIgnoredPart("postData: " + err.Error())
		data, incomplete = nil, true
	}
	x.Request.Body = session.NewBody(data)
	x.Request.Body.Truncated = e.Request.Truncated
	if e.Extension != nil {
		return
	}
	// Chrome omits the files of an upload.
	if incomplete || len(data) < length && (len(data) == 0 || strings.HasPrefix(header.MediaType(), "multipart/") && stored.Text != "") {
		r.missingRequestBodies.addExchange(x)
		x.Notes = append(x.Notes, fmt.Sprintf("the HAR has %d of the %d bytes of the request's body", len(data), length))
		return
	}
	updateContentHeaders(header, data, isCompressed(data))
}

func (r *reader) convertResponseBody(e *entry, x *session.Exchange) {
	stored, header := &e.Response.Content, &x.Response.Header
	if e.Extension == nil && stored.Text+stored.File != "" && strings.Contains(stored.Type, "/") {
		addIfAbsent(header, "Content-Type", stored.Type)
	}
	var err error
	data, isEncoded := []byte(stored.Text), false
	switch {
	case stored.File != "" && stored.Text == "":
		data, err = r.readAttachment(stored.File)
	case stored.Encoding == "base64":
		data, isEncoded, err = decodeChunks(stored.Text, base64.StdEncoding.AppendDecode)
	case stored.IsBinary:
		data, isEncoded, err = decodeChunks(stored.Text, hex.AppendDecode)
	case e.Extension == nil:
		data = restoreBytes(stored.Text, header.Get("Content-Type"), int(stored.Size))
	}
	if err != nil {
		r.addIgnoredPart("content: " + err.Error())
		data = nil
	}
	x.Response.Body = session.NewBody(data)
	x.Response.Body.Truncated = e.Response.Truncated
	// Clients ignore the body of a redirect, so its absence is not reported.
	if e.Extension == nil && len(data) == 0 && x.Response.Status/100 != 3 && (err != nil || stored.Size > 0 || getDeclaredLength(*header) > 0) {
		if media := header.MediaType(); strings.HasPrefix(media, "image/") || strings.Contains(media, "font") || media == "text/css" {
			r.missingResources.count++
		} else {
			r.missingResponseBodies.addExchange(x)
		}
		x.Notes = append(x.Notes, session.NoResponseBody)
	}
	if !e.Response.Truncated {
		updateContentHeaders(header, data, isEncoded || stored.Raw || e.Extension == nil && isCompressed(data))
	}
}

// updateContentHeaders makes h describe data. Tools store the original headers with an inflated body.
func updateContentHeaders(h *session.Header, data []byte, stillEncoded bool) {
	if !stillEncoded {
		*h = h.Without("Content-Encoding")
	}
	if _, ok := h.Lookup("Content-Length"); ok {
		*h = h.With("Content-Length", strconv.Itoa(len(data)))
	}
}

// restoreBytes returns the bytes that a tool converted to text, by their charset or, as Firefox
// does, with one character for each of size bytes.
func restoreBytes(text, contentType string, size int) []byte {
	count := utf8.RuneCountInString(text)
	if count == size && count != len(text) {
		lower := strings.ToLower(contentType)
		data, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(text))
		if err == nil && (utf8.Valid(data) || !strings.Contains(lower, "utf-8") && !strings.Contains(lower, "json")) {
			return data
		}
	}
	if charset := findCharset(contentType); charset != nil {
		if data, err := charset.NewEncoder().Bytes([]byte(text)); err == nil {
			return data
		}
	}
	return []byte(text)
}

// buildForm builds a form body from its fields. Tools differ on whether those are still escaped,
// which the declared length decides.
func buildForm(params []param, header *session.Header, length int) (data []byte, incomplete bool) {
	media, options, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if !strings.HasPrefix(media, "multipart/") {
		addIfAbsent(header, "Content-Type", "application/x-www-form-urlencoded")
		if data = encodeQuery(params, url.QueryEscape); len(data) != length {
			if unescaped := encodeQuery(params, strings.Clone); len(unescaped) == length && !bytes.Contains(unescaped, []byte(" ")) {
				return unescaped, false
			}
		}
		return data, false
	}
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	if w.SetBoundary(options["boundary"]) != nil {
		*header = header.With("Content-Type", w.FormDataContentType())
	}
	quote := strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A").Replace
	for _, p := range params {
		disposition, value := `form-data; name="`+quote(p.Name)+`"`, []byte(p.Value)
		if p.FileName != "" {
			disposition += `; filename="` + quote(p.FileName) + `"`
			// Charles stores binary files in base64 without declaring it.
			if decoded, err := base64.StdEncoding.DecodeString(string(p.Value)); err == nil && !strings.HasPrefix(p.Type, "text/") {
				value = decoded
			}
			incomplete = incomplete || len(value) == 0 || p.Value == "(binary)"
		}
		fields := textproto.MIMEHeader{"Content-Disposition": {disposition}}
		if p.Type != "" {
			fields.Set("Content-Type", strings.Join(strings.Fields(p.Type), " "))
		}
		part, _ := w.CreatePart(fields) // writing to a buffer cannot fail
		_, _ = part.Write(value)
	}
	_ = w.Close()
	return body.Bytes(), incomplete && body.Len() != length
}

func encodeQuery(params []param, escape func(string) string) (data []byte) {
	for i, p := range params {
		if i > 0 {
			data = append(data, '&')
		}
		data = fmt.Appendf(data, "%s=%s", escape(p.Name), escape(string(p.Value)))
	}
	return data
}

// isCompressed reports whether data starts like gzip or zstd.
func isCompressed(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\x1f\x8b")) || bytes.HasPrefix(data, []byte("\x28\xb5\x2f\xfd"))
}
