package collectives

import (
	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/internal/schedule"
)

// errand does work without the lock, since a driver may take seconds over it or wait
// for a user's kernel. Then it calls next under the lock, if the call goes on.
func (d *deviceCall) errand(work func() error, next func()) {
	c := d.comm
	d.away = true
	c.gpus.errands.Go(func() {
		err := work()
		c.world.lock()
		defer c.world.unlock()
		if d.away = false; !c.gpus.stopped && d.check(err) {
			next()
		}
	})
}

// equip returns the plan's scratch, if that and its kernels are ready. Otherwise it
// sends for what is missing, and the call is launched again when that has come.
func (d *deviceCall) equip(p *schedule.Plan) (r room, ready bool) {
	for _, k := range d.kernels(p) {
		if k.typ != 0 && !d.site.prepared[k] {
			d.errand(func() error { return d.site.prepare(k) }, func() {
				d.site.prepared[k] = true
				d.launch()
			})
			return room{}, false
		}
	}
	size := p.Scratch * d.args.elem
	if r, ready = d.site.take(size, p.HostScratch); !ready {
		d.sendForRoom(size, p.HostScratch)
	}
	return r, ready
}

func (d *deviceCall) sendForRoom(size int, onHost bool) {
	var r room
	d.errand(func() (err error) {
		r, err = d.site.newRoom(size, onHost)
		return err
	}, func() {
		d.site.giveBack(r)
		d.launch()
	})
}

// kernels returns those that the call may run on its device. The others have no type.
func (d *deviceCall) kernels(p *schedule.Plan) [2]kernelID {
	var combine kernelID
	if d.args.op.code != 0 && !p.HostScratch && d.comm.Size() > 1 {
		combine.op = d.args.op.builtIn()
		combine.typ, _ = reduce.TypeOf(d.args.elemType)
	}
	return [2]kernelID{combine, {typ: d.args.average}}
}
