// Package stacks finds out what the program's goroutines are doing, from a dump of their
// stacks. That is how a report gets the file and line of a wait at no cost to the wait itself.
//
// The dump is the runtime's text, which is not a stable format. Whatever cannot be read from
// it is left out, and this package's tests notice if a new release of Go changes it.
package stacks

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// A Goroutine is one of the program's, or one of the library's own that waits for an operation.
type Goroutine struct {
	// Location is the file and line of its innermost call in the program's own code. It is
	// empty if the goroutine is the library's.
	Location string
	Activity Activity
	Main     bool // it runs the function main

	// calls are the calls of the library that the code at Location is in.
	calls []frame
}

// An Activity is what a goroutine is doing.
type Activity uint8

// The activities.
const (
	Blocked   Activity = iota // on a channel or a lock, or until a connection comes
	Waiting                   // in a call of the library
	Paused                    // in a sleep, a system call, C code or I/O, which may end by itself
	Computing                 // running, or ready to
)

// A frame is one call on a stack.
type frame struct {
	function string // with the import path of its package
	args     string
	location string
}

// Take returns the program's goroutines. It stops them all for a time that grows with their number.
func Take() []Goroutine { return parse(dump(), thisBuild()) }

// maxDump bounds the bytes of a dump. The goroutines that do not fit are left out.
const maxDump = 64 << 20

func dump() string {
	for size := min(maxDump, (runtime.NumGoroutine()+32)<<11); ; size = min(maxDump, 4*size) {
		buf := make([]byte, size)
		n := runtime.Stack(buf, true)
		if n < size || size == maxDump {
			return string(buf[:n])
		}
	}
}

// parse reads a dump. It leaves out the first goroutine, which is the one that made the dump.
func parse(dump string, b build) (all []Goroutine) {
	for _, text := range strings.Split(dump, "\n\n")[1:] {
		state, frames := parseStack(text)
		g, inner := Goroutine{Main: strings.HasPrefix(text, "goroutine 1 "), Activity: Waiting}, frames
		if i := slices.IndexFunc(frames, func(f frame) bool { return b.owner(f) == program }); i >= 0 {
			g.Location, inner = strings.Clone(frames[i].location), frames[:i]
		}
		g.calls = slices.DeleteFunc(slices.Clone(inner), func(f frame) bool { return b.owner(f) != library })
		if g.Location != "" {
			g.Activity = g.activity(state, inner)
		}
		if g.Location != "" || g.Operation() != 0 {
			all = append(all, g)
		}
	}
	return all
}

// parseStack returns a goroutine's state, such as "chan receive", and its frames, innermost first.
func parseStack(text string) (state string, frames []frame) {
	lines := strings.Split(text, "\n")
	_, state, _ = strings.Cut(lines[0], "[")
	if end := strings.IndexAny(state, ",]("); end >= 0 {
		state = state[:end]
	}
	state, _, _ = strings.Cut(state, " labels:")
	for i := 1; i+1 < len(lines) && !strings.HasPrefix(lines[i], "created by "); i++ {
		open := strings.LastIndexByte(lines[i], '(')
		location, isFrame := strings.CutPrefix(lines[i+1], "\t")
		if open < 0 || !isFrame {
			continue
		}
		if offset := strings.LastIndex(location, " +0x"); offset >= 0 {
			location = location[:offset]
		}
		frames = append(frames, frame{lines[i][:open], lines[i][open+1:], location})
	}
	return strings.TrimSpace(state), frames
}

// activity interprets a goroutine's state. inner has the frames that the program has called.
func (g Goroutine) activity(state string, inner []frame) Activity {
	switch {
	case g.In("internal/progress.(*Engine).Wait"): // it may be polling at this moment
		return Waiting
	case state == "running", state == "runnable", state == "preempted", strings.HasPrefix(state, "GC assist"):
		return Computing
	case len(g.calls) > 0:
		return Waiting
	case slices.ContainsFunc(inner, func(f frame) bool { return f.function == "internal/poll.(*FD).Accept" }):
		return Blocked // a listener, such as one for profiles, is there in a deadlock too
	case state == "sleep", state == "syscall", state == "IO wait":
		return Paused
	}
	return Blocked
}

// In reports whether the goroutine is in a function of the library. The name has the path of the
// package within the module, as in "collectives.(*Comm).Close".
func (g Goroutine) In(function string) bool { return g.find(function) >= 0 }

// Receiver returns the address of the receiver of a method of the library that the goroutine is
// in, or 0. A dump has that address only if the method is not inlined, and uses its receiver
// after the call that it is making.
func (g Goroutine) Receiver(method string) uintptr {
	i := g.find(method)
	if i < 0 {
		return 0
	}
	first, _, _ := strings.Cut(strings.TrimSuffix(g.calls[i].args, ")"), ",")
	address, _ := strconv.ParseUint(first, 0, 64) // a value that may be stale ends in "?", and gives 0
	return uintptr(address)
}

func (g Goroutine) find(function string) int {
	return slices.IndexFunc(g.calls, func(f frame) bool { return strings.TrimPrefix(f.function, module) == function })
}
