"""A Reprise plug-in for a WebSocket protocol with state.

Each side of a channel sends its JSON messages through one zlib stream, so a message
can be read only after all those before it.

    reprise record chat --plugin 'python3 examples/deflate/deflate.py'

It also shows how a plug-in responds for a mock: POST /tickets gets the next number.
"""

import base64
import collections
import json
import sys
import zlib

# By context, then by channel and sender.
inflaters = collections.defaultdict(lambda: collections.defaultdict(zlib.decompressobj))
deflaters = collections.defaultdict(lambda: collections.defaultdict(zlib.compressobj))


def get_stream(streams, call):
    return streams[call["context"]][call["entity"]["channel"], call["entity"]["from"]]


def hello(_):
    return {
        "protocol": 1,
        "name": "deflate",
        "when": [{"kind": "websocket", "handshake": {"Sec-WebSocket-Protocol": "json.deflate"}}],
        "stateful": True,
        "answers": True,
    }


def decode(call):
    value = json.loads(get_stream(inflaters, call).decompress(base64.b64decode(call["body"])))
    return {"value": value, "name": value.get("op", "")}


def encode(call):
    deflater = get_stream(deflaters, call)
    text = json.dumps(call["value"], separators=(",", ":"), ensure_ascii=False)
    body = deflater.compress(text.encode()) + deflater.flush(zlib.Z_SYNC_FLUSH)
    return {"body": base64.b64encode(body).decode()}


def close(call):
    inflaters.pop(call["context"], None)
    deflaters.pop(call["context"], None)
    return {}


def answer(call):
    if (call["entity"]["method"], call["entity"]["target"]) != ("POST", "/tickets"):
        return {"pass": True}
    state = request_state({"op": "get", "key": "tickets"})
    while True:
        number = str(int(state["values"].get("last", "0")) + 1)
        # With "if", the change is rejected if another request changed the state first.
        state = request_state({"op": "set", "key": "tickets", "if": state["values"], "values": {"last": number}})
        if state["ok"]:
            body = base64.b64encode(number.encode()).decode()
            return {"status": 201, "header": [["Content-Type", "text/plain"]], "body": body}


def request_state(request):
    print(json.dumps(request), flush=True)
    state = json.loads(sys.stdin.buffer.readline())
    if "error" in state:
        raise OSError(state["error"])
    return state


def main():
    handlers = {f.__name__: f for f in (hello, decode, encode, close, answer)}
    while line := sys.stdin.buffer.readline():
        call = json.loads(line)
        try:
            reply = handlers[call["op"]](call)
        except Exception as error:  # An invalid message must not discard the state of other channels.
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
