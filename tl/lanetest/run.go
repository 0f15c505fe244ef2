package lanetest

import (
	"testing"

	"github.com/tagwire/tagwire/internal/test/inventory"
	"github.com/tagwire/tagwire/tl"
)

// A check tests one rule, on two lanes opened for it alone.
type check struct {
	name string
	run  func(*fixture)
}

var (
	linkChecks = []check{
		{"Costs", checkCosts},
		{"Sizes", checkSizes},
		{"Order", checkOrder},
		{"BothDirections", checkBothDirections},
		{"More", checkMore},
		{"PlaceRefused", checkPlace(refusePlace)},
		{"PlaceTaken", checkPlace(takePlace)},
		{"PlaceWithdrawn", checkPlace(withdrawPlace)},
		{"Idle", checkIdle},
		{"FrameBeforeArm", checkFrameBeforeArm},
		{"FrameAfterArm", checkFrameAfterArm},
		{"RoomBeforeArm", checkRoomBeforeArm},
		{"RoomAfterArm", checkRoomAfterArm},
		{"HammerPingPong", checkHammerPingPong},
		{"HammerFullLink", checkHammerFullLink},
		{"CloseAfterFrames", checkCloseAfterFrames},
		{"CloseBeforeArm", checkCloseBeforeArm},
		{"CloseAfterArm", checkCloseAfterArm},
		{"CloseFullLink", checkCloseFullLink},
		{"CloseBeforeStart", checkCloseBeforeStart},
		{"ManyLinks", checkManyLinks},
		{"LinkEndedContext", checkLinkEndedContext},
		{"LinkSilentPeer", checkLinkSilentPeer},
		{"LinkHangUp", checkLinkHangUp},
	}
	flusherChecks = []check{
		{"FlushedFramesLeave", checkFlushedFramesLeave},
		{"UnfinishedFlush", checkUnfinishedFlush},
	}
	bulkChecks = []check{
		{"BulkAmongOthers", checkBulkAmongOthers},
		{"BulkPlaceRefused", checkBulkPlace(refusePlace)},
		{"BulkPlaceTaken", checkBulkPlace(takePlace)},
		{"BulkPlaceWithdrawn", checkBulkPlace(withdrawPlace)},
		{"BulkFull", checkBulkFull},
		{"BulkBesideFull", checkBulkBesideFull},
	}
	dialerChecks = []check{
		{"DialClosedListener", checkDialClosedListener},
	}
	mapperChecks = []check{
		{"Map", checkMap},
		{"MapGarbageKeys", checkMapGarbageKeys},
		{"MapOutlastsOwner", checkMapOutlastsOwner},
	}
	memoryChecks = []check{
		{"ReadAndWrite", checkReadAndWrite},
		{"GarbageKeys", checkGarbageKeys},
		{"OutOfRange", checkOutOfRange},
		{"RevokeInPoll", checkRevokeInPoll},
		{"FinishRevoke", checkFinishRevoke},
		{"ReadRevoked", checkReadRevoked},
		{"WriteAfterClose", checkWriteAfterClose},
		{"Offsets", checkOffsets},
		{"LongTransfer", checkLongTransfer},
		{"ManyTransfers", checkManyTransfers},
		{"Stop", checkStop},
		{"CloseInTransfer", checkCloseInTransfer},
		{"PeerGoneInTransfer", checkPeerGoneInTransfer},
	}
)

// Run tests the lanes that d opens, with one subtest a rule. The rules of an
// ability that the lane lacks are left out. With -short every rule is still
// checked, in fewer rounds.
//
// Run looks for goroutines and descriptors that the lane leaves behind, so no
// other test may run in parallel with it.
func Run(t *testing.T, d tl.Driver) {
	t.Helper()
	checks := checksFor(t, d)
	if t.Failed() {
		return
	}
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			before := inventory.Take()
			withFixture(t, d, c.run)
			if !t.Failed() {
				checkReleased(t, before)
			}
		})
	}
}

// rounds returns how often to do something that a full run does n times.
func rounds(n int) int {
	if testing.Short() {
		return max(n/20, 2)
	}
	return n
}

// checksFor finds the lane's abilities by making a link. That also lets the
// lane set up whatever it keeps for the life of the process, which would
// otherwise look like a leak.
func checksFor(t *testing.T, d tl.Driver) []check {
	var checks []check
	withFixture(t, d, func(f *fixture) {
		if _, ok := f.lanes[0].(tl.DeviceLane); ok {
			checks = deviceChecks
			checkDeviceIdle(f)
			return
		}
		a, _ := f.pair()
		checks = append(checks, linkChecks...)
		if a.abilities().Flusher != nil {
			checks = append(checks, flusherChecks...)
		}
		if a.abilities().Bulk != nil {
			checks = append(checks, bulkChecks...)
		}
		if _, ok := f.lanes[0].(tl.Dialer); ok {
			checks = append(checks, dialerChecks...)
		}
		if a.abilities().Memory != nil {
			checks = append(checks, memoryChecks...)
			f.sharedMemory(1)
		}
		if a.abilities().Viewer != nil {
			checks = append(checks, check{"View", checkView})
		}
		if a.abilities().Evictor != nil {
			checks = append(checks, check{"Evict", checkEvict}, check{"EvictReader", checkEvictReader})
		}
		if a.abilities().Mapper != nil {
			checks = append(checks, mapperChecks...)
		}
	})
	return checks
}
