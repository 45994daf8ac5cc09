package browser

import (
	"errors"
	"io"
	"os"
	"os/exec"
)

// A debuggingPipe is the parent's end of the DevTools connection. Unlike a debugging
// port, it cannot be opened by other users of the machine.
type debuggingPipe struct {
	io.ReadCloser
	io.WriteCloser
	childEnds []*os.File
}

// openDebuggingPipe configures cmd, which has not started, to serve the DevTools protocol.
func openDebuggingPipe(cmd *exec.Cmd) (*debuggingPipe, error) {
	childIn, parentOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	parentIn, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, childIn.Close(), parentOut.Close())
	}
	passPipes(cmd, childIn, childOut)
	return &debuggingPipe{parentIn, parentOut, []*os.File{childIn, childOut}}, nil
}

// closeChildEnds is called after the process has inherited them.
func (p *debuggingPipe) closeChildEnds() {
	for _, file := range p.childEnds {
		_ = file.Close()
	}
}

func (p *debuggingPipe) Close() error {
	return errors.Join(p.ReadCloser.Close(), p.WriteCloser.Close())
}
