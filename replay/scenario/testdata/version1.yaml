# Every key of version 1. Files like this one must always be read.
version: 1
name: checkout
recording: shop.reprise
correlate: true
include: ["https://cdn.other.test"]
targets: {"https://shop.test:443/": "http://127.0.0.1:8000"}
correlationHeader: perfcake.correlation.id
think: 1s..3s
headers:
  X-Load-Test: "user {{ user }}"
vars:
  amount: 010.50  # stays as it is typed
data:
  account: {csv: accounts.csv, encoding: utf-8, per: unique}
  system:
    env: {path: PATH}
receivers:
  webhook: {http: "127.0.0.1:0", correlator: header}
  named: {http: "127.0.0.1:0", correlator: {header: X-Ref}}
  feed:
    websocket: ws://127.0.0.1:9001/feed
    correlator: {request: request/body/id, reply: message/body/id}
  queue: {tcp: "127.0.0.1:9002", framing: "length:4", correlator: prefix}
  push: {listen: "127.0.0.1:0", correlator: {prefix: "|"}}
rules:
  ok: &ok
    expect: at("response/status") < 400
    otherwise: terminate
  quiet:
    <<: *ok
    report: false
ignore: [response/body/banner]
load:
  users: 10
  rate: 2.5
  duration: 5m
  ramp: 30s
  iterations: 100
  stages:
    - {duration: 1m, users: 50}
    - {duration: 10s, rate: 0}
  static: browser
  thresholds: [p95 < 300ms]
  scenarios:
    - {weight: 3}
    - {file: browse.yaml, weight: 1}

steps:
  - group: sign in
    timeout: 5s
    rules: [ok]
    steps:
      - exchange: 1
      - static: [2, 3]
      - exchange: 6
        set:
          request/body/user: "{{ account.email }}"
        remove: [request/header/referer]
        verdict: false

  # The order is made again for each user.
  - name: pay
    exchange: 7
    if: amount > 0
    repeat: 2
    think: 0
    let:
      key: "{{ uuid() }}"
    extract:
      state:
        from: [response/body/state, response/header/x-state]
        optional: true
    ignore: [response/body/eta]
    rules:
      - {use: quiet, otherwise: next}
      - name: keep
        if: isSet(state)
        store: {last: 'at("response/body/id")'}
    await:
      receiver: webhook
      within: 5s
      extract: {paid: request/body/paid}
      rules: [{expect: paid == amount}]
  - exchange: 8
  - {exchange: 8, send: 1}
  - {exchange: 8, receive: 3, skip: true}
  - name: status
    while: state != "done"
    request:
      method: put
      url: /status/{{ key }}
      headers: {X-Key: "{{ key }}", Accept: text/plain}
      body: |
        {

          "note": "{{ account["First Name"] }}"
        }
  - name: line
    request: {url: "tcp://127.0.0.1:9003", framing: 'delimiter:\n'}
  - {stream: line, message: hello}
  - {stream: line, until: at("message/text") contains "bye"}
changes:
  - {name: pay, timeout: 1m}
