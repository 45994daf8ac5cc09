package java

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// temporalClass is the serialization proxy of every java.time type: a tag followed by numbers.
const temporalClass = "java.time.Ser"

// A temporal is one java.time type. Its components are, in wire order: y, m, d (year, month, day),
// t (time of day), o (offset), i (instant) and z (zone).
type temporal struct {
	name, components, layout string
}

const (
	durationTag = 1
	regionTag   = 7
	offsetTag   = 8
	periodTag   = 14

	dateLayout   = "2006-01-02"
	timeLayout   = "15:04:05.999999999"
	offsetLayout = "Z07:00"

	quarterHour     = 900
	offsetInSeconds = 127 // replaces the count of quarter hours if an offset in seconds follows
)

var temporals = [...]temporal{
	durationTag: {name: "Duration"},
	2:           {"Instant", "i", time.RFC3339Nano},
	3:           {"LocalDate", "ymd", dateLayout},
	4:           {"LocalTime", "t", timeLayout},
	5:           {"LocalDateTime", "ymdt", dateLayout + "T" + timeLayout},
	6:           {"ZonedDateTime", "ymdtoz", time.RFC3339Nano},
	regionTag:   {name: "ZoneRegion"},
	offsetTag:   {"ZoneOffset", "o", offsetLayout},
	9:           {"OffsetTime", "to", timeLayout + offsetLayout},
	10:          {"OffsetDateTime", "ymdto", time.RFC3339Nano},
	11:          {"Year", "y", "2006"},
	12:          {"YearMonth", "ym", "2006-01"},
	13:          {"MonthDay", "md", "--01-02"},
	periodTag:   {name: "Period"},
}

// A fieldReader reads fixed-size integers, and returns zero past the end. Text formatted from
// truncated data therefore fails the round-trip check.
type fieldReader string

func (f *fieldReader) readInteger(size int) int64 {
	if len(*f) < size {
		*f = ""
		return 0
	}
	v := graph.DecodeSigned(string((*f)[:size]))
	*f = (*f)[size:]
	return v
}

func (t temporal) newView(tag byte) *view {
	format, parse := t.format, t.parse
	example := time.Date(2027, 1, 2, 15, 4, 5, 0, time.UTC).Format(t.layout)
	switch tag {
	case durationTag:
		format, parse, example = formatDuration, parseDuration, "PT1H30M"
	case regionTag:
		format, parse, example = formatRegion, parseRegion, "Europe/Paris"
	case periodTag:
		format, parse, example = formatPeriod, parsePeriod, "P1Y2M3D"
	}
	return &view{
		class: temporalClass, example: example,
		format: func(_ *nodes.Arena, s state) string {
			in := fieldReader(s.block)
			in.readInteger(1)
			return format(in)
		},
		parse: func(text string) (state, bool) {
			data, ok := parse(strings.TrimSpace(text))
			return state{block: string(rune(tag)) + data}, ok
		},
	}
}

func (t temporal) format(in fieldReader) string {
	year, month, day, zone, region := 0, 1, 1, time.UTC, ""
	var clock [4]int
	for _, segment := range t.components {
		switch segment {
		case 'i':
			return time.Unix(in.readInteger(8), in.readInteger(4)).UTC().Format(t.layout)
		case 'y':
			year = int(in.readInteger(4))
		case 'm':
			month = int(in.readInteger(1))
		case 'd':
			day = int(in.readInteger(1))
		case 't':
			clock = readTimeOfDay(&in)
		case 'o':
			seconds := in.readInteger(1) * quarterHour
			if seconds == offsetInSeconds*quarterHour {
				seconds = in.readInteger(4)
			}
			zone = time.FixedZone("", int(seconds))
		case 'z':
			if in.readInteger(1) == regionTag {
				region = "[" + formatRegion(in) + "]"
			}
		}
	}
	return time.Date(year, time.Month(month), day, clock[0], clock[1], clock[2], clock[3], zone).Format(t.layout) + region
}

