package rma

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

func openMapping(n int) *Mapping {
	m := &Mapping{Data: make([]byte, n), Gate: new(Gate)}
	m.Gate.Open()
	return m
}

func TestGateNeedsItsLengthAndAlignment(t *testing.T) {
	b := make([]byte, 32)
	assert.NotNil(t, GateIn(b[:GateLen]))
	for _, bad := range [][]byte{nil, b[:GateLen-1], b[:GateLen+1], b[1:][:GateLen]} {
		assert.Nil(t, GateIn(bad))
	}
}

func TestNothingIsDoneOnceEitherSideHasClosed(t *testing.T) {
	for _, closeOneSide := range []func(*Mapping){(*Mapping).Close, func(m *Mapping) { m.Gate.Close() }} {
		m, word := openMapping(8), []byte("01234567")
		closeOneSide(m)
		assert.False(t, m.Put(0, mem.Of(word), Write))
		assert.False(t, m.Get(0, mem.Of(word)))
		_, ok := m.Apply(0, Increment, 1, 0)
		assert.False(t, ok)
		assert.Equal(t, make([]byte, 8), m.Data)
		assert.Equal(t, "01234567", string(word))
		assert.False(t, m.Gate.Busy())
	}
}

func TestLongPutStopsWhenTheGateCloses(t *testing.T) {
	m, ones := openMapping(2*tl.MaxCopy), bytes.Repeat([]byte{1}, 2*tl.MaxCopy)
	m.Wake = m.Gate.Close
	m.Gate.Watch()
	require.False(t, m.Put(0, mem.Of(ones), Write))
	assert.Equal(t, tl.MaxCopy, bytes.Count(m.Data, ones[:1]))
}

func TestOwnerIsWokenOnceByAWriteAndNeverByARead(t *testing.T) {
	m, wakes := openMapping(8), 0
	m.Wake = func() { wakes++ }
	m.Gate.Watch()
	m.Get(0, mem.Of(make([]byte, 8)))
	m.Apply(0, UpdateOf(Load, Uint64), 0, 0)
	require.Zero(t, wakes)
	m.Apply(0, Increment, 1, 0)
	m.Apply(0, Increment, 1, 0)
	require.Equal(t, 1, wakes)
}

func TestOwnerWaitsForAWriteAndVoidsARead(t *testing.T) {
	for _, counted := range []bool{true, false} {
		m := openMapping(8)
		s, ok := m.enter(counted)
		require.True(t, ok)
		m.Gate.Close()
		assert.Equal(t, counted, m.Gate.Busy())
		assert.Equal(t, counted, m.leave(s))
		assert.False(t, m.Gate.Busy())
	}
}

func TestCloseWaitsForAStepUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, closed := openMapping(8), make(chan bool, 1)
		first, ok := m.enter(false)
		require.True(t, ok)
		second, ok := m.enter(false)
		require.True(t, ok)
		go func() {
			m.Close()
			closed <- true
		}()
		for _, s := range []step{first, second} {
			time.Sleep(time.Second)
			assert.Empty(t, closed)
			m.leave(s)
		}
		<-closed
	})
}
