package cmd_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

func TestScript(t *testing.T) {
	directory := t.TempDir()
	name := filepath.Join(directory, "visit")
	err := storage.Save(name, &session.Session{Exchanges: []*session.Exchange{{
		ID: 1, Kind: session.HTTP, Origin: "http://127.0.0.1:1", Name: "GET /",
		Request: session.Request{Method: "GET", Target: "/"}, Response: &session.Response{Status: 200},
	}}})
	if err != nil {
		t.Fatal(err)
	}
	runScript := func(args ...string) (int, string) {
		var out strings.Builder
		return cmd.Run(t.Context(), append([]string{"script"}, args...), nil, &out, &out), out.String()
	}
	elsewhere := filepath.Join(t.TempDir(), "other.yaml")
	for file, args := range map[string][]string{name + ".yaml": {name}, elsewhere: {name + ".reprise", "-o", elsewhere}} {
		if status, out := runScript(args...); status != 0 {
			t.Fatal(out)
		}
		if s, err := scenario.Open(file, builtin.Binder()); err != nil || s.Steps[0].RecordedExchange.Name != "GET /" {
			t.Errorf("%s: %v", file, err)
		}
	}
	os.WriteFile(name+".yaml", []byte("mine"), 0o600)
	status, out := runScript(name)
	if kept, _ := os.ReadFile(name + ".yaml"); status != 2 || !strings.Contains(out, "exists") || string(kept) != "mine" {
		t.Errorf("over an edited file: status %d, %s", status, out)
	}
	if _, out := runScript("--schema"); !json.Valid([]byte(out)) {
		t.Errorf("the schema is %s", out)
	}
}
