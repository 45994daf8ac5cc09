// "write" prints a message from each library, containing the name "alice".
// "read" decodes the edited messages and prints the name that each library finds.
const path = require('node:path');
const msgpack = require('@msgpack/msgpack');
const { Packr } = require('msgpackr');
const cbor = require('cbor-x');
const engine = require('engine.io-parser');
const engine3 = require(path.join(process.env.NODE_PATH, 'engine.io/build/parser-v3'));
const socket = require('socket.io-parser');
const { JsonHubProtocol, NullLogger } = require('@microsoft/signalr');
const { MessagePackHubProtocol } = require('@microsoft/signalr-protocol-msgpack');
const stomp = require('@stomp/stompjs');

const user = { name: 'alice', age: 70, since: new Date(1e12) };
const users = [{ ...user, name: 'bob' }, user];
const result = (call) => { let out; call((value) => { out = value; }); return out; };

const data = (write, read) => ({ write: () => write(users), read: (body) => read(body)[1].name });
const packets = () => [{ type: 'ping' }, { type: 'message', data: new socket.Encoder().encode({ type: 2, nsp: '/chat', id: 7, data: ['join', user] })[0] }];
const joined = (text) => result((done) => new socket.Decoder().on('decoded', done).add(text)).data[1].name;
const version3 = (encode, body) => ({
  write: () => result((done) => encode(packets(), done)),
  read: (bytes) => joined(result((done) => engine3.decodePayload(body(bytes), done)).data),
});
const hub = (protocol, body) => ({
  write: () => protocol.writeMessage({ type: 1, invocationId: '1', target: 'Join', arguments: [user] }),
  read: (bytes) => protocol.parseMessages(body(bytes), NullLogger.instance)[0].arguments[0].name,
});
const frame = () => stomp.FrameImpl.marshall({ command: 'SEND', headers: { name: 'alice' }, body: JSON.stringify(user), escapeHeaderValues: true });
const unframe = (text) => stomp.FrameImpl.fromRawFrame(result((done) => new stomp.Parser(done, () => {}).parseChunk(text)), true);

const libraries = {
  'msgpack @msgpack/msgpack': data(msgpack.encode, msgpack.decode),
  'msgpack msgpackr records': data((v) => new Packr().pack(v), (b) => new Packr().unpack(b)),
  'cbor cbor-x': data(cbor.encode, cbor.decode),
  'cbor cbor-x records': data((v) => new cbor.Encoder().encode(v), (b) => new cbor.Decoder().decode(b)),
  'socketio version 4': {
    write: () => result((done) => engine.encodePayload(packets(), done)),
    read: (bytes) => joined(engine.decodePayload(String(bytes))[1].data),
  },
  'socketio version 3': version3((list, done) => engine3.encodePayload(list, false, done), String),
  'socketio version 3 binary': version3(engine3.encodePayloadAsBinary, (bytes) => bytes),
  'signalr-json': hub(new JsonHubProtocol(), String),
  'signalr-msgpack': hub(new MessagePackHubProtocol(), (bytes) => new Uint8Array(bytes).buffer),
  'stomp header': { write: frame, read: (bytes) => unframe(String(bytes)).headers.name },
  'sockjs stomp content': {
    write: () => JSON.stringify([frame()]),
    read: (bytes) => JSON.parse(unframe(JSON.parse(bytes)[0]).body).name,
  },
};

const edited = process.argv[2] === 'read' && JSON.parse(require('node:fs').readFileSync(0));
console.log(JSON.stringify(Object.fromEntries(Object.entries(libraries).map(([name, library]) => [
  name, Buffer.from(edited ? library.read(Buffer.from(edited[name], 'base64')) : library.write()).toString('base64'),
]))));
