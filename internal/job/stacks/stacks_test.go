package stacks

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// nextLine returns the location of the line after its call.
func nextLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", file, line+1)
}

func TestActivitiesOfRealGoroutines(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	var stop atomic.Bool
	var running sync.WaitGroup
	stopped := make(chan struct{})
	defer func() {
		stop.Store(true)
		close(stopped)
		listener.Close()
		w.Close()
		running.Wait()
		r.Close()
	}()

	at := make(chan string)
	for name, c := range map[string]struct {
		want Activity
		run  func()
	}{
		"a channel": {Blocked, func() {
			at <- nextLine()
			<-stopped
		}},
		"a listener": {Blocked, func() {
			at <- nextLine()
			_, _ = listener.Accept()
		}},
		"a read": {Paused, func() {
			at <- nextLine()
			_, _ = r.Read(make([]byte, 1))
		}},
		"a sleep": {Paused, func() {
			for at <- nextLine(); !stop.Load(); {
				time.Sleep(time.Millisecond)
			}
		}},
		"a loop": {Computing, func() {
			for at <- nextLine(); !stop.Load(); {
				runtime.Gosched()
			}
		}},
	} {
		running.Go(c.run)
		location := <-at
		assert.Eventually(t, func() bool {
			return Locate(Take(), func(g Goroutine) bool { return g.Location == location && g.Activity == c.want }) != ""
		}, time.Minute, time.Millisecond, name)
	}
}

func TestWhoseGoroutinesCount(t *testing.T) {
	const wait = module + "internal/progress.(*Engine).Wait(0xc1, {0x2, 0x3}, 0x4)\n\t/tw/wait.go:9 +0x1\n"
	const await = module + "internal/request.(*Op).Await(0xc0ffee, {0x2?, 0x3?})\n\t/tw/op.go:8 +0x1\n"
	const handle = module + "internal/core.serve(...)\n\t/tw/serve.go:7\n"
	const dump = "goroutine 9 [running]:\nmain.asker()\n\t/app/asker.go:1 +0x1\n" +
		"\ngoroutine 1 [select, 2 minutes]:\n" + wait + await + "app/solver.step[...](0x1)\n\t/my app/step.go:12 +0x1d\nmain.main()\n\t/app/main.go:3 +0x1\n" +
		// An idle goroutine of the library, and one that runs a handler while it polls.
		"\ngoroutine 2 [runnable]:\n" + wait + handle + "created by main.main in goroutine 1\n\t/app/main.go:2 +0x1\n" +
		"\ngoroutine 3 [sleep labels:{\"a\": \"b\"}]:\ntime.Sleep(0x1)\n\t/go/time.go:1 +0x1\nexample.com/kv.get()\n\t/kv/get.go:5 +0x1\n" + wait + await + handle +
		"\ngoroutine 4 [runnable]:\ngithub.com/quic-go/quic-go.run()\n\t/quic/run.go:1 +0x1\n" +
		"\ngoroutine 5 [syscall]:\nos/signal.loop()\n\t/go/signal.go:1 +0x1\n" +
		"\ngoroutine 6 [select]:\n" + wait + await + handle +
		"\ngoroutine 7 [runn"
	var got []string
	for _, g := range parse(dump, build{modules: []string{"app"}}) {
		got = append(got, fmt.Sprintf("%q %d %t %#x", g.Location, g.Activity, g.Main, g.Operation()))
	}
	assert.Equal(t, []string{
		fmt.Sprintf(`"/my app/step.go:12" %d true 0xc0ffee`, Waiting),
		fmt.Sprintf(`"/kv/get.go:5" %d false 0x0`, Paused),
		fmt.Sprintf(`"" %d false 0xc0ffee`, Waiting),
	}, got)
}

func TestTheCLibraryIsNotTheProgram(t *testing.T) {
	assert.Equal(t, library, build{binding: true}.owner(frame{function: "main.recv"}))
}

func TestLocateNamesAFewAlternatives(t *testing.T) {
	all := []Goroutine{{Location: "b:1"}, {Location: "a:1"}, {Location: "b:1"}, {}, {Location: "c:1"}, {Location: "d:1"}}
	anywhere := func(Goroutine) bool { return true }
	assert.Equal(t, "a:1 or b:1", Locate(all[:4], anywhere))
	assert.Equal(t, "a:1 or b:1 or c:1 or elsewhere", Locate(all, anywhere))
}
