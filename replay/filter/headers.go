package filter

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/internal/zerocopy"
	"github.com/reprise/reprise/session"
)

// An entry is a header line, a cookie, a query field or a path segment, in its
// recorded encoding, with the filters' changes to it.
type entry struct {
	name, value      string
	added, removed   bool
	edits, nameEdits []edit
}

// A list is the entries of one kind, in the order of their elements in the view.
type list []*entry

func (l list) find(name string) *entry {
	if i := slices.IndexFunc(l, func(e *entry) bool { return strings.EqualFold(e.name, name) }); i >= 0 {
		return l[i]
	}
	return nil
}

func (e *entry) isModified() bool { return e != nil && (e.removed || len(e.edits) > 0) }

// A headerMapper maps filters onto everything except the body.
type headerMapper struct {
	*compiler
	lists      map[string]list // by the name of their element in the view
	startEdits []edit          // of the method or status
	// targetEdits is in the filters' order. An edit with an entry is within that entry.
	targetEdits []targetEdit
}

var fieldValue = newWriteOnlyEscaping(func(dst, text []byte) []byte {
	return wire.AppendValue(dst, zerocopy.ToString(text))
})

func (c *compiler) mapHeaders(filters []*Filter) (err error) {
	h := &headerMapper{compiler: c, lists: map[string]list{}}
	for part, header := range map[string]session.Header{"header": c.entity.Header, "trailer": c.entity.Trailer} {
		for _, f := range header {
			h.lists[part] = append(h.lists[part], &entry{name: f.Name, value: f.Value})
		}
	}
	for name, value := range c.entity.Cookies() {
		h.lists["cookie"] = append(h.lists["cookie"], &entry{name: name, value: value})
	}
	h.lists["segment"], h.lists["query"] = splitTarget(c.entity.Target)
	if view := c.subject.View(); view.FindChild("trailer") == nil {
		view.Add(codecs.Element("trailer"))
	}
	for _, f := range filters {
		if err := h.assignFilter(f); err != nil {
			return err
		}
	}
	if err := h.mapStart(); err != nil {
		return err
	}
	if c.m.trailer, err = h.buildLines(h.lists["trailer"], nil); err != nil {
		return err
	}
	return h.mapHeader()
}

// assignFilter assigns f to the parts that it addresses.
func (h *headerMapper) assignFilter(f *Filter) error {
	e := edit{Filter: f, stages: f.Path.Stages()}
	if h.root == "request" && h.isTargetReplaced() && urlPartPath.MatchString(f.Path.String()) && f.Path.Part() != "url" {
		h.targetEdits = append(h.targetEdits, targetEdit{edit: e})
		return nil
	}
	// Removing a cookie that is not in the recording suppresses the jar's cookie of that name.
	refs := f.Path.Locations(h.subject, !f.Remove || strings.HasPrefix(f.Path.String(), "request/cookie/"))
	if len(refs) == 0 {
		return h.newNoMatchError(f)
	}
	if !f.Remove {
		refs = refs[:1]
	}
	for _, ref := range refs {
		part, at := h.findEntry(ref.Node, f)
		f.isAddition = at != nil && at.added && part != "header" && part != "trailer"
		removes := f.Remove && len(e.stages) == 0
		switch {
		case f.Path.Renames() && part == "header" && at != nil && !f.Remove:
			at.nameEdits = append(at.nameEdits, e)
		case ref.Attr != "" || part == "" || f.Path.Renames() && (part != "query" || at == nil):
			return f.wrapError(errors.New("this path is read-only; address a method, status, URL part, header, cookie or trailer"))
		case at != nil && at.added && part != "query" && part != "segment" && !httpguts.ValidHeaderFieldName(at.name):
			return f.wrapError(fmt.Errorf("invalid %s name %q", part, at.name))
		case at != nil && part == "header" && strings.EqualFold(at.name, "Content-Length"):
			return f.wrapError(errors.New("Content-Length is always computed from the body"))
		case removes && at != nil:
			at.removed = true
		case removes && part != "method" && part != "status" && part != "url" && part != "path":
			for _, each := range h.lists[part] {
				each.removed = true
			}
		case removes:
			return f.wrapError(fmt.Errorf("a %s requires its %s, so it cannot be removed", h.root, part))
		case part == "method" || part == "status":
			h.startEdits = append(h.startEdits, e)
		case part == "url" || part == "path" || part == "segment" || part == "query":
			h.targetEdits = append(h.targetEdits, targetEdit{e, part, at})
		case at == nil:
			return f.wrapError(fmt.Errorf("the path needs a name, as in %s/%s/name", h.root, part))
		default:
			at.edits, at.removed = append(at.edits, e), false
		}
	}
	return nil
}

