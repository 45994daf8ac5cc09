package handlebars

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	jsoncodec "github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/mock/internal/javatime"
	"github.com/reprise/reprise/mock/internal/jsonpath"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/internal/pattern"
)

// maxGeneratedLength limits the result of range and randomValue.
const maxGeneratedLength = 1 << 20

// helpers omits those that read the machine's environment: systemValue and hostname.
var helpers = map[string]helper{
	"each": renderEach, "with": renderWithValue,
	"if":     newCondition(func(c *call) bool { return isTruthy(c.getArgument(0)) }),
	"unless": newCondition(isFalsy), "not": newCondition(isFalsy),
	"and": newCondition(func(c *call) bool {
		return !slices.ContainsFunc(c.arguments, func(v value) bool { return !isTruthy(v) })
	}),
	"or": newCondition(func(c *call) bool { return slices.ContainsFunc(c.arguments, isTruthy) }),
	"eq": newCondition(isEqual), "neq": newCondition(func(c *call) bool { return !isEqual(c) }),
	"gt": newComparison(1), "gte": newComparison(0, 1), "lt": newComparison(-1), "lte": newComparison(-1, 0),
	"contains": newCondition(containsValue), "matches": matchRegexp,
	"isOdd": newParityHelper(1, "odd"), "isEven": newParityHelper(0, "even"),

	"lookup": func(c *call) (value, error) { return getMember(c.getArgument(0), c.getText(1)), nil },
	"assign": func(c *call) (value, error) { return c.assignOrReturn(c.getInput(), 0) },
	"val":    applyDefault, "size": getSize, "array": func(c *call) (value, error) { return list(c.arguments), nil },
	"range": newRange, "arrayAdd": addToArray, "arrayRemove": removeFromArray, "arrayJoin": joinArray, "join": joinArguments,

	"jsonPath": selectJSON, "xPath": newXPathHelper(""), "soapXPath": newXPathHelper("/Envelope/Body"),
	"parseJson": parseJSON, "toJson": func(c *call) (value, error) { return formatPrettyJSON(toJSON(c.getArgument(0))), nil },
	"formatJson": formatJSON, "formData": parseForm, "regexExtract": extractRegexp,

	"now": formatNow, "date": formatDate, "parseDate": parseDate, "truncateDate": truncateDate,
	"randomValue": generateRandomText, "randomInt": generateRandomInteger, "randomDecimal": generateRandomDecimal, "pickRandom": pickRandom,
	"math": applyOperator,

	"base64": convertBase64, "urlEncode": convertURLEncoding,
	"trim": newTextHelper(strings.TrimSpace), "upper": newTextHelper(strings.ToUpper), "lower": newTextHelper(strings.ToLower),
	"capitalizeFirst": newTextHelper(capitalize), "capitalize": newTextHelper(capitalizeWords),
	"replace": func(c *call) (value, error) { return strings.ReplaceAll(c.getText(0), c.getText(1), c.getText(2)), nil },
	"cut": func(c *call) (value, error) {
		return strings.ReplaceAll(c.getText(0), cmp.Or(c.getText(1), " "), ""), nil
	},
	"substring": getSubstring, "defaultIfEmpty": func(c *call) (value, error) { return cmp.Or(c.getText(0), c.getText(1)), nil },
}

func newCondition(test func(*call) bool) helper {
	return func(c *call) (value, error) { return c.renderBranch(test(c)) }
}

func newTextHelper(convert func(string) string) helper {
	return func(c *call) (value, error) { return convert(c.getInput()), nil }
}

// parseInteger returns fallback if v is not an integer.
func parseInteger(v value, fallback int) int {
	if i, err := strconv.Atoi(formatValue(v)); err == nil {
		return i
	}
	return fallback
}

func isFalsy(c *call) bool { return !isTruthy(c.getArgument(0)) }

