package validation

import "slices"

// A pageList is a list or a select element that had the same number of items in every recorded page.
type pageList struct {
	key       uint64
	element   *pageElement // nil once it is compiled
	path      string
	itemCount int
	// count is the number of lists with this key in the recorded page.
	count int
}

// listCounts are the numbers of lists with one key in a live page.
type listCounts struct{ filled, empty int }

// listPageLists returns the lists of a page that have an identity and are in no row and no menu.
// A menu depends on the user's rights, and is the same on all pages.
func listPageLists(outline pageOutline) (lists []pageList) {
	for e, text := range outline.all() {
		_, name := e.identity.getAttribute()
		if tag := e.node.Name; text != "" || tag != "ul" && tag != "ol" && tag != "select" || name == "" || e.row != nil {
			continue
		}
		list := pageList{key: e.key, element: e}
		for _, child := range e.node.Children {
			if isElement(child) {
				list.itemCount++
			}
		}
		for ancestor := e; ancestor != nil; ancestor = ancestor.parent {
			if tag := ancestor.node.Name; tag == "nav" || tag == "header" || tag == "footer" || ancestor.isHidden {
				list.itemCount = 0
			}
		}
		lists = append(lists, list)
	}
	return lists
}

func (r *Recording) addPageLists(outline pageOutline) {
	for _, list := range listPageLists(outline) {
		if count, isKnown := r.itemCounts[list.key]; isKnown && count != list.itemCount {
			list.itemCount = 0
		}
		r.itemCounts[list.key] = list.itemCount
	}
}

func (r *Recording) compilePageLists(c *Check, source []byte, outline pageOutline) {
	const minItemCount, maxListCount = 2, 16
	rules := c.page
	for _, list := range listPageLists(outline) {
		if r.itemCounts[list.key] < minItemCount || rules.findList(list.key) >= 0 || len(rules.lists) == maxListCount {
			continue
		}
		if list.path, list.element = list.element.formatPath(c.bodyPath), nil; !c.isIgnored(list.path) {
			rules.lists = append(rules.lists, list)
		}
	}
	if len(rules.lists) == 0 {
		return
	}
	v := c.scanPage(source)
	defer v.release()
	for i, counts := range v.listCounts {
		if counts.empty == 0 { // one inside a row may be empty
			rules.lists[i].count = counts.filled
		}
	}
	rules.lists = slices.DeleteFunc(rules.lists, func(list pageList) bool { return list.count == 0 })
}

// findList returns the index of the list with key, or -1.
func (rules *pageRules) findList(key uint64) int {
	return slices.IndexFunc(rules.lists, func(list pageList) bool { return list.key == key })
}

// findEmptyList returns a recorded list that is empty in the live page, or nil.
func (v *pageVisitor) findEmptyList() *pageList {
	for i, counts := range v.listCounts {
		if counts.empty > 0 && counts.filled < v.rules.lists[i].count {
			return &v.rules.lists[i]
		}
	}
	return nil
}

// hasAllLists reports whether the rest of the page cannot change the result of findEmptyList.
func (v *pageVisitor) hasAllLists() bool {
	for i, counts := range v.listCounts {
		if counts.filled < v.rules.lists[i].count {
			return false
		}
	}
	return true
}