// findEntry returns the part of the view that is or contains n, and its entry if it has
// one. An element that a filter has just added to the view gets a new entry.
func (h *headerMapper) findEntry(n *codecs.Node, f *Filter) (part string, _ *entry) {
	segments := 0
	for _, child := range h.subject.View().Children {
		i := slices.Index(child.Children, n)
		if child.Name == "segment" {
			if i, segments = -1, segments+1; child == n {
				i = segments - 1
			}
		} else if child == n {
			return child.Name, nil
		}
		if i < 0 {
			continue
		}
		l := h.lists[child.Name]
		if i > len(l) || child.Name != "segment" && child.Name != "query" && child.Name != "header" && child.Name != "cookie" && child.Name != "trailer" {
			break
		}
		if i == len(l) {
			l = append(l, &entry{name: cmp.Or(f.Path.FieldName(), n.Name), added: true})
			h.lists[child.Name] = l
		}
		return child.Name, l[i]
	}
	return "", nil
}

// mapStart maps the request line or the status line.
func (h *headerMapper) mapStart() (err error) {
	m, recorded := h.m, h.entity.Method
	if h.root == "response" {
		recorded = strconv.Itoa(h.entity.Status)
	}
	if m.start, err = h.applyEdits([]byte(recorded), codecs.Verbatim, h.startEdits); err != nil {
		return err
	}
	text, isConstant := m.start.getConstant()
	if string(text) != recorded || !isConstant {
		m.reason = ""
	}
	switch {
	case !isConstant:
	case h.root == "request":
		m.method, err = string(text), checkMethod(text)
	default:
		m.status, err = parseStatus(text)
		m.statusLine = wire.AppendStatusLine(nil, m.status, m.reason)
	}
	if err != nil && len(h.startEdits) > 0 {
		return h.startEdits[0].wrapError(err)
	}
	if h.root == "request" {
		return h.mapTarget()
	}
	return nil
}

func checkMethod(method []byte) error {
	if len(method) == 0 || slices.ContainsFunc(method, func(c byte) bool { return !httpguts.IsTokenRune(rune(c)) }) {
		return fmt.Errorf("invalid HTTP method %q: expected a token such as GET", method)
	}
	return nil
}

func parseStatus(text []byte) (int, error) {
	status, err := strconv.Atoi(string(text))
	if err != nil || status < 100 || status > 999 {
		return 0, fmt.Errorf("invalid HTTP status %q: expected a number from 100 to 999", text)
	}
	return status, nil
}

// mapHeader adds the automatic filters to the user's. Each keeps the position and the
// letter case that its header had in the recording.
func (h *headerMapper) mapHeader() error {
	automatic := map[*entry]rope{}
	chunked := h.lists["header"].find("Transfer-Encoding")
	if h.root == "response" {
		h.editSetCookies()
	}
	fields := slices.DeleteFunc(h.lists["header"], func(e *entry) bool {
		f := session.Field{Name: e.name}
		isExcluded := (f.Is("Transfer-Encoding") || f.Is("Expect") || f.Is("Trailer")) && !e.isModified()
		return isExcluded || !e.added && slices.ContainsFunc(h.Drop, f.Is)
	})
	// getSingleField returns the one field of that name, adding it if necessary.
	getSingleField := func(name string) *entry {
		first := fields.find(name)
		if first == nil {
			first = &entry{name: name}
			fields = append(fields, first)
		}
		fields = slices.DeleteFunc(fields, func(e *entry) bool { return e != first && strings.EqualFold(e.name, name) })
		return first
	}
	if h.root == "request" {
		_, host, _ := strings.Cut(h.m.origin, "://")
		if e := fields.find("Host"); e == nil {
			fields = slices.Insert(fields, 0, &entry{name: "Host", value: host})
		} else if h.m.origin != h.m.recorded.Origin {
			e.value = host
		}
		if !fields.find("Cookie").isModified() {
			cookies, err := h.buildCookieLine(getSingleField("Cookie").name)
			if err != nil {
				return err
			}
			automatic[getSingleField("Cookie")] = cookies
		}
	}
	if h.IDHeader != "" && !fields.find(h.IDHeader).isModified() {
		if !httpguts.ValidHeaderFieldName(h.IDHeader) {
			return fmt.Errorf("invalid correlation header name %q", h.IDHeader)
		}
		e := getSingleField(h.IDHeader)
		automatic[e] = newFieldLine(e.name, newComputed(appendID))
	}
	switch length, keep := h.buildContentLength(fields.find("Content-Length") != nil, chunked); {
	case keep:
	case length == nil:
		automatic[getSingleField("Content-Length")] = nil
	default:
		e := getSingleField("Content-Length")
		automatic[e] = newFieldLine(e.name, length)
	}
	var err error
	h.m.headerBlock, err = h.buildLines(fields, automatic)
	return err
}

