package datafeed

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/scenario"
)

func TestRowAssignment(t *testing.T) {
	directory := t.TempDir()
	os.WriteFile(filepath.Join(directory, "a.csv"), []byte("name\na\nb\nc\n"), 0o600)
	for _, c := range []struct {
		per                               string
		userIndex, shardIndex, shardCount int
		expected                          string // the rows of up to four iterations
	}{
		{"user", 4, 0, 2, "bbbb"},
		{"iteration", 0, 0, 1, "abca"},
		{"unique", 0, 0, 1, "abc"},
		{"unique", 0, 0, 2, "ac"},
		{"unique", 1, 1, 2, "b"},
	} {
		d, err := scenario.Parse(filepath.Join(directory, "x.yaml"), []byte("data: {a: {csv: a.csv, per: "+c.per+"}}\nsteps: [{request: 'http://localhost/'}]"))
		if err != nil {
			t.Fatal(err)
		}
		s, err := d.Bind(nil, new(codecs.Binder))
		if err != nil {
			t.Fatal(err)
		}
		scope, env, actual := lang.NewScopeOf(s), new(lang.Env), ""
		feed := New(s, scope, c.shardIndex, c.shardCount)
		for range 4 {
			if feed.Fill(env, c.userIndex) == nil {
				name, _ := env.Get(scope.Var("a.name"))
				actual += string(name)
			}
		}
		if actual != c.expected {
			t.Errorf("%+v: actual %s", c, actual)
		}
	}
}
