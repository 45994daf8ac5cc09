package namer

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// maxBatchNames is the maximum number of distinct operations in the name of a batch.
const maxBatchNames = 3

// findOperation finds a SOAP, XML-RPC, JSON-RPC or GraphQL call in a tree.
func findOperation(root *codecs.Node) string {
	if name := findSingleOperation(root); name != "" || len(root.Children) == 0 || root.Children[0].Name != "item" {
		return name
	}
	var names []string
	for _, item := range root.Children {
		name := findSingleOperation(item)
		switch {
		case name == "":
			return ""
		case slices.Contains(names, name):
		case len(names) == maxBatchNames:
			return strings.Join(names, "+") + "+…"
		default:
			names = append(names, name)
		}
	}
	return strings.Join(names, "+")
}

func findSingleOperation(call *codecs.Node) string {
	var method, query string
	var rpc bool
	for _, field := range call.Children {
		switch getLocalName(field) {
		case "Envelope":
			return findSOAPOperation(field)
		case "methodCall":
			return acceptIdentifier(strings.TrimSpace(field.FindChild("methodName").Value()))
		case "operationName":
			if name := getIdentifier(field); name != "" {
				return name
			}
		case "query":
			query = field.Text
		case "method":
			method = getIdentifier(field)
		case "jsonrpc", "params":
			rpc = true
		}
	}
	if rpc && method != "" {
		return method
	}
	return findGraphQLOperation(query)
}

func getLocalName(n *codecs.Node) string { return n.Name[strings.IndexByte(n.Name, ':')+1:] }

func isElement(n *codecs.Node) bool {
	return !n.IsText && n.Name != "" && acceptIdentifier(n.Name) != ""
}

func findSOAPOperation(envelope *codecs.Node) string {
	for _, part := range envelope.Children {
		if getLocalName(part) == "Body" {
			if i := slices.IndexFunc(part.Children, isElement); i >= 0 {
				return getLocalName(part.Children[i])
			}
		}
	}
	return ""
}

// getIdentifier returns the text of n if it is a string that is valid as a name.
func getIdentifier(n *codecs.Node) string {
	if n == nil || n.Attr("type") == "null" || n.Attr("type") == "boolean" {
		return ""
	}
	return acceptIdentifier(n.Text)
}

// acceptIdentifier returns text if it resembles an identifier, and otherwise "". Names are
// displayed and shared, so they must not contain free text or tokens.
func acceptIdentifier(text string) string {
	if text == "" || len(text) > maxOperationLength || classes[text[0]]&(lower|upper) == 0 && text[0] != '_' && text[0] != '$' {
		return ""
	}
	for i := range len(text) {
		if classes[text[i]] == other && text[i] != '/' && text[i] != '$' {
			return ""
		}
	}
	if IsID(text) {
		return ""
	}
	return text
}

// findGraphQLOperation returns the name of a document's first operation or, if that has
// none, its first field.
func findGraphQLOperation(document string) string {
	depth, inFragment, isOperation := 0, false, false
	var previous string
	for token, rest := nextGraphQLToken(document); token != ""; token, rest = nextGraphQLToken(rest) {
		switch {
		case token == "{" || token == "(":
			isOperation = isOperation || depth == 0 && !inFragment
			depth++
		case token == "}" || token == ")":
			depth--
			inFragment = inFragment && (depth > 0 || token == ")")
		case inFragment:
		case depth == 0 && !isOperation && token == "fragment":
			inFragment = true
		case depth == 0 && !isOperation:
			if token != "query" && token != "mutation" && token != "subscription" {
				return ""
			}
			isOperation = true
		case depth == 0 && previous != "@" && token != "@" && previous != ")":
			if !strings.Contains(rest, "{") {
				return "" // a search term such as "query plans"
			}
			return acceptIdentifier(token)
		case depth == 1 && previous == "{":
			if colon, after := nextGraphQLToken(rest); colon == ":" {
				token, _ = nextGraphQLToken(after) // the field name after its alias
			}
			return acceptIdentifier(token)
		}
		previous = token
	}
	return ""
}

// nextGraphQLToken returns the next name or punctuation character.
func nextGraphQLToken(text string) (token, rest string) {
	for text = strings.TrimLeft(text, " \t\r\n,"); strings.HasPrefix(text, "#"); text = strings.TrimLeft(text, " \t\r\n,") {
		_, text, _ = strings.Cut(text, "\n")
	}
	end := 0
	for end < len(text) && (classes[text[end]]&(digit|lower|upper) != 0 || text[end] == '_') {
		end++
	}
	end = min(max(end, 1), len(text))
	return text[:end], text[end:]
}

// findOperationInHeaders finds an operation in a request's query or headers.
func findOperationInHeaders(r *session.Request) string {
	_, query, _ := strings.Cut(r.Target, "?")
	var name string
	for pair := range strings.SplitSeq(query, "&") {
		switch key, value, _ := strings.Cut(pair, "="); key {
		case "operationName":
			if acceptIdentifier(value) != "" {
				return value
			}
		case "query":
			document, _ := url.QueryUnescape(value)
			name = findGraphQLOperation(document)
		}
	}
	if name != "" || r.Method != http.MethodPost {
		return name
	}
	action := strings.Trim(r.Header.Get("SOAPAction"), `"`)
	return acceptIdentifier(action[strings.LastIndexAny(action, "/#:")+1:])
}

// eventFields are the fields that commonly identify a message's type, in order of preference.
var eventFields = []string{"event", "type", "msg_type", "action", "op", "method", "command", "cmd", "kind", "msg"}

// findEventName names a message by one of its fields, or by a field of its first nested object.
func findEventName(root *codecs.Node) string {
	for range 4 {
		for _, field := range eventFields {
			if name := getIdentifier(root.FindChild(field)); name != "" {
				if payload := root.FindChild("payload"); payload != nil {
					return strings.TrimSpace(name + " " + findSingleOperation(payload)) // GraphQL over WebSocket
				}
				return name
			}
		}
		i := slices.IndexFunc(root.Children, func(n *codecs.Node) bool { return len(n.Children) > 0 })
		if i < 0 {
			break
		}
		root = root.Children[i]
	}
	return ""
}
