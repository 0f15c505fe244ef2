package fuzz_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/bench"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/settings"
)

// FuzzSettings checks the parsers of what people type and launchers say.
func FuzzSettings(f *testing.F) {
	fuzzParsers(f, slices.Concat([]parser{
		{parseSize, []string{"4096", "65_536", "1.5 MiB", "'64k'", "9223372036854775807"}},
		{parseDuration, []string{"30", "1m30s", ".5 ms", "2 days", "1µs"}},
		{parseSizeList, []string{"0,100,4k..1M", "0...8"}},
		{parseName(schedule.ParseAlgorithm), []string{"auto", "Ring"}},
		{parseName(schedule.ParseKind), []string{"allreduce", "BCAST"}},
		{parseSetting, []string{
			"lanes=shm, TCP", "eager-limit=auto", "rendezvous=read", "piece_size=64k", "unexpected-limit=0", "secret= ",
			"liveness=off", "connect-timeout=1 min", "spin=50us", "reproducible=yes", "TAGWIRE_RANK=0", "size='2'",
		}},
	}, launcherParsers)...)
}

func parseSize(t *testing.T, input []byte) error {
	size, err := settings.ParseSize(string(input))
	if plain, notPlain := strconv.ParseUint(string(input), 10, strconv.IntSize-1); notPlain == nil {
		require.NoError(t, err)
		require.Equal(t, int(plain), size)
	}
	if err != nil {
		require.ErrorContains(t, err, "want a size")
		return err
	}
	again, err := settings.ParseSize(settings.FormatSize(size))
	require.NoError(t, err)
	require.Equal(t, size, again)
	return nil
}

func parseDuration(t *testing.T, input []byte) error {
	d, err := settings.ParseDuration(string(input))
	if err != nil {
		require.ErrorContains(t, err, "want a duration")
		return err
	}
	// Package time rounds each fraction in floating point.
	if reference, err := time.ParseDuration(string(input)); err == nil {
		require.LessOrEqual(t, (reference - d).Abs(), time.Duration(strings.Count(string(input), ".")))
	}
	again, err := settings.ParseDuration(d.String())
	require.NoError(t, err)
	require.Equal(t, d, again)
	return nil
}

func parseSizeList(t *testing.T, input []byte) error {
	sizes, err := bench.ParseSizes(string(input))
	if err != nil {
		require.ErrorContains(t, err, "bad size")
		return err
	}
	require.Greater(t, len(sizes), strings.Count(string(input), ","))
	var items []string
	for _, size := range sizes {
		items = append(items, settings.FormatSize(size))
	}
	again, err := bench.ParseSizes(strings.Join(items, ","))
	require.NoError(t, err)
	require.Equal(t, sizes, again)
	return nil
}

func parseName[T fmt.Stringer](parse func(string) (T, error)) func(*testing.T, []byte) error {
	return func(t *testing.T, input []byte) error {
		v, err := parse(string(input))
		if err != nil {
			require.ErrorContains(t, err, fmt.Sprintf("%q: use one of ", input))
			return err
		}
		again, err := parse(v.String())
		require.NoError(t, err)
		require.Equal(t, v, again)
		return nil
	}
}

// parseSetting takes a name, an equals sign and a value.
func parseSetting(t *testing.T, input []byte) error {
	name, value, _ := strings.Cut(string(input), "=")
	v, err := settings.Load(settings.Override{Name: name, Value: value})
	if err != nil {
		require.ErrorContains(t, err, settings.Prefix)
		if !strings.HasPrefix(err.Error(), "unknown setting") {
			require.ErrorContains(t, err, fmt.Sprintf("=%q: ", value))
			require.ErrorContains(t, err, "want ")
		}
		return err
	}
	for what, sound := range map[string]bool{
		"lanes":      v.Lanes == nil || len(v.Lanes) > 0 && !slices.Contains(v.Lanes, "all") && !slices.Contains(v.Lanes, ""),
		"limits":     v.EagerLimit >= -1 && v.UnexpectedLimit >= 0,
		"piece size": v.PieceSize == 0 || v.PieceSize >= 64 && v.PieceSize <= 1<<20,
		"times":      (v.Liveness == 0 || v.Liveness >= 100*time.Millisecond) && v.ConnectTimeout > 0 && v.Spin >= -1,
		"ranks":      v.Rank >= -1 && v.LocalRank >= -1 && (v.Size == -1 || v.Size > 0),
	} {
		require.True(t, sound, "%s in %+v", what, v)
	}
	return nil
}
