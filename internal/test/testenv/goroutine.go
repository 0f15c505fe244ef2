package testenv

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// Go plays the role in a goroutine of this process. It cannot be stopped or
// killed, and it shares the variables that it captures with its test.
func (r *Role) Go() *Process {
	tb := &goroutineTB{TB: r.tb}
	var p *Process
	parent := newPipe(r.tb, func(line []byte) { p.in <- line })
	p = r.newProcess(func(line []byte) { parent.in <- line })
	context.AfterFunc(p.ctx, func() { parent.cancel(context.Cause(p.ctx)) })
	r.tb.Cleanup(p.End)

	go func() {
		defer func() {
			var err error
			if tb.fatal.Load() {
				err = errors.New("see above")
			}
			p.exit(err, true)
		}()
		defer tb.cleanUp()
		r.play(tb, parent)
	}()
	return p
}

// A goroutineTB lets a goroutine other than the test's own fail and clean up as a test does.
type goroutineTB struct {
	testing.TB
	fatal atomic.Bool

	mu       sync.Mutex
	cleanups []func()
}

func (u *goroutineTB) FailNow() {
	u.Fail()
	u.fatal.Store(true)
	runtime.Goexit()
}

func (u *goroutineTB) Fatal(args ...any) {
	u.Error(args...)
	u.FailNow()
}

func (u *goroutineTB) Fatalf(format string, args ...any) {
	u.Errorf(format, args...)
	u.FailNow()
}

func (u *goroutineTB) Cleanup(f func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.cleanups = append(u.cleanups, f)
}

func (u *goroutineTB) cleanUp() {
	u.mu.Lock()
	cleanups := u.cleanups
	u.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}
