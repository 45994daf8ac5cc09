package state

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func incrementCalls(s Store, key string, ttl time.Duration) {
	s.Update(key, func(r Record) (Record, time.Duration) {
		r.Calls++
		return r, ttl
	})
}

func TestExpiryRunsFromTheLastChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := new(Memory)
		incrementCalls(m, "kept", Forever)
		for range 3 {
			incrementCalls(m, "k", time.Minute)
			time.Sleep(59 * time.Second)
		}
		before, _ := Get(m, "k")
		time.Sleep(time.Second)
		if after, _ := m.List("k", 10); before.Calls != 3 || len(after) != 1 || after["kept"].Calls != 1 {
			t.Errorf("%v, then %v", before, after)
		}
	})
}

func TestMemoryIsBounded(t *testing.T) {
	const keys = 40_000
	m := &Memory{keys: keys}
	for i := range keys * 5 / 2 {
		incrementCalls(m, strconv.Itoa(i), time.Hour)
		if i%(keys/2) == 0 {
			incrementCalls(m, "busy", time.Hour)
		}
	}
	keyCount := 0
	m.visitGenerations(func(entries map[string]*entry) { keyCount += len(entries) })
	recent, _ := Get(m, strconv.Itoa(keys*8/5))
	if busy, _ := Get(m, "busy"); keyCount > keys*22/10 || recent.Calls != 1 || busy.Calls != 5 {
		t.Errorf("%d keys; a recent one has %v and a busy one %v", keyCount, recent, busy)
	}
}
