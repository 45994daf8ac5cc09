package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// protocolVersion is the version of the protocol in docs/plugins.md.
const protocolVersion = 1

// A call is a line to the plug-in.
type call struct {
	Op       string          `json:"op"`
	Protocol int             `json:"protocol,omitzero"`
	Context  uint64          `json:"context,omitzero"`
	Client   string          `json:"client,omitzero"`
	Entity   *entity         `json:"entity,omitzero"`
	Body     []byte          `json:"body,omitzero"`
	Value    json.RawMessage `json:"value,omitzero"`
	XML      string          `json:"xml,omitzero"`
	Function string          `json:"function,omitzero"`
	Args     [][]byte        `json:"args,omitzero"`
}

type entity struct {
	Kind      session.Kind        `json:"kind"`
	From      session.Side        `json:"from"`
	Type      session.MessageType `json:"type"`
	Channel   int                 `json:"channel"`
	Origin    string              `json:"origin"`
	Method    string              `json:"method"`
	Target    string              `json:"target"`
	Status    int                 `json:"status"`
	Header    [][2]string         `json:"header"`
	Handshake [][2]string         `json:"handshake"`
}

func newEntity(e *codecs.Entity) *entity {
	return &entity{e.Kind, e.From, e.Type, e.Channel, e.Origin, e.Method, e.Target, e.Status, convertHeader(e.Header), convertHeader(e.Handshake)}
}

func convertHeader(h session.Header) [][2]string {
	list := make([][2]string, len(h))
	for i, f := range h {
		list[i] = [2]string{f.Name, f.Value}
	}
	return list
}

// A reply is a line from the plug-in. One with an Op is a request for a mock's state, and is
// followed by another reply.
type reply struct {
	Error  string `json:"error"`
	Offset *int   `json:"offset"`
	Pass   bool   `json:"pass"`

	description

	Value  json.RawMessage `json:"value"`
	XML    string          `json:"xml"`
	Body   []byte          `json:"body"`
	Status int             `json:"status"`
	Header [][2]string     `json:"header"`

	DelayMillis float64 `json:"delay_ms"`

	Op     string            `json:"op"`
	Key    string            `json:"key"`
	Values map[string]string `json:"values"`
	If     map[string]string `json:"if"`
}

// getError returns the error that the plug-in reported, if any.
func (r *reply) getError() error {
	switch {
	case r.Error == "":
		return nil
	case r.Offset != nil:
		return fmt.Errorf("at byte %d: %s", *r.Offset, r.Error)
	}
	return errors.New(r.Error)
}

// A description is the reply to "hello". In the reply to "decode", Name names the entity.
type description struct {
	Protocol int    `json:"protocol"`
	Name     string `json:"name"`
	When     []rule `json:"when"`
	Form     string `json:"form"` // of trees: "value" or "xml"
	Stateful bool   `json:"stateful"`
	Answers  bool   `json:"answers"`
	// Functions are the names of the expression functions that the plug-in implements.
	Functions []string `json:"functions"`
}

// A rule matches if all its conditions match.
type rule struct {
	ContentType string            `json:"content_type"`
	Kind        session.Kind      `json:"kind"`
	From        session.Side      `json:"from"`
	URLContains string            `json:"url_contains"`
	Handshake   map[string]string `json:"handshake"`
}

func (d *description) validate() error {
	kinds := []session.Kind{"", session.HTTP, session.SSE, session.GRPC, session.WebSocket, session.TCP}
	switch {
	case d.Protocol != protocolVersion:
		return fmt.Errorf("unsupported protocol %d: expected %d", d.Protocol, protocolVersion)
	case d.Name == "" || codecs.FormatXPathStep(d.Name) != d.Name:
		return fmt.Errorf("invalid name %q: expected an ASCII XML name, for use in paths", d.Name)
	case d.Form != "" && d.Form != "value" && d.Form != "xml":
		return fmt.Errorf(`invalid form %q: expected "value" or "xml"`, d.Form)
	}
	for _, name := range d.Functions {
		if !functionName.MatchString(name) {
			return fmt.Errorf("invalid function name %q: expected ASCII letters, digits and underscores", name)
		}
	}
	for _, r := range d.When {
		if !slices.Contains(kinds, r.Kind) || r.From != "" && r.From != session.Client && r.From != session.Server {
			return fmt.Errorf("a rule has kind %q and from %q; kind is one of %s, and from is client or server", r.Kind, r.From, kinds[1:])
		}
	}
	return nil
}

func (r rule) newPredicate() codecs.Predicate {
	p := codecs.Predicate(func(e *codecs.Entity) bool {
		return (r.Kind == "" || e.Kind == r.Kind) && (r.From == "" || e.From == r.From)
	})
	if r.ContentType != "" {
		p = p.And(codecs.ContentType(session.Header{{Name: "Content-Type", Value: r.ContentType}}.MediaType()))
	}
	if r.URLContains != "" {
		p = p.And(codecs.URLContains(r.URLContains))
	}
	for name, text := range r.Handshake {
		p = p.And(codecs.HandshakeHeader(name, text))
	}
	return p
}
