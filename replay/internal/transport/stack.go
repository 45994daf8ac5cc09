package transport

// reservedStackSize covers the deepest call chain of a request, through TLS to the system call.
const reservedStackSize = 10 << 10

// reserveStack grows a new goroutine's stack in one step, while it has few frames to copy. Growing by
// doubling from deep inside a request took a fifth of the CPU time of BenchmarkUnaryGRPC's client.
//
//go:noinline
func reserveStack() {
	if isFrameUsed {
		var frame [reservedStackSize]byte
		retainFrame(frame[:])
	}
}

// isFrameUsed is always false, so the frame is reserved and never zeroed.
var isFrameUsed bool

// retainFrame prevents the compiler from removing the frame.
//
//go:noinline
func retainFrame([]byte) {}
