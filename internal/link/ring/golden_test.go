package ring

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/golden"
	"github.com/tagwire/tagwire/tl"
)

func TestGoldenRing(t *testing.T) {
	frames := []frame{
		{tl.Header{W0: 1, W1: 2, W2: 3}, []byte("hello")},
		{tl.Header{W0: 4, W1: 5, W2: 6}, bytes.Repeat([]byte("a"), 33)},
		{tl.Header{W0: 7, W1: 8, W2: 9}, bytes.Repeat([]byte("b"), 40)},
	}
	image := make([]byte, Size(testBulk))
	for name, part := range golden.Vectors(t, "ring.hex") {
		offset, err := strconv.Atoi(name)
		require.NoError(t, err)
		copy(image[offset:], part)
	}
	loop := func(memory []byte) *side {
		s := new(side)
		s.Init(Mapped(memory), Mapped(memory), func() {})
		s.Start(s)
		return s
	}
	consume := func(s *side) {
		_, err := s.Poll()
		require.NoError(t, err)
		assert.Equal(t, frames, s.got)
	}

	memory := make([]byte, len(image))
	s := loop(memory)
	for _, f := range frames {
		require.True(t, s.Send(f.header, f.body))
	}
	consume(s)
	require.True(t, s.Arm())
	assert.Equal(t, image, memory)

	consume(loop(image))
}
