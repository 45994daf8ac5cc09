// Package redact removes passwords, tokens, keys and cookies from output that is shared.
//
// A value is a secret because of its provenance (the client supplied it to establish a credential,
// or it is high-entropy and no response returned it), its shape (a checksum or a published
// pattern), or the name of its field. [Session] replaces each secret, in every encoding, with one
// placeholder, so that the session still replays and mocks. A [Scrubber] hides secrets in text.
package redact

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/session"
)

// Options configure [Session].
type Options struct {
	// Variables maps names that start with [Prefix] to further values to replace.
	Variables map[string]string
	// Hide lists further values to replace. Their variables are named after their fields.
	Hide []string
	// KeepScreenshots keeps the screenshots of browser actions, which cannot be searched.
	KeepScreenshots bool
}

// A Result describes a redaction. It contains no secret.
type Result struct {
	Replacements []Replacement // one for each distinct secret
	Variables    []string      // the environment variables that a replay requires
	TypedValues  []TypedValue  // supplied by the client and not replaced
	Exclusions   []Exclusion
	// ExcludedScreenshots is the number of screenshots that were removed.
	ExcludedScreenshots int
}

// A Replacement describes one secret by its first occurrence.
type Replacement struct {
	Exchange int    `json:"exchange"` // 0 for a mark, or for a value from [Options] that is in no field
	Field    string `json:"field"`
	Reason   Reason `json:"reason"`
	Variable string `json:"variable,omitempty"` // empty if the placeholder is a synthetic token
}

// A Reason is the evidence that a value is a secret.
type Reason string

// The reasons.
const (
	ByName           Reason = "field name"
	ByShape          Reason = "known format"
	ByCookie         Reason = "cookie"
	ByAuthentication Reason = "sent to authenticate"
	ByEntropy        Reason = "random, and in no earlier response"
	ByCorrelation    Reason = "random, and sent back by the client"
	ByBrowser        Reason = "typed into a secret input"
	ByRequest        Reason = "requested"
)

// A TypedValue is a request value that no earlier response contained.
type TypedValue struct {
	Exchange int    `json:"exchange"`
	Field    string `json:"field"`
	Value    string `json:"value"`
}

// An Exclusion is content that was removed because it could not be searched or rewritten.
type Exclusion struct {
	Exchange int          `json:"exchange"`
	From     session.Side `json:"from"`
	Cause    string       `json:"cause"`
}

// Session replaces the secrets of s in place. Bodies get new Data and lose their XML. The result
// is deterministic, and no placeholder is derived from the characters of its secret.
func Session(s *session.Session, binder *codecs.Binder, options Options) Result {
	f := findSecrets(s, binder, true)
	f.addDynamicValues(correlator.Analyze(s.Exchanges, binder))
	f.addRequestedValues(options)
	result := Result{Variables: f.assignPlaceholders()}

	w := newRewriter(f, binder)
	defer w.close()
	for _, secret := range f.secrets {
		replacement := Replacement{Exchange: secret.exchange, Field: w.replace(secret.name), Reason: secret.reason}
		if !secret.isSynthetic {
			replacement.Variable = secret.placeholder
		}
		result.Replacements = append(result.Replacements, replacement)
	}
	result.TypedValues = w.listTypedValues()
	w.rewriteSession(s)
	w.rewriteActions(s, options.KeepScreenshots, &result)
	result.Exclusions = w.exclusions
	return result
}
