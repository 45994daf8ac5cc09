package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/reprise/reprise/certs"
)

// A harness is a temporary directory and the processes that run in it.
type harness struct {
	ctx       context.Context
	dir       string
	reprise   string    // the binary
	ca        *certs.CA // that of its home; it also signs nginx's certificate
	processes []*process
}

func newHarness(ctx context.Context, binary string) (r *harness, err error) {
	r = &harness{ctx: ctx}
	if r.dir, err = os.MkdirTemp("", "reprise-bench-"); err != nil {
		return nil, err
	}
	if r.ca, err = certs.Open(r.getPath("home")); err == nil && binary == "" {
		binary = r.getPath("reprise")
		build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/reprise/reprise/cmd/reprise")
		build.Stderr = os.Stderr
		err = build.Run()
	}
	if err == nil {
		r.reprise, err = filepath.Abs(binary)
	}
	if err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *harness) getPath(name string) string { return filepath.Join(r.dir, name) }

func (r *harness) close() error {
	for _, p := range r.processes {
		p.kill()
	}
	return os.RemoveAll(r.dir)
}

// A core specifies where a process runs.
type core int

const (
	anyCore      core = iota
	measuredCore      // the subject's alone
	otherCores        // for the client and the origin
)

// listCPUs returns the CPUs of a core as taskset takes them, out of those that this process began with.
func (c core) listCPUs() string {
	last := len(allowedCPUs) - 1
	if c == measuredCore {
		return allowedCPUs[last]
	}
	return strings.Join(allowedCPUs[:max(last, 1)], ",")
}

var allowedCPUs = func() (cpus []string) {
	for span := range strings.SplitSeq(readProcStatus(os.Getpid(), "Cpus_allowed_list"), ",") {
		from, to, _ := strings.Cut(span, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		for cpu := first; cpu <= max(first, last); cpu++ {
			cpus = append(cpus, strconv.Itoa(cpu))
		}
	}
	return cpus
}()

func readProcStatus(pid int, key string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), key+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// pinSelf keeps this process, which is the client, off the measured core.
func pinSelf() error {
	return exec.Command("taskset", "-a", "-p", "-c", otherCores.listCPUs(), strconv.Itoa(os.Getpid())).Run()
}

// A process is a program that the harness started.
type process struct {
	*exec.Cmd
	name  string
	log   string // the file of its output
	ended chan struct{}
}

// start runs a program in the harness's directory, with the harness's home.
func (r *harness) start(on core, program string, args ...string) (*process, error) {
	name := filepath.Base(program)
	if on != anyCore {
		program, args = "taskset", append([]string{"-c", on.listCPUs(), program}, args...)
	}
	log, err := os.CreateTemp(r.dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{Cmd: exec.CommandContext(r.ctx, program, args...), name: name, log: log.Name(), ended: make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr, p.Env = r.dir, log, log, append(os.Environ(), "REPRISE_HOME="+r.getPath("home"))
	if err := p.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.ended)
		_ = p.Wait() // ProcessState has the outcome
	}()
	r.processes = append(r.processes, p)
	return p, nil
}

// serve is start that waits until the program listens on address.
func (r *harness) serve(on core, address, program string, args ...string) (*process, error) {
	p, err := r.start(on, program, args...)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if conn, err := net.Dial("tcp", address); err == nil {
			return p, conn.Close()
		}
		select {
		case <-p.ended:
			return nil, p.newFailure("ended before it listened")
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil, p.newFailure("did not listen")
}

func (p *process) readOutput() []byte {
	output, _ := os.ReadFile(p.log)
	return output
}

func (p *process) newFailure(what string) error {
	output := p.readOutput()
	return fmt.Errorf("%s %s:\n%s", p.name, what, output[max(0, len(output)-2000):])
}

// wait returns once the process has ended, with an error unless it succeeded.
func (p *process) wait() error {
	if <-p.ended; !p.ProcessState.Success() {
		return p.newFailure("ended with " + p.ProcessState.String())
	}
	return nil
}

// stop sends the process an interrupt signal, and waits.
func (p *process) stop() error {
	_ = p.Process.Signal(syscall.SIGTERM) // it may have ended already
	return p.wait()
}

func (p *process) kill() {
	_ = p.Process.Kill()
	<-p.ended
}

// getCPUTime returns the user and system time of the process so far, or in all once it has ended.
func (p *process) getCPUTime() time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))
	if err != nil {
		<-p.ended
		return p.ProcessState.UserTime() + p.ProcessState.SystemTime()
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond // Linux reports hundredths of a second
}

// findFreeAddress returns a loopback address on which nothing listens.
func findFreeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// findPeer returns the path of a program to compare with, or reports that it is skipped and returns "".
func findPeer(name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s is not on PATH, and is skipped\n", name)
	}
	return path
}
