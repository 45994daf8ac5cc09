// Package candidates finds, for each value that the client sent, the earlier response
// locations that contain an equal value, through nested encodings.
package candidates

import (
	"cmp"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// An Event is one request, response or data message.
type Event struct {
	Exchange *session.Exchange
	Seq      int // of a message, else 0
	Entity   *codecs.Entity
	At       time.Time
	Order    int  // the index in the timeline
	IsStatic bool // the exchange fetches an image, a script or the like
	// Write is the unsafe request or client message to which this event responds: directly, as
	// the target of its redirect, or as a later message of the stream.
	Write *Event
	// Response is the response to a request, or the first server message after a client message.
	Response *Event
	// Previous is the latest earlier successful response for the same URL.
	Previous *Event
	// SendsPassword is set by the caller on a request that authenticates.
	SendsPassword bool

	name       string // the operation, as the namer reports it
	routeWords []string
}

// IsFromClient reports whether the event is a request or a client message.
func (e *Event) IsFromClient() bool { return e.Entity.From == session.Client }

// IsUnsafe reports whether a client event may change the server's state.
func (e *Event) IsUnsafe() bool { return e.Seq > 0 || !session.IsSafe(e.Entity.Method) }

// IsNavigation reports whether a request is for a page.
func (e *Event) IsNavigation() bool {
	return e.Seq == 0 && strings.Contains(e.Exchange.Request.Header.Get("Accept"), "text/html")
}

// RespondsToWrite reports whether a server event is the result of an unsafe client event.
func (e *Event) RespondsToWrite() bool { return e.Write != nil && !e.IsFromClient() }

// Route returns the origin and path of the exchange.
func (e *Event) Route() string { return e.Exchange.Origin + e.Exchange.Request.Path() }

// RouteWords returns the words that name the resource or operation of the exchange, the most
// specific one last.
func (e *Event) RouteWords() []string {
	if e.routeWords == nil {
		// All messages of a stream share its path, unless that names a method.
		if e.routeWords = listResourceWords(e.Exchange.Request.Path()); e.Seq > 0 && e.Exchange.Kind != session.GRPC {
			e.routeWords = e.routeWords[:0]
		}
		// A name has the method and the route, and then the operation.
		if operation := e.name[strings.LastIndexByte(e.name, ' ')+1:]; !strings.Contains(operation, "/") {
			e.routeWords = append(e.routeWords, valueclass.Split(operation)...)
		}
	}
	return e.routeWords
}

// listResourceWords returns the words of the last two consecutive constant segments of a path.
func listResourceWords(path string) []string {
	words, segmentCount := []string{}, 0
	for _, segment := range slices.Backward(strings.Split(path, "/")) {
		if valueclass.Varies(segment) && segmentCount > 0 || segmentCount == 2 {
			break
		}
		if segment != "" && !valueclass.Varies(segment) {
			words = slices.Concat(valueclass.Split(segment), words)
			segmentCount++
		}
	}
	return words
}

// ListEvents returns the events in the order in which the peer could observe them. It decodes the
// entities of stateful codecs, which cannot be decoded later or in parallel.
func ListEvents(exchanges []*session.Exchange, binder *codecs.Binder) (events []*Event) {
	requests, latestSent := map[*session.Exchange]*Event{}, map[*session.Exchange]*Event{}
	redirectedWrites, latestResponses := map[string]*Event{}, map[string]*Event{}
	for _, entry := range session.Timeline(exchanges) {
		x := entry.Exchange
		e := &Event{Exchange: x, At: entry.At, Order: len(events), name: x.Name}
		switch entry.Kind {
		case session.RequestSent:
			e.Entity, e.IsStatic = codecs.RequestOf(x), namer.Classify(x) == namer.Static
			requests[x] = e
			if e.IsUnsafe() {
				latestSent[x] = e
			}
		case session.MessageSent:
			if !entry.Message.IsData() {
				continue
			}
			e.Entity, e.Seq, e.name = codecs.MessageOf(x, entry.Message), entry.Message.Seq, entry.Message.Name
			if e.IsFromClient() {
				latestSent[x] = e
			} else if e.Write = latestSent[x]; e.Write != nil {
				e.Write.Response = cmp.Or(e.Write.Response, e)
			}
		default:
			// A client follows a redirect without reading its body.
			if isDatedByHeaders := x.IsStream() || x.Response.Status/100 == 3; isDatedByHeaders != (entry.Kind == session.ResponseHeaders) || requests[x] == nil {
				continue
			}
			url := NormalizeURL(x.Origin, x.Request.Target)
			e.Entity, e.IsStatic, e.Previous = codecs.ResponseOf(x), requests[x].IsStatic, latestResponses[url]
			requests[x].Response, e.Write = e, cmp.Or(latestSent[x], redirectedWrites[url])
			delete(redirectedWrites, url)
			if e.Entity.Status == http.StatusOK {
				latestResponses[url] = e
			}
			if location := e.Entity.Header.Get("Location"); e.Write != nil && location != "" {
				redirectedWrites[ResolveURL(e.Entity, location)] = e.Write
			}
		}
		events = append(events, e)
	}
	decodeStateful(events, binder)
	return events
}

func decodeStateful(events []*Event, binder *codecs.Binder) {
	if !slices.ContainsFunc(binder.Names(), binder.IsStateful) {
		return
	}
	ctx := binder.NewContext()
	defer ctx.Close()
	for _, e := range events {
		if binder.IsStateful(ctx.SelectCodec(e.Entity)) {
			e.Entity.Decoded, _ = ctx.Decode(e.Entity)
		}
	}
}

const (
	maxBatchLength = 8
	// maxReadAheadSize bounds the decompressed bodies that are read and not yet consumed. Their trees
	// take about ten times as much memory.
	maxReadAheadSize = 3 << 20
	minBatchWeight   = maxReadAheadSize / 64
)

// An eventBatch is the unit of work of [MapInOrder].
type eventBatch struct {
	events []*Event
	weight int64 // its share of maxReadAheadSize
}

// splitIntoBatches groups consecutive small events, and gives each large one its own batch.
func splitIntoBatches(events []*Event) (batches []eventBatch) {
	const typicalCompressionRatio = 6
	start, size := 0, 0
	for i, e := range events {
		if e.Entity.Header.Get("Content-Encoding") == "" {
			size += len(e.Entity.Body)
		} else {
			size += typicalCompressionRatio * len(e.Entity.Body)
		}
		if i+1-start == maxBatchLength || size >= minBatchWeight || i+1 == len(events) {
			batches = append(batches, eventBatch{events[start : i+1], int64(min(max(size, minBatchWeight), maxReadAheadSize))})
			start, size = i+1, 0
		}
	}
	return batches
}

// MapInOrder calls read for the events in parallel, and consume for each result in timeline
// order. Only a few results exist at a time, and fewer if they are large.
func MapInOrder[T any](events []*Event, binder *codecs.Binder, read func(*codecs.Context, *Event) T, consume func(*Event, T)) {
	batches := splitIntoBatches(events)
	workerCount := min(runtime.GOMAXPROCS(0), len(batches))
	const queueSize = maxReadAheadSize / minBatchWeight // no send blocks
	inputs, outputs := make([]chan []*Event, workerCount), make([]chan []T, workerCount)
	for worker := range workerCount {
		inputs[worker], outputs[worker] = make(chan []*Event, queueSize), make(chan []T, queueSize)
		defer close(inputs[worker])
		go func() {
			ctx := binder.NewContext()
			defer ctx.Close()
			for batch := range inputs[worker] {
				results := make([]T, len(batch))
				for j, e := range batch {
					results[j] = read(ctx, e)
				}
				outputs[worker] <- results
			}
		}()
	}
	startedCount, weight := 0, int64(0)
	for i, batch := range batches {
		for ; startedCount < len(batches) && weight+batches[startedCount].weight <= maxReadAheadSize; startedCount++ {
			inputs[startedCount%workerCount] <- batches[startedCount].events
			weight += batches[startedCount].weight
		}
		for j, result := range <-outputs[i%workerCount] {
			consume(batch.events[j], result)
		}
		weight -= batch.weight
	}
}

// GetMessageName returns the name of a message, or "" for a request or response.
func (e *Event) GetMessageName() string {
	if e.Seq == 0 {
		return ""
	}
	return e.name
}

// IsHeld reports whether a response came long after its headers or its request, as that of a
// long poll does. What such a response contains depends on timing.
func (e *Event) IsHeld() bool {
	timing := e.Exchange.Timing
	return e.Seq == 0 && e.Write == nil && (timing.End > 5*time.Second || timing.End-timing.FirstByte > 200*time.Millisecond && len(e.Entity.Body) < 16<<10)
}
