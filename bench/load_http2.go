package main

import (
	"time"

	"github.com/reprise/reprise/session"
)

const overlappingCase = "overlap"

// k6Overlapping requests a token, and sends it in concurrent requests.
const k6Overlapping = `import http from 'k6/http';
export default function () {
  const token = http.get(origin + '/distinct/0', { headers: { Authorization: 'Bearer start' } }).json('id');
  const requests = [];
  for (let i = 1; i < steps; i++) {
    requests.push(['GET', origin + '/distinct/' + i, null, { headers: { Authorization: 'Bearer ' + token } }]);
  }
  if (!token || http.batch(requests).some((r) => r.status !== 200)) throw new Error('a request failed');
  passed.add(1);
}`

// recordOverlapping builds a recording in which all steps but the first run concurrently, with the token
// that the first received.
func recordOverlapping(origin string, step func(i int, sent, received string) *session.Exchange) *session.Session {
	token := newToken(16)
	exchanges := []*session.Exchange{step(0, "start", token)}
	for i := 1; i < chainSteps; i++ {
		exchanges = append(exchanges, step(i, token, newToken(16)))
	}
	recording := buildSession(origin, exchanges...)
	start := recording.Exchanges[0].End().Add(time.Millisecond)
	for _, x := range recording.Exchanges[1:] {
		x.Start, x.Timing = start, session.Timing{Sent: time.Microsecond, FirstByte: 50 * time.Millisecond, End: 50 * time.Millisecond}
	}
	return recording
}
