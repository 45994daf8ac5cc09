package shellquote

import (
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestShellParsesEachWordAsItsText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("requires a POSIX shell")
	}
	expected := []string{"shop", "my cart", "buyer's", "", "$HOME", "a;b", "~", "*", "`id`", "订单", "a\tb\x1b[0m", "#1", `a\b`, "\xff"}
	command := `printf '%s\0'`
	for _, text := range expected {
		command += " " + POSIX(text)
	}
	output, err := exec.Command("sh", "-c", command).Output()
	if actual := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00"); err != nil || !slices.Equal(actual, expected) {
		t.Errorf("%s printed %q (%v), expected %q", command, actual, err, expected)
	}
}

func TestPathIsNotAFlag(t *testing.T) {
	if actual := Path("-v"); actual != "./-v" {
		t.Errorf("Path(-v) = %s, expected ./-v", actual)
	}
}
