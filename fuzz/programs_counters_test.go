package fuzz_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/program"
	"github.com/tagwire/tagwire/fuzz/internal/simlane"
	"github.com/tagwire/tagwire/internal/core"
)

// windCounters returns a function that sets an idle endpoint's transfer numbers, and its
// worker's numbers of arrival. Counting that far would take years, so it writes to
// fields that nothing exports.
func windCounters(transfer, arrival uint64) func(*endpoint.Endpoint) {
	return func(e *endpoint.Endpoint) {
		c := core.SessionOf(e)
		c.Worker().Lock()
		defer c.Worker().Unlock()
		for path, value := range map[string]uint64{
			"out.next": transfer, "in.next": transfer, "worker.scopes.plain.posted.list.seq": arrival, "worker.scopes.plain.unexpected.list.seq": arrival,
		} {
			field := reflect.ValueOf(c)
			for name := range strings.SplitSeq(path, ".") {
				field = reflect.Indirect(field).FieldByName(name)
			}
			reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().SetUint(value)
		}
	}
}

// alternation sends 8 B and 4 MiB in turn on one tag. Half of the receives come first.
func alternation(pairs int) program.Program {
	const long = 4 << 20
	p := program.Program{
		Workers: 2,
		Network: simlane.Config{Seed: 1, MaxBody: 256 << 10, Window: 2, Flusher: true, OneSided: true, Flaky: true},
	}
	receive := func() {
		for range pairs {
			p.Ops = append(p.Ops, program.Op{Kind: program.Recv, At: 0, Peer: 1, Tag: 7, Mask: 1<<64 - 1, Size: long + pairs})
		}
	}
	receive()
	for i := range pairs {
		p.Ops = append(p.Ops,
			program.Op{Kind: program.Send, At: 1, Tag: 7, Size: long + i},
			program.Op{Kind: program.Send, At: 1, Tag: 7, Size: 8 + i})
	}
	p.Ops = append(p.Ops, program.Op{Kind: program.Settle})
	receive()
	return p
}

// The positions in a ring are the only counters that do wrap; internal/link/ring tests that.
func TestProgramsKeepOrderAtTheEdgesOfCounters(t *testing.T) {
	const pairs = 2
	for name, wind := range map[string]func(*endpoint.Endpoint){
		"across 32 bits":    windCounters(1<<32-1, 1<<32-2),
		"the last transfer": windCounters(1<<56-pairs, 1<<63-2),
	} {
		t.Run(name, func(t *testing.T) {
			p := alternation(pairs)
			p.Prepare = wind
			want, _, err := p.Simulate(t)
			require.NoError(t, err)
			require.Len(t, want, 2*pairs)
			for i, m := range want {
				require.Equal(t, program.Match{Receive: p.Ops[0], Send: p.Ops[pairs+i]}, m)
			}
			for _, lane := range programLanes()[:programBudget(len(programLanes()), 0)] {
				got, err := p.Run(lane)
				require.NoError(t, err, lane)
				require.Equal(t, want, got, lane)
			}
		})
	}
}
