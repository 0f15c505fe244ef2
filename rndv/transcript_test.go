package rndv

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// transcript runs a transfer in steps of four bytes, the sender going first and
// each side going on until it must wait. Reads and writes at the offsets in
// failAt fail.
func transcript(t *testing.T, size int, g Grant, failAt map[int]bool) string {
	t.Helper()
	const limit = 4
	var log strings.Builder
	s, r := NewSender(size, g.From > 0), NewReceiver(g)
	require.Equal(t, Wait, s.Next(limit).Action)
	require.False(t, s.Matched())
	require.NoError(t, s.OnGrant(g))
	require.True(t, s.Matched())

	type machine interface {
		Next(limit int) Step
		Did(Step)
		Failed(Step)
	}
	run := func(name string, m machine) (done bool) {
		for {
			step := m.Next(limit)
			fmt.Fprintf(&log, "\n%s %v", name, step.Action)
			switch step.Action {
			case Wait, Done:
				return step.Action == Done
			case SendRelease:
				fmt.Fprintf(&log, " got %d", step.Len)
				require.NoError(t, s.OnRelease(step.Len))
			case SendFinish:
				fmt.Fprintf(&log, " written %d", step.Len)
				require.NoError(t, r.OnFinish(step.Len))
			case SendPiece:
				fmt.Fprintf(&log, " [%d,%d)", step.Offset, step.Offset+step.Len)
				require.NoError(t, r.Accepts(step.Offset, step.Len))
				r.OnPiece(step.Offset, step.Len)
			case Read, Write:
				fmt.Fprintf(&log, " [%d,%d)", step.Offset, step.Offset+step.Len)
				if failAt[step.Offset] {
					log.WriteString(" fails")
					m.Failed(step)
					continue
				}
			}
			m.Did(step)
		}
	}
	for range 2 {
		senderDone := run("S", &s)
		if run("R", &r) && senderDone {
			break
		}
	}
	return log.String()
}

func TestTranscripts(t *testing.T) {
	for _, c := range []struct {
		name   string
		size   int
		grant  Grant
		failAt map[int]bool
		want   string
	}{
		{name: "no room", size: 10, want: `
S Done
R Done`},
		{name: "pieces, truncated", size: 100, grant: Grant{To: 6}, want: `
S SendPiece [0,4)
S SendPiece [4,6)
S Done
R Done`},
		{name: "read", size: 6, grant: Grant{From: 6, To: 6}, want: `
S Wait
R Read [0,4)
R Read [4,6)
R SendRelease got 6
R Wait
S SendFinish written 0
S Done
R Done`},
		{name: "write", size: 6, grant: Grant{To: 6, Writable: true}, want: `
S Write [0,4)
S Write [4,6)
S SendFinish written 6
S Done
R Done`},
		{name: "split", size: 8, grant: Grant{From: 4, To: 8, Writable: true}, want: `
S Write [4,8)
S Wait
R Read [0,4)
R SendRelease got 4
R Wait
S SendFinish written 4
S Done
R Done`},
		{
			name: "split, both sides fall back", size: 20, grant: Grant{From: 10, To: 20, Writable: true},
			failAt: map[int]bool{4: true, 14: true}, want: `
S Write [10,14)
S Write [14,18) fails
S SendPiece [14,18)
S SendPiece [18,20)
S Wait
R Read [0,4)
R Read [4,8) fails
R SendRelease got 4
R Wait
S SendPiece [4,8)
S SendPiece [8,10)
S SendFinish written 4
S Done
R Done`,
		},
	} {
		t.Run(c.name, func(t *testing.T) { assert.Equal(t, c.want, transcript(t, c.size, c.grant, c.failAt)) })
	}
}

// assertRefused checks that call fails and leaves the machine as it was.
func assertRefused[M any](t *testing.T, m M, call func(*M) error, want string) {
	t.Helper()
	after := m
	assert.ErrorContains(t, call(&after), want)
	assert.Equal(t, m, after)
}

