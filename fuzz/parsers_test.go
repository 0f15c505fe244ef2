package fuzz_test

import (
	"runtime/metrics"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// A parser is one row of a fuzz target's table.
type parser struct {
	// check runs the parser and checks what it gives. It returns the parser's error.
	check func(t *testing.T, input []byte) error
	// good holds inputs that the parser accepts.
	good []string
}

// fuzzParsers lets an input's first argument choose from a table. It checks what
// holds for all parsers: good seeds pass, an error is text, and a length that an
// input merely claims costs little memory.
func fuzzParsers(f *testing.F, table ...parser) {
	good := make([]map[string]bool, len(table))
	for i, p := range table {
		good[i] = map[string]bool{}
		f.Add(uint8(i), []byte{})
		for _, seed := range p.good {
			good[i][seed] = true
			f.Add(uint8(i), []byte(seed))
			f.Add(uint8(i), []byte(seed[:len(seed)/2]))
			f.Add(uint8(i), []byte(seed+"\xff"))
		}
	}
	f.Fuzz(func(t *testing.T, row uint8, input []byte) {
		i, before := int(row)%len(table), allocatedBytes()
		err := table[i].check(t, input)
		require.Less(t, allocatedBytes()-before, uint64(16<<20+4096*len(input)), "bytes allocated")
		if err != nil {
			require.False(t, good[i][string(input)], "a good input is refused: %v", err)
			require.NotEmpty(t, err.Error())
			require.True(t, utf8.ValidString(err.Error()), "the error is not text: %q", err)
		}
	})
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
