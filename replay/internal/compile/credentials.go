package compile

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// DigestCredentials are the templates of [scenario.Digest].
type DigestCredentials struct{ Username, Password *lang.Template }

func (c *compiler) compileDigestCredentials() {
	source := c.Scenario.Digest
	if source == nil {
		return
	}
	pairs := source.ListTemplates()
	c.requireEnvironment(pairs)
	username, err := c.Scope.Template(source.Username)
	c.recordError(source.Pos, err)
	password, err := c.Scope.Template(source.Password)
	c.recordError(source.Pos, err)
	c.Digest = &DigestCredentials{username, password}
}

// getAuthScheme returns the scheme of the Authorization header in lower case, or "".
func getAuthScheme(header session.Header) string {
	scheme, _, _ := strings.Cut(header.Get("Authorization"), " ")
	return strings.ToLower(scheme)
}

// analyzeCredentials sets the step's UsesDigest and Credentials. Its template must be compiled.
func (c *compiler) analyzeCredentials(step *Step, request *codecs.Entity) {
	scheme := getAuthScheme(request.Header)
	step.UsesDigest = c.Digest != nil && (scheme == "digest" || step.IsManual() && scheme == "")
	switch {
	case !c.Options.Load || c.variesPerIteration(step):
	case scheme == "basic" || scheme == "digest" || step.UsesDigest:
		step.Credentials = HeaderCredentials
	case step.isUnsafeRequest() && c.containsPassword(request):
		step.Credentials = BodyCredentials
	}
}

// CredentialLocation is where a request contains a password that is the same in every iteration.
type CredentialLocation uint8

// The locations.
const (
	NoCredentials CredentialLocation = iota
	HeaderCredentials
	BodyCredentials
)

// variesPerIteration reports whether the step sends the iteration number or a data row that changes with it.
func (c *compiler) variesPerIteration(step *Step) bool {
	return slices.ContainsFunc(step.UsedSlots, func(slot lang.Slot) bool {
		table, _, isColumn := strings.Cut(c.Scope.Name(slot), ".")
		data := c.Scenario.Data[table]
		return slot == c.IterationSlot || isColumn && data != nil && (data.Per == scenario.PerIteration || data.Per == scenario.Unique)
	})
}

func (c *compiler) containsPassword(request *codecs.Entity) bool {
	const maxLoginSize = 64 << 10
	if len(request.Body) > maxLoginSize || c.Options.Binder.IsStateful(c.codecs.SelectCodec(request)) {
		return false
	}
	document, err := c.codecs.Decode(request)
	if err != nil {
		return false
	}
	for node := range document.Root.All() {
		if node.Text != "" && valueclass.IsPasswordName(node.Name) {
			return true
		}
	}
	return false
}
