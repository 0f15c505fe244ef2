package bench

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRelayUndoesJSON(t *testing.T) {
	want := []Result{{Test: "lat", Size: 8, Value: 0.1}, {Test: "bcast", Details: &Details{Count: 3}}}
	var lines, rest strings.Builder
	for _, r := range want {
		require.NoError(t, JSON(&lines)(r))
		lines.WriteString("a driver's remark\n")
	}
	var got []Result
	relay := Relay(func(r Result) error { got = append(got, r); return nil }, &rest)
	_, err := io.Copy(relay, iotest.OneByteReader(strings.NewReader(lines.String())))
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.Equal(t, "a driver's remark\na driver's remark\n", rest.String())
}
