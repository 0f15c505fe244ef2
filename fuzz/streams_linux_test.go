package fuzz_test

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
	_ "github.com/tagwire/tagwire/tl/shm"
)

// shmParsers returns the rows of FuzzStreams that need an open shm lane.
func shmParsers(f *testing.F) []parser {
	drivers := tl.Drivers()
	lane, err := drivers[slices.IndexFunc(drivers, func(d tl.Driver) bool { return d.Name == "shm" })].Open(tl.Config{})
	require.NoError(f, err)
	f.Cleanup(func() { assert.NoError(f, lane.Close()) })
	return []parser{shmSetUp(lane), shmKeys(f, lane)}
}

func connectLane(tb testing.TB, lane tl.Lane) (near, far net.Conn) {
	dialer := lane.(tl.Dialer)
	near, err := dialer.Dial(tb.Context(), dialer.Listener().Addr().String())
	require.NoError(tb, err)
	far, err = dialer.Listener().Accept()
	require.NoError(tb, err)
	return near, far
}

// shmSetUp gives the input to a dialer as the acceptor's answer.
func shmSetUp(lane tl.Lane) parser {
	return parser{good: []string{"\x01\x00"}, check: func(t *testing.T, input []byte) error {
		near, far := connectLane(t, lane)
		defer far.Close()
		_, err := far.Write(input[:min(len(input), 1<<10)])
		require.NoError(t, err)
		require.NoError(t, far.(*net.UnixConn).CloseWrite())

		link, err := lane.Link(t.Context(), near, true)
		switch {
		case len(input) < 2 || len(input) < 2+int(input[1]):
			require.ErrorContains(t, err, "EOF")
		case input[0] != 1:
			require.ErrorContains(t, err, "different versions")
		case input[1] != 0:
			require.ErrorContains(t, err, fmt.Sprintf("%q", input[2:][:input[1]]))
		default:
			require.NoError(t, err)
			require.NoError(t, link.Close())
		}
		return err
	}}
}

// shmKeys reads through the input as a key.
func shmKeys(f *testing.F, lane tl.Lane) parser {
	exposed, err := mem.Alloc[byte](64)
	require.NoError(f, err)
	f.Cleanup(func() { assert.NoError(f, mem.Free(exposed)) })

	near, far := connectLane(f, lane)
	accepted := make(chan tl.Link, 1)
	go func() {
		link, err := lane.Link(f.Context(), far, false)
		assert.NoError(f, err)
		accepted <- link
	}()
	owner, err := lane.Link(f.Context(), near, true)
	require.NoError(f, err)
	reader := <-accepted
	for _, link := range []tl.Link{owner, reader} {
		link.Start(new(frameLog))
		f.Cleanup(func() { assert.NoError(f, link.Close()) })
	}
	read := func(into, key []byte) error {
		_, err := tl.AbilitiesOf(reader).Memory.StartTransfer(tl.Transfer{Access: tl.ReadAccess, Local: mem.Of(into), Key: key, Len: len(into)}, nil)
		return err
	}
	// An owner that gives a false key can lose its own bytes by it, so each use starts afresh.
	expose := func(tb testing.TB) []byte {
		copy(exposed, bytes.Repeat([]byte{7}, len(exposed)))
		key, ok := tl.AbilitiesOf(owner).Memory.Expose(nil, mem.Of(exposed), tl.ReadAccess)
		require.True(tb, ok)
		return key
	}

	return parser{good: []string{string(expose(f))}, check: func(t *testing.T, input []byte) error {
		got := make([]byte, len(exposed))
		err := read(got, input)
		if err != nil {
			require.Equal(t, make([]byte, len(got)), got, "a failed read changed the buffer")
		}
		// No key may spoil the link for a good one.
		require.NoError(t, read(got, expose(t)))
		require.Equal(t, bytes.Repeat([]byte{7}, len(exposed)), got)
		return err
	}}
}
