package redisstore

import (
	"reflect"
	"testing"
	"time"

	"github.com/reprise/reprise/mock/state"
)

func FuzzDecode(f *testing.F) {
	f.Add(encodeRecord(state.Record{Calls: 3, First: time.UnixMicro(1), Values: map[string]string{"a": "\x00\xff", "": ""}}))
	f.Add("\xff\xff")
	f.Fuzz(func(t *testing.T, text string) {
		if r := decodeRecord(text); !r.First.IsZero() && !reflect.DeepEqual(decodeRecord(encodeRecord(r)), r) {
			t.Errorf("%+v changed after encoding and decoding", r)
		}
	})
}
