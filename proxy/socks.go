package proxy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
)

// The codes of SOCKS5 (RFC 1928) and of its password authentication (RFC 1929).
const (
	socksVersion         = 5
	socksPasswordVersion = 1

	socksMethodNone         = 0
	socksMethodPassword     = 2
	socksMethodUnacceptable = 0xff

	socksCommandConnect = 1

	socksAddressIPv4   = 1
	socksAddressDomain = 3
	socksAddressIPv6   = 4

	socksSucceeded          = 0
	socksFailed             = 1
	socksHostUnreachable    = 4
	socksUnsupportedCommand = 7
	socksUnsupportedAddress = 8
)

var errSOCKSRejected = errors.New("the SOCKS5 request was rejected")

// serveSOCKS serves a SOCKS5 client as it would a CONNECT.
func (c *clientConn) serveSOCKS() {
	_ = c.conn.SetDeadline(time.Now().Add(headerTimeout)) // on a closed connection the read fails too
	handshake := socksHandshake{conn: c.conn}
	handshake.authenticate(c.proxy)
	origin := handshake.readRequest()
	if handshake.err != nil || c.conn.SetDeadline(time.Time{}) != nil {
		return
	}
	if c.proxy.options.isDecrypted(origin) {
		c.serveTunnel(origin, string(newSOCKSReply(socksSucceeded)))
		return
	}
	conn, err := c.dialOrigin(origin)
	if err != nil {
		handshake.reject(newSOCKSReply(socksHostUnreachable)...)
		return
	}
	handshake.write(newSOCKSReply(socksSucceeded)...)
	upstream := wire.NewConn(conn)
	(&observedExchange{clientConn: c, tap: nopTap{}}).relay(upstream, c.conn.Reader, upstream.Reader)
}

func newSOCKSReply(code byte) []byte {
	return []byte{socksVersion, code, 0, socksAddressIPv4, 0, 0, 0, 0, 0, 0}
}

// A socksHandshake keeps its first error. After that, reads return zeros and writes do nothing.
type socksHandshake struct {
	conn io.ReadWriter
	err  error
}

func (h *socksHandshake) read(size int) []byte {
	data := make([]byte, size)
	if h.err == nil {
		_, h.err = io.ReadFull(h.conn, data)
	}
	return data
}

func (h *socksHandshake) readLengthPrefixed() []byte { return h.read(int(h.read(1)[0])) }

func (h *socksHandshake) write(data ...byte) {
	if h.err == nil {
		_, h.err = h.conn.Write(data)
	}
}

func (h *socksHandshake) reject(reply ...byte) {
	h.write(reply...)
	h.err = errSOCKSRejected
}

func (h *socksHandshake) authenticate(p *Proxy) {
	h.read(1) // the version, which the caller has checked
	methods, needsPassword := h.readLengthPrefixed(), p.options.Credentials != ""
	switch {
	case !needsPassword && bytes.IndexByte(methods, socksMethodNone) >= 0:
		h.write(socksVersion, socksMethodNone)
		return
	case bytes.IndexByte(methods, socksMethodPassword) < 0:
		h.reject(socksVersion, socksMethodUnacceptable)
		return
	}
	h.write(socksVersion, socksMethodPassword)
	h.read(1) // socksPasswordVersion
	user, password := h.readLengthPrefixed(), h.readLengthPrefixed()
	if needsPassword && !p.acceptsCredentials(append(append(user, ':'), password...)) {
		h.reject(socksPasswordVersion, socksFailed)
		return
	}
	h.write(socksPasswordVersion, socksSucceeded)
}

// readRequest returns the destination of a CONNECT command.
func (h *socksHandshake) readRequest() netio.Origin {
	header := h.read(4)
	command, addressType := header[1], header[3]
	var host string
	switch addressType {
	case socksAddressIPv4:
		host = net.IP(h.read(net.IPv4len)).String()
	case socksAddressIPv6:
		host = net.IP(h.read(net.IPv6len)).String()
	case socksAddressDomain:
		host = string(h.readLengthPrefixed())
	default:
		h.reject(newSOCKSReply(socksUnsupportedAddress)...)
	}
	port := strconv.Itoa(int(binary.BigEndian.Uint16(h.read(2))))
	origin, err := netio.ParseOrigin("tcp://" + net.JoinHostPort(host, port))
	if command != socksCommandConnect {
		h.reject(newSOCKSReply(socksUnsupportedCommand)...)
	} else if err != nil {
		h.reject(newSOCKSReply(socksHostUnreachable)...)
	}
	return origin
}
