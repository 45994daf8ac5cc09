package proxy

import (
	"errors"
	"io"
	"sync"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

const (
	copyBufferSize = 32 << 10
	// bulkReadSize is the size of a read after which a connection gets a buffer of copyBufferSize.
	bulkReadSize = 3 << 10
)

// serveRawStream relays a stream that is not HTTP.
func (c *clientConn) serveRawStream() {
	exchange := &observedExchange{clientConn: c, tap: nopTap{}}
	defer exchange.endObserving()
	c.reportData()
	if c.proxy.options.isObserved(c.fixedOrigin, "") {
		exchange.beginObserving(&session.Exchange{Kind: session.TCP, Origin: c.fixedOrigin.String()})
	}
	if c.preconnected == nil {
		c.preconnect()
	}
	upstream := c.takePreconnected()
	if upstream == nil {
		exchange.recordFailure(session.Server, c.preconnectErr)
		return
	}
	exchange.relay(upstream, c.conn.Reader, upstream.Reader)
}

// relay copies fromClient to upstream and fromServer to the client, until both have ended.
func (e *observedExchange) relay(upstream *wire.Conn, fromClient, fromServer *wire.Reader) {
	defer upstream.Close()
	var upload sync.WaitGroup
	upload.Go(func() { e.copyStream(session.Client, fromClient, session.Server, upstream) })
	e.copyStream(session.Server, fromServer, session.Client, e.conn)
	upload.Wait()
}

func (e *observedExchange) copyStream(sender session.Side, source *wire.Reader, receiver session.Side, destination *wire.Conn) {
	for {
		if data := source.Buffered(); len(data) > 0 {
			e.tap.Data(sender, data)
			if _, err := destination.Write(data); err != nil {
				// What the receiver sent before it disconnected is still delivered by the other direction.
				e.recordFailure(receiver, err)
				return
			}
			source.Discard(len(data))
			growForBulk(source, len(data))
		}
		if err := source.Fill(); netio.IsEOF(err) {
			e.tap.Done(sender, nil)
			_ = destination.CloseWrite() // fails only if the receiver has disconnected
			return
		} else if err != nil {
			e.recordFailure(sender, err)
			e.cancel()
			return
		}
	}
}

func growForBulk(reader *wire.Reader, readSize int) {
	if readSize >= bulkReadSize {
		reader.Grow(copyBufferSize)
	}
}

var copyBuffers = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

// copyPooled is io.Copy with a pooled buffer. Unlike io.CopyBuffer it never calls dst.ReadFrom, so it
// can implement that method.
func copyPooled(dst io.Writer, src io.Reader) (total int64, err error) {
	buffer := copyBuffers.Get().(*[copyBufferSize]byte)
	defer copyBuffers.Put(buffer)
	for err == nil {
		var n int
		if n, err = src.Read(buffer[:]); n > 0 {
			if _, err := dst.Write(buffer[:n]); err != nil {
				return total, err
			}
			total += int64(n)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return total, err
}
