package builtin_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/session"
)

func TestMessagingFormatsAreSelectedAndNamed(t *testing.T) {
	newHTTPEntity := func(target, contentType, body string) codecs.Entity {
		return codecs.Entity{Kind: session.HTTP, Target: target, Header: session.Header{{Name: "Content-Type", Value: contentType}}, Body: []byte(body)}
	}
	newSocketEntity := func(target string, kind session.MessageType, body string) codecs.Entity {
		return codecs.Entity{Kind: session.WebSocket, Type: kind, Target: target, Status: 101, Body: []byte(body)}
	}
	const polling = "/socket.io/?EIO=4&transport=polling"
	for _, c := range []struct {
		entity      codecs.Entity
		codec, name string
	}{
		{newHTTPEntity("/", "application/x-msgpack", "\x94\x00\x01\xa3add\x90"), "msgpack", "add"},
		{newSocketEntity("/", session.Binary, "\x81\xa5event\xa4tick"), "msgpack", "tick"},
		{newHTTPEntity("/", "application/senml+cbor", "\x01"), "cbor", ""},
		{newSocketEntity("/", session.Binary, "\xa1\x66method\x63get"), "cbor", "get"},
		{newHTTPEntity("/", "application/x-protobuf", "\x08\x01"), "protobuf", ""},
		{newSocketEntity("/", session.Binary, "\x08\x01\x12\x05hello"), "protobuf", ""},
		{newHTTPEntity("/shop.Shop/Place", "application/grpc+proto", "\x00\x00\x00\x00\x00"), "grpc", "shop.Shop/Place"},
		{newHTTPEntity("/api/shop.Shop/Place", "application/grpc-web-text+proto", "AAAAAAA="), "grpc-web", "shop.Shop/Place"},
		{newSocketEntity("/io/?EIO=4&transport=websocket", session.Text, `42/chat,["say"]`), "socketio", "/chat say"},
		{newHTTPEntity(polling, "text/plain", "40"), "socketio", "connect"},
		{newHTTPEntity(polling, "text/plain", "ok"), "text", ""},
		{newSocketEntity("/hub", session.Text, `{"type":1,"target":"Buy"}`+"\x1e"), "signalr-json", "Buy"},
		{newSocketEntity("/hub", session.Binary, "{}\x1e\x02\x91\x06"), "signalr-msgpack", "handshake"},
		{newSocketEntity("/ws", session.Text, "SEND\ndestination:/a\n\n\x00"), "stomp", "SEND /a"},
		{newSocketEntity("/ws/123/abc/websocket", session.Text, `["SEND\ndestination:/a\n\n\u0000"]`), "sockjs", "SEND /a"},
		{newHTTPEntity("/ws/123/abc/xhr?t=1", "application/javascript", "o\n"), "sockjs", ""},
		{newSocketEntity("/ws", session.Text, `["a"]`), "json", ""},
		{newHTTPEntity("/", "", "* "+strings.Repeat("t", 32)), "text", ""},
	} {
		ctx := builtin.Binder().NewContext()
		d, err := ctx.Decode(&c.entity)
		if err != nil {
			t.Errorf("%q: %v", c.entity.Body, err)
		} else if name := ctx.Name(&c.entity, d.Root); d.Codec != c.codec || name != c.name {
			t.Errorf("%q is %s named %q, expected %s named %q", c.entity.Body, d.Codec, name, c.codec, c.name)
		}
	}
}

func TestMessagingLibrariesAcceptEdits(t *testing.T) {
	modules := testenv.RequireNodeModules(t, "messaging")
	runNode := func(mode string, in map[string][]byte) (out map[string][]byte) {
		input, _ := json.Marshal(in)
		c := exec.CommandContext(t.Context(), "node", "testdata/messaging.js", mode)
		c.Env, c.Stdin, c.Stderr = append(os.Environ(), "NODE_PATH="+modules), bytes.NewReader(input), t.Output()
		output, err := c.Output()
		if err != nil || json.Unmarshal(output, &out) != nil || len(out) == 0 {
			t.Fatalf("%s: %v: %s", mode, err, output)
		}
		return out
	}
	name := "Zoë: \"😀\"\n" + strings.Repeat("x", 300)
	bodies := runNode("write", nil)
	for library, body := range bodies {
		s := codectest.Subject{Binder: builtin.Binder(), Codec: strings.Fields(library)[0]}
		if strings.HasSuffix(library, "binary") {
			s.Entity.Target = "/?EIO=3"
		}
		bodies[library] = s.Encode(t, strings.ReplaceAll(s.XML(t, body), "<name>alice</name>", "<added>1</added><name>"+name+"</name>"))
	}
	for library, actual := range runNode("read", bodies) {
		if string(actual) != name {
			t.Errorf("%s reads %q", library, actual)
		}
	}
}
