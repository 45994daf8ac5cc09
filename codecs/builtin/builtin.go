// Package builtin provides a binder with the built-in formats.
package builtin

import "github.com/reprise/reprise/codecs"

// Binder returns a new binder with every built-in format. General formats are bound first, so that
// specific ones take precedence.
func Binder() *codecs.Binder {
	b := new(codecs.Binder)
	bindText(b)
	bindObjects(b)
	bindMessaging(b)
	return b
}
