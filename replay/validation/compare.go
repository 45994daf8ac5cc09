package validation

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A Difference is a value that differs between two trees. A side is nil where it has no such value.
type Difference struct {
	Path string  `json:"path"`
	A    *string `json:"a"`
	B    *string `json:"b"`
}

// A Comparer lists the differences between two trees. It classifies types and volatile values as
// a [Check] and a [Baseline] do, and pairs the rows of a list by their key, whatever their order.
type Comparer struct {
	// IsExact makes tokens, ids, times and origins count as differences.
	IsExact bool
	// Hosts are the hosts of the two recordings, which count as equal.
	Hosts [2]string
	// Times are when the two trees were recorded. A date that moved with them is no difference.
	Times [2]time.Time

	Differences []Difference
	// IgnoredCount is the number of values that differ only in volatile parts.
	IgnoredCount int

	fingerprints map[*codecs.Node]uint64
	isPage       bool
}

// IsValidatedHeader reports whether a response header, named in lower case, is part of the invariants.
func IsValidatedHeader(name string) bool {
	return name == "location" || name == "content-type" || slices.Contains(protectiveHeaders, name)
}

// maxPathLength bounds the cost of deep trees. The end of a longer path is kept.
const maxPathLength = 200

// Compare appends the differences between the nodes at path. Either node may be nil.
func (c *Comparer) Compare(path string, a, b *codecs.Node) {
	if len(path) > maxPathLength {
		path = "…" + strings.ToValidUTF8(path[len(path)-maxPathLength/2:], "")
	}
	if a == nil || b == nil {
		if a != b {
			c.Differences = append(c.Differences, Difference{path, describeNode(a), describeNode(b)})
		}
		return
	}
	if codec := a.Attr("codec"); codec != "" {
		defer func(wasPage bool) { c.isPage = wasPage }(c.isPage)
		c.isPage = codec == "html"
	}
	typeA, typeB := getType(a), getType(b)
	if typeA != typeB && (typeA|typeB != typeString|typeObject || !c.isPage && a.Text+b.Text != "") {
		c.Differences = append(c.Differences, Difference{path, describeTyped(a, typeA), describeTyped(b, typeB)})
		return
	}
	c.compareAttributes(path, a, b)
	if textA, textB := getOwnText(a), getOwnText(b); textA != textB {
		c.compareTexts(path, getValueName(a), &textA, &textB)
	}
	var names []string
	children := map[string]*[2][]*codecs.Node{}
	for side, node := range []*codecs.Node{a, b} {
		for _, child := range node.Children {
			if !isElement(child) {
				continue
			}
			name := c.formatChildStep(child)
			if children[name] == nil {
				children[name], names = new([2][]*codecs.Node), append(names, name)
			}
			children[name][side] = append(children[name][side], child)
		}
	}
	for _, name := range names {
		c.compareRows(strings.TrimPrefix(path+"/"+name, "/"), children[name][0], children[name][1])
	}
}

// formatChildStep returns a step that is equal for the children that may correspond.
func (c *Comparer) formatChildStep(child *codecs.Node) string {
	step := c.mask("", child.Name)
	if step != placeholder {
		step = codecs.FormatXPathStep(step)
	}
	if name := child.Attr("name"); name != "" {
		step += "[@name=" + codecs.QuoteXPath(c.mask("", name)) + "]"
	}
	return step
}

func getValueName(node *codecs.Node) string { return cmp.Or(node.Attr("name"), node.Name) }

// getOwnText returns the text of a node without that of its child elements.
func getOwnText(node *codecs.Node) string {
	text := node.Text
	for _, child := range node.Children {
		if child.IsText {
			text += " " + child.Text
		}
	}
	if len(node.Children) > 0 {
		return collapseSpace(text)
	}
	return strings.TrimSpace(text)
}

func describeNode(node *codecs.Node) *string {
	if node == nil {
		return nil
	}
	return new(summarizeTree(node))
}

func describeTyped(node *codecs.Node, nodeType dataType) *string {
	if nodeType == typeNull {
		return new("null")
	}
	return new(strings.TrimSpace(summarizeTree(node) + " (" + nodeType.String() + ")"))
}

// isComparedAttribute reports whether an attribute is content that the step does not already name.
func (c *Comparer) isComparedAttribute(attribute codecs.Attr) bool {
	return attribute.Name != "name" && (attribute.Span.Escaping != nil || attribute.Name == "value")
}

