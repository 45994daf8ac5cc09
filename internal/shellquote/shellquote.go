// Package shellquote formats commands that a user can paste into a shell.
package shellquote

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"

	"github.com/reprise/reprise/internal/printable"
)

var (
	plainWord        = regexp.MustCompile(`^[\pL\pN_@%+:,./-][\pL\pN_@%+=:,./-]*$`)
	plainWindowsWord = regexp.MustCompile(`^[\pL\pN_+=:./\\-]+$`)
)

// Word quotes text, if necessary, as one argument for the shell of this operating system.
func Word(text string) string {
	switch {
	case runtime.GOOS != "windows":
		return POSIX(text)
	case plainWindowsWord.MatchString(text):
		return text
	case strings.ContainsAny(text, "\"$`%"): // double quotes do not protect these; this form is PowerShell's
		return "'" + strings.ReplaceAll(printable.Line(text), "'", "''") + "'"
	}
	return `"` + printable.Line(text) + `"`
}

// Path is [Word] for a file path or session name. One that starts with "-" gets the prefix "./",
// so that it is not parsed as a flag.
func Path(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return Word(path)
}

// POSIX quotes text, if necessary, as one argument for a POSIX shell. The result is one line
// without control characters.
func POSIX(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case printable.Line(text) != text:
		return `"$(` + Printf(text) + `)"`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Printf returns a POSIX command, in printable ASCII, that writes data to standard output.
func Printf(data string) string {
	var format strings.Builder
	for i, c := range []byte(data) {
		if c < ' ' || c > '~' || strings.IndexByte(`'\%!`, c) >= 0 || i == 0 && c == '-' {
			fmt.Fprintf(&format, `\%03o`, c)
		} else {
			format.WriteByte(c)
		}
	}
	return "printf '" + format.String() + "'"
}
