package main

import (
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	t.Setenv("REPRISE_HOME", t.TempDir())
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	if expected := "recorded {\"mugs\":12}\nreplayed 1 passed: true\nmocked {\"mugs\":12}\n"; out.String() != expected {
		t.Errorf("got\n%s", &out)
	}
}
