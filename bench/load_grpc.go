package main

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	fixture "github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

const k6GRPC = `import grpc from 'k6/net/grpc';
const client = new grpc.Client();
client.load(['.'], 'chain.proto');
export default function () {
  if (__ITER === 0) client.connect(origin.replace('http://', ''), { plaintext: true });
  let token = 'start';
  for (let i = 0; i < steps; i++) {
    const r = client.invoke('Chain/Next', { head: { token } });
    if (r.status !== grpc.StatusOK) throw new Error('step ' + i);
    token = r.message.head.token;
  }
  passed.add(1);
}`

const chainProto = `syntax = "proto3";
service Chain { rpc Next(Orders) returns (Orders); }
message Orders { Head head = 1; repeated Order orders = 2; }
message Head { string token = 1; }
message Order { int64 id = 1; string number = 2; string title = 3; string state = 4; double total = 5; Time placed = 6; }
message Time { int64 seconds = 1; int32 nanos = 2; }`

// protoRowCount is how many orders take about 1 kB.
const protoRowCount = 13

// A protoMessage is an encoded message, to which its methods append a field.
type protoMessage []byte

func (m protoMessage) appendBytes(number protowire.Number, value []byte) protoMessage {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), value)
}

func (m protoMessage) appendVarint(number protowire.Number, value uint64) protoMessage {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), value)
}

func (m protoMessage) appendDouble(number protowire.Number, value float64) protoMessage {
	return protowire.AppendFixed64(protowire.AppendTag(m, number, protowire.Fixed64Type), math.Float64bits(value))
}

// buildOrdersProto returns an Orders of chainProto with rowCount orders, plus or minus a quarter.
// Their ids, texts, amounts and times are random.
func buildOrdersProto(token string, rowCount int) string {
	orders := protoMessage{}.appendBytes(1, protoMessage{}.appendBytes(1, []byte(token)))
	for range rowCount - rowCount/4 + rand.IntN(rowCount/2+1) {
		words := make([]string, 2+rand.IntN(3))
		for i := range words {
			words[i] = productWords[rand.IntN(len(productWords))]
		}
		orders = orders.appendBytes(2, protoMessage{}.
			appendVarint(1, 100_000+rand.Uint64N(900_000)).
			appendBytes(2, []byte("PO-"+newToken(4))).
			appendBytes(3, []byte(strings.Join(words, " "))).
			appendBytes(4, []byte(orderStates[rand.IntN(len(orderStates))])).
			appendDouble(5, float64(100+rand.IntN(250_000))/100).
			appendBytes(6, protoMessage{}.appendVarint(1, 1_790_000_000+rand.Uint64N(30_000_000)).appendVarint(2, 1+rand.Uint64N(999_999_999))))
	}
	return string(orders)
}

func newUnaryCall(_ int, sent, received string) *session.Exchange {
	x := fixture.HTTP("POST /Chain/Next\ncontent-type: application/grpc\nte: trailers", "200\ncontent-type: application/grpc")
	x.Kind, x.Request.Proto, x.Response.Proto = session.GRPC, "HTTP/2.0", "HTTP/2.0"
	x.Response.Trailer = session.Header{{Name: "grpc-status", Value: "0"}}
	x.Messages = []session.Message{
		{Seq: 1, From: session.Client, Type: session.Binary, Body: session.NewBody([]byte(buildGRPCFrame(buildOrdersProto(sent, 0))))},
		{Seq: 2, From: session.Client, Type: session.Close},
		{Seq: 3, From: session.Server, Type: session.Binary, Body: session.NewBody([]byte(buildGRPCFrame(buildOrdersProto(received, protoRowCount))))},
	}
	return x
}

func buildGRPCFrame(message string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))) + message
}
