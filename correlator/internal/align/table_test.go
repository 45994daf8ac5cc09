package align

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/session"
)

func TestReadMatchingEqualsRead(t *testing.T) {
	ctx := builtin.Binder().NewContext()
	for _, c := range []struct {
		contentType, prefix, suffix string
		pieces, rows, keys, values  []string
	}{{
		"text/html", "<html><table>", "",
		[]string{"<tr><td>red lid<td><a href='/x/$'>$</a>", "<tr class=a><td>r<b>ed</b>\n lid</td><td><a href=$>$</a>", "<tr class=a title='red lid'><td>red&nbsp;lid<td><a href='/x/$'>$</a>",
			"<tr><td>blue<td><a href='/x/$'>$</a>", "<tr><td>green<td><a href='/x/%3$'>$</a>", "<td><table>",
			"<tr><td>blue</td><td><a href='/x/$'>$</a><br></td></tr>", "<tr><td>r<i>&#101;d</i> lid</td><td><a href='/x/$'>$</a></td></tr>", "<tr title='r&#101;d'><td><!-- c --><a href=$>$</a></td></tr>",
			"<p>", "<a>", "<tr><td><svg><a/></svg></td></tr>", "<tr><td><script></td></tr></script>red</td><td><a>$</a></td></tr>", "</table>", "<!-- red lid -->", "<tr class=b><td>",
			"<tr><td>re<textarea>\nd</textarea><td><a>$</a>", "<tr><td>r&#x65d<td><a>$</a>", "<TR title='>red'><TD>bl&uuml;te<td><a>$</a></TR x='red'>", "<tr><td>bl<!-- -->üte<td><a>$</a>", "<tr><td>r&amp;d<td><a>$</a>", "<tr><td>&#114;ed<td><a href='/x/&percnt;3$'>$</a>",
			"<div class=a>", "</div>", "<div class=a><a>$</a>r<br/>ed</div>", "<title>red</title x='red'>", "<svg><title/>", "</svg>", "</td>", "</tr>", "<b", "<!--", "</ x>", "<li>red<a>$</a>", "<ul>"},
		[]string{"//tr", "//tr[@class='a']", "/html/table/tr", "//table[1]/tr", "//tr[2]//tr", "//tr[2]", "//div[@class='a']", "//div[@class='a']//tr", "//table//tr", "//ul/li", "//title", "/html/table[2]/tr", "//*"},
		[]string{"td[1]", "td", "@title", ".", "td/text()", "../tr[1]/td", "td >> regex('(r.d)')"},
		[]string{"td[2]/a", ".//a/@href >> link >> regex('(\\d+)$')", ".//a", ".//a/@href >> regex('^/x.*') >> url/segment[2]"},
	}, {
		"application/json", `{"rows":[`, `{}]}`,
		[]string{`{"id":$,"name":"red lid"},`, `{"id":$,"name":"\u0072ed  lid"},`, `{"id":$,"name":"blue","note":"red lid"},`, `{"name":"red"},`, `"red",`, `{"id" : $, "name": ["r", {"x": "ed"}]},`,
			`{"id":$,"name":"blue","rows":[{"id":9$,"name":"red lid"}]},`, `{"id":$,"name":"bl\u00fcte","red":1.5},`, `{"id":$,"name":["bl","ü","te"]},`,
			`{"id":$,"name":[1, 2,3]},`, `{"id":$,"name":123},`, `{"id":$,"name":["1",23,":"]},`, `{"id":$,"name":"r\u0026d","note":"\\"},`, `{"id":$,"name":"r\u0065\u0064"},`, "123,"},
		[]string{"/rows/item", "//item", "/rows/*", "/rows/item[2]/rows/item", "/rows/item/rows/item"},
		[]string{"name", ".//name", "*", "rows/item/name"},
		[]string{"id", "../../id"},
	}, {
		"text/xml", "<list><rows>", "</rows><rows><row id='99'><name>red</name></row></rows></list>",
		[]string{"<row id='$'><name>red lid</name></row>", "<row id='$' note='/>'><name>blue</name></row>\n", "<row id='$'><name>r<![CDATA[e]]>&#100;</name></row>", "<row id='$' name='red'/>",
			"<!-- <row>red -->", "<?red?>", "red", "<row id='$'><name><![CDATA[</row>red]]></name></row>", "<row id='$'><name><a>bl</a> <a>üte</a></name></row>",
			"<row id='$'><name>r&amp;d</name><row id='9$'><name><![CDATA[r&d]]></name></row></row>", "<other><row id='$'><name>123</name></row></other>"},
		[]string{"/list/rows/row", "//row", "/list/rows[2]/row", "/list/*/row/row", "//other/row"},
		[]string{"name", "@name", "."},
		[]string{"@id"},
	}} {
		prunedCount := 0
		testenv.CheckProperty(t, func(t *rapid.T) {
			body := c.prefix
			for i, piece := range rapid.SliceOfN(rapid.SampledFrom(c.pieces), 1, 12).Draw(t, "pieces") {
				body += strings.ReplaceAll(piece, "$", strconv.Itoa(i+1))
			}
			body += c.suffix
			entity := &codecs.Entity{Kind: session.HTTP, From: session.Server, Target: "/", Header: session.Header{{Name: "Content-Type", Value: c.contentType}}, Body: []byte(body)}
			for range 20 {
				draw := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
				reader, err := NewReader("response/body"+draw("rows", c.rows...), []string{draw("key path", c.keys...)}, draw("value path", c.values...))
				if err != nil {
					t.Fatal(err)
				}
				keys, value := []string{draw("key", "red lid", "red", " ", "blüte", "üte", "r&d", "123")}, draw("value", "", "2", "92")
				complete, part := reader.Read(lang.NewSubject(ctx, entity)), reader.ReadMatching(lang.NewSubject(ctx, entity), keys, value)
				if part == nil {
					continue
				}
				if part.Len() < complete.Len() {
					prunedCount++
				}
				if actual, expected := part.Find(keys), complete.Find(keys); !slices.Equal(actual, expected) || value != "" && part.IndexOf(value) < 0 != (complete.IndexOf(value) < 0) {
					t.Fatalf("%s\nfound %q and index %d, expected %q and %d", body, actual, part.IndexOf(value), expected, complete.IndexOf(value))
				}
			}
		})
		if prunedCount == 0 {
			t.Errorf("%s: no row was pruned", c.contentType)
		}
	}
}

