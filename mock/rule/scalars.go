package rule

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/yamlconf"
)

// UnmarshalText parses a duration.
func (d *Duration) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "never") {
		*d = Never
		return nil
	}
	parsed, err := yamlconf.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// MarshalText is the inverse of UnmarshalText.
func (d Duration) MarshalText() ([]byte, error) {
	if d == Never {
		return []byte("never"), nil
	}
	return []byte(time.Duration(d).String()), nil
}

// UnmarshalText parses a duration or a range.
func (d *Delay) UnmarshalText(text []byte) (err error) {
	low, high, ranged := strings.Cut(string(text), "..")
	if !ranged {
		if low, high, ranged = strings.Cut(low, "-"); !ranged || low == "" {
			low, high = string(text), string(text)
		}
	}
	if d.Min, err = yamlconf.ParseDuration(low); err != nil {
		return err
	}
	if d.Max, err = yamlconf.ParseDuration(high); err == nil && d.Max < d.Min {
		err = fmt.Errorf("invalid range %q: the maximum is less than the minimum", text)
	}
	return err
}

// MarshalText is the inverse of UnmarshalText.
func (d Delay) MarshalText() ([]byte, error) {
	if d.Max <= d.Min {
		return []byte(d.Min.String()), nil
	}
	return fmt.Appendf(nil, "%s..%s", d.Min, d.Max), nil
}

// Sample returns a random duration in the range.
func (d Delay) Sample() time.Duration {
	if d.Max <= d.Min {
		return d.Min
	}
	return d.Min + rand.N(d.Max-d.Min)
}

// UnmarshalText parses the name of a fault.
func (f *Fault) UnmarshalText(text []byte) error {
	*f = Fault(strings.ToLower(string(text)))
	return f.Validate()
}

// Validate returns an error for an unknown fault.
func (f Fault) Validate() error {
	if !slices.Contains([]Fault{"", Reset, Close, Hang, Cut, Garbage}, f) {
		return fmt.Errorf("unknown fault %q: expected reset, close, hang, cut or garbage", f)
	}
	return nil
}

// Quote returns text as a JSON string literal.
func Quote(text string) JSON {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(text) // a string always encodes
	return JSON(bytes.TrimSpace(out.Bytes()))
}

// MarshalJSON writes the value itself or, if it is valid JSON only after rendering, its text as a
// string.
func (j JSON) MarshalJSON() ([]byte, error) {
	if text := strings.TrimSpace(string(j)); json.Valid([]byte(j)) && text[0] != '"' {
		return []byte(j), nil
	}
	return []byte(Quote(string(j))), nil
}

// MarshalJSON writes an object, with an array for each repeated name.
func (f Fields) MarshalJSON() ([]byte, error) {
	var names []string
	values := map[string][]string{}
	for _, field := range f {
		if values[field.Name] == nil {
			names = append(names, field.Name)
		}
		values[field.Name] = append(values[field.Name], string(Quote(field.Value)))
	}
	members := make([]string, len(names))
	for i, name := range names {
		value := strings.Join(values[name], ",")
		if len(values[name]) > 1 {
			value = "[" + value + "]"
		}
		members[i] = string(Quote(name)) + ":" + value
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// MarshalJSON writes a match that has only Is as a scalar.
func (m Match) MarshalJSON() ([]byte, error) {
	if m.Is != "" && reflect.DeepEqual(m, Match{Is: m.Is}) {
		return []byte(Quote(m.Is)), nil
	}
	type plain Match
	return json.Marshal(plain(m))
}
