package bench

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseSizes(t *testing.T) {
	for list, want := range map[string][]int{
		"8":                  {8},
		"100,0,10":           {100, 0, 10},
		"64 KiB, 1.5M":       {64 << 10, 3 << 19},
		"8..64":              {8, 16, 32, 64},
		"3..20,7":            {4, 8, 16, 7},
		"0..2":               {0, 1, 2},
		"512k .. 1 MiB":      {512 << 10, 1 << 20},
		"512k...1M":          {512 << 10, 1 << 20},
		"4194304T..8388607T": {1 << 62},
	} {
		got, err := ParseSizes(list)
		require.NoError(t, err, list)
		assert.Equal(t, want, got, list)
	}
}

func TestParseSizesNamesWhatIsWrong(t *testing.T) {
	for list, want := range map[string]string{
		"":         `bad size "": want a size`,
		"8,,16":    `bad size ""`,
		"8, lots":  `bad size "lots"`,
		"-8":       `bad size "-8"`,
		"8..":      `bad size "8.."`,
		"1M..8":    "no power of two",
		"5..7":     "no power of two",
		"1,024":    "commas separate sizes",
		"9999999T": "too large",
	} {
		_, err := ParseSizes(list)
		assert.ErrorContains(t, err, want, list)
	}
}

func TestDefaultSizesSuitTheirTests(t *testing.T) {
	for _, test := range Tests() {
		sizes, err := ParseSizes(test.Sizes)
		require.NoError(t, err, test.Name)
		assert.NoError(t, Plan{Test: test, Ranks: 2, Memory: Heap, Sizes: sizes}.Check(), test.Name)
	}
}
