version: 1
name: shop
recording: shop.reprise
correlate: false  # every correlation is written out below

# Recorded, but not replayed:
#   https://cdn.other.test: 1 (another site)
#   https://www.google-analytics.com: 1 (analytics)
steps:
  - name: GET /login
    exchange: 1
    extract:
      csrf: response/body//form[contains(@action,'/login')]//input[@name='csrf']/@value  # the form served it
  - static: [2, 3]
  - name: POST /login
    exchange: 6
    set:
      request/body/csrf: "{{ csrf }}"
  - group: order
    steps:
      - name: POST /orders
        exchange: 7
        extract:
          watch: response/body/id  # high entropy, first seen after a write
      - {name: GET /live, exchange: 8}
      - name: text
        exchange: 8
        send: 1
        set:
          message/body/watch: "{{ watch }}"
      - {name: GET /bye, exchange: 9}
      - {name: text, exchange: 8, receive: 3}

# Identifies the recording. Do not edit; 'reprise update' rewrites it.
lock:
  lastExchange: 9
  requests: |
    1 GET /login
    2 GET /a.css
    3 GET /a.png
    6 POST /login
    7 POST /orders
    8 GET /live
    8.1 send text
    9 GET /bye
    8.3 receive text
  generated: |
    KmmPgbqJ QrdrJp3A x_g6TNLn zZUbOAV7
