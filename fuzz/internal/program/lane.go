package program

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/worker"
)

// waitTimeout bounds each wait on a real lane. Only a run that hangs reaches it.
const waitTimeout = time.Minute

// RunLane runs a quick batch of seeded programs on the registered lane of that name.
func RunLane(t *testing.T, lane string) {
	t.Helper()
	programs := uint64(12)
	if race.Enabled || testing.Short() {
		programs = 4
	}
	for seed := range programs + programs/2 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			p := Decode(Random(seed, 60))
			if seed >= programs {
				p = DecodeMixed(Random(seed, 60))
			}
			if _, err := p.Run(lane); err != nil {
				t.Fatalf("%v\nthe program: %v\nto run it again: go test -run '^%s$'", err, p, t.Name())
			}
		})
	}
}

// Run runs p on a registered lane, and returns what each receive matched. The error
// names the first rule that was broken.
func (p Program) Run(lane string) (matches []Match, err error) {
	return p.execute(&realEnvironment{lane: lane})
}

type realEnvironment struct {
	lane  string
	began time.Time // the present wait
}

func (w *realEnvironment) options() []worker.Option {
	return []worker.Option{worker.WithLanes(w.lane), worker.WithListen("127.0.0.1:0")}
}

func (w *realEnvironment) advance(turn int) bool {
	if turn == 0 {
		w.began = time.Now()
	}
	if turn < 20 {
		runtime.Gosched()
	} else {
		time.Sleep(50 * time.Microsecond)
	}
	return time.Since(w.began) < waitTimeout
}

func (*realEnvironment) connected(*run)        {}
func (*realEnvironment) stagger()              {}
func (*realEnvironment) quiesce()              {}
func (*realEnvironment) pause()                { time.Sleep(time.Millisecond) }
func (*realEnvironment) done(r *record) bool   { return r.request.Test() }
func (*realEnvironment) cutLink(_, _ int) bool { return false }
func (*realEnvironment) isCut(_, _ int) bool   { return false }
