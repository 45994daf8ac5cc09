# A payment is "processing" until the third query for that order, and then succeeds.
version: 1
rules:
  - name: query a payment
    request: {method: GET, path: "/payments/{order}"}
    state: {key: "order {{ order }}", expire: 1h}
    response:
      json:
        order: "{{ order }}"
        status: "{{ state.calls < 3 ? 'processing' : 'succeeded' }}"
