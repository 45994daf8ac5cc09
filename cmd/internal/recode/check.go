package recode

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// Check converts every body and message to XML and back, and reports those that differ. If only is
// not empty, other codecs are skipped.
func Check(ctx context.Context, name string, b *codecs.Binder, only string, report func(Failure)) (Result, error) {
	r, err := storage.Open(name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	recording, result := b.NewContext(), Result{}
	defer recording.Close()
	for x, err := range r.All(storage.Bodies) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		endpoints := map[session.Side]*codecs.Context{session.Client: b.NewContext(), session.Server: b.NewContext()}
		for p := range iterateParts(x) {
			codec, err := roundTrip(recording, endpoints, p.entity)
			if only == "" || codec == only {
				if result.count(codec, err); err != nil {
					report(Failure{x.ID, p.String(), err})
				}
			}
		}
		for _, endpoint := range endpoints {
			endpoint.Close()
		}
	}
	return result, nil
}

// roundTrip decodes as the recorder does. It encodes as the sender would in a replay or a mock,
// whose context has encoded all that it sent and decoded all that it received.
func roundTrip(recording *codecs.Context, endpoints map[session.Side]*codecs.Context, e *codecs.Entity) (codec string, err error) {
	if e, err = e.Inflated(); err != nil {
		return "", err
	}
	d, err := recording.Decode(e)
	if errors.Is(err, codecs.ErrNoCodec) {
		return "", nil
	} else if err != nil {
		return recording.SelectCodec(e), err
	}
	for side, receiver := range endpoints {
		if side != e.From && recording.Binder().IsStateful(d.Codec) {
			if _, err := receiver.DecodeAs(d.Codec, e); err != nil {
				return d.Codec, fmt.Errorf("decoding in the receiver's context: %w", err)
			}
		}
	}
	root, err := codecs.ParseXML(codecs.AppendXML(nil, d.Root))
	if err != nil {
		return d.Codec, fmt.Errorf("%s: its XML: %w", d.Codec, err)
	}
	encoded, err := endpoints[e.From].Encode(e, root)
	if err != nil || bytes.Equal(encoded, e.Body) {
		return d.Codec, err
	}
	commonLength := 0
	for commonLength < min(len(encoded), len(e.Body)) && encoded[commonLength] == e.Body[commonLength] {
		commonLength++
	}
	return d.Codec, fmt.Errorf("%s: %d bytes encode to %d, which differ from byte %d on", d.Codec, len(e.Body), len(encoded), commonLength)
}
