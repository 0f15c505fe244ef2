package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// playOnHosts plays a round in which rank 2, which is alone on its host, is struck in the traffic.
func playOnHosts(t *testing.T, s strike, liveness time.Duration, settings ...string) record {
	t.Parallel()
	if err := checkNetwork(); err != nil {
		testenv.Skip(t, "%v", err)
	}
	s.Phase = working
	r, err := play(t.Context(), plan{
		Seed: 1, Size: 3, Hosts: []int{0, 0, 1}, Strikes: map[int]strike{2: s}, Replace: s.Harm == kill, Liveness: liveness, Patience: testenv.Patience,
		Settings: append(settings, "TAGWIRE_LANES=tcp", "TAGWIRE_LIVENESS="+liveness.String(), "TAGWIRE_CONNECT_TIMEOUT="+(2*liveness).String()),
	})
	require.NoError(t, err)
	return r
}

func (r record) count(kind eventKind) int {
	return len(slices.DeleteFunc(slices.Clone(r.events), func(e event) bool { return e.Kind != kind }))
}

var resets = strike{Harm: reset, Step: 1, Gaps: []time.Duration{0, time.Millisecond}}

func TestShortFaultsCauseNoError(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]strike{
		"resets":      resets,
		"link down":   {Harm: linkDown, Links: []int{0}, Length: time.Hour},
		"silent link": {Harm: linkDown, Links: []int{0}, Length: time.Hour, Silent: true},
		"outage":      {Harm: outage, Links: []int{0, 1}, Length: 100 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			r := playOnHosts(t, s, longLiveness)
			assert.Empty(t, r.judge(), "%v", r)
			assert.Equal(t, 1, r.count(struck), "%v", r)
		})
	}
}

func TestResetIsCaughtIfRanksDoNotReconnect(t *testing.T) {
	r := playOnHosts(t, resets, longLiveness, "TAGWIRE_RECONNECT=off")
	assert.Contains(t, strings.Join(r.judge(), "\n"), "a call failed before any rank was harmed", "%v", r)
}

func TestPartitionEndsTheSmallerPart(t *testing.T) {
	r := playOnHosts(t, strike{Harm: partition, Links: []int{0, 1}, Silent: true}, cutLiveness)
	assert.Empty(t, r.judge(), "%v", r)
	assert.NotZero(t, r.count(failed), "%v", r)
}

func TestNewcomerReplacesADeadRank(t *testing.T) {
	r := playOnHosts(t, strike{Harm: kill}, longLiveness)
	assert.Empty(t, r.judge(), "%v", r)
	assert.Equal(t, 3, r.count(grew), "%v", r)
}

func TestRoundsOnHostsAreSkippedWithTheReason(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var out strings.Builder
	require.NoError(t, run(t.Context(), []string{"-rounds", "3", "-network", "100"}, &out))
	assert.Regexp(t, `3 more rounds were skipped: .*"nsenter"`, out.String())
}
