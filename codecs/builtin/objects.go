package builtin

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/formats/amf"
	"github.com/reprise/reprise/internal/formats/gwt"
	"github.com/reprise/reprise/internal/formats/hessian"
	"github.com/reprise/reprise/internal/formats/java"
)

func bindObjects(b *codecs.Binder) {
	b.Bind("amf0-value", codecs.Never, amf.Value{Version: 0})
	b.Bind("amf3-value", codecs.Never, amf.Value{Version: 3})
	b.Bind("amf", amf.HasMediaType.Or(amf.Detect), amf.Packet{})
	b.Bind("gwt-rpc", gwt.HasMediaType.Or(gwt.Detect), gwt.Codec{})
	b.Bind("hessian", hessian.HasMediaType.Or(hessian.Detect), hessian.Codec{})
	b.Bind("java-serialization", java.HasMediaType.Or(java.Detect), java.Codec{})
}