// isEqual also compares types, as Java's equals does.
func isEqual(c *call) bool {
	return c.getText(0) == c.getText(1) && reflect.TypeOf(c.getArgument(0)) == reflect.TypeOf(c.getArgument(1))
}

func newComparison(accepted ...int) helper {
	return newCondition(func(c *call) bool {
		a, errA := strconv.ParseFloat(c.getText(0), 64)
		b, errB := strconv.ParseFloat(c.getText(1), 64)
		if errA != nil || errB != nil {
			return slices.Contains(accepted, strings.Compare(c.getText(0), c.getText(1)))
		}
		return slices.Contains(accepted, cmp.Compare(a, b))
	})
}

func newParityHelper(remainder int, label string) helper {
	return func(c *call) (value, error) {
		if parseInteger(c.getArgument(0), 0)&1 != remainder {
			return nil, nil
		}
		return cmp.Or(c.getText(1), label), nil
	}
}

func containsValue(c *call) bool {
	if _, items := listMembers(c.getArgument(0)); items != nil {
		return slices.ContainsFunc(items, func(item value) bool { return formatValue(item) == c.getText(1) })
	}
	return c.getArgument(0) != nil && strings.Contains(c.getText(0), c.getText(1))
}

func matchRegexp(c *call) (value, error) {
	re, err := pattern.CompileAnchored(pattern.TranslateJava(c.getText(1)))
	if err != nil {
		return nil, err
	}
	return c.renderBranch(re.MatchString(c.getText(0)))
}

func extractRegexp(c *call) (value, error) {
	re, err := pattern.Compile(pattern.TranslateJava(c.getText(1)))
	if err != nil {
		return nil, err
	}
	groups := re.FindGroups(c.getText(0))
	switch {
	case groups == nil && c.options["default"] != nil:
		return c.options["default"], nil
	case groups == nil:
		return nil, errors.New("Nothing matched " + c.getText(1)) // WireMock's message
	case len(c.arguments) < 3:
		return groups[0], nil
	}
	var captured multiValue
	for _, group := range groups[1:] {
		captured = append(captured, group)
	}
	return c.assignOrReturn(captured, 2)
}

func applyDefault(c *call) (value, error) {
	result := c.getArgument(0)
	for _, name := range []string{"or", "default"} {
		if result == nil {
			result = c.options[name]
		}
	}
	if name := c.getOption("assign"); name != "" {
		c.variables[name] = result
		return nil, nil
	}
	return result, nil
}

func getSize(c *call) (value, error) {
	switch v := c.getArgument(0).(type) {
	case nil:
		return nil, nil
	case string:
		return newInteger(utf8.RuneCountInString(v)), nil
	}
	_, items := listMembers(c.getArgument(0))
	return newInteger(len(items)), nil
}

func newRange(c *call) (value, error) {
	first, last := parseInteger(c.getArgument(0), 0), parseInteger(c.getArgument(1), 0)
	if float64(last)-float64(first) > maxGeneratedLength {
		return nil, fmt.Errorf("range exceeds %d items", maxGeneratedLength)
	}
	items := list{}
	for i := 0; last >= first && i <= last-first; i++ {
		items = append(items, newInteger(first+i))
	}
	return items, nil
}

// resolvePosition returns the index that the position option selects, from 0 to last.
func (c *call) resolvePosition(last int) int {
	if c.getOption("position") == "start" {
		return 0
	}
	return max(0, min(parseInteger(c.options["position"], last), last))
}

func addToArray(c *call) (value, error) {
	_, items := listMembers(c.getArgument(0))
	return list(slices.Insert(slices.Clone(items), c.resolvePosition(len(items)), c.getArgument(1))), nil
}

func removeFromArray(c *call) (value, error) {
	_, items := listMembers(c.getArgument(0))
	index := c.resolvePosition(len(items) - 1)
	return list(slices.Delete(slices.Clone(items), index, min(index+1, len(items)))), nil
}

