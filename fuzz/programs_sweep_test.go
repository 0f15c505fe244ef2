package fuzz_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/fuzz/internal/program"
	"github.com/tagwire/tagwire/fuzz/internal/simlane"
	"github.com/tagwire/tagwire/tl"
)

// sweepScript has worker 0 hear from two peers, so that one is always a bystander.
var sweepScript = []program.Op{
	{Kind: program.Recv, At: 0, Peer: 1, Size: 3000, AnySource: true},
	{Kind: program.Send, At: 1, Peer: 0, Size: 3000},
	{Kind: program.Send, At: 1, Peer: 0, Size: 8},
	{Kind: program.Send, At: 2, Peer: 0, Size: 2500, Memory: program.Strided},
	{Kind: program.SyncSend, At: 0, Peer: 1, Size: 100},
	{Kind: program.Recv, At: 0, Peer: 2, Size: 2000},
	{Kind: program.Probe, At: 1, Peer: 0, Size: 100},
	{Kind: program.Settle},
	{Kind: program.Recv, At: 2, Peer: 0, Size: 4000, Memory: program.Strided},
	{Kind: program.Send, At: 0, Peer: 2, Size: 4000},
	{Kind: program.Advance, Size: 4},
	{Kind: program.Cancel},
	{Kind: program.Send, At: 2, Peer: 0, Size: 400},
	{Kind: program.Close, At: 2, Peer: 0},
}

// A way is how a rendezvous goes.
type way struct {
	protocol string
	mover    bool
}

// TestProgramsSurviveEachFailure fails the first lane operation, then the second, and
// so on. The model allows errors on the link that was cut and on no other, and none at
// all after a failed read or write.
func TestProgramsSurviveEachFailure(t *testing.T) {
	ways := []way{{"auto", false}, {"auto", true}, {"read", false}, {"write", false}, {"write", true}, {"pieces", false}}
	for i, way := range ways[:programBudget(len(ways), 2)] {
		t.Run(fmt.Sprintf("%+v", way), func(t *testing.T) {
			p := program.Program{
				Workers: 3, Ops: sweepScript, Settings: program.Settings{Rendezvous: way.protocol},
				Network: simlane.Config{Seed: uint64(i), MaxBody: 1 << 10, Window: 2, Flusher: i%2 == 0, OneSided: true, Mover: way.mover},
			}
			lostAnySource := 0
			for p.FailAt = 1; ; p.FailAt++ {
				matches, network, err := p.Simulate(t)
				require.NoError(t, err, "the program: %v", p)
				if !network.Failed() {
					break
				}
				for _, m := range matches {
					if m.Lost && m.Receive.AnySource {
						lostAnySource++
					}
				}
			}
			t.Logf("failed each of %d operations", p.FailAt-1)
			assert.Positive(t, lostAnySource, "no cut came between a match from any source and its bytes")
		})
	}
}

// TestProgramsCancelAtEachMoment interrupts one rendezvous a step later each time, until
// it is over first. The pause makes a matched receive give up its message.
func TestProgramsCancelAtEachMoment(t *testing.T) {
	const send, receive = 0, 1 // as Cancel counts them
	for _, way := range []way{
		{"pieces", false}, {"read", false}, {"write", false}, {"auto", false}, {"read", true}, {"write", true}, {"auto", true},
	} {
		for _, victim := range []int{send, receive} {
			lost := false
			for steps := 0; ; steps++ {
				p := program.Program{
					Workers: 2, Settings: program.Settings{Rendezvous: way.protocol},
					Network: simlane.Config{Seed: 2, MaxBody: 1 << 10, Window: 1, OneSided: true, Mover: way.mover},
					Ops: []program.Op{
						{Kind: program.Recv, At: 0, Peer: 1, Size: 2000},
						{Kind: program.Send, At: 1, Peer: 0, Size: 2000},
						{Kind: program.Advance, Size: steps},
						{Kind: program.Cancel, Size: victim},
						{Kind: program.Pause},
					},
				}
				matches, _, err := p.Simulate(t)
				require.NoError(t, err, "the program: %v", p)
				if len(matches) > 0 && matches[0].Lost {
					lost = true
				} else if lost {
					break
				}
				require.Less(t, steps, 100, "no cancel came between the match and its bytes: %v", p)
			}
		}
	}
}

// TestProgramsQueueTransfers matches more messages at once than a link may be given.
func TestProgramsQueueTransfers(t *testing.T) {
	const messages = tl.MaxTransfers + 6
	for _, protocol := range []string{"read", "write"} {
		p := program.Program{
			Workers: 2, Settings: program.Settings{Rendezvous: protocol},
			Network: simlane.Config{Seed: 1, MaxBody: 1 << 10, Window: 4 * messages, OneSided: true, Mover: true, SlowMover: true},
		}
		for _, op := range []program.Op{{Kind: program.Send, At: 1, Size: 2000}, {Kind: program.Recv, Peer: 1, Size: 3000}} {
			p.Ops = append(p.Ops, slices.Repeat([]program.Op{op}, messages)...)
		}
		matches, _, err := p.Simulate(t)
		require.NoError(t, err, protocol)
		require.Len(t, matches, messages)
	}
}
