version: 1
name: flow
recording: flow.reprise
correlate: false  # every correlation is written out below

steps:
  - name: POST /login
    exchange: 1
    set:
      request/body/password: '{{ env("REPRISE_SECRET_PASSWORD") }}'  # redacted from the recording
    extract:
      token: response/body/token  # high entropy, same name, first seen after a write
  - name: GET /me
    exchange: 2
    set:
      request/query/token: "{{ token }}"

# Identifies the recording. Do not edit; 'reprise update' rewrites it.
lock:
  lastExchange: 2
  requests: |
    1 POST /login
    2 GET /me
  generated: |
    ACEBiSR2 IKMuHW65 aVthkr4u
