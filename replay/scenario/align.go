package scenario

import (
	"slices"

	"github.com/reprise/reprise/codecs"
)

// A match is the request of a new recording that corresponds to one of the old recording.
type match struct {
	*requestIdentity
	// isAmbiguous is set if another request could equally be the counterpart.
	isAmbiguous bool
	// hasChangedValue is set if the field that identified the old request has another value.
	hasChangedValue bool
}

// alignRecordings matches exchanges, and then the messages of each matched exchange. The
// result is indexed by old id.
func alignRecordings(ctx *codecs.Context, before, after []*requestIdentity) map[StepID]match {
	split := func(identities []*requestIdentity) (exchanges []*requestIdentity, messages map[int][]*requestIdentity) {
		messages = map[int][]*requestIdentity{}
		for _, r := range identities {
			if r.id.Message == 0 {
				exchanges = append(exchanges, r)
			} else {
				messages[r.id.Exchange] = append(messages[r.id.Exchange], r)
			}
		}
		return exchanges, messages
	}
	oldExchanges, oldMessages := split(before)
	newExchanges, newMessages := split(after)
	matches := map[StepID]match{}
	alignSequences(ctx, oldExchanges, newExchanges, matches)
	for id, messages := range oldMessages {
		if stream, ok := matches[StepID{Exchange: id}]; ok {
			alignSequences(ctx, messages, newMessages[stream.id.Exchange], matches)
			for _, r := range messages {
				if m, ok := matches[r.id]; ok && stream.isAmbiguous {
					m.isAmbiguous = true
					matches[r.id] = m
				}
			}
		}
	}
	return matches
}

// An alignmentItem is a request with the properties by which it is matched.
type alignmentItem struct {
	*requestIdentity
	valueHash string
	// previous and next identify the nearest anchors, by their old ids.
	previous, next StepID
	anchor         StepID // the old id, if this request is an anchor
	isMatched      bool
}

type alignmentKey struct {
	name, valueHash string
	context         StepID
}

// alignSequences adds to matches in passes of decreasing certainty. A request that is
// unique in both sequences is an anchor, wherever it occurs. Equal requests are matched in
// order if both sequences have the same number of them next to the same anchor, or in total.
func alignSequences(ctx *codecs.Context, before, after []*requestIdentity, matches map[StepID]match) {
	var oldItems, newItems []*alignmentItem
	paths := map[string]string{} // by name
	for _, r := range before {
		oldItems, paths[r.name] = append(oldItems, &alignmentItem{requestIdentity: r, valueHash: r.valueHash}), r.path
	}
	for _, r := range after {
		item := &alignmentItem{requestIdentity: r}
		if path := paths[r.name]; path != "" {
			item.valueHash = hashValue(readField(ctx, r.step.Entity(), path))
		}
		newItems = append(newItems, item)
	}
	surplus := map[alignmentKey]int{} // the number of old requests minus the number of new ones
	for _, item := range oldItems {
		surplus[alignmentKey{name: item.name, valueHash: item.valueHash}]++
	}
	for _, item := range newItems {
		surplus[alignmentKey{name: item.name, valueHash: item.valueHash}]--
	}
	// pairItems matches the unmatched items with equal keys in order, if accept allows their numbers.
	pairItems := func(getKey func(*alignmentItem) alignmentKey, accept func(oldCount, newCount int) bool) {
		newGroups := groupUnmatched(newItems, getKey)
		for key, oldGroup := range groupUnmatched(oldItems, getKey) {
			newGroup := newGroups[key]
			if !accept(len(oldGroup), len(newGroup)) {
				continue
			}
			for i := range min(len(oldGroup), len(newGroup)) {
				oldItem, newItem := oldGroup[i], newGroup[i]
				oldItem.isMatched, newItem.isMatched = true, true
				// For a request that writes, its position is too weak as evidence if the totals differ.
				total := alignmentKey{name: oldItem.name, valueHash: oldItem.valueHash}
				isAmbiguous := len(oldGroup) != len(newGroup) || surplus[total] != 0 && oldItem.valueHash == newItem.valueHash && newItem.step.isWrite()
				matches[oldItem.id] = match{newItem.requestIdentity, isAmbiguous, oldItem.valueHash != newItem.valueHash}
				// The order of static resources differs in every recording.
				if len(oldGroup) == 1 && len(newGroup) == 1 && !newItem.step.Static {
					oldItem.anchor, newItem.anchor = oldItem.id, oldItem.id
				}
			}
		}
	}
	byValue := func(item *alignmentItem) alignmentKey {
		return alignmentKey{name: item.name, valueHash: item.valueHash}
	}
	byName := func(item *alignmentItem) alignmentKey { return alignmentKey{name: item.name} }
	byPrevious := func(item *alignmentItem) alignmentKey { return alignmentKey{item.name, item.valueHash, item.previous} }
	byNext := func(item *alignmentItem) alignmentKey { return alignmentKey{item.name, item.valueHash, item.next} }
	isEqual := func(oldCount, newCount int) bool { return oldCount == newCount }
	isAny := func(int, int) bool { return true }

	pairItems(byValue, func(oldCount, newCount int) bool { return oldCount == 1 && newCount == 1 })
	setContexts(oldItems)
	setContexts(newItems)
	pairItems(byPrevious, isEqual)
	pairItems(byNext, isEqual)
	pairItems(byValue, isEqual)
	pairItems(byValue, isAny)
	pairItems(byName, isEqual)
}

func groupUnmatched(items []*alignmentItem, getKey func(*alignmentItem) alignmentKey) map[alignmentKey][]*alignmentItem {
	groups := map[alignmentKey][]*alignmentItem{}
	for _, item := range items {
		if !item.isMatched {
			groups[getKey(item)] = append(groups[getKey(item)], item)
		}
	}
	return groups
}

func setContexts(items []*alignmentItem) {
	var previous, next StepID
	for _, item := range items {
		item.previous = previous
		if item.anchor != (StepID{}) {
			previous = item.anchor
		}
	}
	for _, item := range slices.Backward(items) {
		item.next = next
		if item.anchor != (StepID{}) {
			next = item.anchor
		}
	}
}
