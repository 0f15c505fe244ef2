package quic

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/tagwire/tagwire/fuzz"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/lanetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestLane(t *testing.T) { lanetest.Run(t, tl.Driver{Name: "quic", Open: open}) }

func TestProtocol(t *testing.T) { fuzz.Run(t, "quic") }
