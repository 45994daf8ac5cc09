// Package state stores a mock's state between requests: one record per key, updated atomically and
// deleted when it expires. It is kept in [Memory], or in Redis if several instances share it.
package state

import (
	"maps"
	"time"
)

// A Record is the state of one key. A key that was never used has the zero Record.
type Record struct {
	Calls  int64             `json:"calls"`
	First  time.Time         `json:"first,omitzero"`
	Values map[string]string `json:"values,omitempty"` // shared between copies: modify it with Set
}

// Set assigns value to name, in this copy of the record only.
func (r *Record) Set(name, value string) {
	if old, ok := r.Values[name]; ok && old == value {
		return
	}
	values := make(map[string]string, len(r.Values)+1)
	maps.Copy(values, r.Values)
	values[name] = value
	r.Values = values
}

// A Change receives a key's record. It returns the new record and its TTL, or a TTL of 0 to leave
// the key unchanged. It may be called more than once and on another goroutine, and must not use
// the store; its last result is committed.
type Change func(Record) (_ Record, ttl time.Duration)

// Forever is the TTL of a record that does not expire.
const Forever time.Duration = 1<<63 - 1

// A Store stores records. It is safe for concurrent use.
type Store interface {
	// Update applies a change, atomically with every other change of that key.
	Update(key string, change Change) error
	// List returns up to limit records whose keys have the prefix.
	List(prefix string, limit int) (map[string]Record, error)
	// Reset deletes the records whose keys have the prefix.
	Reset(prefix string) error
}

// Get returns the record of a key.
func Get(s Store, key string) (record Record, err error) {
	err = s.Update(key, func(r Record) (Record, time.Duration) {
		record = r
		return r, 0
	})
	return record, err
}
