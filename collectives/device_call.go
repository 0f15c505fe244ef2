package collectives

import (
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/devbuf"
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/reduce"
	"github.com/tagwire/tagwire/internal/schedule"
)

// A deviceCall carries out a call on device memory. It waits for the communicator's
// survey, its buffers' streams, its kernels and its scratch, runs its plan, and turns
// sums into averages. Throughout, it counts as one running stream of the call.
type deviceCall struct {
	*call
	args   args
	forced schedule.Algorithm
	site   *site

	// areas has the memory of each area that is on the device. The call's own slices
	// have that of the others.
	areas   [schedule.Scratch + 1]device.Span
	gates   int    // users' streams that have yet to finish their work
	away    bool   // an errand is under way
	planned bool   // it has begun to run its plan
	live    int    // streams that have not ended
	then    func() // follows the last of them
}

// beginOnDevice is the rest of begin for a call on device memory.
func (c *Comm) beginOnDevice(k *call, a *args) {
	c.calls.enter(k, newSignature(a, schedule.Auto))
	k.operands, k.streams, k.running = operands{}, nil, 1
	if c.failure != nil {
		c.breakAll(c.failure)
		return
	}
	if c.gpus == nil {
		c.gpus = newGPUs(c)
	}
	d := &deviceCall{call: k, args: *a, forced: c.planner.forced[a.kind], site: c.gpus.siteOf(a.device())}
	d.args.dstCounts, d.args.srcCounts = slices.Clone(a.dstCounts), slices.Clone(a.srcCounts)
	c.gpus.calls = append(c.gpus.calls, d)

	d.gate(devbuf.Span(a.dstBuf))
	d.gate(devbuf.Span(a.srcBuf))
	if c.gpus.cards == nil {
		d.survey()
	} else {
		d.launch()
	}
}

// gate holds the call back until the work now queued on a buffer's stream has finished.
func (d *deviceCall) gate(s device.Span) {
	if s.Len() == 0 {
		return
	}
	held, err := d.comm.gpus.watchStream(s, func(err error) {
		d.gates--
		d.check(err)
		d.launch()
	})
	if d.check(err); held {
		d.gates++
	}
}

// check fails the call if its device has failed it, and reports whether it goes on.
func (d *deviceCall) check(err error) bool {
	if err != nil {
		d.fail(fmt.Errorf("on %v: %w", d.site.UUID(), err))
	}
	return !d.failed
}

// launch runs the call's plan, if nothing holds that back.
func (d *deviceCall) launch() {
	g := d.comm.gpus
	if d.failed || d.planned || d.away || d.gates > 0 || g.machine == nil {
		return
	}
	p := g.plan(&d.args, d.forced)
	room, ready := d.equip(p.Plan)
	if !ready {
		return
	}
	d.planned, d.signature = true, p.signature
	if cs := &d.comm.calls; cs.begun == d.number {
		cs.last = p.signature
	}
	d.operands = operands{elem: d.args.elem, kernel: d.args.kernel}
	d.areas[schedule.Src] = devbuf.Span(d.args.srcBuf).On(device.NoStream)
	d.areas[schedule.Dst] = devbuf.Span(d.args.dstBuf).On(device.NoStream)
	d.areas[schedule.Scratch] = room.onDevice
	d.run(p.Plan, room.pinned, func() {
		d.site.giveBack(room)
		d.conclude()
	})
}

// run carries out a plan, with scratch for it if that is to be on the host.
func (d *deviceCall) run(p *schedule.Plan, scratch []byte, then func()) {
	own := d.scratch
	d.scratch, d.then = scratch, func() {
		d.scratch = own
		then()
	}
	d.streams, d.live = make([]stream, len(p.Streams)), len(p.Streams)+1
	for i := range p.Streams {
		s := &deviceStream{stream: &d.streams[i], owner: d}
		s.prepare(d.call, &p.Streams[i])
		s.resume()
	}
	d.streamEnded()
}

func (d *deviceCall) streamEnded() {
	if d.live--; d.live == 0 && !d.failed {
		d.then()
	}
}

// conclude follows the plan.
func (d *deviceCall) conclude() {
	dst := d.areas[schedule.Dst]
	if d.args.average == 0 || dst.Len() == 0 {
		d.finish()
		return
	}
	if d.enqueue(func(q reduce.Queue) error { return q.Divide(d.args.average, dst, d.comm.Size()) }) {
		d.afterQueue(d.finish)
	}
}

// enqueue gives the device work, and reports whether the call goes on.
func (d *deviceCall) enqueue(work func(reduce.Queue) error) bool {
	q, err := d.site.open()
	if err == nil {
		err = work(q)
	}
	return d.check(err)
}

// afterQueue calls next once the device has done the work that it was given, unless
// the call has failed by then.
func (d *deviceCall) afterQueue(next func()) {
	d.check(d.comm.gpus.watchQueue(d.site.queue, func(err error) {
		if d.check(err) {
			next()
		}
	}))
}

func (d *deviceCall) finish() {
	g := d.comm.gpus
	g.calls = slices.DeleteFunc(g.calls, func(other *deviceCall) bool { return other == d })
	d.running--
	d.settle()
}
