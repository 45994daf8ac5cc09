# A host on a raw socket: eight digits of length, then XML in GBK. It accepts a
# transfer immediately and reports the result later, on the same connection.
version: 1
sockets:
  host: {listen: "127.0.0.1:9100", framing: "digits:8", charset: GBK}
rules:
  - name: transfer
    request:
      socket: host
      xml: <transfer><id>{{ id }}</id></transfer>
    response:
      xml: <accepted><id>{{ id }}</id></accepted>
    callback:
      after: 50ms..200ms
      xml: <result><id>{{ id }}</id><text>转账成功</text></result>
