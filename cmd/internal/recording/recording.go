// Package recording is the life cycle of a recording, shared by the command line and the
// workbench: it starts the recorder, configures and starts its clients, and reverses
// all of that in order when the recording ends.
package recording

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd/internal/sysproxy"
	"github.com/reprise/reprise/recorder"
)

// Options configure a recording and its client.
type Options struct {
	Recorder recorder.Options // Proxy.CA is required
	// OnListen, if set, is called when the proxy listens, before the client starts.
	OnListen func(*recorder.Recorder)
	// SystemProxy makes the recorder the system's proxy until the recording ends.
	SystemProxy bool
	// Client, if set, is started with the recording.
	Client Launcher
	// StopWithClient ends the recording when the client exits. Otherwise the client's
	// error is reported as a hint, and [Recording.StartClient] can start it again.
	StopWithClient bool
}

// A Launcher starts a program that sends its traffic through the recorder.
type Launcher interface {
	// Configure adjusts the recorder's options before it starts.
	Configure(*recorder.Options)
	// Launch starts the program, which must exit when ctx ends.
	Launch(ctx context.Context, r *Recording) (Client, error)
}

// A Client is a running program that a Launcher started.
type Client interface {
	// Done is closed when the program has exited.
	Done() <-chan struct{}
	// Close stops the program, waits for it, and returns the error that it failed with.
	Close() error
}

// A Recording is a running recorder with its client. It is safe for concurrent use.
type Recording struct {
	*recorder.Recorder
	options Options
	ctx     context.Context
	cancel  context.CancelFunc
	done    chan struct{}
	clients sync.WaitGroup

	mu            sync.Mutex
	clientRunning bool
	err           error
}

// Start records into the new session name until ctx ends, [Recording.Stop] is called or
// the session cannot be written. On an error it leaves no file.
func Start(ctx context.Context, name string, o Options) (*Recording, error) {
	if o.Recorder.Proxy.Hint == nil {
		o.Recorder.Proxy.Hint = func(string) {}
	}
	if o.Client != nil {
		o.Client.Configure(&o.Recorder)
	}
	started, err := recorder.Start(name, o.Recorder)
	if err != nil {
		return nil, err
	}
	if o.OnListen != nil {
		o.OnListen(started)
	}
	r := &Recording{Recorder: started, options: o, done: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(ctx)
	restoreSystemProxy, err := r.configureSystemProxy()
	if err == nil && o.Client != nil {
		if err = r.StartClient(); err != nil {
			err = errors.Join(err, restoreSystemProxy())
		}
	}
	if err != nil {
		r.cancel()
		r.Discard()
		return nil, err
	}
	go r.finishWhenStopped(restoreSystemProxy)
	return r, nil
}

// configureSystemProxy first restores the settings that a killed recording left changed.
func (r *Recording) configureSystemProxy() (restore func() error, err error) {
	home, err := certs.GetConfigDirectory()
	if err != nil {
		return nil, err
	}
	if _, err := sysproxy.Restore(home); err != nil {
		err = fmt.Errorf("restoring the system proxy settings that an earlier recording changed: %w", err)
		if r.options.SystemProxy {
			return nil, err
		}
		r.Hint(err.Error())
	}
	if !r.options.SystemProxy {
		return func() error { return nil }, nil
	}
	return sysproxy.Set(home, r.Addr(), r.Hint)
}

// CA returns the certificate authority that clients must trust.
func (r *Recording) CA() *certs.CA { return r.options.Recorder.Proxy.CA }

// Hint reports a problem that does not end the recording.
func (r *Recording) Hint(text string) { r.options.Recorder.Proxy.Hint(text) }

// StartClient starts the client of [Options] again after it has exited.
func (r *Recording) StartClient() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.options.Client == nil:
		return errors.New("this recording was started without a client to launch")
	case r.ctx.Err() != nil:
		return errors.New("the recording has been stopped")
	case r.clientRunning:
		return errors.New("the recording's client is already running")
	}
	client, err := r.options.Client.Launch(r.ctx, r)
	if err != nil {
		return err
	}
	r.clientRunning = true
	r.clients.Go(func() { r.waitForClient(client) })
	return nil
}

func (r *Recording) waitForClient(client Client) {
	select {
	case <-client.Done():
	case <-r.ctx.Done():
	}
	err := client.Close()
	if err != nil && !r.options.StopWithClient {
		r.Hint(err.Error())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clientRunning = false
	if r.options.StopWithClient {
		r.err = err
		r.cancel()
	}
}

// IsClientRunning reports whether the launched client has not exited yet.
func (r *Recording) IsClientRunning() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clientRunning
}

func (r *Recording) finishWhenStopped(restoreSystemProxy func() error) {
	defer close(r.done)
	select {
	case <-r.ctx.Done():
	case <-r.Failed():
	}
	// Under the lock, so that StartClient cannot add a client after the wait has begun.
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.clients.Wait()
	r.err = errors.Join(r.err, restoreSystemProxy(), r.Close())
	if r.err != nil && r.Info().Count == 0 {
		r.Discard() // frees the name for the next attempt
	}
}

// Stop ends the recording. [Recording.Wait] returns the result.
func (r *Recording) Stop() { r.cancel() }

// Wait blocks until the client has exited, the system proxy is restored and the session
// is finished. If it returns an error and no exchange was recorded, the file is removed.
func (r *Recording) Wait() error {
	<-r.done
	return r.err
}
