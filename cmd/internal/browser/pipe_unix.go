//go:build !windows

package browser

import (
	"os"
	"os/exec"
)

// passPipes uses file descriptors 3 and 4, which --remote-debugging-pipe prescribes.
func passPipes(cmd *exec.Cmd, in, out *os.File) { cmd.ExtraFiles = []*os.File{in, out} }
