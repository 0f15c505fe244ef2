package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// serve waits for a request that never comes.
func serve(ctx context.Context, c *collectives.Comm) {
	_, _ = collectives.Recv(ctx, c, make([]byte, 1), collectives.AnySource, 9) // line: serve
}

// callEachOther leaves each of two ranks with a handler, and an idle goroutine that has run it.
func callEachOther(ctx context.Context, c *collectives.Comm) error {
	err := c.Worker().Handle(1, func(ctx context.Context, m worker.Incoming) {
		if len(m.Header()) > 0 {
			time.Sleep(10 * timeLeft) // line: handler
		}
		_ = m.Reply(ctx, nil) // the caller sees a failure
	})
	err = errors.Join(err, c.Barrier(ctx))
	if err != nil {
		return err
	}
	peer, _ := c.Endpoint(1 - c.Rank()) // fails only once c is closed
	_, err = peer.Call(ctx, 1, nil, nil, nil)
	return err
}

func init() {
	// serving has each rank get on with its work beside a server.
	plights["serving"] = func(ctx context.Context, c *collectives.Comm) error {
		go serve(ctx, c)
		if c.Rank() == 1 {
			time.Sleep(10 * timeLeft) // line: sleep
		}
		for ; ; runtime.Gosched() { //nolint:revive // the whole loop must be on one line // line: compute
		}
	}
	// served is a real deadlock beside servers, whose receives differ from it only in their tags.
	plights["served"] = func(ctx context.Context, c *collectives.Comm) error {
		requests, err := c.Split(ctx, 0, 0)
		err = errors.Join(err, callEachOther(ctx, c))
		if err != nil {
			return err
		}
		requests.SetName("requests\n")
		go serve(ctx, requests)
		_, err = collectives.Recv(ctx, c, make([]byte, 1), collectives.AnySource, 1) // line: result
		return err
	}
	// calling has rank 0 wait for a slow handler of rank 1, whose main goroutine is a server.
	plights["calling"] = func(ctx context.Context, c *collectives.Comm) error {
		err := callEachOther(ctx, c)
		if err != nil {
			return err
		}
		if c.Rank() == 1 {
			serve(ctx, c)
		}
		peer, _ := c.Endpoint(1)                             // fails only once c is closed
		_, err = peer.Call(ctx, 1, []byte("slow"), nil, nil) // line: call
		return err
	}
	// forms has each rank wait in another way for the last.
	plights["forms"] = func(ctx context.Context, c *collectives.Comm) (err error) {
		const last = 5
		buf := mem.Of(make([]byte, 1))
		switch c.Rank() {
		case 0:
			err = collectives.WaitAll(ctx, c.IRecv(buf, last, 0)) // line: all
		case 1:
			_, _, err = collectives.WaitAny(ctx, c.IRecv(buf, last, 1)) // line: any
		case 2:
			_, err = c.IBarrier().Wait(ctx) // line: started
		case 3:
			scope, _ := c.Scope()                                                            // fails only once c is closed
			_, err = scope.Recv(ctx, &worker.Receive{Buffer: buf, Selector: tagmatch.Any()}) // line: library
		case 4:
			<-c.IRecv(buf, last, 4).Done()
		default:
			time.Sleep(10 * timeLeft)
		}
		return err
	}
}

// at returns the location of the line of a file that ends in a mark.
func at(t *testing.T, mark string) string {
	_, file, _, _ := runtime.Caller(1)
	source, err := os.ReadFile(file[strings.LastIndexByte(file, '/')+1:])
	require.NoError(t, err)
	i := slices.IndexFunc(lines(string(source)), func(line string) bool { return strings.HasSuffix(line, "// line: "+mark) })
	require.GreaterOrEqual(t, i, 0, mark)
	return fmt.Sprintf(" at %s:%d", file, i+1)
}

func TestServersBesideWorkAreNoDeadlock(t *testing.T) {
	awaitReport(t, "serving", 2,
		`ranks 0-1: waiting T for any rank in a receive with tag 9 on "world"`+at(t, "serve"),
		"rank 0: a goroutine is computing"+at(t, "compute"),
		"rank 1: a goroutine is in a sleep or a system call"+at(t, "sleep"))
}

func TestReportOfADeadlockBesideServers(t *testing.T) {
	want := []string{ // in any order, since either wait may be the older
		"likely deadlock: every rank that is left waits for another",
		`ranks 0-1: waiting T for any rank in a receive with tag 1 on "world"` + at(t, "result"),
		`ranks 0-1: waiting T for any rank in a receive with tag 9 on "requests\n"` + at(t, "serve"),
	}
	whileStuck(t, roleJob(2, "stuck", "served"), func(out transcript) {
		for len(want) > 0 {
			line := ages.ReplaceAllString(out.line(), "waiting T")
			t.Log(line)
			want = slices.DeleteFunc(want, func(w string) bool { return line == notePrefix+"  "+w })
		}
	})
}

func TestReportOfASlowHandler(t *testing.T) {
	awaitReport(t, "calling", 2,
		"rank 0: waiting T for rank 1 in a call"+at(t, "call")+"; it needs the peer's answer",
		`rank 1: waiting T for any rank in a receive with tag 9 on "world"`+at(t, "serve"),
		"rank 1: a goroutine is in a sleep or a system call"+at(t, "handler"))
}

func TestReportLocatesEachFormOfWait(t *testing.T) {
	awaitReport(t, "forms", 6,
		`rank 0: waiting T for rank 5 in a receive with tag 0 on "world"`+at(t, "all"),
		`rank 1: waiting T for rank 5 in a receive with tag 1 on "world"`+at(t, "any"),
		`rank 2: waiting T for ranks 0-1, 3-5 in Barrier (collective number 1) on "world"`+at(t, "started")+"; not begun by ranks 0-1, 3-5",
		`rank 3: waiting T for any rank in a receive on "world"`+at(t, "library"),
		`rank 4: waiting T for rank 5 in a receive with tag 4 on "world"`,
		"rank 5: waiting for nothing, so busy or blocked outside tagwire")
}
