package settings

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestParseSize(t *testing.T) {
	for want, texts := range map[int][]string{
		0:        {"0", "0k", "0 B"},
		10:       {"010"},
		512:      {".5k", "0.5 KiB"},
		1126:     {"1.1k"},
		4096:     {"4096", "4096 bytes", "4096B"},
		64 << 10: {"64k", "64K", "64 KiB", "64kb", "64Ki", "65_536", ` "64 k" `, "'64k'", "64 kilobytes\n"},
		3 << 19:  {"1.5M", "1.5 mb"},
		1 << 30:  {"1G", "1 GiB"},
	} {
		for _, text := range texts {
			got, err := ParseSize(text)
			require.NoError(t, err, text)
			assert.Equal(t, want, got, text)
		}
	}
	for _, text := range []string{
		"", "k", "-1", "-1k", "1,5M", "65,536", "65 536", "64.000", "1.5", "1.5.2k", "1e6", "0x10", "1/2k",
		"64kk", "64 kbit", "1k1", "_1", "1__0", "NaN", `"64k`, "9223372036854775808", "8388608T",
	} {
		_, err := ParseSize(text)
		assert.ErrorContains(t, err, "want a size", text)
	}
}

func TestFormatSize(t *testing.T) {
	for n, want := range map[int]string{0: "0 B", 1000: "1000 B", 1024: "1 KiB", 3 << 19: "1536 KiB", 64 << 20: "64 MiB"} {
		assert.Equal(t, want, FormatSize(n))
	}
	rapid.Check(t, func(t *rapid.T) {
		shift := rapid.IntRange(0, 62).Draw(t, "shift")
		n := rapid.IntRange(0, math.MaxInt>>shift).Draw(t, "n") << shift
		got, err := ParseSize(FormatSize(n))
		require.NoError(t, err)
		assert.Equal(t, n, got)
	})
}

func TestParseDuration(t *testing.T) {
	for want, texts := range map[time.Duration][]string{
		0:                      {"0", "0s"},
		50 * time.Microsecond:  {"50us", "50 \u00b5s", "50\u03bcs", "50 usec"},
		500 * time.Millisecond: {"500 ms", "0.5", ".5s", "500MS"},
		30 * time.Second:       {"30s", "30 s", "30", "30 seconds", ` "30S" `},
		90 * time.Second:       {"1m30s", "1 min 30 sec", "1.5m"},
		2 * time.Hour:          {"2h", "2 hours", "120 min"},
	} {
		for _, text := range texts {
			got, err := ParseDuration(text)
			require.NoError(t, err, text)
			assert.Equal(t, want, got, text)
		}
	}
	for _, text := range []string{"", "s", "-1s", "1,5s", "1m30", "1 30s", "1:30", "5 parsecs", "1e3", "9999999999", "106751d 1d"} {
		_, err := ParseDuration(text)
		assert.ErrorContains(t, err, "want a duration", text)
	}
}

func TestParseDurationReadsWhatGoPrints(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := time.Duration(rapid.Int64Min(0).Draw(t, "d"))
		got, err := ParseDuration(d.String())
		require.NoError(t, err)
		assert.Equal(t, d, got)
	})
}