func appendID(dst []byte, b *Buffer, _ *Env) ([]byte, error) {
	b.uuid = lang.NewUUID()
	b.id = lang.AppendUUID(b.id[:0], b.uuid)
	return append(dst, b.id...), nil
}

// buildContentLength returns the value of Content-Length, or nil for none, unless the recorded
// field is to be kept.
func (h *headerMapper) buildContentLength(recorded bool, chunked *entry) (_ rope, keep bool) {
	m, kind := h.m, h.entity.Kind
	body, isConstant := m.body.getConstant()
	empty := isConstant && len(body) == 0 && m.large == nil
	switch {
	case kind == session.GRPC, chunked.isModified() && !chunked.removed:
		return nil, false
	case h.root == "request":
		if empty && !recorded && chunked == nil && m.method != "POST" && m.method != "PUT" && m.method != "PATCH" {
			return nil, false
		}
	case m.status == 304, empty && h.entity.Method == http.MethodHead:
		return nil, true
	case m.status != 0 && wire.IsBodiless("", m.status), kind == session.SSE:
		return nil, false
	}
	switch {
	case m.large != nil:
		return newLiteral(strconv.FormatInt(m.large.Size, 10)), false
	case isConstant && (h.root == "request" || m.status != 0):
		return newLiteral(strconv.Itoa(len(body))), false
	}
	return newComputed(func(dst []byte, b *Buffer, _ *Env) ([]byte, error) {
		return strconv.AppendInt(dst, int64(len(b.body)), 10), nil
	}), false
}

func newFieldLine(name string, value rope) rope {
	return concatRopes(newLiteral(name), newLiteral(": "), value, newLiteral("\r\n"))
}

// buildLines returns the header lines. Those in automatic are taken from there.
func (h *headerMapper) buildLines(fields list, automatic map[*entry]rope) (rope, error) {
	var lines []rope
	for _, e := range fields {
		if line, ok := automatic[e]; ok || e.removed {
			lines = append(lines, line)
			continue
		}
		splices, err := h.mapEscapedSplices([]byte(e.value), fieldValue, e.edits)
		if err != nil {
			return nil, err
		}
		if len(e.nameEdits) > 0 {
			name, err := h.applyEdits([]byte(e.name), codecs.Verbatim, e.nameEdits)
			if err != nil {
				return nil, err
			}
			lines = append(lines, name.transform(appendFieldName), newLiteral(": "), applySplices([]byte(e.value), splices), newLiteral("\r\n"))
		} else if e.added && len(splices) == 1 && splices[0].end-splices[0].start == len(e.value) {
			// As recorded, a header that a filter adds is absent.
			lines = append(lines, newFieldLine(e.name, splices[0].with).withFallback(nil))
		} else {
			lines = append(lines, newFieldLine(e.name, applySplices([]byte(e.value), splices)))
		}
	}
	return concatRopes(lines...), nil
}

func appendFieldName(dst, name []byte, _ *Buffer, _ *Env) ([]byte, error) {
	if !httpguts.ValidHeaderFieldName(string(name)) {
		return dst, fmt.Errorf("invalid header name %q", name)
	}
	return append(dst, name...), nil
}
