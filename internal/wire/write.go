package wire

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/session"
)

// AppendRequestLine appends a request line with its line break.
func AppendRequestLine(dst []byte, method, target, proto string) []byte {
	dst = append(append(dst, method...), ' ')
	dst = append(append(dst, target...), ' ')
	return append(append(dst, proto...), "\r\n"...)
}

// AppendStatusLine appends an HTTP/1.1 status line. An empty reason becomes the standard one.
func AppendStatusLine(dst []byte, status int, reason string) []byte {
	if reason == "" {
		reason = http.StatusText(status)
	}
	dst = strconv.AppendInt(append(dst, "HTTP/1.1 "...), int64(status), 10)
	return append(AppendValue(append(dst, ' '), reason), "\r\n"...)
}

// AppendValue appends text to a header line, with a space for each byte that would end the line.
func AppendValue(dst []byte, text string) []byte {
	start := len(dst)
	dst = append(dst, text...)
	for i, c := range dst[start:] {
		if c == '\r' || c == '\n' || c == 0 {
			dst[start+i] = ' '
		}
	}
	return dst
}

// AppendField appends one header line.
func AppendField(dst []byte, name, value string) []byte {
	dst = append(AppendValue(dst, name), ": "...)
	return append(AppendValue(dst, value), "\r\n"...)
}

// AppendHeader appends the fields and the blank line that ends a header section.
func AppendHeader(dst []byte, header session.Header) []byte {
	for _, f := range header {
		dst = AppendField(dst, f.Name, f.Value)
	}
	return append(dst, "\r\n"...)
}

// AppendSortedFields appends the fields of a net/http header, sorted by name.
func AppendSortedFields(dst session.Header, header http.Header) session.Header {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			dst = append(dst, session.Field{Name: name, Value: value})
		}
	}
	return dst
}

// AppendChunk appends data as one chunk, or nothing if it is empty.
func AppendChunk(dst, data []byte) []byte {
	if len(data) == 0 {
		return dst
	}
	dst = append(strconv.AppendInt(dst, int64(len(data)), 16), "\r\n"...)
	return append(append(dst, data...), "\r\n"...)
}

// AppendLastChunk appends the end of a chunked body.
func AppendLastChunk(dst []byte, trailer session.Header) []byte {
	return AppendHeader(append(dst, "0\r\n"...), trailer)
}

// HasToken reports whether a comma-separated list contains token, in any letter case.
func HasToken(list, token string) bool {
	for item := range strings.SplitSeq(list, ",") {
		if item = trimSpace(item); len(item) == len(token) && strings.EqualFold(item, token) {
			return true
		}
	}
	return false
}

var hopByHop = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "Proxy-Authenticate",
	"TE", "Transfer-Encoding", "Upgrade",
}

// IsHopByHop reports whether a field of this name always describes one connection, not the message.
func IsHopByHop(name string) bool { return slices.ContainsFunc(hopByHop, session.Field{Name: name}.Is) }

// FilterEndToEnd returns a copy of header without hop-by-hop fields and those that Connection names.
func FilterEndToEnd(header session.Header) session.Header {
	connectionOptions := strings.Join(header.Values("Connection"), ",")
	return slices.DeleteFunc(slices.Clone(header), func(f session.Field) bool {
		return IsHopByHop(f.Name) || HasToken(connectionOptions, f.Name)
	})
}

// IsBodiless reports whether a response has no body, whatever its headers declare.
func IsBodiless(method string, status int) bool {
	return status < 200 || status == http.StatusNoContent || status == http.StatusNotModified ||
		method == http.MethodHead || method == http.MethodConnect && status < 300
}
