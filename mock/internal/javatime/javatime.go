// Package javatime implements the date patterns, offsets and truncations of WireMock stubs.
package javatime

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// layouts maps the fields of a java.text.SimpleDateFormat pattern to Go layouts.
var layouts = map[string]string{
	"y": "2006", "yy": "06", "yyy": "2006", "yyyy": "2006", "YY": "06", "YYYY": "2006", "uuuu": "2006",
	"M": "1", "MM": "01", "MMM": "Jan", "MMMM": "January", "d": "2", "dd": "02", "DDD": "002",
	"E": "Mon", "EE": "Mon", "EEE": "Mon", "EEEE": "Monday", "a": "PM", "aa": "PM",
	"H": "15", "HH": "15", "h": "3", "hh": "03", "m": "4", "mm": "04", "s": "5", "ss": "05",
	"z": "MST", "zz": "MST", "zzz": "MST", "Z": "-0700", "ZZ": "-0700", "ZZZ": "-0700", "X": "Z07", "XX": "Z0700", "XXX": "Z07:00",
}

// splitPattern calls visit with each field (a run of one letter) and each literal of a pattern.
func splitPattern(pattern string, visit func(text string, isField bool)) {
	for isQuoted := false; pattern != ""; {
		length := 1
		switch letter := pattern[0] | 0x20; {
		case strings.HasPrefix(pattern, "''"):
			visit("'", false)
			length = 2
		case pattern[0] == '\'':
			isQuoted = !isQuoted
		case isQuoted || letter < 'a' || letter > 'z':
			visit(pattern[:1], false)
		default:
			length = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			visit(pattern[:length], true)
		}
		pattern = pattern[length:]
	}
}

// Format formats t by a SimpleDateFormat pattern, or as "epoch" (milliseconds) or "unix"
// (seconds). The empty pattern is RFC 3339.
func Format(t time.Time, pattern string) (_ string, err error) {
	switch pattern {
	case "":
		return t.Format(time.RFC3339), nil
	case "epoch":
		return strconv.FormatInt(t.UnixMilli(), 10), nil
	case "unix":
		return strconv.FormatInt(t.Unix(), 10), nil
	}
	_, week := t.ISOWeek()
	numbers := map[byte]int{
		'H': t.Hour(), 'k': (t.Hour()+23)%24 + 1, 'K': t.Hour() % 12, 'S': t.Nanosecond() / 1e6,
		'D': t.YearDay(), 'u': (int(t.Weekday())+6)%7 + 1, 'w': week, 'd': t.Day(), 'm': t.Minute(), 's': t.Second(),
	}
	var out strings.Builder
	splitPattern(pattern, func(text string, isField bool) {
		switch number, isNumber := numbers[text[0]]; {
		case !isField:
			out.WriteString(text)
		case isNumber:
			fmt.Fprintf(&out, "%0*d", len(text), number)
		case layouts[text] != "":
			out.WriteString(t.Format(layouts[text]))
		default:
			err = fmt.Errorf("unsupported field %q in the date pattern %q", text, pattern)
		}
	})
	return out.String(), err
}

// Parse is the inverse of Format. With the empty pattern, it accepts ISO 8601 and HTTP dates. A
// time without a zone is UTC.
func Parse(text, pattern string) (time.Time, error) {
	candidates := []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", time.DateOnly, http.TimeFormat, time.RFC850, time.ANSIC}
	if pattern == "epoch" || pattern == "unix" {
		number, err := strconv.ParseInt(text, 10, 64)
		if pattern == "unix" {
			return time.Unix(number, 0).UTC(), err
		}
		return time.UnixMilli(number).UTC(), err
	} else if pattern != "" {
		var layout strings.Builder
		splitPattern(pattern, func(text string, isField bool) {
			if isField && text[0] == 'S' {
				text = strings.Repeat("0", len(text))
			} else if isField {
				text = layouts[text]
			}
			layout.WriteString(text)
		})
		candidates = []string{layout.String()}
	}
	for _, layout := range candidates {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("invalid date %.60q", text)
}

var offsetSyntax = regexp.MustCompile(`(?i)^\s*([+-]?\d{1,9})\s+(second|minute|hour|day|month|year)s?\s*$`)

// AddOffset adds an offset such as "-3 days" to t. The empty offset is zero.
func AddOffset(t time.Time, offset string) (time.Time, error) {
	if strings.TrimSpace(offset) == "" {
		return t, nil
	}
	m := offsetSyntax.FindStringSubmatch(offset)
	if m == nil {
		return t, fmt.Errorf("invalid offset %q: expected a number and a unit, such as -3 days", offset)
	}
	amount, _ := strconv.Atoi(m[1]) // at most nine digits
	switch unit := strings.ToLower(m[2]); unit {
	case "day":
		return t.AddDate(0, 0, amount), nil
	case "month", "year":
		if unit == "year" {
			amount *= 12
		}
		shifted := t.AddDate(0, amount, 0)
		if shifted.Day() != t.Day() { // Java clamps to the end of a shorter month
			shifted = shifted.AddDate(0, 0, -shifted.Day())
		}
		return shifted, nil
	default:
		return t.Add(time.Duration(amount) * map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour}[unit]), nil
	}
}

// Truncate moves t to a boundary such as "first day of month". The empty boundary returns t.
func Truncate(t time.Time, boundary string) (time.Time, error) {
	year, month, day := t.Date()
	hour := 0
	switch strings.ToLower(strings.ReplaceAll(boundary, "_", " ")) {
	case "":
		return t, nil
	case "first minute of hour":
		hour = t.Hour()
	case "first hour of day":
	case "first day of month":
		day = 1
	case "first day of next month":
		month, day = month+1, 1
	case "last day of month":
		month, day = month+1, 0
	case "first day of year":
		month, day = 1, 1
	case "first day of next year":
		month, day = 13, 1
	case "last day of year":
		month, day = 12, 31
	default:
		return t, fmt.Errorf("invalid truncation %q: expected one such as first day of month", boundary)
	}
	return time.Date(year, month, day, hour, 0, 0, 0, t.Location()), nil
}