// readTimeOfDay reads hour, minute, second and nanosecond. A complemented number indicates that
// the remaining ones are zero.
func readTimeOfDay(in *fieldReader) (clock [4]int) {
	for i := range 3 {
		if clock[i] = int(in.readInteger(1)); clock[i] < 0 {
			clock[i] = ^clock[i]
			return clock
		}
	}
	clock[3] = int(in.readInteger(4))
	return clock
}

func encodeTimeOfDay(at time.Time) string {
	clock := []byte{byte(at.Hour()), byte(at.Minute()), byte(at.Second())}
	if at.Nanosecond() != 0 {
		return string(clock) + encodeBigEndian(int64(at.Nanosecond()), 4)
	}
	for len(clock) > 1 && clock[len(clock)-1] == 0 {
		clock = clock[:len(clock)-1]
	}
	clock[len(clock)-1] ^= 0xff
	return string(clock)
}

func encodeOffset(at time.Time) string {
	_, seconds := at.Zone()
	if seconds%quarterHour == 0 {
		return encodeBigEndian(int64(seconds/quarterHour), 1)
	}
	return encodeBigEndian(offsetInSeconds, 1) + encodeBigEndian(int64(seconds), 4)
}

func (t temporal) parse(text string) (data string, ok bool) {
	text, region, zoned := strings.Cut(text, "[")
	at, err := time.Parse(t.layout, text)
	ok = err == nil && (!zoned || strings.HasSuffix(t.components, "z"))
	for _, segment := range t.components {
		switch segment {
		case 'i':
			data += encodeBigEndian(at.Unix(), 8) + encodeBigEndian(int64(at.Nanosecond()), 4)
		case 'y':
			data += encodeBigEndian(int64(at.Year()), 4)
		case 'm':
			data += encodeBigEndian(int64(at.Month()), 1)
		case 'd':
			data += encodeBigEndian(int64(at.Day()), 1)
		case 't':
			data += encodeTimeOfDay(at)
		case 'o':
			data += encodeOffset(at)
		case 'z':
			if !zoned {
				return data + encodeBigEndian(offsetTag, 1) + encodeOffset(at), ok
			}
			id, valid := parseRegion(strings.TrimSuffix(region, "]"))
			return data + encodeBigEndian(regionTag, 1) + id, ok && valid
		}
	}
	return data, ok
}

func formatRegion(in fieldReader) string {
	in.readInteger(2)
	return string(in)
}

func parseRegion(text string) (string, bool) {
	return encodeBigEndian(int64(len(text)), 2) + text, text != "" && len(text) <= 0xffff
}

func formatDuration(in fieldReader) string {
	d, sign := time.Duration(in.readInteger(8))*time.Second+time.Duration(in.readInteger(4)), ""
	if d < 0 {
		d, sign = -d, "-"
	}
	if d < time.Second {
		return sign + "PT" + strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "S"
	}
	return sign + "PT" + strings.ToUpper(d.String())
}

func parseDuration(text string) (string, bool) {
	d, err := time.ParseDuration(strings.ToLower(strings.Replace(text, "PT", "", 1)))
	at := time.Unix(0, int64(d)) // rounds the seconds down, as Java does
	return encodeBigEndian(at.Unix(), 8) + encodeBigEndian(int64(at.Nanosecond()), 4), err == nil
}

const periodFormat = "P%dY%dM%dD"

func formatPeriod(in fieldReader) string {
	return fmt.Sprintf(periodFormat, in.readInteger(4), in.readInteger(4), in.readInteger(4))
}

func parsePeriod(text string) (string, bool) {
	var years, months, days int32
	_, err := fmt.Sscanf(text, periodFormat, &years, &months, &days)
	return encodeBigEndian(int64(years), 4) + encodeBigEndian(int64(months), 4) + encodeBigEndian(int64(days), 4), err == nil
}
