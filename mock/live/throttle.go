package live

import (
	"context"
	"io"
	"time"
)

// readsPerSecond is how finely a throttled body is divided.
const readsPerSecond = 20

func (b bandwidth) getTransferTime(size int) time.Duration {
	if b == 0 {
		return 0
	}
	return time.Duration(float64(size) / float64(b) * float64(time.Second))
}

// A throttledReader delays each read by the time that its bytes take at a rate.
type throttledReader struct {
	ctx    context.Context
	source io.Reader
	rate   bandwidth
}

func (r *throttledReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p[:min(len(p), int(r.rate/readsPerSecond)+1)])
	if err := sleepContext(r.ctx, r.rate.getTransferTime(n)); err != nil {
		return 0, err
	}
	return n, err
}

func sleepContext(ctx context.Context, duration time.Duration) error {
	if duration <= 0 {
		return nil
	}
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
