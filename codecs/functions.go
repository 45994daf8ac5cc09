package codecs

import "maps"

// A Function is a custom function for a scenario's expressions, such as a proprietary
// signature. Its arguments and its result are arbitrary bytes. It is called concurrently.
type Function = func(args []string) (string, error)

// BindFunction makes f callable as name in every scenario that is bound with b.
func (b *Binder) BindFunction(name string, f Function) {
	if b.functions == nil {
		b.functions = map[string]Function{}
	}
	b.functions[name] = f
}

// Functions returns a copy of the custom functions, by name.
func (b *Binder) Functions() map[string]Function { return maps.Clone(b.functions) }
