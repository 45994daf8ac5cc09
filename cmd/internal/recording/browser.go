package recording

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reprise/reprise/cmd/internal/browser"
	"github.com/reprise/reprise/cmd/internal/browser/capture"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
)

// attachTimeout bounds the wait for a started browser's first DevTools message.
const attachTimeout = time.Minute

// Browser is a Launcher for a browser with a temporary profile. It records the tester's
// actions in addition to the traffic.
type Browser struct {
	URL string // the start page
	// NoActions records the traffic only, without the DevTools protocol.
	NoActions bool
	// Firefox selects Firefox, for which only the traffic is recorded.
	Firefox bool

	log *capture.Log // shared by the browser processes of one recording
}

// Configure excludes the browser's background requests from the session.
func (b *Browser) Configure(o *recorder.Options) {
	b.Firefox = b.Firefox || browser.IsFirefoxDefault()
	b.NoActions, b.log = b.NoActions || b.Firefox, capture.NewLog()
	isIgnored := o.Ignore
	o.Ignore = func(x *session.Exchange) bool {
		if browser.IsBackgroundRequest(x) || isIgnored != nil && isIgnored(x) {
			return true
		}
		if !b.NoActions {
			b.log.ObserveRequest(x.URL())
		}
		return false
	}
}

// Launch starts the browser.
func (b *Browser) Launch(ctx context.Context, r *Recording) (Client, error) {
	options := browser.Options{Proxy: r.Addr(), SPKI: r.CA().SPKI(), URL: b.URL}
	if b.NoActions {
		start := browser.Start
		if b.Firefox {
			start = browser.StartFirefox
		}
		started, err := start(ctx, options)
		if err != nil {
			return nil, err
		}
		return started, nil
	}
	// The browser starts on a blank page, so that no action precedes the capture, and it
	// outlives ctx until Close has captured the final page.
	options.URL, options.DevTools = "", true
	started, err := browser.Start(context.WithoutCancel(ctx), options)
	if err != nil {
		return nil, err
	}
	client := &capturingBrowser{Browser: started, unsubscribe: r.Subscribe(b.observeEvent), isStopped: func() bool { return ctx.Err() != nil }}
	attachCtx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	client.capture, err = b.log.Start(attachCtx, r.Recorder, started.DevToolsPipe(), browser.NormalizeURL(b.URL))
	if err != nil {
		client.unsubscribe()
		return nil, started.ExplainAttachError(fmt.Errorf("%w; --no-actions records the traffic without the DevTools protocol", err))
	}
	return client, nil
}

func (b *Browser) observeEvent(e recorder.Event) {
	if e.Kind == recorder.Finished {
		b.log.ObserveExchange(e.Exchange)
	} else if e.Kind == recorder.MessageStored && e.Message.From == session.Client && e.Message.IsData() {
		b.log.ObserveRequest("")
	}
}

type capturingBrowser struct {
	*browser.Browser
	capture     *capture.Capture
	unsubscribe func()
	isStopped   func() bool
}

func (b *capturingBrowser) Close() error {
	b.unsubscribe()
	captureErr, browserErr := b.capture.Close(), b.Browser.Close()
	if b.isStopped() {
		return captureErr // Ctrl-C in a terminal also reaches the browser, which then exits with a failure
	}
	return errors.Join(captureErr, browserErr)
}
