package memo

import (
	"strconv"
	"strings"
	"testing"
)

func TestGetReturnsTheResultForItsKey(t *testing.T) {
	var cache Cache[string]
	callCount := 0
	compute := func(key string) string {
		callCount++
		return strings.ToUpper(key)
	}
	const keyCount = 10_000 // more than the slots, so that keys collide
	for i := range 2 * keyCount {
		if key := "k" + strconv.Itoa(i/2); cache.Get(key, compute) != strings.ToUpper(key) {
			t.Fatalf("Get(%q) returned another key's result", key)
		}
	}
	if callCount != keyCount {
		t.Errorf("%d calls for %d keys that were each requested twice in a row", callCount, keyCount)
	}
}
