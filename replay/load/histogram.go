package load

import (
	"encoding/json"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/reprise/reprise/replay/report"
)

// maxMicros limits the recorded latencies to one hour. A longer one counts as one hour in percentiles,
// and as itself in the mean and the maximum.
const maxMicros = int64(time.Hour / time.Microsecond)

// Significant digits. A histogram takes 190 kB with 3, and 27 kB with 2.
const (
	finePrecision   = 3
	coarsePrecision = 2
)

// A histogram is an HDR histogram with exact extremes and sum. The zero histogram is empty, has
// finePrecision, and allocates nothing until it is used.
type histogram struct {
	digits        int
	counts        *hdr.Histogram
	sum, min, max int64
}

func (h *histogram) count() int64 {
	if h.counts == nil {
		return 0
	}
	return h.counts.TotalCount()
}

// extendRange allocates the counts and updates the extremes.
func (h *histogram) extendRange(minimum, maximum int64) {
	if h.counts == nil {
		if h.digits == 0 {
			h.digits = finePrecision
		}
		h.counts = hdr.New(1, maxMicros, h.digits)
	}
	if h.counts.TotalCount() == 0 {
		h.min = minimum
	}
	h.min, h.max = min(h.min, minimum), max(h.max, maximum)
}

func (h *histogram) record(micros int64) {
	h.extendRange(micros, micros)
	h.sum += micros
	_ = h.counts.RecordValue(min(micros, maxMicros)) // it is in range
}

func (h *histogram) merge(other *histogram) {
	if other.count() == 0 {
		return
	}
	if h.counts == nil {
		h.digits = other.digits
	}
	h.extendRange(other.min, other.max)
	h.sum += other.sum
	h.counts.Merge(other.counts)
}

func (h *histogram) reset() {
	h.sum, h.min, h.max = 0, 0, 0
	if h.counts != nil {
		h.counts.Reset()
	}
}

// toMillis converts the upper bound of a bucket, which may exceed every recorded value.
func (h *histogram) toMillis(micros int64) float64 {
	return float64(max(h.min, min(micros, h.max))) / 1000
}

func (h *histogram) getPercentile(p float64) float64 {
	return h.toMillis(h.counts.ValueAtPercentile(p))
}

func (h *histogram) summarize() report.Latency {
	n := h.count()
	if n == 0 {
		return report.Latency{}
	}
	p := h.counts.ValueAtPercentilesSlice([]float64{50, 90, 95, 99, 99.9})
	return report.Latency{
		Count: n, Min: h.toMillis(h.min), Mean: h.toMillis((h.sum + n/2) / n), Max: h.toMillis(h.max),
		P50: h.toMillis(p[0]), P90: h.toMillis(p[1]), P95: h.toMillis(p[2]), P99: h.toMillis(p[3]), P999: h.toMillis(p[4]),
	}
}

// A packedHistogram is a histogram in HdrHistogram's compressed form, which takes a few hundred bytes.
type packedHistogram struct {
	Counts        string
	Sum, Min, Max int64
}

func (h *histogram) pack() packedHistogram {
	if h.count() == 0 {
		return packedHistogram{}
	}
	counts, _ := h.counts.Encode(hdr.V2CompressedEncodingCookieBase) // it writes to memory
	return packedHistogram{string(counts), h.sum, h.min, h.max}
}

func (p packedHistogram) unpack() (h histogram, err error) {
	if p.Counts == "" {
		return h, nil
	}
	if h.counts, err = hdr.Decode([]byte(p.Counts)); err == nil {
		h.digits, h.sum, h.min, h.max = int(h.counts.SignificantFigures()), p.Sum, p.Min, p.Max
	}
	return h, err
}

func (h *histogram) MarshalJSON() ([]byte, error) { return json.Marshal(h.pack()) }

func (h *histogram) UnmarshalJSON(text []byte) error {
	var p packedHistogram
	err := json.Unmarshal(text, &p)
	if err == nil {
		*h, err = p.unpack()
	}
	return err
}
