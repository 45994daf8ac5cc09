package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
)

const (
	// heartbeatTimeout is how long a shard may send no heartbeat before it counts as missing.
	heartbeatTimeout = 15 * time.Second
	pollInterval     = 100 * time.Millisecond
	// resultTTL is how long Redis keeps a result for the slowest shard.
	resultTTL = time.Hour
)

// A shardCoordinator synchronizes one shard with the others. Each process has its own token, under which
// it stores its heartbeat and its result. Only the barrier key is named after the run, and it is deleted
// at the start, so no stale data is read.
type shardCoordinator struct {
	Shard
	redis            *redis.Client
	token            string
	tokens           []string // of all shards, after they have joined
	heartbeatTimeout time.Duration
	stopHeartbeat    context.CancelFunc
	heartbeats       sync.WaitGroup
}

// joinScript registers a shard at the barrier. The last shard to join stores the start time, by the
// clock of Redis, and the list of tokens for every shard. It returns "start" with the milliseconds until
// then and the tokens, "wait" with the missing indexes, "differ" or "taken".
var joinScript = redis.NewScript(`
local barrier, prefix, token, shard_index, shard_count, fingerprint, ttl = KEYS[1], ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5], ARGV[6]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('SET', prefix .. 'alive:' .. token, fingerprint, 'PX', ttl)
if redis.call('EXISTS', prefix .. 'start:' .. token) == 0 then
  local joined, all = {}, redis.call('HGETALL', barrier)
  for i = 1, #all, 2 do
    local other = redis.call('GET', prefix .. 'alive:' .. all[i+1])
    if other and other ~= fingerprint then return {'differ', all[i]} end
    if other then joined[all[i]] = all[i+1] end
  end
  if (joined[shard_index] or token) ~= token then return {'taken'} end
  joined[shard_index] = token
  redis.call('HSET', barrier, shard_index, token)
  redis.call('PEXPIRE', barrier, ttl)
  local tokens, missing = {}, {'wait'}
  for i = 0, shard_count - 1 do
    if joined[tostring(i)] then table.insert(tokens, joined[tostring(i)]) else table.insert(missing, tostring(i)) end
  end
  if #missing > 1 then return missing end
  for _, each in ipairs(tokens) do
    redis.call('RPUSH', prefix .. 'start:' .. each, string.format('%d', now + 500), unpack(tokens))
    redis.call('PEXPIRE', prefix .. 'start:' .. each, 60000)
  end
  redis.call('DEL', barrier)
end
local start = redis.call('LRANGE', prefix .. 'start:' .. token, 0, -1)
start[1] = string.format('%d', start[1] - now)
return {'start', unpack(start)}
`)

func newShardCoordinator(s Shard) (*shardCoordinator, error) {
	if !strings.Contains(s.Redis, "://") {
		s.Redis = "redis://" + s.Redis
	}
	options, err := redis.ParseURL(s.Redis)
	if err != nil {
		// The parser's error would contain the URL with its password.
		return nil, errors.New("invalid Redis address: expected HOST:PORT or redis://[:PASSWORD@]HOST:PORT[/DB]")
	}
	options.ContextTimeoutEnabled, options.DialerRetries = true, 1
	disableLogger.Do(func() { redis.SetLogger(discardLogger{}) })
	return &shardCoordinator{Shard: s, redis: redis.NewClient(options), token: uuid.NewString(), heartbeatTimeout: min(max(s.Wait, 2*time.Second), heartbeatTimeout), stopHeartbeat: func() {}}, nil
}

// The client logs each failed attempt to standard error, although it also returns the error.
var disableLogger sync.Once

type discardLogger struct{}

func (discardLogger) Printf(context.Context, string, ...any) {}

func (m *shardCoordinator) formatKey(kind, token string) string {
	return "reprise:{" + m.Run + "}:" + kind + token
}

