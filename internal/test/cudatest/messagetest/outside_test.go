package messagetest

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// An outsideLane is a device lane made of public packages alone. It copies within one
// process, by way of the host.
type outsideLane struct{ tl.Lane }

func (outsideLane) Close() error                             { return nil }
func (outsideLane) Attach(e tl.DeviceEndpoint) tl.DeviceLink { return outsideLink{e} }

var registerOutsideLane = sync.OnceFunc(func() {
	tl.Register(tl.Driver{Name: "outside", Confidential: true, Open: func(tl.Config) (tl.Lane, error) { return outsideLane{}, nil }})
})

var exposedOutside sync.Map // of key to cuda.Slice[byte]

type outsideLink struct{ endpoint tl.DeviceEndpoint }

func (outsideLink) Expose(key []byte, buf mem.Buffer, _ tl.Access) ([]byte, bool) {
	name := rand.Text()
	exposedOutside.Store(name, cuda.BytesOf(buf))
	return append(key, name...), true
}

func (l outsideLink) StartTransfer(t tl.Transfer, done tl.Completion) (bool, error) {
	exposed, ok := exposedOutside.Load(string(t.Key))
	if !ok {
		return false, errors.New("no such key")
	}
	from := exposed.(cuda.Slice[byte]).Slice(t.RemoteOffset, t.RemoteOffset+t.Len)
	to := cuda.BytesOf(t.Local).Slice(t.LocalOffset, t.LocalOffset+t.Len)
	ctx, host := context.Background(), make([]byte, t.Len)
	l.endpoint.Routed(done, tl.Route{Way: "copy"})
	return false, errors.Join(from.CopyTo(ctx, host), to.CopyFrom(ctx, host))
}

func (outsideLink) Revoke(key []byte) (finish func() error) {
	exposedOutside.Delete(string(key))
	return nil
}

func (outsideLink) MaxTransferLen() int        { return tl.MaxCopy }
func (outsideLink) StopTransfer(tl.Completion) {}
func (outsideLink) DeliverNote([]byte) error   { return errors.New("this lane has no notes") }
func (outsideLink) Poll() bool                 { return false }
func (outsideLink) Arm() bool                  { return true }
func (outsideLink) Close()                     {}

func TestAnOutsideLaneCopiesBetweenGPUs(t *testing.T) {
	for sendersLane, want := range map[string]struct {
		way   endpoint.Way
		lanes []string
	}{
		"outside": {endpoint.WayCopy, []string{"outside", "self"}},
		"cuda":    {endpoint.WayHost, []string{"self"}}, // the two have no device lane in common
	} {
		t.Run(sendersLane, func(t *testing.T) {
			cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
				registerOutsideLane()
				sender := workertest.NewRole(t, "sender", "self", func(s *workertest.Side) {
					s.Wait(newSide(s).load(workertest.Pattern(1, long)).send(1))
				}, worker.WithLanes(sendersLane, "self"))
				s := newSide(sender.Connect(workertest.New(t, "self", worker.WithLanes("outside", "self"))))
				s.expect(1, workertest.Pattern(1, long))
				assert.Equal(t, want.way, s.Endpoint.Route().Way)
				assert.Equal(t, want.lanes, s.Endpoint.Lanes())
			})
		})
	}
}
