package explore

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSearch(t *testing.T) {
	only := func(state, problem string) func(string) error {
		return func(s string) error { return map[string]error{state: errors.New(problem)}[s] }
	}
	moves := map[string][]Move[string]{
		"idle": {{Name: "call", To: "busy", Optional: true}},
		"busy": {{Name: "finish", To: "idle"}, {Name: "doze", To: "lost"}},
		"lost": {{Name: "tick", To: "lost"}, {Name: "call again", To: "busy", Optional: true}},
	}
	m := Model[string, string]{
		Start:     "idle",
		Key:       func(s string) string { return s },
		Moves:     func(s string) []Move[string] { return moves[s] },
		Unsafe:    only("nowhere", "unsafe"),
		Unsettled: only("busy", "work"),
	}
	states, err := m.Search()
	require.NoError(t, err)
	assert.Equal(t, 3, states)

	m.Unsettled = only("lost", "work")
	_, err = m.Search()
	assert.EqualError(t, err, "stuck for good: work, after\n\tcall\n\tdoze")

	m.Unsafe = only("busy", "unsafe")
	_, err = m.Search()
	assert.EqualError(t, err, "unsafe, after\n\tcall")
}
