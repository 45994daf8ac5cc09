// Package redisstore keeps the state and the rule log of a mock in Redis, so that several instances share them.
package redisstore

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/reprise/reprise/mock/state"
)

const (
	// A script may use keys of only one hash slot, so in a cluster all state keys share a hash tag.
	clusterKeyPrefix = "{reprise}:state:"
	keyPrefix        = "reprise:state:"
	timeout          = 2 * time.Second
	maxBatch         = 512
	maxCachedValues  = 100_000
)

// A Store is a [state.Store] that instances share.
//
// Changes are computed locally and committed by compare-and-set. One goroutine collects all
// pending updates, applies them to the cached values, and commits them in one round trip; a key
// that another instance changed in between is recomputed. A contended key therefore costs no more
// round trips than an idle one.
type Store struct {
	client  redis.UniversalClient
	prefix  string // of the state keys
	pending chan *update
	closing chan struct{}
	done    sync.WaitGroup
	cache   map[string]string // the last value read, by key; owned by commitBatch
}

type update struct {
	key    string
	change state.Change
	result chan error
}

var updates = sync.Pool{New: func() any { return &update{result: make(chan error, 1)} }}

// Dial connects to the server or cluster at a redis:// or rediss:// URL.
// Later calls fail while the server is down,
// and succeed again when it recovers.
func Dial(url string) (*Store, error) {
	if !strings.Contains(url, "://") {
		url = "redis://" + url
	}
	options, err := redis.ParseURL(url)
	if err != nil {
		// The underlying error would include the URL and its password.
		return nil, errors.New("invalid Redis URL: expected redis://[user:password@]host:port[/database]")
	}
	// A commit whose reply was lost may have succeeded, so it is never retried.
	options.MaxRetries, options.DialerRetries = -1, 1
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout = timeout, timeout, timeout
	logging.Disable()
	r := &Store{client: redis.NewClient(options), prefix: keyPrefix, pending: make(chan *update, maxBatch), closing: make(chan struct{})}
	if err := r.client.Ping(context.Background()).Err(); err != nil {
		r.client.Close()
		return nil, wrapRedisError(err)
	}
	// A server that denies INFO is treated as a single node.
	if info, _ := r.client.Info(context.Background(), "cluster").Result(); strings.Contains(info, "cluster_enabled:1") {
		r.client.Close()
		r.prefix, r.client = clusterKeyPrefix, redis.NewClusterClient(&redis.ClusterOptions{
			Addrs: []string{options.Addr}, Username: options.Username, Password: options.Password, TLSConfig: options.TLSConfig,
			MaxRetries: -1, DialerRetries: 1, DialTimeout: timeout, ReadTimeout: timeout, WriteTimeout: timeout,
		})
	}
	r.done.Go(r.runCommitLoop)
	return r, nil
}

func wrapRedisError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("redis: %w", err)
}

// Close closes the connection. No call may be in progress.
func (r *Store) Close() error {
	close(r.closing)
	r.done.Wait()
	return r.client.Close()
}

// Update implements Store.
func (r *Store) Update(key string, change state.Change) error {
	select {
	case <-r.closing:
		return wrapRedisError(redis.ErrClosed)
	default:
	}
	u := updates.Get().(*update)
	u.key, u.change = r.prefix+key, change
	r.pending <- u
	err := <-u.result
	u.change = nil
	updates.Put(u)
	return err
}

func (r *Store) runCommitLoop() {
	var batch []*update
	for {
		if len(batch) == 0 {
			select {
			case u := <-r.pending:
				batch = append(batch, u)
			case <-r.closing:
				return
			}
		}
		runtime.Gosched() // allows requests that are already parsed to join this batch
		for len(batch) < maxBatch && len(r.pending) > 0 {
			batch = append(batch, <-r.pending)
		}
		batch = r.commitBatch(batch)
	}
}

// The arguments for each key are the expected value, the new value and the TTL in milliseconds (0
// for no change, -1 for no expiry). The result is 1 if the key had the expected value, and
// otherwise its current value.
var compareAndSet = redis.NewScript(`
local results = {}
for i, key in ipairs(KEYS) do
  local value, keep = redis.call('GET', key) or '', ARGV[3*i]
  results[i] = 1
  if value ~= ARGV[3*i-2] then results[i] = value
  elseif keep == '-1' then redis.call('SET', key, ARGV[3*i-1])
  elseif keep ~= '0' then redis.call('SET', key, ARGV[3*i-1], 'PX', keep) end
end
return results`)

