package builtin

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/protobuf"
	"github.com/reprise/reprise/internal/formats/cbor"
	"github.com/reprise/reprise/internal/formats/grpc"
	"github.com/reprise/reprise/internal/formats/msgpack"
	"github.com/reprise/reprise/internal/formats/signalr"
	"github.com/reprise/reprise/internal/formats/socketio"
	"github.com/reprise/reprise/internal/formats/sockjs"
	"github.com/reprise/reprise/internal/formats/stomp"
)

// WithSchema is like [Binder], with a schema for protobuf, gRPC and gRPC-Web.
func WithSchema(messages protobuf.Codec) *codecs.Binder {
	b := Binder()
	if messages != (protobuf.Codec{}) {
		grpc.Bind(b, messages)
		bindProtocols(b)
	}
	return b
}

// bindMessaging binds the data formats first, so that the protocols that contain them take
// precedence.
func bindMessaging(b *codecs.Binder) {
	b.Bind("cbor", cbor.When, cbor.Codec{})
	b.Bind("msgpack", msgpack.When, msgpack.Codec{})
	grpc.Bind(b, protobuf.Codec{})
	bindProtocols(b)
}

func bindProtocols(b *codecs.Binder) {
	b.Bind("signalr-msgpack", signalr.WhenMessagePack, signalr.MessagePack{})
	b.Bind("signalr-json", signalr.WhenJSON, signalr.JSON{})
	b.Bind("stomp", stomp.When, sockjs.STOMP{})
	b.Bind("sockjs", sockjs.When, sockjs.Codec{})
	b.Bind("socketio", socketio.When, socketio.Codec{})
}
