package cmd

import (
	"context"
	"errors"
	"io"
)

var errInterrupted = errors.New("interrupted")

// runUnlessInterrupted runs work, which cannot be cancelled, and returns without waiting
// for it when ctx ends. work must write no file, since the process may exit while it runs.
func runUnlessInterrupted[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, zero T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return zero, errInterrupted
	}
}

// makeInterruptible returns a reader of src that fails when ctx ends, even while src blocks.
func makeInterruptible(ctx context.Context, src io.Reader) io.ReadCloser {
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(errInterrupted) })
	go func() {
		defer stop()
		_, err := io.Copy(w, src)
		w.CloseWithError(err)
	}()
	return r
}
