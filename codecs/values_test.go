package codecs_test

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/codecs"
)

type basket struct {
	ID      uint64 `json:"id"`
	Owner   *string
	Next    *basket
	Opened  time.Time
	Lines   []struct{ Price float32 }
	Counts  map[int8]bool
	Digest  [2]byte
	Extra   any
	Ignored func() `json:"-"`
}

// newPointerCodec returns a codec that decodes to *value and encodes into it.
func newPointerCodec[T any](value *T) codecs.Values[T] {
	return codecs.Values[T]{
		Unmarshal: func(*codecs.Context, *codecs.Entity) (T, error) { return *value, nil },
		Marshal:   func(_ *codecs.Context, _ *codecs.Entity, v T) ([]byte, error) { *value = v; return nil, nil },
	}
}

func encodeFromXML[T any](t *testing.T, xml string) (value T, err error) {
	t.Helper()
	root, err := codecs.ParseXML([]byte(xml))
	if err != nil {
		t.Fatal(err)
	}
	_, err = newPointerCodec(&value).Encode(nil, nil, root)
	return value, err
}

func TestValuesRoundTripThroughXML(t *testing.T) {
	pattern := basket{
		ID: math.MaxUint64, Owner: new("a\xff<"), Next: &basket{Counts: map[int8]bool{}}, Opened: time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC),
		Lines: []struct{ Price float32 }{{19.95}}, Counts: map[int8]bool{-1: true, 2: false}, Digest: [2]byte{1, 2},
		Extra: map[string]any{"a b": []any{1, 2.0, 2.5, uint16(3), "4", nil, true, []byte{5}, []any{}, map[string]any{}}},
	}
	root, err := newPointerCodec(&pattern).Decode(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	root.Name = "body"
	xml := string(codecs.AppendXML(nil, root))
	if actual, err := encodeFromXML[basket](t, xml); err != nil || !reflect.DeepEqual(actual, pattern) {
		t.Errorf("got %+v, %v from\n%s", actual, err, xml)
	}
	if !strings.Contains(xml, `<id type="number">18446744073709551615</id>`) || !strings.Contains(xml, "<Opened>2027-01-02T") {
		t.Errorf("the XML is\n%s", xml)
	}
}

func TestValuesFromEditedXML(t *testing.T) {
	if actual, err := encodeFromXML[basket](t, "<body><id> 7 </id><Owner type='null'>bob</Owner></body>"); err != nil || actual.ID != 7 || *actual.Owner != "bob" {
		t.Errorf("got %+v, %v", actual, err)
	}
	for xml, pattern := range map[string]string{
		"<body><Next><id>-1</id></Next></body>": `<Next>: <id>: invalid value "-1": expected uint64`,
		"<body><di/></body>":                    "<di>: codecs_test.basket has no such field",
		"<body><Digest>AQID</Digest></body>":    `<Digest>: invalid value "AQID": expected [2]uint8`,
	} {
		if _, err := encodeFromXML[basket](t, xml); err == nil || err.Error() != pattern {
			t.Errorf("%s: %v", xml, err)
		}
	}
}

func TestUnsupportedValues(t *testing.T) {
	ring := new(basket)
	ring.Next = ring
	for _, value := range []basket{*ring, {Extra: time.Second}} {
		if _, err := newPointerCodec(&value).Decode(nil, nil); err == nil {
			t.Errorf("%T in a basket is shown", value.Extra)
		}
	}
}
