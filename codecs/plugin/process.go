package plugin

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// maxLineSize is the maximum size of a line from a plug-in.
const maxLineSize = 128 << 20

// exitTimeout is how long a process may take to exit before it is killed.
const exitTimeout = time.Second

// A process is one run of the plug-in's program. It serves one call at a time.
type process struct {
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *os.File
	lines  *bufio.Scanner
	exited chan struct{}
}

func startProcess(o *Options) (*process, error) {
	// Cmd.Wait would close a StdoutPipe before the reader has consumed the last line.
	out, childOutput, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childOutput.Close()
	p := &process{cmd: exec.Command(o.Command[0], o.Command[1:]...), out: out, lines: bufio.NewScanner(out), exited: make(chan struct{})}
	p.lines.Buffer(nil, maxLineSize)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = o.Dir, childOutput, o.Stderr, exitTimeout
	p.cmd.SysProcAttr = newProcessGroup()
	if p.in, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the result is in ProcessState
	}()
	return p, nil
}

func (p *process) isRunning() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// kill also unblocks a call that is waiting for the process.
func (p *process) kill() {
	if p.isRunning() {
		killGroup(p.cmd.Process)
	}
	_, _ = p.in.Close(), p.out.Close()
}

// stop closes the process's standard input and waits until it has exited or is killed.
func (p *process) stop() {
	_ = p.in.Close()
	select {
	case <-p.exited:
	case <-time.After(exitTimeout):
	}
	p.kill()
	<-p.exited
}

// call sends c and returns its reply, serving any state requests that precede it. After an error
// the process is stopped, because its output may be out of sync.
func (p *process) call(c *call, timeout time.Duration, serve func(*reply) stateReply) (*reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	stopTimer := context.AfterFunc(ctx, p.kill)
	r, err := p.roundTrip(c)
	for err == nil && r.Op != "" {
		if serve == nil {
			err = fmt.Errorf("unexpected request %q: expected a reply to %q", r.Op, c.Op)
			break
		}
		r, err = p.roundTrip(serve(r))
	}
	if inTime := stopTimer(); inTime && err == nil {
		return r, nil
	} else if !inTime {
		err = fmt.Errorf("it did not reply to %q within %v; does it flush its output?", c.Op, timeout)
	}
	if p.stop(); errors.Is(err, io.ErrClosedPipe) {
		err = fmt.Errorf("the process exited during %q (%v)", c.Op, p.cmd.ProcessState)
	}
	return nil, err
}

// roundTrip writes one line and reads one line.
func (p *process) roundTrip(message any) (*reply, error) {
	line, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	if _, err := p.in.Write(append(line, '\n')); err != nil || !p.lines.Scan() {
		if errors.Is(p.lines.Err(), bufio.ErrTooLong) {
			return nil, fmt.Errorf("it wrote a line of more than %d MiB", maxLineSize>>20)
		}
		return nil, io.ErrClosedPipe
	}
	line = p.lines.Bytes()
	if !bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) {
		return nil, fmt.Errorf("invalid reply %.60q: expected a JSON object; write other output to standard error", line)
	}
	// A misspelled field would otherwise be treated as absent.
	r, strict := new(reply), json.NewDecoder(bytes.NewReader(line))
	strict.DisallowUnknownFields()
	if err := strict.Decode(r); err != nil {
		return nil, fmt.Errorf("invalid reply: %w", err)
	}
	return r, nil
}
