package validation

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/valueclass"
)

// isSameRoute reports whether a live Location has the route of the recorded one. Origins are
// not compared, since --target changes them.
func (r *headerRules) isSameRoute(location string, isWrite bool, state *State) bool {
	if location == r.location {
		return true
	}
	recorded, recordedErr := url.Parse(r.location)
	live, liveErr := url.Parse(location)
	if recordedErr != nil || liveErr != nil {
		return valueclass.Fold(r.location) == valueclass.Fold(location)
	}
	isSame := func(recorded, live string) bool {
		return isSameSegment(recorded, live) || state.hasChanged(changedText) && isDerivedFrom(r.inputWords, recorded)
	}
	return slices.EqualFunc(splitSegments(recorded), splitSegments(live), isSame) &&
		isSameQuery(parseParameters(recorded), parseParameters(live), isWrite, isSame)
}

func splitSegments(location *url.URL) []string {
	route := location.Path
	if fragment, _, _ := strings.Cut(location.Fragment, "?"); strings.Contains(fragment, "/") && !strings.Contains(fragment, "=") {
		route += "/" + fragment // the route of a single-page application
	}
	segments := strings.Split(path.Clean("/"+route), "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";") // a session id for clients without cookies
	}
	return segments
}

func parseParameters(location *url.URL) url.Values {
	query := location.RawQuery
	if strings.Contains(location.Fragment, "=") {
		query += "&" + location.Fragment[strings.IndexByte(location.Fragment, '?')+1:]
	}
	parameters, _ := url.ParseQuery(query) // the valid parameters suffice
	return parameters
}

// isSameSegment reports whether two path segments are equal or both identify a record.
func isSameSegment(recorded, live string) bool {
	switch {
	case recorded == live:
		return true
	case recorded == "" || live == "":
		return false
	case valueclass.IsNumber(recorded) && !valueclass.HasDigit(live), valueclass.IsNumber(live) && !valueclass.HasDigit(recorded):
		return false
	case valueclass.Varies(recorded) || valueclass.Varies(live):
		// A random id may lack digits by chance, but then has the same length or the same stem.
		return valueclass.Varies(recorded) && valueclass.Varies(live) || len(recorded) == len(live) ||
			slices.Equal(getNameWords(recorded), getNameWords(live)) || strings.HasPrefix(live, recorded) || strings.HasPrefix(recorded, live)
	}
	return len(recorded) == len(live) && (len(recorded) >= 16 || recorded != strings.ToLower(recorded) && live != strings.ToLower(live))
}

func isSameQuery(recorded, live url.Values, isWrite bool, isSame func(recorded, live string) bool) bool {
	for name := range recorded {
		recordedValue, liveValue := recorded.Get(name), live.Get(name)
		switch {
		case valueclass.Varies(name):
		case !live.Has(name):
			// A write reports its result in parameters; a read only passes tokens on.
			if isWrite && !isVolatileName(name) || len(recordedValue) >= 16 && valueclass.IsRandom(recordedValue) {
				return false
			}
		case recordedValue == liveValue, isVolatileName(name), valueclass.IsSecretName(name):
		case recordedValue == "0" || liveValue == "0" || strings.HasPrefix(liveValue, "-") && isNumeric(liveValue):
			return false
		case isCode(recordedValue) && !valueclass.HasDigit(recordedValue) && !isSame(recordedValue, liveValue):
			return false
		}
	}
	for name := range live {
		// A new flag, code or message is how a redirect reports a rejection.
		value := live.Get(name)
		isFlag := value == "" || value == "1" && name != "page" || isPhrase(value) || isCode(value) && !valueclass.HasDigit(value)
		if !recorded.Has(name) && isFlag && !valueclass.Varies(name) && !isVolatileName(name) && (isWrite || len(recorded) == 0) {
			return false
		}
	}
	return true
}

// isDerivedFrom reports whether most words of text are in inputWords, as those of a slug are.
func isDerivedFrom(inputWords wordSet, text string) bool {
	words := wordSet{}
	for _, word := range valueclass.Split(text) {
		words.add(word)
	}
	return len(words) > 0 && !words.isMostlyMissing(inputWords)
}
