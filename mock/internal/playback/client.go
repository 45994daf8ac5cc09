package playback

import (
	"crypto/rand"
	"math/big"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/namer"
)

// ClientHeader identifies the client of a request, if several clients share an address.
const ClientHeader = "Reprise-Client"

// clientCookie identifies a browser.
const clientCookie = "reprise_client"

// MaxClients is the number of clients whose progress is guaranteed to be retained.
const MaxClients = 10_000

// A clientState is the progress of one run through the recording.
type clientState struct {
	id    string
	epoch int64

	sync.Mutex
	used         big.Int           // a bit set of exchange indexes
	lastWrite    time.Time         // the recorded time of the last unsafe request
	clock        time.Time         // the recorded time of the last unsafe request or stream message
	generated    map[string]string // live client-generated values, by recorded value
	env          lang.Env          // the values to echo
	sendsCookies bool              // it has sent a cookie that the recording sets
	changed      chan struct{}     // closed on progress; nil if no goroutine waits
}

func (c *clientState) hasUsed(k *recordedExchange) bool { return k != nil && c.used.Bit(k.index) == 1 }

func (c *clientState) setUsed(k *recordedExchange, bit uint) { c.used.SetBit(&c.used, k.index, bit) }

// advanceClock records a client event at a recorded time. The zero time only wakes the waiters.
func (c *clientState) advanceClock(to time.Time) {
	if to.After(c.clock) {
		c.clock = to
	}
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

func (c *clientState) getChangeSignal() <-chan struct{} {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

// A clientTable has two generations, so that the least recently used clients are evicted.
type clientTable struct {
	sync.Mutex
	recent, old map[string]*clientState
	epoch       atomic.Int64
	cookies     map[string]bool // the names of the cookies that the recording sets
}

func (all *clientTable) get(key string) *clientState {
	c := all.recent[key]
	if c == nil {
		if c = all.old[key]; c != nil {
			all.put(key, c)
		}
	}
	return c
}

func (all *clientTable) put(key string, c *clientState) {
	if all.recent == nil || len(all.recent) >= MaxClients {
		all.recent, all.old = map[string]*clientState{}, all.recent
	}
	all.recent[key] = c
}

func (all *clientTable) startRun(key string) *clientState {
	c := &clientState{epoch: all.epoch.Load(), generated: map[string]string{}}
	all.put(key, c)
	return c
}

// Rewind restarts the recording for every client.
func (t *Player) Rewind() {
	t.clients.Lock()
	defer t.clients.Unlock()
	t.clients.recent, t.clients.old = nil, nil
	t.clients.epoch.Add(1)
}

// A clientLookup is the result of identifying a request's client.
type clientLookup struct {
	*clientState
	key          string // the table key for a new run
	isIdentified bool   // by a header, a cookie or its connection, not only by its address
}

// lookUpClient identifies a request's client by its header, by its cookie, by the connection on
// which a run began, or else as the latest client of its address.
func (t *Player) lookUpClient(call *serve.Call) clientLookup {
	all := &t.clients
	all.Lock()
	defer all.Unlock()
	v := clientLookup{key: call.Conn.Client}
	if name := call.Header.Get(ClientHeader); name != "" {
		v.key, v.isIdentified = "named "+name, true
	} else {
		for name, id := range call.Cookies() {
			if name == clientCookie {
				v.clientState = all.get("cookie " + id)
			}
		}
		if start, ok := call.Conn.Values.Load(t); ok && v.clientState == nil && start.(*clientState).epoch == all.epoch.Load() {
			v.clientState = start.(*clientState)
		}
		v.isIdentified = v.clientState != nil
	}
	if v.clientState == nil {
		if v.clientState = all.get(v.key); v.clientState == nil {
			v.clientState = all.startRun(v.key)
		}
	}
	return v
}

// assignCookieID generates the ID for a browser's cookie. The caller must have locked c.
func (t *Player) assignCookieID(c *clientState) {
	t.clients.Lock()
	defer t.clients.Unlock()
	c.id = rand.Text()
	t.clients.put("cookie "+c.id, c)
}

// startsNewRun reports whether a request that matches these exchanges starts a new run.
func (t *Player) startsNewRun(v clientLookup, nearest []*recordedExchange, hasCookies bool) bool {
	if !v.hasUsed(t.first) || nearest[0] != t.first {
		return false
	}
	if v.sendsCookies && !hasCookies { // a new cookie jar
		return true
	}
	isUnique := len(nearest) == 1
	if t.first.class == namer.Page {
		return !v.isIdentified || isUnique || v.hasUsed(t.last) && v.hasUsed(nearest[len(nearest)-1])
	}
	return isUnique && (v.hasUsed(t.last) || !v.isIdentified && (t.first.isWrite || t.first.stream != nil))
}

// selectExchange chooses among equally near exchanges, which are in recorded order.
func (t *Player) selectExchange(c *clientState, nearest []*recordedExchange) *recordedExchange {
	if len(nearest) == 1 {
		return nearest[0]
	}
	// A response that ended before the client's last write is stale if a newer one exists.
	current := nearest
	if !nearest[0].group.isLongPoll {
		if i := slices.IndexFunc(nearest, func(k *recordedExchange) bool { return !k.End().Before(c.lastWrite) }); i > 0 {
			current = nearest[i:]
		}
	}
	isUnused := func(k *recordedExchange) bool { return !c.hasUsed(k) }
	i := slices.IndexFunc(current, isUnused)
	if i < 0 {
		if i = slices.IndexFunc(nearest, isUnused); i >= 0 && nearest[0].isWrite {
			return nearest[i]
		}
		return nearest[len(nearest)-1]
	}
	// A reloaded page must not show the effect of a form that has not been submitted yet.
	if i += len(nearest) - len(current); i > 0 && !nearest[i].isWrite && !nearest[i].group.isLongPoll && slices.ContainsFunc(t.formSubmissions, func(form *recordedExchange) bool {
		return form.Start.After(c.lastWrite) && nearest[i-1].index < form.index && form.index < nearest[i].index
	}) {
		i--
	}
	return nearest[i]
}

// markUsed advances a client to an exchange.
func (t *Player) markUsed(c *clientState, k *recordedExchange) {
	if k.isWrite && k.class == namer.Page && c.hasUsed(k) { // a resubmitted form rewinds its client
		for _, later := range t.exchanges[k.index:] {
			c.setUsed(later, 0)
		}
		c.lastWrite, c.clock = k.Start, k.Start
	}
	c.setUsed(k, 1)
	if !k.isWrite || !k.isSignificant() {
		c.advanceClock(time.Time{})
		return
	}
	if c.advanceClock(k.Start); k.Start.After(c.lastWrite) {
		c.lastWrite = k.Start
	}
}
