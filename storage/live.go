package storage

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/reprise/reprise/session"
)

// bbolt's writer locks out every other process, so a recorder serves its file on a socket in a
// private directory. Requests and responses are frames.
const (
	summaryRequest byte = iota + 1
	blockRequest
	markRequest
	okResponse
	errorResponse
)

const (
	liveTimeout     = 30 * time.Second
	maxRequestSize  = 1 << 20
	maxResponseSize = 1 << 30
)

var errRecorderStopped = errors.New("the recorder has stopped")

// ErrNotRecording indicates that no process is recording a session.
var ErrNotRecording = errors.New("is not being recorded")

// getSocketPath returns the socket on which the recorder of a file listens. It is not next to the
// file, because socket paths are limited to about 100 bytes.
func getSocketPath(path string) (string, error) {
	dir, err := getSocketDirectory()
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	sum := sha256.Sum256([]byte(path))
	return filepath.Join(dir, fmt.Sprintf("%x", sum[:10])), err
}

func sendFrame(conn net.Conn, kind byte, payload []byte) error {
	header := makeFrameHeader(kind, payload)
	_, err := (&net.Buffers{header[:], payload}).WriteTo(conn)
	return err
}

func receiveFrame(r *bufio.Reader, limit uint32) (byte, []byte, error) {
	header, err := r.Peek(frameHeaderSize)
	if err != nil {
		return 0, nil, err
	}
	if size := le.Uint32(header[4:]); size <= limit {
		frame := make([]byte, frameHeaderSize+int(size))
		if _, err := io.ReadFull(r, frame); err != nil {
			return 0, nil, err
		}
		if kind, payload, ok := parseFrame(frame); ok {
			return kind, payload, nil
		}
	}
	return 0, nil, errors.New("malformed frame")
}

type liveServer struct {
	listener net.Listener
	running  sync.WaitGroup

	mu    sync.Mutex
	conns map[net.Conn]struct{} // nil once closed
}

// serveLive returns nil if the socket cannot be created. The recording is unaffected, and readers
// get an error that the file is locked.
func serveLive(w *Writer) *liveServer {
	path, err := getSocketPath(w.path)
	if err != nil {
		return nil
	}
	_ = os.Remove(path) // a stale socket from a killed recorder
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil
	}
	s := &liveServer{listener: listener, conns: map[net.Conn]struct{}{}}
	s.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				time.Sleep(commitInterval) // typically out of file descriptors
				continue
			}
			s.running.Go(func() { s.serve(w, conn) })
		}
	})
	return s
}

func (s *liveServer) serve(w *Writer, conn net.Conn) {
	defer conn.Close()
	s.mu.Lock()
	if s.conns == nil {
		s.mu.Unlock()
		return
	}
	s.conns[conn] = struct{}{}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, conn)
	}()
	for r := bufio.NewReader(conn); ; {
		kind, request, err := receiveFrame(r, maxRequestSize)
		if err != nil {
			return
		}
		responseKind := okResponse
		response, err := w.handleRequest(kind, &decoder{rest: string(request)})
		if err != nil {
			responseKind, response = errorResponse, []byte(err.Error())
		}
		if sendFrame(conn, responseKind, response) != nil {
			return
		}
	}
}

func (w *Writer) handleRequest(kind byte, request *decoder) ([]byte, error) {
	var response encoder
	switch kind {
	case markRequest:
		w.Mark(request.readMark())
		return nil, w.Flush()
	case summaryRequest:
		w.commit(false)
		err := w.db.View(func(tx *bolt.Tx) error {
			response = append(response, tx.Bucket(metaBucket).Get(infoKey)...)
			return nil
		})
		return response, err
	case blockRequest:
		log, offset := logID(request.readInt()), request.readInt()
		if log < logCount {
			err := w.db.View(func(tx *bolt.Tx) error {
				b := findBlock(tx, log, offset)
				response = append(le.AppendUint64(response, uint64(b.offset)), b.frames...)
				return nil
			})
			return response, err
		}
	}
	return nil, errors.New("unsupported request: the recorder runs a different version of Reprise")
}

func (s *liveServer) close() {
	if s == nil {
		return
	}
	_ = s.listener.Close()
	s.mu.Lock()
	for conn := range s.conns {
		_ = conn.Close()
	}
	s.conns = nil
	s.mu.Unlock()
	s.running.Wait()
}

type liveSource struct {
	conn net.Conn
	in   *bufio.Reader
}

func dialLive(path string) (*liveSource, error) {
	socket, err := getSocketPath(path)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialTimeout("unix", socket, lockTimeout)
	if err != nil {
		return nil, err
	}
	return &liveSource{conn, bufio.NewReader(conn)}, nil
}

func (s *liveSource) call(kind byte, request []byte) ([]byte, error) {
	var response []byte
	err := s.conn.SetDeadline(time.Now().Add(liveTimeout))
	if err == nil {
		err = sendFrame(s.conn, kind, request)
	}
	if err == nil {
		kind, response, err = receiveFrame(s.in, maxResponseSize)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.close()
		return nil, errors.New("the recorder does not respond; it may be suspended")
	case err != nil:
		return nil, errRecorderStopped
	case kind != okResponse:
		return nil, errors.New(string(response))
	}
	return response, nil
}

func (s *liveSource) readSummary() ([]byte, error) { return s.call(summaryRequest, nil) }

func (s *liveSource) readBlock(log logID, offset int64) (block, error) {
	var request encoder
	request.writeInt(int64(log))
	request.writeInt(offset)
	response, err := s.call(blockRequest, request)
	if len(response) < 8 {
		return block{}, err
	}
	return block{int64(le.Uint64(response)), response[8:]}, nil
}

func (s *liveSource) close() { _ = s.conn.Close() }

// SendMark adds a mark to a session that another process is recording. If none is,
// the error is [ErrNotRecording].
func SendMark(name string, m session.Mark) error {
	path := Path(name)
	if _, err := statFile(path); err != nil {
		return err
	}
	var request encoder
	if request.writeMark(m); len(request) > maxRequestSize {
		return fmt.Errorf("a mark may have at most %d bytes", maxRequestSize)
	}
	live, err := dialLive(path)
	if err != nil {
		return fmt.Errorf("%s %w", path, ErrNotRecording)
	}
	defer live.close()
	_, err = live.call(markRequest, request)
	return err
}
