package correlator_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// checkMutations asserts that, however a fixture is mutated, each write is the expected one or is
// not sent.
func checkMutations(t *testing.T, fixture string) {
	check := func(mutation, fixture string, live []*session.Exchange, isConcurrent bool) {
		recorded := parseFixture(fixture, "$1")
		p := (&simulator{t: t, analysis: correlator.Analyze(recorded, binder), isConcurrent: isConcurrent}).run(recorded, live, session.Client)
		// An optional value cannot address a record, and remains as recorded if it is missing.
		lacksDefault := slices.ContainsFunc(p.analysis.Values, func(v *correlator.Value) bool {
			return v.Optional && len(v.Uses) > 0 && p.alignments[v] == correlator.Missing
		})
		for i, sent := range p.sent {
			if p.isUnsafe[i] && sent != stopped && sent != p.expected[i] && !lacksDefault && (len(p.analysis.Merges) == 0 || mutation == "names replaced") {
				t.Errorf("%s:\nsent     %s\nexpected %s\n%s", mutation, sent, p.expected[i], formatAnalysis(p.analysis))
			}
		}
	}
	for _, match := range difference.FindAllStringSubmatch(fixture, -1) {
		if value := match[2]; match[1] != "" && valueclass.HasDigit(value) && !strings.ContainsAny(value, `{<"`) {
			check("source removed", fixture, mutateResponses(fixture, value, removeSource), false)
			check("row duplicated", fixture, mutateResponses(fixture, value, duplicateRow), true)
		}
	}
	for seed := range uint64(3) {
		renamed := replaceNames(fixture, rand.New(rand.NewPCG(seed, 11)))
		check("names replaced", renamed, parseFixture(renamed, "$2"), false)
	}
}

// A mutation changes the tree in which the last of ancestors has a live value.
type mutation func(ancestors []*codecs.Node, value string)

func findRow(ancestors []*codecs.Node) int {
	return slices.IndexFunc(ancestors, func(n *codecs.Node) bool {
		return n.Name == "tr" || n.Name == "li" || n.Name == "option" || n.Name == "item" && len(n.Children) > 0
	})
}

func removeSource(ancestors []*codecs.Node, _ string) {
	index := findRow(ancestors)
	if index < 0 {
		index = len(ancestors) - 1
	}
	parent := ancestors[index-1]
	// Equal rows go too: a single user who has not read the list before takes the newest of them.
	fold := func(n *codecs.Node) string { return valueclass.Fold(string(codecs.AppendXML(nil, n))) }
	parent.Children = slices.DeleteFunc(parent.Children, func(n *codecs.Node) bool { return fold(n) == fold(ancestors[index]) })
}

// duplicateRow adds an equal row with another value before the row, and one after it.
func duplicateRow(ancestors []*codecs.Node, value string) {
	index := findRow(ancestors)
	if index < 0 {
		return
	}
	copyRow := func(suffix string) *codecs.Node {
		row := ancestors[index].Clone()
		for n := range row.All() {
			n.Text = strings.ReplaceAll(n.Text, value, value+suffix)
			for i, a := range n.Attrs {
				n.Attrs[i].Value = strings.ReplaceAll(a.Value, value, value+suffix)
			}
		}
		return row
	}
	parent := ancestors[index-1]
	parent.Children = slices.Concat([]*codecs.Node{copyRow("7")}, parent.Children, []*codecs.Node{copyRow("8")})
}

// mutateResponses returns the live side of a fixture with each response body that has value mutated.
func mutateResponses(fixture, value string, mutate mutation) []*session.Exchange {
	live, ctx := parseFixture(fixture, "$2"), binder.NewContext()
	for _, x := range live {
		if x.Response == nil {
			continue
		}
		response := codecs.ResponseOf(x)
		d, err := ctx.Decode(response)
		if err != nil {
			continue
		}
		var find func(ancestors []*codecs.Node) []*codecs.Node
		find = func(ancestors []*codecs.Node) []*codecs.Node {
			for _, n := range ancestors[len(ancestors)-1].Children {
				path := append(slices.Clip(ancestors), n)
				if correlator.ContainsValue(n.Text, value) || slices.ContainsFunc(n.Attrs, func(a codecs.Attr) bool { return correlator.ContainsValue(a.Value, value) }) {
					return path
				}
				if found := find(path); found != nil {
					return found
				}
			}
			return nil
		}
		if ancestors := find([]*codecs.Node{d.Root}); ancestors != nil {
			mutate(ancestors, value)
			body, _ := ctx.Encode(response, d.Root) // empty if the root element was removed
			x.Response.Body = session.NewBody(body)
		}
	}
	return live
}

var (
	// fieldNames matches JSON keys, form and query fields, controls and path segments.
	fieldNames = regexp.MustCompile(`"(\w+)":|[?&] ?(\w+)=|¦ (\w+)=|name=(\w+)|[^<]/([a-z]+)`)
	words      = regexp.MustCompile(`Content-Type: \S+|Accept: \S+|https?://|</?[\w:]+|[ <"](?:type|name|value|href|action|method|class|id|content|selected|checked|rel)=(?:hidden|post|radio|password)?|%\w\w|&#?\w+;|[A-Z]?[a-z]+`)
)

// replaceNames replaces each word of the field names and routes by a meaningless one, consistently.
func replaceNames(fixture string, random *rand.Rand) string {
	replacements := map[string]string{}
	for _, match := range fieldNames.FindAllStringSubmatch(fixture, -1) {
		for _, word := range valueclass.Split(strings.Join(match[1:], "")) {
			word = strings.TrimSuffix(word, "s")
			var randomWord strings.Builder
			for range 3 {
				randomWord.WriteString(string("bdgklmnprst"[random.IntN(11)]) + string("aeiou"[random.IntN(5)]))
			}
			// Without a form, only its name marks a credential, and the others are syntax.
			if len(word) > 1 && replacements[word] == "" && !slices.Contains(strings.Fields("password api key json xml html field shop test"), word) {
				replacements[word] = randomWord.String()
			}
		}
	}
	return words.ReplaceAllStringFunc(fixture, func(word string) string {
		lower := strings.ToLower(word)
		replacement := replacements[lower]
		if stem, isPlural := strings.CutSuffix(lower, "s"); isPlural && replacements[stem] != "" {
			replacement = replacements[stem] + "s"
		}
		switch {
		case replacement == "":
			return word
		case word != lower:
			return strings.ToUpper(replacement[:1]) + replacement[1:]
		}
		return replacement
	})
}
