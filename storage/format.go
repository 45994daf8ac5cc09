package storage

import (
	"encoding/binary"
	"hash/crc32"
)

// The file contains two append-only logs. Each is a bucket of blocks, keyed by their offset in the
// log. A block is a sequence of complete frames between two labels, with which Recover locates
// blocks without bbolt's tree.

const formatVersion = 2

var (
	metaBucket = []byte("reprise")
	versionKey = []byte("version")
	infoKey    = []byte("info")
)

type logID byte

const (
	recordLog  logID = iota // exchange metadata, messages and marks
	contentLog              // bodies and their XML
	logCount
)

var logBuckets = [logCount][]byte{[]byte("records"), []byte("content")}

// The kinds of frame. A reader skips unknown kinds, and any bytes after the fields that it recognizes.
const (
	infoFrame byte = iota + 1
	exchangeFrame
	messageFrame
	streamedChunkFrame
	markFrame
	contentFrame // an uncompressed chunk
	actionFrame
	minlzFrame    // a chunk compressed with MinLZ; since version 2
	zstdFrame     // a chunk compressed with Zstandard; since version 2
	lastFrameKind = zstdFrame
)

const (
	// chunkSize is the maximum size of the content in one frame, before compression.
	chunkSize = 256 << 10
	// blockSize is the size of a block, unless it is a single larger frame. bbolt rewrites up
	// to four blocks when it appends one, and their old pages remain in the file as free space.
	blockSize = 64 << 10

	// A frame is a CRC-32C of the rest, the payload's length, its kind and the payload.
	frameHeaderSize = 4 + 4 + 1

	// A label is the magic number, an opening or closing flag, the log, the file's tag, the block's
	// offset and length, and a CRC-32C of those.
	labelMagic = "\x89Reprise"
	labelSize  = len(labelMagic) + 1 + 1 + 8 + 8 + 4 + 4
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// makeFrameHeader returns the header that precedes payload.
func makeFrameHeader(kind byte, payload []byte) (header [frameHeaderSize]byte) {
	le.PutUint32(header[4:], uint32(len(payload)))
	header[8] = kind
	// Computed from the table, because crc32.Update would make the header escape to the heap.
	sum := ^uint32(0)
	for _, b := range header[4:] {
		sum = castagnoli[byte(sum)^b] ^ sum>>8
	}
	le.PutUint32(header[:], crc32.Update(^sum, castagnoli, payload))
	return header
}

// parseFrame returns the frame at the start of data, if it is complete and its checksum is valid.
func parseFrame(data []byte) (kind byte, payload []byte, ok bool) {
	if len(data) < frameHeaderSize {
		return 0, nil, false
	}
	end := frameHeaderSize + int64(le.Uint32(data[4:]))
	if end > int64(len(data)) || data[8] == 0 || le.Uint32(data) != crc32.Checksum(data[4:end], castagnoli) {
		return 0, nil, false
	}
	return data[8], data[frameHeaderSize:end], true
}

type label struct {
	closing bool
	log     logID
	tag     uint64 // random, so that a session file inside a recorded body is not mistaken for part of this file
	offset  int64
	length  int
}

func (l label) append(dst []byte) []byte {
	start, edge := len(dst), byte(0)
	if l.closing {
		edge = 1
	}
	dst = append(append(dst, labelMagic...), edge, byte(l.log))
	dst = le.AppendUint64(dst, l.tag)
	dst = le.AppendUint64(dst, uint64(l.offset))
	dst = le.AppendUint32(dst, uint32(l.length))
	return le.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

func parseLabel(data []byte) (label, bool) {
	if len(data) < labelSize || le.Uint32(data[labelSize-4:]) != crc32.Checksum(data[:labelSize-4], castagnoli) {
		return label{}, false
	}
	data = data[len(labelMagic):]
	l := label{data[0] == 1, logID(data[1]), le.Uint64(data[2:]), int64(le.Uint64(data[10:])), int(le.Uint32(data[18:]))}
	return l, l.log < logCount && l.offset >= 0 && l.length >= 0
}

func encodeBlockKey(offset int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(offset)) }

// A block is a sequence of frames, without its labels.
type block struct {
	offset int64
	frames []byte
}

func (b block) end() int64 { return b.offset + int64(len(b.frames)) }

func (b block) contains(offset int64) bool { return b.offset <= offset && offset < b.end() }
