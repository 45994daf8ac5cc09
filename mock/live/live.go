// Package live applies rules to the traffic that passes through the recorder. A rule selects exchanges
// with a mock's request pattern and edits them with a scenario's paths. It can also respond locally,
// forward to another origin, delay, limit bandwidth, inject a fault, or stop at a breakpoint.
package live

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
)

// An Interceptor is a [proxy.Interceptor] whose rules can be replaced while traffic flows. It is safe for
// concurrent use.
type Interceptor struct {
	binder *codecs.Binder
	rules  atomic.Pointer[[]*compiledRule]

	mu         sync.Mutex
	held       []*heldEntity // oldest first
	lastHeldID int
}

// NewInterceptor returns an interceptor without rules.
func NewInterceptor(binder *codecs.Binder) *Interceptor {
	i := &Interceptor{binder: binder}
	i.rules.Store(new([]*compiledRule))
	return i
}

// SetRules replaces the rules with those in src, the content of the file at path. Exchanges that have
// begun keep the previous rules. On an error nothing changes. Breakpoints need a caller of
// [Interceptor.Release].
func (i *Interceptor) SetRules(path string, src []byte) error {
	rules, err := parseRules(i.binder, path, src, filepath.Dir(path))
	if err == nil {
		i.rules.Store(&rules)
	}
	return err
}

// CountRules returns the number of enabled rules.
func (i *Interceptor) CountRules() int { return len(*i.rules.Load()) }

// Intercept implements [proxy.Interceptor].
func (i *Interceptor) Intercept(x *session.Exchange, addNote func(string)) proxy.Interception {
	rules := *i.rules.Load()
	if len(rules) == 0 {
		return nil
	}
	input := match.Input{Context: i.binder.NewContext()}
	defer input.Context.Close()
	resetInput(&input, codecs.RequestOf(x), x.Request.Header)
	candidates := slices.DeleteFunc(slices.Clone(rules), func(r *compiledRule) bool { return !r.headerMatcher.Match(&input) })
	if len(candidates) == 0 {
		return nil
	}
	return &interception{interceptor: i, candidates: candidates, request: codecs.RequestOf(x), addNote: addNote}
}

func resetInput(input *match.Input, e *codecs.Entity, requestHeader session.Header) {
	input.Reset(e, match.Endpoints{Host: requestHeader.Get("Host")})
}

// A FileInterceptor applies the rules of a file, and loads it again when it has changed. It has no user
// interface, so it rejects breakpoints.
type FileInterceptor struct {
	interceptor *Interceptor
	path        string
	hint        func(string)

	mu      sync.Mutex
	modTime time.Time
	size    int64
}

// LoadFile loads the rules at path. The outcome of each later load is reported to hint.
func LoadFile(binder *codecs.Binder, path string, hint func(string)) (*FileInterceptor, error) {
	f := &FileInterceptor{interceptor: NewInterceptor(binder), path: path, hint: hint}
	f.detectChange()
	return f, f.load()
}

func (f *FileInterceptor) detectChange() bool {
	info, err := os.Stat(f.path)
	// A missing or empty file is usually an editor's save in progress.
	if err != nil || info.Size() == 0 || info.ModTime().Equal(f.modTime) && info.Size() == f.size {
		return false
	}
	f.modTime, f.size = info.ModTime(), info.Size()
	return true
}

func (f *FileInterceptor) load() error {
	src, err := yamlconf.ReadFile(f.path, yamlconf.MaxSize)
	if err != nil {
		return err
	}
	rules, err := parseRules(f.interceptor.binder, f.path, src, filepath.Dir(f.path))
	if err != nil {
		return err
	}
	for _, r := range rules {
		if len(r.Break) > 0 {
			return r.Pos.Wrap(fmt.Errorf("%s: a breakpoint needs the workbench; record with 'reprise ui' and enter the rule in its Rules tab", r.label))
		}
	}
	f.interceptor.rules.Store(&rules)
	return nil
}

// Intercept implements [proxy.Interceptor].
func (f *FileInterceptor) Intercept(x *session.Exchange, addNote func(string)) proxy.Interception {
	f.reloadIfChanged()
	return f.interceptor.Intercept(x, addNote)
}

func (f *FileInterceptor) reloadIfChanged() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.detectChange() {
		return
	}
	if err := f.load(); err != nil {
		f.hint(err.Error() + "; the previous rules stay in effect")
	} else {
		f.hint(fmt.Sprintf("reloaded %s (rules: %d)", f.path, f.interceptor.CountRules()))
	}
}
