//go:build unix

package load

import (
	"syscall"
	"time"
)

// getCPUTime returns the CPU time of this process, or 0 if the system does not report it.
func getCPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