func getAttributeValueName(node *codecs.Node, attribute string) string {
	if attribute == "value" || attribute == "content" {
		return getValueName(node)
	}
	return attribute
}

func (c *Comparer) compareAttributes(path string, a, b *codecs.Node) {
	for _, attribute := range a.Attrs {
		if other, isPresent := b.Lookup(attribute.Name); !c.isComparedAttribute(attribute) || isPresent && other == attribute.Value {
			continue
		} else if isPresent {
			c.compareTexts(path+"/@"+attribute.Name, getAttributeValueName(a, attribute.Name), &attribute.Value, &other)
		} else {
			c.Differences = append(c.Differences, Difference{path + "/@" + attribute.Name, &attribute.Value, nil})
		}
	}
	for _, attribute := range b.Attrs {
		if _, isPresent := a.Lookup(attribute.Name); !isPresent && c.isComparedAttribute(attribute) {
			c.Differences = append(c.Differences, Difference{path + "/@" + attribute.Name, nil, &attribute.Value})
		}
	}
}

func (c *Comparer) compareTexts(path, name string, a, b *string) {
	if !c.IsExact && (c.mask(name, *a) == c.mask(name, *b) || c.isShiftedDate(*a, *b)) {
		c.IgnoredCount++
	} else {
		c.Differences = append(c.Differences, Difference{path, a, b})
	}
}

// isShiftedDate reports whether two dates are as far apart as the recordings, within the time zones of one day.
func (c *Comparer) isShiftedDate(a, b string) bool {
	const day = 24 * time.Hour
	recordingShift := c.Times[1].Truncate(day).Sub(c.Times[0].Truncate(day))
	for _, format := range []string{time.DateOnly, "20060102", "02.01.2006", "2006/01/02"} {
		dateA, errA := time.Parse(format, a)
		dateB, errB := time.Parse(format, b)
		if errA == nil && errB == nil {
			return recordingShift != 0 && math.Abs(float64(dateB.Sub(dateA)-recordingShift)) <= float64(day)
		}
	}
	return false
}

// pathIdentifierExpression matches a number in a URL path or after "#", where it is an id.
var pathIdentifierExpression = regexp.MustCompile(`([\pL}"']/|#)\d+\b`)

// mask returns a value without the parts that differ in every run.
func (c *Comparer) mask(name, text string) string {
	switch {
	case c.IsExact, text == "":
		return text
	case isIdentifierName(name), name != "" && valueclass.IsSecretName(name):
		return placeholder
	case isNumeric(text):
		if timeHints.In(name) || isUnixTime(text, c.Times[0]) || isUnixTime(text, c.Times[1]) {
			return placeholder
		}
		return text
	}
	for _, host := range c.Hosts {
		if host != "" {
			text = strings.ReplaceAll(text, host, placeholder)
		}
	}
	if valueclass.HasDigit(text) {
		if hasTimestamp(text) {
			text = dateExpression.ReplaceAllLiteralString(maskClock(text), placeholder)
		}
		text = pathIdentifierExpression.ReplaceAllString(durationExpression.ReplaceAllLiteralString(text, placeholder), "$1"+placeholder)
	}
	return maskWords(text, func(word string) bool {
		return isToken(word) || isUnixTime(word, c.Times[0]) || isUnixTime(word, c.Times[1])
	})
}

// getFingerprint returns a hash that is equal for nodes that differ only in volatile parts and in order.
func (c *Comparer) getFingerprint(node *codecs.Node) uint64 {
	if hash, isKnown := c.fingerprints[node]; isKnown {
		return hash
	}
	hash := hashBytes(hashTag(c.formatChildStep(node))+uint64(getType(node)), zerocopy.ToBytes(c.mask(getValueName(node), getOwnText(node))))
	for _, attribute := range node.Attrs {
		if c.isComparedAttribute(attribute) {
			hash += hashBytes(hashTag(attribute.Name), zerocopy.ToBytes(c.mask(getAttributeValueName(node, attribute.Name), attribute.Value)))
		}
	}
	for _, child := range node.Children {
		if isElement(child) {
			childHash := c.getFingerprint(child)
			hash += (childHash ^ childHash>>29) * fnvPrime
		}
	}
	if c.fingerprints == nil {
		c.fingerprints = map[*codecs.Node]uint64{}
	}
	c.fingerprints[node] = hash
	return hash
}

