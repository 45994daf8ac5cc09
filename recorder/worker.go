package recorder

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// A worker is the one goroutine of a recording that runs codecs and stores the results.
type worker struct {
	*Recorder
	decoder *Decoder
}

func (r *Recorder) runWorker() {
	w := worker{r, NewDecoder(r.binder)}
	defer w.decoder.Close()
	w.decoder.maxSize, w.decoder.store, w.decoder.cache = MaxDecoded, r.store, newResponseCache()
	for jobs := r.queue.takeBatch(nil); len(jobs) > 0; jobs = r.queue.takeBatch(jobs) {
		for _, j := range jobs {
			w.decoder.ctx.Recycle()
			if j.message != nil {
				w.storeMessage(j.tap, j.message, j.entity)
			} else {
				w.storeExchange(j.tap)
			}
		}
	}
}

func (w worker) storeMessage(t *tap, m *session.Message, e *codecs.Entity) {
	output := w.decoder.decodeMessage(e, m)
	if output.note != "" {
		t.mu.Lock()
		t.addNote("%s", output.note)
		t.mu.Unlock()
	}
	w.store.MessageWithXML(e.Channel, m, output.xml)
	w.publish(Event{Kind: MessageStored, Message: m, ID: e.Channel})
}

func (w worker) storeExchange(t *tap) {
	// A slow codec must not hold the lock, and the tap may save t.x meanwhile, so a copy
	// is decoded. The exchange has ended, which makes the unlocked read safe.
	x := new(*t.x)
	x.Request.Body.Data = t.request.data
	if x.Response != nil {
		x.Response = new(*x.Response)
		x.Response.Body.Data = t.response.data
	}
	request, response := w.decoder.decodeRequest(x), w.decoder.decodeResponse(x)

	t.mu.Lock()
	t.x, t.stored = x, true
	t.updateBodies()
	for _, note := range [...]string{request.note, response.note} {
		if note != "" {
			t.addNote("%s", note)
		}
	}
	t.mu.Unlock()

	w.store.PutWithXML(x, request.xml, response.xml)
	w.publish(Event{Kind: Finished, Exchange: x, ID: x.ID})
	t.request.release(w.Recorder)
	t.response.release(w.Recorder)
	w.unregister(t)
}
