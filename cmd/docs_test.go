package cmd

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	// A command line starts a line, a code span, a pipe or a substitution, and ends at the next such delimiter.
	commandLine = regexp.MustCompile("(?m)(?:^ *(?:\\$ )?(?:[A-Z_]+=\\S+ )*|`|\\| |&& |\\$\\()reprise ([a-z-](?:[^`|#)&<>;\n]*))")
	quotedWord  = regexp.MustCompile(`'[^'\n]*'|"[^"$\n]*"`)
)

func TestManualUsesExistingCommandsAndFlags(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	guides, _ := filepath.Glob("../docs/guides/*.md")
	pages = append(append(pages, guides...), "../README.md")
	root, checked := (&app{}).buildRootCommand(), 0
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, page := range pages {
		data, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		text := strings.ReplaceAll(string(data), "\\\n", " ")
		for _, match := range commandLine.FindAllStringSubmatch(text, -1) {
			checked++
			words := strings.Fields(quotedWord.ReplaceAllString(match[1], "X"))
			if strings.HasSuffix(words[0], ":") {
				continue // a message that the command prints
			}
			c, rest, err := root.Find(words)
			if err != nil || !c.Runnable() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
				t.Errorf("%s: no such command: reprise %s", page, match[1])
				continue
			}
			c.InitDefaultHelpFlag()
			for _, word := range rest {
				name, _, _ := strings.Cut(strings.Trim(word, "[]\\,"), "=")
				if name, long := strings.CutPrefix(name, "--"); long && name != "" && c.Flag(name) == nil {
					t.Errorf("%s: %s has no --%s: reprise %s", page, c.CommandPath(), name, match[1])
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("found only %d command lines", checked)
	}
}

var xmlExample = regexp.MustCompile("(?s)```xml\n(<body codec=\"([a-z0-9-]+)\".*?)```")

// Examples that need a schema, or omit a part, are skipped.
func TestManualTreesMatchCodecs(t *testing.T) {
	t.Setenv("REPRISE_HOME", t.TempDir())
	runWithInput := func(input string, args ...string) string {
		var out, stderr strings.Builder
		if Run(t.Context(), args, strings.NewReader(input), &out, &stderr) != 0 {
			t.Errorf("%v of %q: %s", args, input, &stderr)
		}
		return out.String()
	}
	removeSpaces := func(xml string) string { return strings.Join(strings.Fields(xml), "") }
	for _, page := range []string{"codecs", "formats-messaging", "formats-objects"} {
		text, _ := os.ReadFile("../docs/" + page + ".md")
		examples := xmlExample.FindAllStringSubmatch(string(text), -1)
		if examples == nil {
			t.Errorf("%s has no example", page)
		}
		for _, example := range examples {
			tree, codec := example[1], example[2]
			if strings.Contains(tree, " proto=") || strings.Contains(tree, "…") {
				continue
			}
			if again := runWithInput(runWithInput(tree, "encode"), "decode", "--codec", codec); removeSpaces(again) != removeSpaces(tree) {
				t.Errorf("%s shows\n%s\nbut those bytes decode as\n%s", page, tree, again)
			}
		}
	}
}