// compareRows pairs nodes of one name: by key, then equal ones, then the rest by position.
func (c *Comparer) compareRows(path string, a, b []*codecs.Node) {
	getRow := func(rows []*codecs.Node, index int) *codecs.Node {
		if index < 0 || index >= len(rows) {
			return nil
		}
		return rows[index]
	}
	if len(a) <= 1 && len(b) <= 1 {
		c.Compare(path, getRow(a, 0), getRow(b, 0))
		return
	}
	keyPath, keys := c.selectKey(a, b)
	partners, isPaired := slices.Repeat([]int{-1}, len(a)), make([]bool, len(b))
	pairBy := func(getKey func(side, index int) string) {
		waiting := map[string][]int{}
		for j := range b {
			if !isPaired[j] {
				waiting[getKey(1, j)] = append(waiting[getKey(1, j)], j)
			}
		}
		for i := range a {
			if key := getKey(0, i); partners[i] < 0 && len(waiting[key]) > 0 {
				partners[i], isPaired[waiting[key][0]], waiting[key] = waiting[key][0], true, waiting[key][1:]
			}
		}
	}
	// The cells of a table row are identified by position, so that swapped values show.
	if isCells := strings.HasSuffix(path, "/td") && len(a) == len(b); !isCells {
		pairBy(func(side, index int) string {
			return strconv.FormatUint(c.getFingerprint([2][]*codecs.Node{a, b}[side][index]), 36)
		})
	}
	if keyPath != "" {
		pairBy(func(side, index int) string { return keys[side][index] })
	}
	if keyPath == "" || len(a) == len(b) {
		pairBy(func(int, int) string { return "" })
	}
	formatPath := func(side, index int) string {
		if keyPath == "" {
			return path + "[" + strconv.Itoa(index+1) + "]"
		}
		return path + "[" + keyPath + "=" + codecs.QuoteXPath(keys[side][index]) + "]"
	}
	for i, j := range partners {
		c.Compare(formatPath(0, i), a[i], getRow(b, j))
	}
	for j, row := range b {
		if !isPaired[j] {
			c.Compare(formatPath(1, j), nil, row)
		}
	}
}

// selectKey returns the relative path and the values of the column that identifies the most rows
// in both lists, or "". Of equal columns it prefers a text to a number.
func (c *Comparer) selectKey(a, b []*codecs.Node) (keyPath string, keys [2][]string) {
	var paths []string
	columns := map[string]*[2][]string{}
	for side, rows := range [2][]*codecs.Node{a, b} {
		for index, row := range rows {
			c.visitKeyCandidates(row, "", func(path, text string) {
				if columns[path] == nil && side == 0 && index == 0 {
					columns[path], paths = new([2][]string), append(paths, path)
				}
				if values := columns[path]; values != nil && len(values[side]) == index {
					values[side] = append(values[side], text)
				}
			})
		}
	}
	bestScore := 0
	for _, path := range paths {
		values := columns[path]
		sortedA, sortedB := slices.Compact(slices.Sorted(slices.Values(values[0]))), slices.Compact(slices.Sorted(slices.Values(values[1])))
		if len(sortedA) != len(a) || len(sortedB) != len(b) {
			continue
		}
		score := 0
		for _, value := range sortedA {
			if _, isShared := slices.BinarySearch(sortedB, value); isShared {
				score += 2
			}
		}
		if score > 0 && !isNumeric(sortedA[0]) {
			score++
		}
		if score > bestScore {
			bestScore, keyPath, keys = score, path, *values
		}
	}
	return keyPath, keys
}

// visitKeyCandidates reports the short, non-secret values in the first levels of a row.
func (c *Comparer) visitKeyCandidates(node *codecs.Node, prefix string, visit func(path, text string)) {
	const maxDepth, maxWidth, maxKeyLength = 3, 16, 60
	report := func(path, name, text string) {
		if text != "" && len(text) <= maxKeyLength && !valueclass.IsSecretName(name) {
			visit(path, text)
		}
	}
	for _, attribute := range node.Attrs {
		if c.isComparedAttribute(attribute) && attribute.Name != "class" {
			report(prefix+"@"+attribute.Name, getAttributeValueName(node, attribute.Name), attribute.Value)
		}
	}
	count := 0
	for step, child := range node.Steps() {
		if count++; count > maxWidth {
			return
		} else if !isElement(child) {
			continue
		}
		if len(child.Children) == 0 {
			report(prefix+step, child.Name, strings.TrimSpace(child.Text))
		}
		if strings.Count(prefix, "/") < maxDepth-1 {
			c.visitKeyCandidates(child, prefix+step+"/", visit)
		}
	}
}
