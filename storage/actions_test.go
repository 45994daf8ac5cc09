package storage_test

import (
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

func TestActionsAreStoredUpdatedAndRecovered(t *testing.T) {
	path := filepath.Join(t.TempDir(), "actions")
	w, err := storage.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	at := time.Unix(1800000000, 0).UTC()
	click := &session.Action{ID: 1, At: at, Kind: session.ActionClick, Target: &session.Element{Role: "button", Name: "Sign in"}}
	upload := &session.Action{ID: 2, At: at, Kind: session.ActionUpload, Files: []session.File{{Name: "a.txt", Content: session.NewBody([]byte("text"))}}}
	w.Put(&session.Exchange{ID: 1, Kind: session.HTTP, Start: at})
	w.PutActions([]*session.Action{click, upload})
	click.Screenshot, click.ConsoleErrors = session.NewBody([]byte("jpeg")), []string{"TypeError"}
	w.PutAction(click)
	w.MarkAction(click)
	w.Mark(session.Mark{At: at.Add(time.Second), Kind: session.StepMark, Text: "named by the tester"})
	w.MarkAction(upload)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := storage.Recover(path, path+"-recovered"); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{path, path + "-recovered"} {
		s, err := storage.Load(name)
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(s.Actions, []*session.Action{click, upload}) {
			t.Errorf("%s: actions = %+v", name, s.Actions)
		}
		if len(s.Marks) != 2 || s.Marks[0].Text != "Click Sign in" {
			t.Errorf("%s: marks = %+v", name, s.Marks)
		}
	}
}