func FuzzReadMatching(f *testing.F) {
	f.Add("<ul><li id=1>r<b>ed</b> lid<li id=2 title='r&#101;d'><script></li>red</script></ul>", "red")
	f.Add(`{"li":[{"id":1,"a":"bl\u00fcte"},{"id":2,"a":["bl","üte"]}]}`, "blüte")
	f.Add("<ul><li id='1'>r<![CDATA[e]]>d</li><li id='2'/><!-- red --></ul>", "red")
	ctx := builtin.Binder().NewContext()
	var readers []*Reader
	for _, paths := range [][3]string{{"//li", ".", "@id"}, {"//ul//li", "@title", "."}, {"/ul/li", ".", "@id"}, {"/li/item", "a", "id"}, {"//*", ".", "."}} {
		reader, err := NewReader("response/body"+paths[0], []string{paths[1]}, paths[2])
		if err != nil {
			f.Fatal(err)
		}
		readers = append(readers, reader)
	}
	f.Fuzz(func(t *testing.T, body, key string) {
		for _, contentType := range []string{"text/html", "application/json", "text/xml"} {
			entity := &codecs.Entity{Kind: session.HTTP, From: session.Server, Target: "/", Header: session.Header{{Name: "Content-Type", Value: contentType}}, Body: []byte(body)}
			complete := lang.NewSubject(ctx, entity)
			document, err := complete.Document()
			for _, reader := range readers {
				part := reader.ReadMatching(lang.NewSubject(ctx, entity), []string{key}, "")
				if part == nil || err != nil || !strings.HasSuffix(contentType, document.Codec) {
					continue // a skipped syntax error is for validation to report
				}
				if actual, expected := part.Find([]string{key}), reader.Read(complete).Find([]string{key}); !slices.Equal(actual, expected) {
					t.Fatalf("%s at %s: found %q, expected %q", contentType, reader.rows, actual, expected)
				}
			}
		}
	})
}

func TestCachedFindEqualsFilter(t *testing.T) {
	const rowCount = 120
	var rows []string
	for i := range rowCount {
		rows = append(rows, `{"id":`+strconv.Itoa(i)+`,"action":"Show","size":"s`+strconv.Itoa(i%7)+`"}`)
	}
	entity := &codecs.Entity{
		Kind: session.HTTP, From: session.Server, Target: "/", Header: session.Header{{Name: "Content-Type", Value: "application/json"}},
		Body: []byte(`{"rows":[` + strings.Join(rows, ",") + `]}`),
	}
	reader, err := NewReader("response/body/rows/item", []string{"action", "size"}, "id")
	if err != nil {
		t.Fatal(err)
	}
	table := reader.Read(lang.NewSubject(builtin.Binder().NewContext(), entity))
	for i := range 3 * 7 {
		keys := []string{"Show", "s" + strconv.Itoa(i%7)}
		actual, expected := table.Find(keys), table.filterRows(table.byFirstKey["Show"], keys)
		if len(actual) < rowCount/7 || !slices.Equal(actual, expected) {
			t.Fatalf("Find(%q) returned %q, expected %q", keys, actual, expected)
		}
	}
}