// join returns at the common start time, or with the shards that did not join in time. It retries while
// Redis is unavailable, as when all processes start concurrently.
func (m *shardCoordinator) join(ctx context.Context, fingerprint string) (absent []Shard, err error) {
	var missing []string // excludes a shard that joined and timed out just before this one
	for deadline := time.Now().Add(m.Wait); ; {
		reply, err := joinScript.Run(ctx, m.redis, []string{m.formatKey("barrier", "")}, m.formatKey("", ""), m.token, m.Index, m.Of, fingerprint, m.heartbeatTimeout.Milliseconds()).StringSlice()
		late := time.Now().After(deadline)
		if err != nil {
			if _, isServerError := errors.AsType[redis.Error](err); isServerError && !redis.IsLoadingError(err) || late {
				return nil, fmt.Errorf("redis at %s: %w", m.redis.Options().Addr, err)
			}
		} else {
			switch word, rest := reply[0], reply[1:]; {
			case word == "start":
				delay, _ := strconv.Atoi(rest[0]) // the script wrote it
				m.tokens = rest[1:]
				m.startHeartbeat(fingerprint)
				return nil, sleepContext(ctx, time.Duration(delay)*time.Millisecond)
			case word == "differ":
				return nil, fmt.Errorf("shard %s of the run %q has other scenarios or settings; give all shards the same, or another test its own --run-id", rest[0], m.Run)
			case word == "taken" && late:
				return nil, fmt.Errorf("another process is shard %v of the run %q; give each its own number", m.Shard, m.Run)
			case word == "wait":
				if missing = slices.DeleteFunc(missing, func(shardIndex string) bool { return !slices.Contains(rest, shardIndex) }); len(missing) == 0 {
					missing = rest
				}
				if !late {
					break
				}
				for _, shardIndex := range missing {
					index, _ := strconv.Atoi(shardIndex)
					absent = append(absent, Shard{Index: index, Of: m.Of})
				}
				return absent, nil
			}
		}
		if err := sleepContext(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

func sleepContext(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// startHeartbeat refreshes this shard's liveness key until close. The next heartbeat replaces a lost
// one.
func (m *shardCoordinator) startHeartbeat(fingerprint string) {
	var ctx context.Context
	ctx, m.stopHeartbeat = context.WithCancel(context.Background())
	m.heartbeats.Go(func() {
		for sleepContext(ctx, m.heartbeatTimeout/10) == nil {
			m.redis.Set(ctx, m.formatKey("alive:", m.token), fingerprint, m.heartbeatTimeout)
		}
	})
}

// exchangeResults stores this shard's result, and waits for those of the others while they send
// heartbeats. A missing result is nil. If ctx is canceled, it returns the results that exist.
func (m *shardCoordinator) exchangeResults(ctx context.Context, own []byte) ([][]byte, error) {
	results := make([][]byte, m.Of)
	results[m.Index] = own
	calls, isStored, lastSuccess := context.WithoutCancel(ctx), false, time.Now()
	for {
		var err error
		if !isStored {
			err = m.redis.Set(calls, m.formatKey("result:", m.token), own, resultTTL).Err()
			isStored = err == nil
		}
		waiting := false
		for i := 0; i < m.Of && err == nil; i++ {
			var found []any
			if results[i] != nil {
				continue
			}
			if found, err = m.redis.MGet(calls, m.formatKey("result:", m.tokens[i]), m.formatKey("alive:", m.tokens[i])).Result(); err == nil {
				if result, ok := found[0].(string); ok {
					results[i] = []byte(result)
				} else if found[1] != nil {
					waiting = true
				}
			}
		}
		if err == nil {
			lastSuccess = time.Now()
		}
		if err == nil && !waiting || time.Since(lastSuccess) > m.heartbeatTimeout || !slices.ContainsFunc(results, func(r []byte) bool { return r == nil }) && isStored {
			return results, err
		}
		if err := sleepContext(ctx, pollInterval); err != nil {
			return results, err
		}
	}
}

// close releases the shard index immediately, so that the run can be retried.
func (m *shardCoordinator) close() {
	m.stopHeartbeat()
	m.heartbeats.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	m.redis.Del(ctx, m.formatKey("alive:", m.token))
	m.redis.Close()
}
