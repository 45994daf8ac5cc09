package correlator_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/session"
)

func TestReplyKeys(t *testing.T) {
	ctx := builtin.Binder().NewContext()
	byHeader := correlator.ByHeader("perfcake.correlation.id")
	name, id := byHeader.Stamp()
	if _, next := byHeader.Stamp(); next == id {
		t.Error("two requests actual the same ID")
	}
	byPath, err := correlator.ByPath("request/body/order", "message/body/ref/id")
	if err != nil {
		t.Fatal(err)
	}
	sent := &codecs.Entity{
		Kind: session.HTTP, From: session.Client, Body: []byte(`{"order":9007199254740993}`),
		Header: session.Header{{Name: name, Value: id}, {Name: "Content-Type", Value: "application/json"}},
	}
	newMessage := func(text string) *codecs.Entity {
		return &codecs.Entity{Kind: session.WebSocket, From: session.Server, Type: session.Text, Body: []byte(text)}
	}
	for _, c := range []struct {
		by       correlator.Correlator
		reply    *codecs.Entity
		expected string
	}{
		{byHeader, &codecs.Entity{Header: session.Header{{Name: "Perfcake.Correlation.Id", Value: id}}}, id},
		{correlator.ByPrefix(""), newMessage(`{"order":done`), `{"order"`},
		{byPath, newMessage(`{"ref":{"id":9007199254740993}}`), "9007199254740993"},
	} {
		ofRequest, _ := c.by.RequestKey(sent, ctx)
		if ofReply, ok := c.by.ReplyKey(c.reply, ctx); !ok || ofReply != c.expected || ofRequest != c.expected {
			t.Errorf("the keys are %q and %q, expected %q", ofRequest, ofReply, c.expected)
		}
		if key, ok := c.by.ReplyKey(newMessage("ping"), ctx); ok {
			t.Errorf("a heartbeat has the key %q", key)
		}
	}
}

func TestShuffledRepliesReachTheirOwnWaiters(t *testing.T) {
	const senders = 10_000
	table := correlator.NewWaiters(senders)
	waiters := make([]*correlator.Waiter, senders)
	for i := range waiters {
		waiters[i], _ = table.Expect(strconv.Itoa(i))
	}
	if _, err := table.Expect("one too many"); err == nil {
		t.Error("the table has no limit")
	}
	var group sync.WaitGroup
	for first := range 100 {
		group.Go(func() {
			for i := first; i < senders; i += 100 {
				if r, err := waiters[i].Wait(t.Context(), time.Minute); err != nil || r.Entity.Status != i {
					t.Errorf("sender %d actual %v, %v", i, r.Entity, err)
				}
			}
		})
	}
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(senders) {
		table.Deliver(strconv.Itoa(i), correlator.Reply{Entity: &codecs.Entity{Status: i}})
	}
	group.Wait()
	if actual := table.Counts(); actual != (correlator.ReplyCounts{Matched: senders}) {
		t.Errorf("actual %+v", actual)
	}
}

func TestUnmatchedRepliesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := correlator.NewWaiters(0)
		slow, _ := table.Expect("slow")
		if _, err := slow.Wait(t.Context(), time.Second); !errors.Is(err, correlator.ErrNoReply) {
			t.Errorf("actual %v", err)
		}
		ended, end := context.WithCancel(t.Context())
		end()
		interrupted, _ := table.Expect("interrupted")
		if _, err := interrupted.Wait(ended, time.Second); !errors.Is(err, context.Canceled) {
			t.Errorf("actual %v", err)
		}
		unsent, _ := table.Expect("same")
		second, _ := table.Expect("same")
		unsent.Cancel()
		for _, key := range []string{"same", "same", "slow", "slow", "stranger"} {
			table.Deliver(key, correlator.Reply{})
		}
		if _, err := second.Wait(t.Context(), 0); err != nil {
			t.Errorf("a reply that came before the wait: %v", err)
		}
		table.CountUnmatched()
		if actual, expected := table.Counts(), (correlator.ReplyCounts{Matched: 1, Late: 1, Duplicate: 2, Unmatched: 2, TimedOut: 1}); actual != expected {
			t.Errorf("actual %+v, expected %+v", actual, expected)
		}
	})
}
