package recode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/storage"
)

// Apply decodes and names a recording again. The recorded bytes do not change. The
// new file is written next to the old one, and replaces it only when complete.
func Apply(ctx context.Context, name string, b *codecs.Binder, report func(Failure)) (Result, error) {
	r, err := storage.Open(name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if r.Live() {
		return nil, fmt.Errorf("%s is being recorded; stop that first", r.Path())
	}
	path, err := filepath.EvalSymlinks(r.Path())
	if err != nil {
		return nil, err
	}
	w, err := storage.Create(filepath.Join(filepath.Dir(path), "."+storage.Name(path)+"-"+rand.Text()[:8]+storage.Ext))
	if err != nil {
		return nil, err
	}
	result, err := rewrite(ctx, r, w, b, report)
	if err == nil {
		err = errors.Join(w.Close(), r.Close()) // Windows replaces no open file
	}
	if err == nil {
		err = os.Rename(w.Path(), path)
	}
	if err != nil {
		w.Discard()
		return nil, fmt.Errorf("%w; %s is unchanged", err, r.Path())
	}
	return result, nil
}

func rewrite(ctx context.Context, r *storage.Reader, w *storage.Writer, b *codecs.Binder, report func(Failure)) (Result, error) {
	info := r.Info()
	if !info.Finished { // the copy will be
		info.Notes = append(slices.Clip(info.Notes), "the recording was interrupted")
	}
	w.UpdateInfo(info)
	for _, m := range r.Marks() {
		w.Mark(m)
	}
	actions, err := r.Actions(storage.Bodies)
	if err != nil {
		return nil, err
	}
	if err := w.PutActions(actions); err != nil {
		return nil, err
	}
	decoder, result := recorder.NewDecoder(b), Result{}
	defer decoder.Close()
	decoder.OnResult = func(r recorder.DecodeResult) {
		result.count(r.Codec, r.Err)
		if r.Err != nil {
			report(Failure{r.ExchangeID, r.Part, r.Err})
		}
	}
	for x, err := range r.All(storage.Bodies) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		decoder.DecodeExchange(x)
		if err := w.PutAll(x); err != nil {
			return nil, err
		}
	}
	return result, nil
}
