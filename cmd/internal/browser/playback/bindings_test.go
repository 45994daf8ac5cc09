package playback

import (
	"testing"
	"time"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/traffic"
)

func TestBindingsFollowNewValuesByLocation(t *testing.T) {
	const json = "\nContent-Type: application/json\n\n"
	ctx, b, recorded, live := builtin.Binder().NewContext(), newBindings(), valueHistory{}, valueHistory{}
	defer ctx.Close()
	for _, pair := range [][4]string{
		{"GET /keys", "200" + json + `[]`, "GET /keys", "200" + json + `[{"key":"Qx7Lm2Zp9Wd4"}]`},
		{"GET /status", "200" + json + `{"state":"Opened"}`, "GET /status", "200" + json + `{"state":"Closed"}`},
		{"POST /orders", "201" + json + `{"id":1}`, "POST /orders", "201" + json + `{"id":7}`},
		{"POST /tickets", "303\nLocation: /tickets/1", "POST /tickets", "303\nLocation: /tickets/4"},
		// The recorded key is still listed.
		{"GET /keys", "200" + json + `[{"key":"Qx7Lm2Zp9Wd4"}]`, "GET /keys", "200" + json + `[{"key":"Qx7Lm2Zp9Wd4"},{"key":"Hb3Tk8Vn5Rc1"}]`},
	} {
		b.learn(recorded.addExchange(ctx, traffic.HTTP(pair[0], pair[1])), live.addExchange(ctx, traffic.HTTP(pair[2], pair[3])))
	}
	for text, expected := range map[string]string{
		"Order #1":             "Order #7",
		"/tickets/1/edit":      "/tickets/4/edit",
		"Room 1, /orders/11":   "Room 1, /orders/11",
		"Revoke Qx7Lm2Zp9Wd4":  "Revoke Hb3Tk8Vn5Rc1",
		"Qx7Lm2Zp9Wd4x Opened": "Qx7Lm2Zp9Wd4x Opened",
	} {
		if actual, _ := b.apply(text); actual != expected {
			t.Errorf("apply(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

func TestValueIsBoundAlthoughALongPollReturnedItFirst(t *testing.T) {
	ctx := builtin.Binder().NewContext()
	defer ctx.Close()
	findNewValues := func(id string) newValues {
		history, poll := valueHistory{}, newExchange(0, "GET /events", `{"id":"`+id+`"}`)
		poll.Timing.End = time.Second
		history.addExchange(ctx, poll)
		return history.addExchange(ctx, newExchange(900, `PUT /shares {"id":"`+id+`"}`, "{}"))
	}
	b := newBindings()
	b.learn(findNewValues("pqpue-ukkyq"), findNewValues("oznja-qls5s"))
	if text, _ := b.apply("Share pqpue-ukkyq"); text != "Share oznja-qls5s" {
		t.Errorf("text = %q, expected the live id", text)
	}
}
