package filter

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/wire"
)

// A deferredHeader is a header whose template reads the other headers, as a signature does.
// It is resolved as a marker first, and rendered when all the others are final.
type deferredHeader struct {
	marker   []byte
	template *Template
}

// deferHeader replaces the value of f with a marker if it sets a header that must be rendered last.
func (m *Map) deferHeader(f *Filter) {
	if f.Value == nil || !f.Value.NeedsSentHeaders() || !strings.Contains(f.Path.String(), "/header/") || len(f.Path.Stages()) > 0 {
		return
	}
	marker := fmt.Sprint("deferred-", lang.NewUUID())
	m.deferred = append(m.deferred, deferredHeader{[]byte(marker), f.Value})
	f.Value = lang.Literal(marker)
}

func (m *Map) resolveDeferred(b *Buffer, env *Env) error {
	for _, header := range m.deferred {
		env.SetOutgoing(b.Context, b)
		value, err := header.template.Render(env)
		if err != nil {
			return err
		}
		b.headerBlock = bytes.Replace(b.headerBlock, header.marker, wire.AppendValue(nil, value), 1)
	}
	return nil
}
