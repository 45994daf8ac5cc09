package inspect

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// maxInlineSize keeps a body within the size limit of one shell argument.
const maxInlineSize = 30 << 10

// FormatCurlCommand returns a POSIX shell command that sends the request of x, including its secrets. A large body is
// piped from the session at path.
func FormatCurlCommand(x *session.Exchange, path string) (string, error) {
	r := &x.Request
	if x.Kind == session.TCP || x.Kind == session.GRPC {
		return "", errors.New("curl cannot send the messages of a " + string(x.Kind) + " stream; use 'reprise replay'")
	}
	first := "curl --url " + shellquote.POSIX(x.URL())
	if strings.ContainsAny(x.URL(), "[]{}") {
		first += " --globoff"
	}
	if strings.Contains(r.Path(), "/.") {
		first += " --path-as-is"
	}
	switch hasBody := r.Body.Size > 0; {
	case r.Method == http.MethodHead:
		first += " --head"
	case hasBody && r.Method != http.MethodPost, !hasBody && r.Method != http.MethodGet:
		first += " -X " + shellquote.POSIX(r.Method)
	}
	if r.Header.Get("Accept-Encoding") != "" {
		first += " --compressed"
	}
	lines := append([]string{first}, formatHeaderFlags(x)...)
	switch body := string(r.Body.Data); {
	case r.Body.Size == 0:
	case r.Body.Size > maxInlineSize || !r.Body.Loaded():
		lines[0] = fmt.Sprintf("reprise show --body request -- %s %d | %s", shellquote.POSIX(path), x.ID, first)
		lines = append(lines, "--data-binary @-")
	case printable.Line(body) != body:
		lines[0] = shellquote.Printf(body) + " | " + first
		lines = append(lines, "--data-binary @-")
	default:
		lines = append(lines, "--data-raw "+shellquote.POSIX(body))
	}
	return strings.Join(lines, " \\\n  "), nil
}

func formatHeaderFlags(x *session.Exchange) (flags []string) {
	r := &x.Request
	header := r.Header.Without("Content-Length", "Accept-Encoding", "Expect")
	if cookies := header.Values("Cookie"); len(cookies) > 1 {
		header = header.With("Cookie", strings.Join(cookies, "; "))
	}
	for _, f := range header {
		switch {
		case f.Is("Host") && strings.HasSuffix(x.Origin, "//"+f.Value),
			x.Kind != session.WebSocket && wire.IsHopByHop(f.Name),
			strings.HasPrefix(f.Name, "@"): // curl would read that file
		case f.Value == "":
			flags = append(flags, "-H "+shellquote.POSIX(f.Name+";"))
		default:
			flags = append(flags, "-H "+shellquote.POSIX(f.Name+": "+f.Value))
		}
	}
	if _, ok := header.Lookup("Content-Type"); !ok && r.Body.Size > 0 {
		flags = append(flags, "-H 'Content-Type:'") // curl would add a default one
	}
	return flags
}
