package proxy

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing/iotest"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/session"
)

// maxBufferedRewriteSize is the largest body of declared length whose links are rewritten in memory.
// A larger response is rewritten as a stream, and a larger request is not rewritten.
const maxBufferedRewriteSize = 4 << 20

var supportedEncodings = []string{"", "identity", "gzip", "deflate", "br", "zstd"}

// linkMaps translate between the origins of the reverse ports and the addresses at which one client
// reaches those ports. The session contains only the origins, as if a forward proxy had been used.
type linkMaps struct {
	hostHeader         string
	toOrigin, toClient netio.OriginMap
	dropsTLS           bool // the origin uses TLS and the client does not
}

// getLinkMaps returns the maps for a request with that Host header.
func (c *clientConn) getLinkMaps(hostHeader string) *linkMaps {
	if cached := c.linkMapCache.Load(); cached != nil && cached.hostHeader == hostHeader {
		return cached
	}
	scheme := "http://"
	if c.isDecrypted {
		scheme = "https://"
	}
	requested, err := netio.ParseOrigin(scheme + hostHeader)
	if err != nil {
		requested, _ = netio.ParseOrigin(scheme + c.conn.LocalAddr().String())
	}
	maps := &linkMaps{hostHeader: hostHeader, dropsTLS: c.fixedOrigin.IsSecure() && !c.isDecrypted}
	maps.toOrigin.Add(requested, c.fixedOrigin)
	maps.toClient.Add(c.fixedOrigin, requested)
	for _, port := range c.proxy.ports {
		if port.origin.IsHTTP() && port.origin != c.fixedOrigin {
			sibling := requested
			sibling.Port = strconv.Itoa(port.Addr().(*net.TCPAddr).Port)
			maps.toOrigin.Add(sibling, port.origin)
			maps.toClient.Add(port.origin, sibling)
		}
	}
	c.linkMapCache.Store(maps)
	return maps
}

// rewriteRequestHeaders changes the target and the headers in place.
func (m *linkMaps) rewriteRequestHeaders(request *session.Request, origin netio.Origin) {
	request.Target = m.toOrigin.RewriteString(request.Target)
	for i, f := range request.Header {
		switch {
		case f.Is("Host"):
			request.Header[i].Value = origin.Authority()
		case !f.Is("Cookie") && !f.Is("Authorization"): // which are opaque
			request.Header[i].Value = m.toOrigin.RewriteString(f.Value)
		}
	}
}

// rewriteResponseHeaders returns a rewritten copy of header.
func (m *linkMaps) rewriteResponseHeaders(header, requestHeader session.Header) session.Header {
	// Browsers send Sec-Fetch-Site only to origins from which they accept Secure cookies, as on loopback.
	rejectsSecure := m.dropsTLS && requestHeader.Get("Sec-Fetch-Site") == ""
	header = slices.Clone(header)
	for i, f := range header {
		switch {
		case f.Is("Set-Cookie"):
			header[i].Value = rewriteSetCookie(f.Value, rejectsSecure)
		case f.Is("Location") && m.isExternalURL(f.Value):
			// An identity provider accepts only the return address that is registered with it.
		default:
			header[i].Value = m.toClient.RewriteString(f.Value)
		}
	}
	return header
}

func (m *linkMaps) isExternalURL(rawURL string) bool {
	origin, err := netio.ParseURLOrigin(rawURL)
	return err == nil && !slices.ContainsFunc(m.toClient.Mappings(), func(mapping netio.OriginMapping) bool { return mapping.From == origin })
}

// rewriteSetCookie removes the attributes for which the client would reject the cookie or not return it.
func rewriteSetCookie(line string, rejectsSecure bool) string {
	parts := strings.Split(line, ";")
	name := strings.ToLower(strings.TrimSpace(parts[0]))
	removesSecure := rejectsSecure && !strings.HasPrefix(name, "__secure-") && !strings.HasPrefix(name, "__host-")
	attributes := slices.DeleteFunc(parts[1:], func(attribute string) bool {
		attribute = strings.ToLower(strings.Join(strings.Fields(attribute), ""))
		requiresTLS := attribute == "secure" || attribute == "partitioned" || attribute == "samesite=none"
		return strings.HasPrefix(attribute, "domain=") || removesSecure && requiresTLS
	})
	return strings.Join(parts[:1+len(attributes)], ";")
}

// isTextMediaType reports whether a body has no inner lengths, so that a link in it can change size.
func isTextMediaType(mediaType string) bool {
	kind, subtype, _ := strings.Cut(mediaType, "/")
	return kind == "text" || slices.ContainsFunc([]string{"json", "xml", "script", "yaml", "urlencoded", "mpegurl"},
		func(suffix string) bool { return strings.HasSuffix(subtype, suffix) })
}

func hasRewritableRequestBody(header session.Header) bool {
	length := getContentLength(header)
	return length > 0 && length <= maxBufferedRewriteSize && isTextMediaType(header.MediaType()) &&
		header.Get("Content-Encoding") == "" && header.Get("Expect") == "" && header.Get("Content-MD5") == ""
}

func hasRewritableResponseBody(status int, header session.Header) bool {
	// A download is the user's data, and a range must keep its offsets.
	isDownload := strings.HasPrefix(strings.ToLower(header.Get("Content-Disposition")), "attachment")
	return status != http.StatusPartialContent && !isDownload && isTextMediaType(header.MediaType()) &&
		getContentLength(header) != 0 && slices.Contains(supportedEncodings, strings.ToLower(header.Get("Content-Encoding")))
}

// rewriteResponseBody returns the body with its links rewritten, and updates response.Header. A body
// that it changes or streams loses its content encoding.
func (m *linkMaps) rewriteResponseBody(response *Response, abortBody func()) io.ReadCloser {
	encoding, length := response.Header.Get("Content-Encoding"), getContentLength(response.Header)
	rewrittenHeader := response.Header.Without("Content-Encoding", "Content-MD5", "Digest", "Content-Digest", "Repr-Digest")
	if length < 0 || length > maxBufferedRewriteSize {
		response.Header = rewrittenHeader.Without("Content-Length")
		return &linkRewriter{encoded: response.Body, encoding: encoding, origins: &m.toClient, abortSource: abortBody}
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		// The exchange has failed, so the client's body is truncated at the same offset.
		return io.NopCloser(io.MultiReader(bytes.NewReader(data), iotest.ErrReader(err)))
	}
	response.Body = bytes.NewReader(data)
	if plain, err := (&codecs.Entity{Header: response.Header, Body: data}).Inflated(); err == nil {
		if rewritten := m.toClient.Rewrite(plain.Body); !bytes.Equal(rewritten, plain.Body) {
			response.Header = rewrittenHeader
			response.SetBody(rewritten)
		}
	}
	return io.NopCloser(response.Body)
}
