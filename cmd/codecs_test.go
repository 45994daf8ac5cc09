package cmd_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// bindWords adds a codec that drops extra spaces and fails on a question mark.
func bindWords(b *codecs.Binder) {
	b.Bind("words", codecs.ContentType("application/x-words"), codecs.Values[[]string]{
		Unmarshal: func(_ *codecs.Context, e *codecs.Entity) ([]string, error) {
			if i := bytes.IndexByte(e.Body, '?'); i >= 0 {
				return nil, codecs.Expected(i, "a word")
			}
			return strings.Fields(string(e.Body)), nil
		},
		Marshal: func(_ *codecs.Context, _ *codecs.Entity, words []string) ([]byte, error) {
			return []byte(strings.Join(words, " ")), nil
		},
		Label: func(words []string) string { return words[0] },
	})
}

// saveWords stores the session "words" in a new working directory.
func saveWords(t *testing.T, bodies ...string) {
	t.Chdir(t.TempDir())
	t.Setenv("REPRISE_HOME", t.TempDir())
	s := &session.Session{Marks: []session.Mark{{Kind: session.NoteMark, Text: "kept"}}}
	for i, body := range bodies {
		s.Exchanges = append(s.Exchanges, &session.Exchange{
			ID: i + 1, Kind: session.HTTP, Origin: "http://words.test", Notes: []string{"kept", "the request's body is not decoded: once"},
			Request: session.Request{
				Method: "POST", Target: "/", Body: session.NewBody([]byte(body)),
				Header: session.Header{{Name: "Content-Type", Value: "application/x-words"}},
			},
		})
	}
	if err := storage.Save("words", s); err != nil {
		t.Fatal(err)
	}
}

func runCodecs(t *testing.T, status int, expected string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	if actual := cmd.Run(t.Context(), append([]string{"codecs"}, args...), nil, &out, &out, bindWords); actual != status || !strings.Contains(out.String(), expected) {
		t.Errorf("%s: exit %d, and not %d with %q:\n%s", args, actual, status, expected, &out)
	}
}

func TestCodecsCheck(t *testing.T) {
	saveWords(t, "pay now", "pay  later", "pay?")
	runCodecs(t, 0, "\nwords\n")
	runCodecs(t, 1, `exchange 2, the request's body: words: 10 bytes encode to 9, which differ from byte 4 on
exchange 3, the request's body: words: at byte 3: expected a word
CODEC  SAME  FAILED
words  1     2
`, "check", "words")
	runCodecs(t, 1, "matches nothing in this recording", "check", "words", "--codec", "json")
	runCodecs(t, 2, "invalid --codec", "check", "words", "--codec", "jsno")
	runCodecs(t, 2, "absent.reprise", "check", "absent")
}

func TestCodecsApply(t *testing.T) {
	saveWords(t, "pay  later")
	before, _ := os.ReadFile("words.reprise")
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	status := cmd.Run(interrupted, []string{"codecs", "apply", "words"}, nil, io.Discard, io.Discard, bindWords)
	if after, _ := os.ReadFile("words.reprise"); status != 2 || !bytes.Equal(before, after) {
		t.Errorf("an interrupted run exits %d, or changes the recording", status)
	}
	old, _, _ := storage.Stat("words")
	runCodecs(t, 0, "words  1        0", "apply", "words")
	r, err := storage.Open("words")
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	x, err := r.Exchange(1)
	if err != nil {
		t.Fatal(err)
	}
	if body := x.Request.Body; string(body.Data) != "pay  later" || !bytes.Contains(body.XML, []byte("<item>later</item>")) || !strings.Contains(x.Name, "pay") {
		t.Errorf("%s has %q as\n%s", x.Name, body.Data, body.XML)
	}
	if info := r.Info(); info.ID != old.ID || !info.Ended.Equal(old.Ended) || len(r.Marks()) != 1 || len(x.Notes) != 1 {
		t.Errorf("%+v became %+v, with marks %v and notes %q", old, info, r.Marks(), x.Notes)
	}
	if files, _ := os.ReadDir("."); len(files) != 1 {
		t.Errorf("left %v", files)
	}
}

func TestCodecsApplyLeavesALiveRecording(t *testing.T) {
	t.Chdir(t.TempDir())
	w, err := storage.Create("live")
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	runCodecs(t, 2, "is being recorded", "apply", "live")
}

func TestConfiguredPlugins(t *testing.T) {
	testenv.RequireProgram(t, "python3")
	home := t.TempDir()
	t.Setenv("REPRISE_HOME", home)
	script, err := os.ReadFile(filepath.Join(testenv.FindModuleRoot(t), "examples", "deflate", "deflate.py"))
	if err = errors.Join(err, os.WriteFile(filepath.Join(home, "my codec.py"), script, 0o600)); err != nil {
		t.Fatal(err)
	}
	configure := func(text string) { os.WriteFile(filepath.Join(home, "plugins.yaml"), []byte(text), 0o600) }
	configure("\uFEFFplugins:\r\n  - command: python3  \"my codec.py\"\r\n    timeout: 20s\r\n")
	runCodecs(t, 0, "\ndeflate\n")
	configure("")
	runCodecs(t, 2, `plug-in "python3 -c exit(3)": the process exited during "hello" (exit status 3)`, "--plugin", "python3 -c exit(3)")
	configure("plugins:\n  - comand: python3\n")
	runCodecs(t, 2, `plugins.yaml:2:5: unknown key "comand"`)
}
