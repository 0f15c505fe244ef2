package lanetest_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/lanetest"
	_ "github.com/tagwire/tagwire/tl/self"
)

// A fault breaks one rule in a lane that is otherwise sound.
type fault struct {
	name      string
	driver    tl.Driver
	check     string // the subtest that must catch it
	complaint string
	hangs     bool // it shows only when a wait runs out
}

var faults = []fault{
	{"drops a frame", onStream(dropsFrame), "Order", "not the next frame", false},
	{"alters a header", onStream(altersHeader), "Sizes", "not the next frame", false},
	{"keeps the body", onStream(keepsBody), "Sizes", "not what Send was given", false},
	{"ignores more", onStream(ignoresMore), "More", "after it reported false", false},
	{"keeps a place", onStream(keepsPlace), "PlaceTaken", "not what Send was given", false},
	{"never wakes", onStream(neverWakes), "FrameAfterArm", "no signal came", true},
	{"always arms", onStream(alwaysArms), "CloseBeforeArm", "no signal came", true},
	{"accepts while stalled", onStream(acceptsWhileStalled), "UnfinishedFlush", "Flush had reported false", false},
	{"hides EOF", onStream(hidesEOF), "CloseAfterArm", "want io.EOF", false},
	{"leaks a goroutine", onStream(leaksGoroutine), "Costs", "left behind", true},
	{"reads too little", onSelf(readsTooLittle), "ReadAndWrite", "left the wrong bytes", false},
	{"hides bad keys", onSelf(hidesErrors), "GarbageKeys", "Expose never made", false},
	{"hides bad ranges", onSelf(hidesErrors), "OutOfRange", "succeeded", false},
	{"never closes", onSelf(neverCloses), "WriteAfterClose", "a write landed", false},
	{"cuts a long transfer", onDeferring(transferFlaws{limit: 8 << 20}), "LongTransfer", "left the wrong bytes", false},
	{"ends a transfer twice", onDeferring(transferFlaws{endsTwice: true}), "ManyTransfers", "called twice", false},
	{"keeps a key", onDeferring(transferFlaws{keepsKey: true}), "ManyTransfers", "one of many transfers", false},
	{"hides a stop", onDeferring(transferFlaws{stopSuccess: true}), "Stop", "reported success", false},
	{"revokes slowly after Close", onDeferring(transferFlaws{finishesAfterClose: true}), "WriteAfterClose", "after Close had returned", false},
	{"pretends to evict", onDeferring(transferFlaws{fakesEvict: true}), "Evict", "after Evict", false},
	{"pretends to evict a reader", onDeferring(transferFlaws{fakesEvict: true}), "EvictReader", "after Evict", false},
	{"maps a copy", onSelf(mapsACopy), "Map", "a store", false},
	{"maps any key", onSelf(mapsACopy), "MapGarbageKeys", "Expose never made", false},
	{"reads too little of a device", onDevices(deviceFlaws{readsShort: true}), "DeviceRead", "left the wrong bytes", false},
	{"hides bad device keys", onDevices(deviceFlaws{keepsKey: true}), "DeviceBadKeys", "Expose never made", false},
	{"drops a read of a device", onDevices(deviceFlaws{dropsRead: true}), "DeviceStop", "no signal came", true},
}

const faultVariable = "TWTEST_FAULT"

// TestSuiteCatches runs the suite on each broken lane. It does so in a child
// process, because the test must fail there.
func TestSuiteCatches(t *testing.T) {
	if name := os.Getenv(faultVariable); name != "" {
		f := faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })]
		if f.hangs {
			lanetest.SetSignalTimeout(200 * time.Millisecond)
		}
		lanetest.Run(t, f.driver)
		return
	}
	self, err := os.Executable()
	require.NoError(t, err)
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			child := exec.CommandContext(t.Context(), self, "-test.run=^TestSuiteCatches$/^"+f.check+"$")
			child.Env = append(os.Environ(), faultVariable+"="+f.name)
			if strings.HasPrefix(f.check, "Device") {
				child.Env = append(child.Env, cudatest.New(t, cudatest.Any).Env()...)
			}
			output, err := child.CombinedOutput()
			require.Error(t, err, "the suite passed a broken lane")
			assert.Contains(t, string(output), "--- FAIL: TestSuiteCatches/"+f.check)
			assert.Contains(t, string(output), f.complaint)
		})
	}
}

// TestSuitePassesBareLane runs the suite on links that have no abilities.
func TestSuitePassesBareLane(t *testing.T) {
	lanetest.Run(t, wrapSelf(func(link tl.Link) tl.Link { return struct{ tl.Link }{link} }))
}

type dialingLane interface {
	tl.Lane
	tl.Dialer
}

// A wrappedLane is the self lane with its links wrapped.
type wrappedLane struct {
	dialingLane
	wrap func(tl.Link) tl.Link
}

func wrapSelf(wrap func(tl.Link) tl.Link) tl.Driver {
	return tl.Driver{Open: func(c tl.Config) (tl.Lane, error) {
		lane, err := tl.Drivers()[0].Open(c)
		if err != nil {
			return nil, err
		}
		return wrappedLane{lane.(dialingLane), wrap}, nil
	}}
}

func (l wrappedLane) Costs() tl.Costs {
	costs := l.dialingLane.Costs()
	costs.OneSidedBandwidth = 0
	return costs
}

func (l wrappedLane) Link(ctx context.Context, conn net.Conn, dialed bool) (tl.Link, error) {
	link, err := l.dialingLane.Link(ctx, conn, dialed)
	if err != nil {
		return nil, err
	}
	return l.wrap(link), nil
}
