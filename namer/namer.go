// Package namer names exchanges and messages by their content, so that the same action has the
// same name in every run, and classifies traffic.
package namer

import (
	"regexp"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// maxOperationLength bounds the part of a name that is derived from a body.
const maxOperationLength = 80

// Exchange names an exchange by its method and [Route], followed by the operation that its request
// calls, if any: "POST /orders/{id}", "POST /graphql AddItem". request is the tree of the
// request's body, and may be nil.
func Exchange(ctx *codecs.Context, x *session.Exchange, request *codecs.Node) string {
	method := x.Request.Method
	switch x.Kind {
	case session.TCP:
		scheme, address, _ := strings.Cut(x.Origin, "://")
		return strings.ToUpper(scheme) + " " + address
	case session.GRPC:
		return "gRPC " + strings.TrimPrefix(x.Request.Path(), "/")
	case session.WebSocket:
		method = "WS"
	}
	var space [160]byte
	name := appendRoute(append(append(space[:0], method...), ' '), x.Request.Target)
	var operation string
	if request != nil {
		operation = findCalledOperation(ctx, codecs.RequestOf(x), request)
	}
	if operation == "" {
		operation = findOperationInHeaders(&x.Request)
	}
	if operation != "" {
		name = append(append(name, ' '), truncateName(operation)...)
	}
	return string(name)
}

// Message names a message by its event or operation, or else by its type. Its tree
// may be nil.
func Message(ctx *codecs.Context, e *codecs.Entity, root *codecs.Node) string {
	var name string
	if root != nil {
		if name = findCalledOperation(ctx, e, root); name == "" {
			name = findEventName(root)
		}
	}
	switch {
	case name != "":
		return truncateName(replaceTokens(name))
	case e.Kind == session.SSE, e.Kind == session.GRPC && e.Type != session.Close:
		return "message"
	}
	return string(e.Type)
}

// findCalledOperation tries the binder's namers, and then the RPC protocols that are independent
// of the body format.
func findCalledOperation(ctx *codecs.Context, e *codecs.Entity, root *codecs.Node) string {
	if name := ctx.Name(e, root); name != "" {
		return name
	}
	if e.Type == "" && e.Header.MediaType() == "application/graphql" {
		return findGraphQLOperation(root.Value())
	}
	return findOperation(root)
}

func truncateName(name string) string {
	if len(name) <= maxOperationLength {
		return name
	}
	return strings.ToValidUTF8(name[:maxOperationLength], "") + "…"
}

var tokenPattern = regexp.MustCompile(`[A-Za-z0-9]{8,}`)

// replaceTokens replaces generated tokens, such as a session id in a destination, with
// Placeholder.
func replaceTokens(name string) string {
	if !valueclass.HasDigit(name) {
		return name
	}
	return tokenPattern.ReplaceAllStringFunc(name, func(word string) string {
		if valueclass.HasDigit(word) && valueclass.IsRandom(word) {
			return Placeholder
		}
		return word
	})
}
