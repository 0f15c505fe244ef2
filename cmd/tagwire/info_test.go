package main

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/tl"
)

func TestInfo(t *testing.T) {
	t.Setenv("TAGWIRE_LANES", "TCP")
	t.Setenv("TAGWIRE_SECRET", "hunter2")
	status, stdout, stderr := tagwire("info")
	assert.Zero(t, status)
	assert.Empty(t, stderr)
	for _, want := range []string{
		"self  usable (WithLanes or TAGWIRE_LANES leaves it out)\n", "tcp   usable\n", "automatic eager limit",
		"TAGWIRE_LANES = TCP  (default: all)\n", "TAGWIRE_SECRET = (hidden)",
	} {
		assert.Contains(t, stdout, want)
	}
	for _, s := range settings.All() {
		assert.Contains(t, strings.Join(strings.Fields(stdout), " "), s.Help)
	}
	assert.NotContains(t, stdout, "hunter2")
}

func TestInfoAsJSON(t *testing.T) {
	t.Setenv("TAGWIRE_LANES", "")
	t.Setenv("TAGWIRE_SECRET", "hunter2")
	status, stdout, _ := tagwire("info", "--json")
	assert.Zero(t, status)
	assert.NotContains(t, stdout, "hunter2")

	var got struct {
		Lanes []struct {
			Name             string
			Usable, Selected bool
			Costs            map[string]float64
		}
		Settings []struct{ Name, Value, Default string }
	}
	require.NoError(t, json.Unmarshal([]byte(stdout), &got))
	require.Len(t, got.Lanes, len(tl.Drivers()))
	self := got.Lanes[slices.IndexFunc(tl.Drivers(), func(d tl.Driver) bool { return d.Name == "self" })]
	assert.Equal(t, "self", self.Name)
	assert.True(t, self.Usable && self.Selected)
	assert.Positive(t, self.Costs["bandwidth_bytes_per_second"])
	assert.Positive(t, self.Costs["auto_eager_limit_bytes"])
	require.Len(t, got.Settings, len(settings.All()))
	assert.Equal(t, struct{ Name, Value, Default string }{"TAGWIRE_LANES", "all", "all"}, got.Settings[0])
}

func TestInfoListsDespiteBadSettings(t *testing.T) {
	t.Setenv("TAGWIRE_SPIN", "soon")
	t.Setenv("TAGWIRE_LANES", "self,tpc")
	status, stdout, stderr := tagwire("info")
	assert.Equal(t, 2, status)
	assert.Contains(t, stdout, "TAGWIRE_SPIN = soon")
	assert.Contains(t, stdout, "tcp   usable (WithLanes or TAGWIRE_LANES leaves it out)")
	assert.Regexp(t, `^tagwire: TAGWIRE_SPIN="soon": .*unknown lane "tpc" \(did you mean tcp\?\).*\n$`, stderr)

	status, stdout, _ = tagwire("info", "--json")
	assert.Equal(t, 2, status)
	var got struct{ Error string }
	require.NoError(t, json.Unmarshal([]byte(stdout), &got))
	assert.Contains(t, got.Error, "TAGWIRE_SPIN")
}

func TestInfoNamesAMalformedIDWithoutShowingIt(t *testing.T) {
	t.Setenv("TAGWIRE_ID", "hunter2")
	status, stdout, stderr := tagwire("info")
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, "tagwire: TAGWIRE_ID: ")
	assert.NotContains(t, stdout+stderr, "hunter2")
}

func TestInfoSaysWhyALaneIsUnusable(t *testing.T) {
	t.Setenv("TAGWIRE_LANES", "")
	report, err := gatherInfo(t.Context(), []tl.Driver{{Name: "smoke", Open: func(tl.Config) (tl.Lane, error) { return nil, errors.New("no fire") }}})
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, report.writeText(&text))
	assert.Contains(t, text.String(), "smoke not usable: no fire\n")
}