// flattenArguments returns the items of a single list argument, or else the arguments.
func flattenArguments(arguments []value) []value {
	if len(arguments) == 1 {
		if _, items := listMembers(arguments[0]); items != nil || !isTruthy(arguments[0]) {
			return slices.Clone(items)
		}
	}
	return slices.Clone(arguments)
}

func joinArray(c *call) (value, error) {
	items := flattenArguments(c.arguments[min(1, len(c.arguments)):])
	if c.block != nil {
		for i, item := range items {
			items[i] = c.renderWith(item, newInteger(i), map[string]value{})
		}
	}
	return c.getOption("prefix") + joinValues(items, c.getText(0)) + c.getOption("suffix"), nil
}

func joinArguments(c *call) (value, error) {
	last := max(0, len(c.arguments)-1)
	return c.getOption("prefix") + joinValues(flattenArguments(c.arguments[:last]), c.getText(last)) + c.getOption("suffix"), nil
}

func decodeJSON(v value) (*codecs.Node, error) {
	if n, ok := v.(*codecs.Node); ok {
		return n, nil
	}
	n, err := jsoncodec.Parse([]byte(strings.TrimSpace(formatValue(v))))
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON", formatValue(v))
	}
	return n, nil
}

func selectJSON(c *call) (value, error) {
	path, err := jsonpath.Compile(c.getText(1))
	if err != nil {
		return nil, err
	}
	if c.getText(0) == "" {
		return "", nil
	}
	path.MissingAsNull = true
	if root, err := decodeJSON(c.getArgument(0)); err == nil {
		if result := fromJSON(path.Evaluate(root)); result != nil {
			return result, nil
		}
	}
	if fallback := c.options["default"]; fallback != nil {
		return fallback, nil
	}
	return "", nil
}

func parseJSON(c *call) (value, error) {
	root, err := decodeJSON(cmp.Or(strings.TrimSpace(c.getInput()), c.getOption("default"), "{}"))
	if err != nil {
		return nil, err
	}
	if c.block != nil {
		return c.assignOrReturn(fromJSON(root), 0)
	}
	return c.assignOrReturn(fromJSON(root), 1)
}

func formatJSON(c *call) (value, error) {
	root, err := decodeJSON(c.getInput())
	if err != nil {
		return nil, err
	}
	if c.getOption("format") == "compact" {
		return formatCompactJSON(root), nil
	}
	return formatPrettyJSON(root), nil
}

func newXPathHelper(prefix string) helper {
	return func(c *call) (value, error) {
		d, err := match.DecodeText(c.context, "xml", c.getText(0))
		if err != nil && c.getText(0) != "" {
			return nil, fmt.Errorf("%s is not valid XML", c.getText(0))
		}
		selector, err := match.CompileMarkupSelector(prefix+c.getText(1), nil)
		if err != nil || d == nil {
			return c.options["default"], err
		}
		var results multiValue
		for _, text := range selector(c.context, d) {
			results = append(results, text)
		}
		if results == nil {
			return c.options["default"], nil
		}
		return results, nil
	}
}

func parseForm(c *call) (value, error) {
	fields := new(codecs.Node)
	for pair := range strings.SplitSeq(c.getText(0), "&") {
		name, text, _ := strings.Cut(pair, "=")
		if decoded, err := url.QueryUnescape(text); err == nil && c.getOption("urlDecode") == "true" {
			text = decoded
		}
		fields.Add(codecs.Leaf(name, text))
	}
	return c.assignOrReturn(groupValues(fields), 1)
}

func formatNow(c *call) (value, error) {
	c.arguments = nil
	return formatDate(c)
}

func formatDate(c *call) (value, error) {
	zone, err := time.LoadLocation(c.getOption("timezone"))
	if err != nil {
		return nil, err
	}
	input, ok := c.getArgument(0).(date) // in WireMock 3.13, a given date keeps its zone
	if !ok {
		input.Time = time.Now().In(zone)
	}
	shifted, err := javatime.AddOffset(input.Time, c.getOption("offset"))
	return date{shifted, c.getOption("format")}, err
}

