package worker_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// This file counts the system calls of one thread of a role, which the test follows
// with ptrace. Only ptraceAt is unsafe: it lends the kernel a buffer for one call.

// tracedRound is the round that this process's traced thread is in, from 1, or else 0.
// The tracer reads it at each call, so that marking a round does not stop the thread.
var tracedRound atomic.Uint64

// A tracee tells the tracer what to follow.
type tracee struct {
	Thread int
	Round  uintptr // the address of tracedRound
}

// A tally holds how often each system call was made, by its number.
type tally map[uint64]int

// runTraced runs f on a thread of its own, once the test has called traceRounds.
func runTraced(parent *testenv.Pipe, f func() error) error {
	thread, traced, done := make(chan int), make(chan struct{}), make(chan error)
	goOnOwnThread(func() {
		thread <- unix.Gettid()
		<-traced
		done <- f()
	})
	parent.Tell(tracee{Thread: <-thread, Round: reflect.ValueOf(&tracedRound).Pointer()})
	parent.Await("traced")
	close(traced)
	return <-done
}

// goOnOwnThread starts f on a thread that ends with it, which the main thread would not.
func goOnOwnThread(f func()) {
	placed := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			goOnOwnThread(f)
			runtime.UnlockOSThread()
			close(placed)
			return
		}
		close(placed)
		f()
	}()
	<-placed
}

// traceRounds follows the thread of the other side's runTraced. The function that it
// returns waits for that thread's end, and gives a tally for each round.
func traceRounds(s *side, rounds int) (wait func() ([]tally, error)) {
	target, tallies := testenv.Hear[tracee](s.Pipe), make([]tally, rounds)
	for i := range tallies {
		tallies[i] = tally{}
	}
	result := make(chan error, 2)
	goOnOwnThread(func() { // the kernel takes requests only from the thread that attached
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(target.Thread), 0, unix.PTRACE_O_TRACESYSGOOD, 0, 0)
		if errno != 0 {
			result <- errno
			return
		}
		result <- unix.PtraceInterrupt(target.Thread)
		result <- target.follow(tallies)
	})
	if err := <-result; err != nil {
		s.Peer.Kill()
		testenv.Skip(s, "this process may not trace its child: %v", err)
	}
	s.Reach("traced")
	return func() ([]tally, error) { return tallies, <-result }
}

// follow takes the thread from one system call to the next until it ends.
func (t tracee) follow(tallies []tally) error {
	const atCall = unix.SIGTRAP | 0x80
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(t.Thread, &status, unix.WALL, nil)
		var pass unix.Signal
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return fmt.Errorf("waiting for the traced thread: %w", err)
		case !status.Stopped():
			return nil
		case status.StopSignal() == atCall:
			err = t.count(tallies)
		case status>>16 != unix.PTRACE_EVENT_STOP:
			pass = status.StopSignal()
		}
		if err == nil {
			err = unix.PtraceSyscall(t.Thread, int(pass))
		}
		if err != nil && !errors.Is(err, unix.ESRCH) { // a killed thread must still be waited for
			return fmt.Errorf("tracing: %w", err)
		}
	}
}

// count notes the call at which the thread has stopped, if it is entering one in a round.
func (t tracee) count(tallies []tally) error {
	const numberAt = 24 // in struct ptrace_syscall_info, whose first byte is the kind of stop
	var info [numberAt + 8]byte
	if err := ptraceAt(unix.PTRACE_GET_SYSCALL_INFO, t.Thread, uintptr(len(info)), info[:]); err != nil || info[0] != unix.PTRACE_SYSCALL_INFO_ENTRY {
		return err
	}
	var word [8]byte
	if _, err := unix.PtracePeekData(t.Thread, t.Round, word[:]); err != nil {
		return err
	}
	if round := binary.NativeEndian.Uint64(word[:]); round > 0 {
		tallies[round-1][binary.NativeEndian.Uint64(info[numberAt:])]++
	}
	return nil
}

func ptraceAt(request, thread int, addr uintptr, data []byte) error {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(thread), addr, uintptr(unsafe.Pointer(&data[0])), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
