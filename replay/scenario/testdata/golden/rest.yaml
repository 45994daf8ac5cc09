version: 1
name: flow
recording: flow.reprise
correlate: false  # every correlation is written out below

steps:
  - name: POST /projects
    exchange: 1
    extract:
      project_id: response/body/id  # same resource, first seen after a write, rare value
  - name: GET /projects
    exchange: 2
    extract:
      next: response/body/next  # high entropy, same URL path
  - name: GET /projects
    exchange: 3
    set:
      request/query/after: "{{ next }}"
  - name: PATCH /projects/{id}
    exchange: 4
    set:
      request/segment[2]: "{{ project_id }}"
  - name: DELETE /projects/{id}
    exchange: 5
    set:
      request/segment[2]: "{{ project_id }}"

# Identifies the recording. Do not edit; 'reprise update' rewrites it.
lock:
  lastExchange: 5
  requests: |
    1 POST /projects
    2 GET /projects
    3 GET /projects
    4 PATCH /projects/{id}
    5 DELETE /projects/{id}
  generated: |
    4l9sS3X0 GmhZ1A1e HzVxJp3A cJZLS3X0 yjPNgsyq