func TestSenderRefusesBadMessages(t *testing.T) {
	grant := func(g Grant) func(*Sender) error { return func(s *Sender) error { return s.OnGrant(g) } }
	release := func(got int) func(*Sender) error { return func(s *Sender) error { return s.OnRelease(got) } }

	s := NewSender(10, true)
	for _, g := range []Grant{{From: -1, To: 5}, {From: 6, To: 5}, {To: 11}, {To: -1}, {From: math.MinInt, To: math.MaxInt}} {
		assertRefused(t, s, grant(g), "not a range within a message of 10 bytes")
	}
	assertRefused(t, s, grant(Grant{From: 5, To: 5, Writable: true}), "nothing to write")
	assertRefused(t, s, release(0), "before the grant")

	require.NoError(t, s.OnGrant(Grant{From: 5, To: 10}))
	assertRefused(t, s, grant(Grant{To: 10}), "second grant")
	assertRefused(t, s, release(-1), "had 5 to read")
	assertRefused(t, s, release(6), "had 5 to read")
	require.NoError(t, s.OnRelease(5))
	assertRefused(t, s, release(5), "second release")

	s = NewSender(10, false)
	assertRefused(t, s, grant(Grant{From: 1, To: 10}), "not offered")
	require.NoError(t, s.OnGrant(Grant{To: 10}))
	assertRefused(t, s, release(0), "nothing to read")
}

func TestReceiverRefusesBadMessages(t *testing.T) {
	piece := func(offset, n int) func(*Receiver) error {
		return func(r *Receiver) error { return r.Accepts(offset, n) }
	}
	finish := func(n int) func(*Receiver) error { return func(r *Receiver) error { return r.OnFinish(n) } }

	r := NewReceiver(Grant{To: 10})
	for _, p := range [][2]int{{0, 0}, {0, -1}, {-1, 2}, {9, 2}, {11, 1}, {1, math.MaxInt}, {math.MaxInt, 1}, {math.MinInt, 1}} {
		assertRefused(t, r, piece(p[0], p[1]), "not within [0,10)")
	}
	assertRefused(t, r, finish(0), "only pieces")
	r.OnPiece(1, 8)
	for _, offset := range []int{0, 4, 8} {
		assertRefused(t, r, piece(offset, 2), "pieces overlap")
	}
	assertRefused(t, r, piece(0, 3), "only 2 are missing")

	r = NewReceiver(Grant{From: 8, To: 16, Writable: true})
	r.Did(r.Next(4))
	r.Failed(r.Next(4))
	assertRefused(t, r, piece(4, 4), "not within [8,16)")
	assertRefused(t, r, finish(8), "before the release")
	r.Did(r.Next(4))
	assertRefused(t, r, piece(3, 4), "not within [4,16)")
	assertRefused(t, r, finish(-1), "room for 8")
	assertRefused(t, r, finish(9), "room for 8")
	r.OnPiece(4, 6)
	assertRefused(t, r, finish(7), "room for 6")
	assertRefused(t, r, finish(6), "pieces overlap")
	require.NoError(t, r.OnFinish(2))
	assertRefused(t, r, finish(2), "second finish")
	assertRefused(t, r, piece(7, 2), "overlaps [8,10)")
	assertRefused(t, r, piece(9, 2), "overlaps [8,10)")

	r = NewReceiver(Grant{From: 4, To: 8})
	r.Did(r.Next(4))
	r.Did(r.Next(4))
	assertRefused(t, r, finish(1), "without a write key")
}

func TestStopBeforeGrant(t *testing.T) {
	s := NewSender(10, true)
	assert.False(t, s.OnStop())
	assert.Equal(t, Done, s.Next(1).Action)
}

func TestTransferDoesNotAllocate(t *testing.T) {
	var failed bool
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		g := Grant{From: 1 << 20, To: 1 << 21}
		s, r := NewSender(g.To, true), NewReceiver(g)
		failed = s.OnGrant(g) != nil || r.Accepts(g.From, g.From) != nil
		s.Did(s.Next(g.To))
		r.OnPiece(g.From, g.From)
		r.Did(r.Next(g.To))
		r.Did(r.Next(g.To))
		failed = failed || s.OnRelease(g.From) != nil || r.OnFinish(0) != nil || r.Next(1).Action != Done
	}))
	assert.False(t, failed)
}
