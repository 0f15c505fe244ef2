package fault

import (
	"fmt"
	"runtime/debug"
)

// CrashOnPanic is deferred around a user's function that runs in the middle of the library's
// work. It repeats a panic on a new goroutine, where no deferred call runs first. Otherwise the
// program's deferred Close would wait for that work for ever, and the panic would never be printed.
func CrashOnPanic(function string) {
	cause := recover()
	if cause == nil {
		return
	}
	go panic(fmt.Sprintf("in %s: %v\n\n%s", function, cause, debug.Stack()))
	select {}
}