// commitBatch makes one round trip and returns the updates that must be recomputed.
func (r *Store) commitBatch(batch []*update) (retries []*update) {
	if r.cache == nil || len(r.cache) > maxCachedValues {
		r.cache = map[string]string{}
	}
	type pending struct {
		state.Record
		ttl time.Duration
	}
	indexByKey := make(map[string]int, len(batch))
	keys, records := make([]string, 0, len(batch)), make([]pending, 0, len(batch))
	for _, u := range batch {
		i, ok := indexByKey[u.key]
		if !ok {
			i, indexByKey[u.key] = len(keys), len(keys)
			keys, records = append(keys, u.key), append(records, pending{Record: decodeRecord(r.cache[u.key])})
		}
		if next, ttl := u.change(records[i].Record); ttl > 0 {
			records[i] = pending{next, ttl}
		}
	}
	args, values := make([]any, 0, 3*len(keys)), make([]string, len(keys))
	for i, key := range keys {
		values[i] = r.cache[key]
		var millis int64
		if ttl := records[i].ttl; ttl > 0 {
			if values[i], millis = encodeRecord(records[i].Record), max(1, ttl.Milliseconds()); ttl == state.Forever {
				millis = -1
			}
		}
		args = append(args, r.cache[key], values[i], millis)
	}
	results, err := compareAndSet.Run(context.Background(), r.client, keys, args...).Slice()
	for _, u := range batch {
		if err != nil {
			u.result <- wrapRedisError(err)
			continue
		}
		i := indexByKey[u.key]
		if actual, differed := results[i].(string); differed {
			r.cache[u.key], retries = actual, append(retries, u)
		} else {
			r.cache[u.key] = values[i]
			u.result <- nil
		}
	}
	return retries
}

// encodeRecord writes varints and length-prefixed strings, because values can contain any bytes.
func encodeRecord(r state.Record) string {
	out := binary.AppendVarint(make([]byte, 0, 64), r.Calls)
	if out = append(out, 0); !r.First.IsZero() {
		out = binary.AppendVarint(out[:len(out)-1], r.First.UnixMicro())
	}
	for name, value := range r.Values {
		out = append(binary.AppendVarint(out, int64(len(name))), name...)
		out = append(binary.AppendVarint(out, int64(len(value))), value...)
	}
	return string(out)
}

// decodeRecord never panics; a malformed value yields an arbitrary record.
func decodeRecord(s string) (r state.Record) {
	readNumber := func() int64 {
		n, size := binary.Varint([]byte(s[:min(len(s), binary.MaxVarintLen64)]))
		if size <= 0 {
			size = len(s)
		}
		s = s[size:]
		return n
	}
	readText := func() (t string) {
		n := readNumber()
		n = max(0, min(n, int64(len(s))))
		t, s = s[:n], s[n:]
		return t
	}
	r.Calls = readNumber()
	if first := readNumber(); first != 0 {
		r.First = time.UnixMicro(first)
	}
	if s != "" {
		r.Values = map[string]string{}
	}
	for s != "" {
		name := readText()
		r.Values[name] = readText()
	}
	return r
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// scanKeys visits the keys with the prefix, one page at a time, until visit returns false.
func (r *Store) scanKeys(prefix string, visit func(keys []string) (bool, error)) error {
	var node redis.Cmdable = r.client
	if cluster, ok := r.client.(*redis.ClusterClient); ok {
		master, err := cluster.MasterForKey(context.Background(), r.prefix)
		if err != nil {
			return wrapRedisError(err)
		}
		node = master
	}
	for cursor, more := uint64(0), true; more; {
		keys, next, err := node.Scan(context.Background(), cursor, r.prefix+globEscaper.Replace(prefix)+"*", 1000).Result()
		if err == nil && len(keys) > 0 {
			more, err = visit(keys)
		}
		if cursor = next; err != nil || cursor == 0 {
			return wrapRedisError(err)
		}
	}
	return nil
}

// List implements Store.
func (r *Store) List(prefix string, limit int) (map[string]state.Record, error) {
	found := map[string]state.Record{}
	return found, r.scanKeys(prefix, func(keys []string) (bool, error) {
		values, err := r.client.MGet(context.Background(), keys...).Result()
		for i, value := range values {
			if text, ok := value.(string); ok && len(found) < limit {
				found[strings.TrimPrefix(keys[i], r.prefix)] = decodeRecord(text)
			}
		}
		return len(found) < limit, err
	})
}

// Reset implements Store.
func (r *Store) Reset(prefix string) error {
	return r.scanKeys(prefix, func(keys []string) (bool, error) {
		return true, r.client.Del(context.Background(), keys...).Err()
	})
}
