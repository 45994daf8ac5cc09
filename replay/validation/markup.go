package validation

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// isInvisibleTag reports whether a browser displays none of the element's text in the page.
func isInvisibleTag(tag string) bool {
	switch tag {
	case "script", "style", "template", "noscript", "svg", "datalist", "meta", "link":
		return true
	}
	return isWireName(tag)
}

// isHidingAttribute reports whether an attribute hides its element, by HTML or by a common CSS utility class.
func isHidingAttribute(name, value string) bool {
	switch name {
	case "hidden":
		return true
	case "aria-hidden":
		return value == "true"
	case "style":
		return strings.Contains(value, "display:none") || strings.Contains(value, "display: none")
	case "class":
		return (strings.Contains(value, "hid") || strings.Contains(value, "d-none")) && slices.ContainsFunc(strings.Fields(value), isHidingClass)
	}
	return false
}

// isHidingClass is false for a class that hides something else or only sometimes, such as
// "overflow-hidden", "hide-empty-rows" or "print:hidden".
func isHidingClass(class string) bool {
	return class == "d-none" || (strings.HasSuffix(class, "hidden") || strings.HasSuffix(class, "hide")) && !strings.Contains(class, "overflow") && !strings.Contains(class, ":")
}

// isPageTag reports whether an element is the entire page, which is hidden only until its scripts have run.
func isPageTag(tag string) bool { return tag == "html" || tag == "body" }

// getStableName returns the first name in an id, class or name attribute, or "" if it may be generated.
func getStableName(value string) string {
	name, _, _ := strings.Cut(strings.TrimSpace(value), " ")
	if valueclass.HasDigit(name) || strings.ContainsAny(name, "&\n") {
		return ""
	}
	return name
}

// An elementIdentity is what identifies an element among those of a page.
type elementIdentity struct{ id, name, class string }

func (e *elementIdentity) addAttribute(name, value string) {
	switch name {
	case "id":
		e.id = getStableName(value)
	case "name":
		e.name = getStableName(value)
	case "class":
		e.class = getStableName(value)
	}
}

func identifyNode(node *codecs.Node) (identity elementIdentity) {
	for _, attribute := range node.Attrs {
		identity.addAttribute(attribute.Name, attribute.Value)
	}
	return identity
}

// getAttribute returns the most specific attribute, or two empty strings.
func (e elementIdentity) getAttribute() (name, value string) {
	switch {
	case e.name != "":
		return "name", e.name
	case e.id != "" && !valueclass.IsRandom(e.id):
		return "id", e.id
	case e.class != "":
		return "class", e.class
	}
	return "", ""
}

// getKey continues the hash of a tag name with the most specific attribute.
func (e elementIdentity) getKey(tagHash uint64) uint64 {
	_, value := e.getAttribute()
	return hashBytes(tagHash, zerocopy.ToBytes(value))
}

func hashTag(tag string) uint64 { return hashBytes(fnvOffset, zerocopy.ToBytes(tag)) }
