package proxy

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// rejectionHintDelay allows a browser that ignores certificate errors to drop one connection and reconnect.
	rejectionHintDelay = 500 * time.Millisecond
	maxHintedHosts     = 1000
)

// A caRejectionNotifier gives one hint for each host whose client rejects the CA.
type caRejectionNotifier struct {
	hint             func(string)
	hasTrustedClient atomic.Bool // some client has sent data over a decrypted connection

	mu          sync.Mutex
	pending     map[string]*pendingHint
	hintedHosts map[string]bool
}

type pendingHint struct {
	timer *time.Timer
	// hasAlert is set if the client sent a TLS alert. Without one the close is ambiguous: an unused
	// preconnection ends in the same way.
	hasAlert bool
}

// reportEarlyClose reports the error that ended a connection before the client had sent any data.
func (c *clientConn) reportEarlyClose(err error) {
	n, host := &c.proxy.caRejections, c.fixedOrigin.Host
	// crypto/tls has no type for a received alert. OpenSSL may send its alert unencrypted, which fails
	// as a bad record.
	hasAlert := strings.Contains(err.Error(), "certificate") || strings.Contains(err.Error(), "bad record MAC")
	if !c.isDecrypted || !hasAlert && (n.hasTrustedClient.Load() || c.ctx.Err() != nil) {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.pending == nil {
		n.pending, n.hintedHosts = map[string]*pendingHint{}, map[string]bool{}
	}
	if n.pending[host] == nil && !n.hintedHosts[host] && len(n.hintedHosts)+len(n.pending) < maxHintedHosts {
		n.pending[host] = &pendingHint{hasAlert: hasAlert, timer: time.AfterFunc(rejectionHintDelay, func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.sendHint(host)
		})}
	}
}

// reportData reports that the client has sent application data.
func (c *clientConn) reportData() {
	if n := &c.proxy.caRejections; c.isDecrypted && !n.hasTrustedClient.Load() {
		n.hasTrustedClient.Store(true)
	}
}

// recordHandshake cancels the pending hint of a host for which a handshake has succeeded.
func (n *caRejectionNotifier) recordHandshake(host string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.takePending(host)
}

func (n *caRejectionNotifier) flush() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for host := range n.pending {
		n.sendHint(host)
	}
}

func (n *caRejectionNotifier) takePending(host string) *pendingHint {
	pending := n.pending[host]
	if pending != nil {
		pending.timer.Stop()
		delete(n.pending, host)
	}
	return pending
}

func (n *caRejectionNotifier) sendHint(host string) {
	pending := n.takePending(host)
	if pending == nil || !pending.hasAlert && n.hasTrustedClient.Load() {
		return
	}
	n.hintedHosts[host] = true
	verb := "does not"
	if !pending.hasAlert {
		verb = "may not"
	}
	n.hint(fmt.Sprintf("a client of %q %s trust Reprise's CA: run 'reprise ca trust', or give it the file that 'reprise ca path' prints; "+
		"if it pins certificates, use --pass-through", host, verb))
}
