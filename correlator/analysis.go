// Package correlator links a value to the response that provided it, and an asynchronous reply to
// its request.
//
// [Analyze] reads one recording and lists, for each request value, the earlier response locations
// that had an equal value, with the evidence for each. [Calibrate] decides from two recordings.
// During a replay a [RowMatcher] aligns live lists with recorded ones, a [Merge] applies a
// recorded change to a live document, and a [Guard] decides whether a write may be sent.
// [Echoes] is the analysis for a mock. All analyses are offline and deterministic.
package correlator

// An Analysis is what may change from one run to the next.
type Analysis struct {
	Values       []*Value // in the order of their sources
	Edits        []Edit   // in the order of the requests
	Dependencies []*Dependency
	Merges       []DocumentMerge
	// Unexplained lists the values that differ between two recordings and have no source: the
	// client computes them, or the tester typed something else. Only Calibrate sets it.
	Unexplained []Location
}

// A Location is a path in one request, response or message.
type Location struct {
	Exchange int
	Message  int // its Seq, or 0 for the exchange's own request or response
	Path     string
}

// A Value is a variable of the replay. Each source location has its own, so two values that were
// equal in the recording can differ.
type Value struct {
	Name string // an identifier, unique in the analysis
	Kind Kind
	// Source is where the value is extracted. For a value with a Template it has no Path, and
	// identifies the request or message before which the template is rendered.
	Source   Location
	Row      *RowSelector // set if the value is in a list; Source.Path is then Row.Rows
	Template string
	// Optional values cannot address a record. If one is not found, its uses remain as recorded.
	Optional bool
	// SkipRequestsIfMissing is set on an optional value whose requests a page sends only if it has it.
	SkipRequestsIfMissing bool
	Recorded              string // may be a secret
	Evidence              string // one line for people, without secrets
	Uses                  []Location
}

// Kind is the reason for which a value changes.
type Kind string

// The kinds of Value.
const (
	Token      Kind = "token"      // a high-entropy value from the server
	Identifier Kind = "identifier" // a low-entropy value from the server
	FormField  Kind = "field"      // a form field that the tester left as served
	Redirect   Kind = "redirect"   // the target of a redirect
	Input      Kind = "input"      // text that the client sent, and that later identifies a row
	Snapshot   Kind = "snapshot"   // a document or list as the server returned it
	Generated  Kind = "generated"  // a value that the client generated or derived
	Clock      Kind = "clock"      // the client's time
)

// An Edit sets a location to the result of a template.
type Edit struct {
	Location
	Template string
}

// A DocumentMerge specifies that the element at a location of a request is a document that the client
// read and sent back. Document is that document as XML.
type DocumentMerge struct {
	Location
	Document *Value
}

// A Dependency is a request value and the response values from which it may come.
type Dependency struct {
	Use      Location
	Recorded string
	Decision Decision
	// Candidates are ordered by their evidence. With Substitute, those after the first are equally
	// likely, and must have the same live value.
	Candidates []Candidate
	// Writes are the unsafe requests and messages that are wrong if the decision is: the one with
	// Use, or those that use an identifier from its response. They have no Path.
	Writes []Location
}

// A Candidate is one possible source of a request value.
type Candidate struct {
	Value    *Value
	Evidence Evidence
}

// A Decision is what a replay does with a value whose candidates have changed.
type Decision uint8

// The decisions. With Guess and Undecided, the replay stops before any of the dependency's Writes.
const (
	Substitute Decision = iota + 1 // send the first candidate
	Guess                          // send the first candidate in a safe request, and report it
	Undecided                      // send the recorded value in a safe request, and report it
	Constant                       // send the recorded value; two recordings have shown that it does not change
)
