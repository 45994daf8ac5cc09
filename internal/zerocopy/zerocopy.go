// Package zerocopy converts between strings and byte slices that share their memory.
package zerocopy

import "unsafe"

// ToString returns a string that aliases data. It is valid only while data is unchanged.
func ToString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// ToBytes returns a slice that aliases text. It must not be modified.
func ToBytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
