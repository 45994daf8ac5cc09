version: 1
name: flow
recording: flow.reprise
correlate: false  # every correlation is written out below

steps:
  - name: POST /rpc
    exchange: 1
    extract:
      ticket: response/body/ticket  # high entropy, same name, first seen after a write
  - name: POST /rpc
    exchange: 2
    set:
      request/body/ticket: "{{ ticket }}"

# Identifies the recording. Do not edit; 'reprise update' rewrites it.
lock:
  lastExchange: 2
  requests: |
    1 POST /rpc | request/body/action=234
    2 POST /rpc | request/body/action=310
  generated: |
    NlPQ1Ijz k-k-L1ei
