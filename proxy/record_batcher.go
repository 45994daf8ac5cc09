package proxy

import (
	"io"
	"net"
	"sync"
)

// A recordBatcher is the connection under a TLS connection. It sends the records of one large write
// with one system call, where crypto/tls makes one for each.
type recordBatcher struct {
	net.Conn
	mu    sync.Mutex // crypto/tls also writes from Read and Close
	batch *[]byte    // nil except during writeBatch
}

var recordBatches = sync.Pool{New: func() any { return new([]byte) }}

func (b *recordBatcher) NetConn() net.Conn { return b.Conn }

func (b *recordBatcher) Write(record []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.batch == nil {
		return b.Conn.Write(record)
	}
	*b.batch = append(*b.batch, record...)
	return len(record), nil
}

// writeBatch writes p to secured, the TLS connection over b. It must not be called concurrently.
func (b *recordBatcher) writeBatch(secured io.Writer, p []byte) (int, error) {
	batch := recordBatches.Get().(*[]byte)
	defer recordBatches.Put(batch)
	*batch = (*batch)[:0]
	b.mu.Lock()
	b.batch = batch
	b.mu.Unlock()
	n, err := secured.Write(p)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.batch = nil
	if _, err := b.Conn.Write(*batch); err != nil {
		return 0, err
	}
	return n, err
}
