package redisstore

import (
	"context"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// The log is a Redis list. Item 0 is the timestamp of the last edit that the snapshot includes,
// item 1 is the snapshot, and the other items are edits. Each entry starts with a timestamp from
// the Redis clock, in microseconds, which increases strictly. The timestamps reveal a log that
// Redis has restored from an older backup.
var logKey = []string{"reprise:rules"}

// A Cursor is a position in the shared log, from which every instance reads the same entries in
// the same order. The zero Cursor precedes any log.
type Cursor struct {
	Offset    int    // the number of entries read; 0 if the log does not exist
	prefix    string // the first bytes of the last entry read
	timestamp int64  // of the latest entry that the reader has applied
}

// A LogUpdate is the result of reading the log.
type LogUpdate struct {
	Entries []string // those that the reader has not applied yet
	End     Cursor
	// IsBehind is true if the log lacks entries that the reader has applied, because Redis has
	// lost data. The reader then calls RewriteLog.
	IsBehind bool
}

// prefixLength covers an entry's timestamp.
const prefixLength = 16

// In these scripts, ARGV[1] to ARGV[3] are the fields of a Cursor.
const scriptPrelude = `
local offset = tonumber(ARGV[1])
local isValid = offset > 0 and string.sub(redis.call('LINDEX', KEYS[1], offset) or '', 1, #ARGV[2]) == ARGV[2]
local length = redis.call('LLEN', KEYS[1])
local isAtEnd = isValid and length == offset + 1 or offset == 0 and length == 0
local function addTimestamp(entry)
  local time = redis.call('TIME')
  return string.format('%016.0f', math.max(time[1] * 1000000 + time[2], ARGV[3] + 1)) .. entry
end
`

var (
	readLog = redis.NewScript(scriptPrelude + `
local start = isValid and offset + 1 or 0
return {start, redis.call('LRANGE', KEYS[1], start, -1)}`)
	appendLog = redis.NewScript(scriptPrelude + `
if not isAtEnd or length == 0 then return 0 end
return redis.call('RPUSH', KEYS[1], addTimestamp(ARGV[4]))`)
	rewriteLog = redis.NewScript(scriptPrelude + `
if not isAtEnd then return 0 end
redis.call('DEL', KEYS[1])
return redis.call('RPUSH', KEYS[1], ARGV[3], addTimestamp(ARGV[4]))`)
)

func (r *Store) runLogScript(script *redis.Script, at Cursor, entry string) *redis.Cmd {
	return script.Run(context.Background(), r.client, logKey, at.Offset, at.prefix, at.timestamp, entry)
}

func splitEntry(item any) (timestamp int64, entry string) {
	text, _ := item.(string)
	entry = strings.TrimLeft(text, "0123456789")
	timestamp, _ = strconv.ParseInt(text[:len(text)-len(entry)], 10, 64) // 0 if absent
	return timestamp, entry
}

// ReadLog returns the entries after from. An entry must not start with a digit.
func (r *Store) ReadLog(from Cursor) (LogUpdate, error) {
	reply, err := r.runLogScript(readLog, from, "").Slice()
	if err != nil {
		return LogUpdate{End: from}, wrapRedisError(err)
	}
	update := LogUpdate{End: from}
	items, _ := reply[1].([]any)
	if start, _ := reply[0].(int64); start == 0 { // the log is new, rewritten or restored
		update.End.Offset, update.End.prefix, update.IsBehind = 0, "", from.timestamp > 0
		if len(items) > 0 {
			snapshotEnd, _ := splitEntry(items[0])
			items, update.IsBehind = items[1:], snapshotEnd < from.timestamp
		}
	}
	for _, item := range items {
		timestamp, entry := splitEntry(item)
		// An outdated snapshot would undo newer edits.
		isApplied := update.IsBehind && (update.End.Offset == 0 || timestamp <= from.timestamp)
		if !isApplied {
			update.Entries = append(update.Entries, entry)
		}
		text, _ := item.(string)
		update.End = Cursor{update.End.Offset + 1, text[:min(len(text), prefixLength)], max(update.End.timestamp, timestamp)}
	}
	return update, nil
}

// AppendLog appends an entry if the log exists and ends at end, and reports whether it did.
func (r *Store) AppendLog(end Cursor, entry string) (bool, error) {
	length, err := r.runLogScript(appendLog, end, entry).Int()
	return length > 0, wrapRedisError(err)
}

// RewriteLog replaces the log by a snapshot if it still ends at end, and reports whether it did.
func (r *Store) RewriteLog(end Cursor, snapshot string) (bool, error) {
	length, err := r.runLogScript(rewriteLog, end, snapshot).Int()
	return length > 0, wrapRedisError(err)
}