func parseDate(c *call) (value, error) {
	parsed, err := javatime.Parse(c.getText(0), c.getOption("format"))
	return date{Time: parsed.UTC()}, err
}

func truncateDate(c *call) (value, error) {
	input, _ := c.getArgument(0).(date)
	truncated, err := javatime.Truncate(input.Time, c.getText(1))
	return date{Time: truncated}, err
}

var alphabets = map[string]string{
	"ALPHANUMERIC": "abcdefghijklmnopqrstuvwxyz0123456789", "ALPHABETIC": "abcdefghijklmnopqrstuvwxyz",
	"NUMERIC": "0123456789", "HEXADECIMAL": "0123456789abcdef", "ALPHANUMERIC_AND_SYMBOLS": "abcdefghijklmnopqrstuvwxyz0123456789!#$%()*+,-./:;=?@[]^_{|}~",
}

func generateRandomText(c *call) (value, error) {
	text := []byte(uuid.NewString())
	if kind := c.getOption("type"); kind != "UUID" {
		alphabet := cmp.Or(alphabets[kind], alphabets["ALPHANUMERIC"])
		text = make([]byte, max(0, min(parseInteger(c.options["length"], 36), maxGeneratedLength)))
		for i := range text {
			text[i] = alphabet[rand.N(len(alphabet))]
		}
	}
	if c.getOption("uppercase") == "true" {
		return strings.ToUpper(string(text)), nil
	}
	return string(text), nil
}

func generateRandomInteger(c *call) (value, error) {
	lower, upper := parseInteger(c.options["lower"], -1<<31), parseInteger(c.options["upper"], 1<<31-1)
	return newInteger(lower + rand.N(max(1, upper-lower))), nil
}

func generateRandomDecimal(c *call) (value, error) {
	lower, _ := strconv.ParseFloat(c.getOption("lower"), 64) // 0 by default
	upper, err := strconv.ParseFloat(cmp.Or(c.getOption("upper"), "1e9"), 64)
	return number(strconv.FormatFloat(lower+rand.Float64()*(upper-lower), 'f', -1, 64)), err
}

func pickRandom(c *call) (value, error) {
	items := flattenArguments(c.arguments)
	if len(items) == 0 {
		return nil, errors.New("pickRandom requires a value")
	}
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	if count := parseInteger(c.options["count"], -1); count >= 0 {
		return list(items[:min(count, len(items))]), nil
	}
	return items[0], nil
}

func convertBase64(c *call) (value, error) {
	if c.getOption("decode") == "true" {
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(c.getInput(), "="))
		return string(decoded), err
	}
	if c.getOption("padding") == "false" {
		return base64.RawStdEncoding.EncodeToString([]byte(c.getInput())), nil
	}
	return base64.StdEncoding.EncodeToString([]byte(c.getInput())), nil
}

func convertURLEncoding(c *call) (value, error) {
	if c.getOption("decode") == "true" {
		return url.QueryUnescape(c.getInput())
	}
	return url.QueryEscape(c.getInput()), nil
}

func capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return strings.Map(func(rune) rune { return unicode.ToTitle(first) }, text[:size]) + text[size:]
}

func capitalizeWords(text string) string {
	words := strings.Split(text, " ")
	for i, word := range words {
		words[i] = capitalize(word)
	}
	return strings.Join(words, " ")
}

func getSubstring(c *call) (value, error) {
	runes := []rune(c.getText(0))
	start, end := parseInteger(c.getArgument(1), 0), parseInteger(c.getArgument(2), len(runes))
	if start < 0 || start > end || end > len(runes) {
		return nil, fmt.Errorf("substring: the range %d to %d is outside the text", start, end)
	}
	return string(runes[start:end]), nil
}
