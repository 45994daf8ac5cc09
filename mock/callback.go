package mock

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
)

// Callback limits.
const (
	maxCallbacks    = 100_000 // pending or in flight
	callbackTimeout = 30 * time.Second
)

const correlationHeader = "X-Correlation-ID"

// A callback is a compiled rule.Callback.
type callback struct {
	messageTemplate
	after  rule.Delay
	method string
	url    textTemplate // empty for a message on the same socket
}

// A pendingCallback is a callback rendered for one request.
type pendingCallback struct {
	serve.Response
	after       time.Duration
	method, url string
}

func (k *ruleCompiler) compileCallback(from rule.Callback) (c callback, err error) {
	c = callback{after: from.After, method: strings.ToUpper(cmp.Or(from.Method, http.MethodPost))}
	if c.messageTemplate, err = k.compileMessage(from.Headers, nil, &from.Content); err != nil || from.URL == "" && k.Request.Socket != "" {
		return c, err
	}
	if !strings.HasPrefix(from.URL, "{{") && !strings.HasPrefix(from.URL, "http://") && !strings.HasPrefix(from.URL, "https://") {
		return c, fmt.Errorf("invalid url %q: expected http://, https:// or an expression at the start", from.URL)
	}
	c.url, err = k.compileText(from.URL, &rule.Content{Handlebars: from.Handlebars}, true)
	return c, err
}

func (c *callback) render(w *worker) (d pendingCallback, err error) {
	d = pendingCallback{after: c.after.Sample(), method: c.method}
	if c.url.constant != "" {
		if d.url, err = c.url.render(w); err == nil {
			_, err = netio.ParseHTTPURL(d.url)
		}
		if err != nil {
			return d, fmt.Errorf("callback: %w", err)
		}
	}
	if err := c.messageTemplate.render(w, &d.Response); err != nil {
		return d, fmt.Errorf("callback: %w", err)
	}
	d.Body = bytes.Clone(d.Body)
	if id := w.input.Entity.Header.Get(correlationHeader); id != "" && d.Header.Get(correlationHeader) == "" {
		d.Header = d.Header.With(correlationHeader, strings.Clone(id))
	}
	return d, nil
}

// scheduleCallbacks sends each callback after its delay. Those without a URL are passed to write.
func (s *Server) scheduleCallbacks(c *compiledRule, callbacks []pendingCallback, writeFile func([]byte) error) {
	for _, d := range callbacks {
		if s.pendingCallbacks.Add(1) > maxCallbacks {
			s.pendingCallbacks.Add(-1)
			s.logf("rule %q: callback dropped: %d callbacks are pending", c.label, maxCallbacks)
			continue
		}
		s.running.Go(func() {
			defer s.pendingCallbacks.Add(-1)
			var err error
			if !serve.Sleep(s.ctx, d.after) {
				return
			} else if d.url == "" {
				err = writeFile(d.Body)
			} else {
				err = s.sendCallback(&d)
			}
			if err != nil && s.ctx.Err() == nil {
				s.logf("rule %q: the callback failed: %v", c.label, err)
			}
		})
	}
}

func (s *Server) sendCallback(d *pendingCallback) error {
	ctx, cancel := context.WithTimeout(s.ctx, callbackTimeout)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, d.method, d.url, bytes.NewReader(d.Body))
	if err != nil {
		return err
	}
	for _, f := range d.Header {
		r.Header.Add(f.Name, strings.NewReplacer("\r", " ", "\n", " ").Replace(f.Value))
	}
	client := http.Client{Transport: s.upstream.direct, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(r)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // omits the URL, whose query may contain a secret
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, io.LimitReader(response.Body, 1<<20)); response.StatusCode >= 400 {
		return fmt.Errorf("%s responded with status %d", r.URL.Host, response.StatusCode)
	}
	return err
}
