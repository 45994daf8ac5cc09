package browser

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// passPipes names the inherited handles in a flag, since Windows has no numbered descriptors.
func passPipes(cmd *exec.Cmd, in, out *os.File) {
	cmd.SysProcAttr = &syscall.SysProcAttr{AdditionalInheritedHandles: []syscall.Handle{syscall.Handle(in.Fd()), syscall.Handle(out.Fd())}}
	cmd.Args = slices.Insert(cmd.Args, 1, fmt.Sprintf("--remote-debugging-io-pipes=%d,%d", in.Fd(), out.Fd()))
}
