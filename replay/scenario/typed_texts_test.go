package scenario

import (
	"slices"
	"testing"
	"time"

	"github.com/reprise/reprise/session"
)

func TestTokenThatWasCopiedFromThePageIsNotTypedText(t *testing.T) {
	const token = "vGlsBKtLJegOtAxnFrvk"
	sentAt := time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)
	write := &session.Exchange{Start: sentAt, Request: session.Request{Body: session.NewBody([]byte(`{"key":"` + token + `"}`))}}
	for offset, expected := range map[time.Duration][]string{-time.Second: {token}, time.Second: nil} {
		fill := &session.Action{Kind: session.ActionFill, At: sentAt.Add(offset), Value: token}
		if texts := listTypedTexts(&session.Session{Exchanges: []*session.Exchange{write}, Actions: []*session.Action{fill}}); !slices.Equal(texts, expected) {
			t.Errorf("entered %v after the write: typed texts = %q, expected %q", offset, texts, expected)
		}
	}
}
