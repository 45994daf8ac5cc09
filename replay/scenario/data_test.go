package scenario_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/scenario"
)

// readRows returns the rows of a CSV file as "user_name=pin;".
func readRows(t testing.TB, csv, options string) (string, error) {
	directory := t.TempDir()
	os.WriteFile(filepath.Join(directory, "a.csv"), []byte(csv), 0o600)
	const row = "{{ a.user_name }}={{ a.pin }};"
	d, err := scenario.Parse(filepath.Join(directory, "x.yaml"), []byte("data: {a: {csv: a.csv, "+options+"}}\nsteps: [{request: 'http://localhost/"+row+"'}]"))
	if err != nil {
		return "", err
	}
	s, err := d.Bind(nil, binder)
	if err != nil {
		return "", err
	}
	table, rows := s.Data["a"], ""
	getColumn := func(name string) int {
		return slices.IndexFunc(table.Columns(), func(column string) bool { return lang.FoldColumn(column) == name })
	}
	for i := range table.Len() {
		rows += table.Row(i)[getColumn("username")] + "=" + table.Row(i)[getColumn("pin")] + ";"
	}
	return rows, nil
}

func TestCSVVariantsGiveTheSameRows(t *testing.T) {
	const clean = "user_name,pin\nzoë,007\n\"a,b\",\" 2\"\n"
	var utf16 []byte
	for _, r := range "\ufeff" + clean {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for _, csv := range []string{
		clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), string(utf16),
		"```csv\nuser_name,pin,sum\n,,EUR\nzoë,007,1\n\"a,b\",\" 2\",2\nTotal,,3\n```\n",
		"sep=;\nUser Name;PIN\nzoë;007\na,b;\" 2\"",
		"Test accounts, March\t\t\n\n\tpin\tuser-name\t\n\t007\tzoë\t\n\t\t\t\n\t\" 2\"\ta,b\t\n",
		"user_name , pin, note\n zoë , 007 , 5\" nail\nuser_name,pin,note\n\"a,b\", \" 2\"\n",
	} {
		if actual, err := readRows(t, csv, ""); actual != "zoë=007;a,b= 2;" || err != nil {
			t.Errorf("%q: %s, %v", csv, actual, err)
		}
	}
	if actual, err := readRows(t, "user_name,pin\nzo\xeb,1", "encoding: windows-1252"); actual != "zoë=1;" {
		t.Errorf("%s, %v", actual, err)
	}
}

func TestRowOfUnitsIsNotSent(t *testing.T) {
	for firstRow, expected := range map[string]string{
		",$": "", "-,EUR": "", "(text),[kg]": "", ",YYYY-MM-DD": "", "ann,N/A": "ann=N/A;", ",7": "=7;",
	} {
		actual, err := readRows(t, "user_name,pin\n"+firstRow+"\na,1.50\nb,2\n", "")
		if actual != expected+"a=1.50;b=2;" || err != nil {
			t.Errorf("%q: %s, %v", firstRow, actual, err)
		}
	}
}

func TestInvalidCSV(t *testing.T) {
	for csv, expected := range map[string]string{
		"":                                "is empty",
		"user_name,pin\nno.,kg\n1,2\n3,4": `a.csv:2: the row "no.,kg" has text`,
		"user_name,pin\n":                 "no rows",
		"ann,1\nbo,2":                     "has no column user_name",
		"user_name,pin,PIN\na,1,2":        "two columns",
		"user_name,pin\na,1\nb,2,5":       "a.csv:3: 3 values for 2 columns",
		"user_name,pin\na,1\nTotal":       "a.csv:3: the row ends before the column pin",
		"user_name,pin\na,\"1\nb,2\n":     "a.csv:2: unterminated quote",
		"user_name,pin\na,1\nzo\xeb,2":    "a.csv:3:3: the text is not UTF-8; save the file as UTF-8, or name its encoding",
	} {
		if _, err := readRows(t, csv, ""); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: %v, expected %s", csv, err, expected)
		}
	}
}

func FuzzCSV(f *testing.F) {
	f.Add("title\nuser_name;pin\n\"a\n\"\"\";1\n")
	f.Fuzz(func(t *testing.T, csv string) {
		if actual, err := readRows(t, csv, ""); err == nil && actual == "" {
			t.Errorf("actual %q", actual)
		}
	})
}
