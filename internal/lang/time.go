package lang

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Windows and the container image have no zone files
)

func newClockFunction(read func(time.Time) int64) function {
	return function{
		call: func(*Env, []Value) (Value, error) { return narrowToInt(NumberOf(read(time.Now()))), nil },
		direct: func([]string) appender {
			return func(dst []byte, _ *Env) ([]byte, error) { return strconv.AppendInt(dst, read(time.Now()), 10), nil }
		},
	}
}

var layoutToken = regexp.MustCompile(`'[^']*'|YYYY|yyyy|YY|yy|MMMM|MMM|MM|M|DD|dd|D|d|EEEE|EEE|HH|hh|mm|ss|SSS|A|XXX|ZZ`)

var goLayouts = map[string]string{
	"YYYY": "2006", "yyyy": "2006", "YY": "06", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1",
	"DD": "02", "dd": "02", "D": "2", "d": "2", "EEEE": "Monday", "EEE": "Mon",
	"HH": "15", "hh": "03", "mm": "04", "ss": "05", "A": "PM", "XXX": "Z07:00", "ZZ": "-0700",
}

func formatTime(t time.Time, layout string) string {
	switch layout {
	case "iso":
		return t.UTC().Format("2006-01-02T15:04:05.000Z")
	case "http":
		return t.UTC().Format(http.TimeFormat)
	case "unix":
		return strconv.FormatInt(t.Unix(), 10)
	case "unixMilli":
		return strconv.FormatInt(t.UnixMilli(), 10)
	}
	return layoutToken.ReplaceAllStringFunc(layout, func(token string) string {
		switch {
		case token[0] == '\'':
			return unquoteText(token)
		case token == "SSS":
			return t.Format(".000")[1:]
		}
		return t.Format(goLayouts[token])
	})
}

var (
	calendarOffset = regexp.MustCompile(`^([+-]?\d{1,6}) ?(d|w|mo|y)$`)
	zones          = newCache(time.LoadLocation)
)

func addOffset(t time.Time, offset string) (time.Time, error) {
	if m := calendarOffset.FindStringSubmatch(offset); m != nil {
		n, _ := strconv.Atoi(m[1]) // six digits at most
		unit := map[string][3]int{"y": {1, 0, 0}, "mo": {0, 1, 0}, "w": {0, 0, 7}, "d": {0, 0, 1}}[m[2]]
		return t.AddDate(n*unit[0], n*unit[1], n*unit[2]), nil
	}
	d, err := time.ParseDuration(offset)
	if err != nil {
		return t, fmt.Errorf(`invalid time offset %q: expected a duration such as "-90m", "+3d", "2w", "1mo" or "1y"`, offset)
	}
	return t.Add(d), nil
}

// formatNow returns a function of a layout, an offset and a time zone, all optional.
func formatNow(defaultLayout string) Func {
	return func(_ *Env, args []Value) (_ Value, err error) {
		t, layout := time.Now(), defaultLayout
		if len(args) > 0 && Text(args[0]) != "" {
			layout = Text(args[0])
		}
		if len(args) > 2 {
			zone, err := zones.get(Text(args[2]))
			if err != nil {
				return nil, err
			}
			t = t.In(zone)
		}
		if len(args) > 1 && Text(args[1]) != "" {
			t, err = addOffset(t, Text(args[1]))
		}
		return formatTime(t, layout), err
	}
}

var (
	epochTime = regexp.MustCompile(`^(\d{10}|\d{13}|\d{16}|\d{19})(\.\d+)?$`)
	isoTime   = regexp.MustCompile(`^\d{4}([-/.]?)\d\d[-/.]?\d\d(?:([T _]?)\d\d(:?)\d\d(:?\d\d)?([.,]\d{1,9})?( ?)(Z|[+-]\d\d:?\d\d)?)?$`)
)

// detectLayout returns the Go layout of a formatted time, and whether it includes a time of day.
func detectLayout(text string) (layout string, hasClock bool) {
	m := isoTime.FindStringSubmatch(text)
	if m == nil {
		if strings.HasSuffix(text, " GMT") {
			return http.TimeFormat, true
		}
		return time.RFC1123Z, true
	}
	if layout = "2006" + m[1] + "01" + m[1] + "02"; len(text) == len(layout) {
		return layout, false
	}
	layout += m[2] + "15" + m[3] + "04"
	if m[4] != "" {
		layout += m[3] + "05"
	}
	if m[5] != "" {
		layout += m[5][:1] + strings.Repeat("0", len(m[5])-1)
	}
	return layout + m[6] + map[int]string{1: "Z07:00", 5: "-0700", 6: "-07:00"}[len(m[7])], true
}

// shiftTime adds Env.Shift to a recorded time, and keeps its format.
func shiftTime(env *Env, args []Value) (Value, error) {
	text := Text(args[0])
	if m := epochTime.FindStringSubmatch(text); m != nil {
		n, _ := parseNumber(text) // digits only
		shift := Number{NumberOf(env.Shift.Nanoseconds()).units, 19 - len(m[1])}
		return n.Add(shift).rescale(n.scale).String(), nil
	}
	layout, hasClock := detectLayout(text)
	t, err := time.Parse(layout, text)
	if err != nil {
		return nil, fmt.Errorf("invalid time %q: expected a Unix timestamp, an ISO 8601 date or time, or an HTTP date", text)
	}
	if hasClock {
		return t.In(parseFixedZone(t)).Add(env.Shift).Format(layout), nil
	}
	// A date is shifted by calendar days, so that the day of the recording becomes today.
	now := time.Now()
	return t.Add(truncateToDay(now).Sub(truncateToDay(now.Add(-env.Shift)))).Format(layout), nil
}

// parseFixedZone keeps an offset from changing with daylight saving time.
func parseFixedZone(t time.Time) *time.Location { return time.FixedZone(t.Zone()) }

func truncateToDay(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}
