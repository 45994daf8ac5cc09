//go:build !unix

package cmd

import (
	"os"

	"golang.org/x/term"
)

func ownsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
