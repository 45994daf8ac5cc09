package transport

import (
	"context"
	"errors"
)

// errStaleConnection means that an idle connection was closed, and the request needs another.
var errStaleConnection = errors.New("the server has closed the idle connection")

// TryStart sends a request without blocking and without a context, which costs less than [Client.Do] on
// a new goroutine. That is possible on an open connection that can take the request now. Otherwise it
// sends nothing and returns false.
//
// onEnd is called once, on another goroutine, and must not block. After an error, [Client.Resume]
// continues the request. The request ends early through [Response.Cancel].
func (c *Client) TryStart(req *Request, resp *Response, onEnd func(error)) bool {
	if req.Written != nil {
		return false
	}
	resp.isAsyncHTTP1 = !req.mayUseHTTP2()
	if !resp.isAsyncHTTP1 {
		return c.tryStartHTTP2(req, resp, onEnd)
	}
	conn := c.takeIdleHTTP1(req.Origin)
	if conn == nil {
		return false
	}
	resp.asyncConn.Store(conn)
	c.submitJob(http1Job{conn, req, resp, onEnd})
	return true
}

// An http1Job is a request of TryStart with its connection.
type http1Job struct {
	conn  *http1Conn
	req   *Request
	resp  *Response
	onEnd func(error)
}

// submitJob passes job to an idle worker or to a new one. Reuse saves the growth of a new stack.
func (c *Client) submitJob(job http1Job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.jobs == nil {
		c.jobs = make(chan http1Job)
	}
	select {
	case c.jobs <- job:
	default:
		go c.runWorker(job, c.jobs)
	}
}

func (c *Client) runWorker(job http1Job, jobs <-chan http1Job) {
	reserveStack()
	for isOpen := true; isOpen; job, isOpen = <-jobs {
		job.onEnd(c.exchangeAsync(job.conn, job.req, job.resp))
	}
}

// StopWorkers ends the goroutines that [Client.TryStart] keeps for later requests, each after its
// current request.
func (c *Client) StopWorkers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.jobs != nil {
		close(c.jobs)
		c.jobs = nil
	}
}

// exchangeAsync makes one attempt on an idle connection, which Cancel may close.
func (c *Client) exchangeAsync(conn *http1Conn, req *Request, resp *Response) (err error) {
	stopWatching := func() bool { return resp.asyncConn.Swap(nil) != nil }
	isStale := !conn.canCarry(req)
	if !isStale {
		isStale, err = conn.exchangeHeaders(req, resp)
	}
	if !isStale && err == nil {
		return c.finishHTTP1(conn, req, resp, stopWatching)
	}
	conn.Close()
	switch {
	case !stopWatching():
		return context.Canceled
	case isStale:
		return errStaleConnection
	}
	return err
}

// Cancel ends the request that [Client.TryStart] started with r, unless it has ended.
func (r *Response) Cancel() {
	if !r.isAsyncHTTP1 {
		r.stream.close()
	} else if conn := r.asyncConn.Swap(nil); conn != nil {
		conn.Close()
	}
}

// Resume continues a request of [Client.TryStart] that ended with err, as [Client.Do] would: it retries
// the request if that is safe, and otherwise returns the error to report.
func (c *Client) Resume(ctx context.Context, req *Request, resp *Response, err error) error {
	if !resp.isAsyncHTTP1 {
		resp.stream.ctx = ctx
		if err = resp.stream.checkRetry(1, err); err == nil {
			err = c.doHTTP2(ctx, req, resp, 2)
		}
	}
	if errors.Is(err, errHTTP2Unsupported) || errors.Is(err, errStaleConnection) {
		return c.doHTTP1(ctx, req, resp)
	}
	return err
}
