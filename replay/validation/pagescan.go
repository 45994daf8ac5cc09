package validation

import (
	"bytes"
	"slices"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A pageVisitor collects what pageRules depend on, in one pass over a page.
type pageVisitor struct {
	rules *pageRules

	// The element whose attributes are being reported.
	isPending  bool
	tagHash    uint64
	identity   elementIdentity
	class      string
	isAlert    bool
	isHidden   bool
	isPassword bool
	isInvalid  bool
	isInput    bool
	isPage     bool

	depth         int
	hiddenDepth   int  // of the outermost hidden element, or 0
	hidesMarker   bool // that element contained a marker in the recording
	listNumber    int  // 1 + the index in rules.lists of an open list without content so far, or 0
	alertDepth    int  // of an alert without text so far, or 0
	alertKey      uint64
	isInTitle     bool
	isTitleKnown  bool
	isTitleStable bool

	title           []byte
	isKept          []bool // by landmark number
	keptCount       int
	keptSpecific    int
	alerts          []alert
	listCounts      []listCounts // by index in rules.lists
	hasPassword     bool
	hasInvalidField bool
	hasTableCell    bool
}

// An alert is an element with role="alert" and displayed text.
type alert struct {
	key  uint64
	text string
}

var pageVisitors = sync.Pool{New: func() any { return new(pageVisitor) }}

func (c *Check) acquirePageVisitor() *pageVisitor {
	v := pageVisitors.Get().(*pageVisitor)
	*v = pageVisitor{
		rules: c.page, isTitleStable: c.page.title == "", title: v.title[:0], alerts: v.alerts[:0],
		isKept: resizeCleared(v.isKept, len(c.page.landmarks)), listCounts: resizeCleared(v.listCounts, len(c.page.lists)),
	}
	return v
}

// resizeCleared returns length zero values, in the memory of values if that suffices.
func resizeCleared[T any](values []T, length int) []T {
	values = slices.Grow(values[:0], length)[:length]
	clear(values)
	return values
}

// scanPage returns a visitor that has seen all of source. The caller releases it.
func (c *Check) scanPage(source []byte) *pageVisitor {
	v := c.acquirePageVisitor()
	if c.walker != nil {
		_ = c.walker.Walk(source, v) // no HTML is malformed
	}
	return v
}

func (v *pageVisitor) release() {
	v.rules, v.identity, v.class = nil, elementIdentity{}, ""
	pageVisitors.Put(v)
}

func (v *pageVisitor) Open(name []byte) codecs.VisitAction {
	v.endAttributes()
	v.endList(true)
	// A seek does not know whether it is inside the other invisible elements, unless it is in an alert.
	tag := zerocopy.ToString(name)
	if isInvisibleTag(tag) && (v.alertDepth > 0 || tag != "svg" && tag != "datalist") {
		return codecs.Skip
	}
	v.depth++
	v.isPending, v.tagHash, v.identity, v.class = true, hashTag(tag), elementIdentity{}, ""
	v.isAlert, v.isHidden, v.isPassword, v.isInvalid, v.isInput = false, false, false, false, tag == "input"
	v.isPage = isPageTag(tag)
	v.isInTitle = tag == "title" && !v.isTitleKnown
	v.isTitleKnown = v.isTitleKnown || tag == "body"
	v.hasTableCell = v.hasTableCell || tag == "td"
	return codecs.Continue
}

func (v *pageVisitor) Attr(rawName []byte, token codecs.Token) codecs.VisitAction {
	name, value := zerocopy.ToString(rawName), zerocopy.ToString(token.Raw)
	switch name {
	case "role":
		v.isAlert = value == "alert"
	case "type":
		v.isPassword = value == "password" && v.isInput
	case "aria-invalid":
		v.isInvalid = value == "true"
	case "class":
		v.class = value
	}
	v.identity.addAttribute(name, value)
	v.isHidden = v.isHidden || !v.isPage && isHidingAttribute(name, value)
	return codecs.Continue
}

func (v *pageVisitor) endAttributes() {
	if !v.isPending {
		return
	}
	v.isPending = false
	key := v.identity.getKey(v.tagHash)
	v.listNumber = v.rules.findList(key) + 1
	if number, isLandmark := v.rules.landmarks[key]; isLandmark && !v.isKept[number] {
		v.isKept[number] = true
		v.keptCount++
		if number < v.rules.specificCount {
			v.keptSpecific++
		}
	}
	if v.isHidden && v.hiddenDepth == 0 {
		v.hiddenDepth, v.hidesMarker = v.depth, slices.Contains(v.rules.seek.hidingKeys, key)
	}
	if v.hiddenDepth > 0 {
		return
	}
	v.hasPassword, v.hasInvalidField = v.hasPassword || v.isPassword, v.hasInvalidField || v.isInvalid
	if v.isAlert && v.alertDepth == 0 {
		// The complete class distinguishes "alert success" from "alert danger".
		v.alertDepth, v.alertKey = v.depth, hashBytes(v.tagHash, zerocopy.ToBytes(valueclass.Fold(v.class)))
	}
}

func (v *pageVisitor) Text(token codecs.Token) codecs.VisitAction {
	v.endAttributes()
	switch {
	case v.isInTitle:
		v.title, v.isInTitle, v.isTitleKnown = bytes.TrimSpace(token.AppendText(v.title)), false, true
		v.isTitleStable = string(v.title) == v.rules.title || valueclass.Fold(string(v.title)) == valueclass.Fold(v.rules.title)
	case v.alertDepth > 0 && v.hiddenDepth == 0:
		if text := bytes.TrimSpace(token.AppendText(nil)); len(text) > len("×") {
			v.alerts, v.alertDepth = append(v.alerts, alert{v.alertKey, string(text)}), 0
		}
	}
	if v.listNumber > 0 && len(bytes.TrimSpace(token.Raw)) > 0 {
		v.endList(true)
	}
	return codecs.Continue
}

// endList counts the open list, if there is one.
func (v *pageVisitor) endList(isFilled bool) {
	switch {
	case v.listNumber == 0:
	case isFilled:
		v.listCounts[v.listNumber-1].filled++
	default:
		v.listCounts[v.listNumber-1].empty++
	}
	v.listNumber = 0
}

// GetContentAction implements [html.Seeker].
func (v *pageVisitor) GetContentAction() codecs.VisitAction {
	v.endAttributes()
	if v.alertDepth > 0 || v.listNumber > 0 || v.hiddenDepth > 0 && v.hidesMarker {
		return codecs.Continue
	}
	return codecs.Skip
}

func (v *pageVisitor) Close() codecs.VisitAction {
	v.endAttributes()
	v.endList(false)
	if v.hiddenDepth == v.depth {
		v.hiddenDepth = 0
	}
	if v.alertDepth == v.depth {
		v.alertDepth = 0
	}
	v.depth--
	v.isInTitle = false
	return codecs.Continue
}

// hasEnoughLandmarks reports whether the live page is the recorded one. Parts of a page come and
// go with its data, so a page with the recorded title may lose half of its landmarks.
func (v *pageVisitor) hasEnoughLandmarks() bool {
	count := len(v.rules.landmarks)
	if v.isTitleStable {
		return v.keptCount*2 >= count || count-v.keptCount <= 2
	}
	return v.keptCount*3 >= count*2 && (v.keptSpecific*2 >= v.rules.specificCount || v.rules.specificCount < 2)
}
