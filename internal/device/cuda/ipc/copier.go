package ipc

import (
	"cmp"
	"slices"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/tl"
)

// Work that a queue has been given cannot be taken back, so reads are cut into pieces
// that take a few milliseconds at most, and the queue is given only a few at once.
const (
	localPiece = 256 << 20 // within one device
	peerPiece  = 32 << 20  // between two, perhaps over PCIe

	// window is how many pieces are queued at once. A long piece counts as longWeight.
	window     = 32
	longWeight = window / 2
)

// A copier does a link's reads into one device. They take turns, a piece each.
type copier struct {
	device     device.Device
	background *background
	queue      device.Queue // nil until it is needed
	making     bool         // the queue is being made
	end        func(*read)  // takes a read that the queue has let go of

	waiting  []*read // those with more to queue
	inFlight []piece // oldest first
	weight   int     // of inFlight

	// The last read's source and route, which the next is likely to share.
	from  device.UUID
	route tl.Route
}

// A piece is one queued copy.
type piece struct {
	read   *read
	mark   device.Mark
	weight int
}

func (c *copier) add(rd *read) {
	if from := rd.from.device(); from != c.from || c.route.Way == "" {
		c.from, c.route = from, routeBetween(from, c.device.UUID())
	}
	rd.copier, rd.route = c, c.route
	c.waiting = append(c.waiting, rd)
	c.fill()
}

func routeBetween(from, to device.UUID) tl.Route {
	if from == to {
		return tl.Route{Way: "copy", Paths: [][]string{{to.String()}}}
	}
	return tl.Route{Way: "peer", Paths: [][]string{{from.String(), to.String()}}}
}

// stop queues no more of a read. One that is wholly queued may still succeed.
func (c *copier) stop(rd *read) {
	if rd.queued < rd.dst.Len() {
		c.fail(rd, errStopped)
	}
}

func (c *copier) fail(rd *read, err error) {
	rd.err = cmp.Or(rd.err, err)
	if i := slices.Index(c.waiting, rd); i >= 0 {
		c.waiting = slices.Delete(c.waiting, i, i+1)
	}
	if rd.inFlight == 0 {
		c.end(rd)
	}
}

// fill queues pieces until the window is full.
func (c *copier) fill() {
	for len(c.waiting) > 0 && c.weight < window {
		if c.queue == nil {
			c.makeQueue()
			return
		}
		rd := c.waiting[0]
		if err := c.queuePiece(rd); err != nil {
			c.fail(rd, err)
			continue
		}
		c.waiting[0], c.waiting = nil, c.waiting[1:]
		if rd.queued < rd.dst.Len() {
			c.waiting = append(c.waiting, rd)
		}
	}
}

// makeQueue has a queue made, unless that is under way. A failure fails the reads that wait.
func (c *copier) makeQueue() {
	if c.making {
		return
	}
	c.making = true
	var queue device.Queue
	var err error
	c.background.run(func() { queue, err = c.device.NewQueue() }, func() {
		c.making, c.queue = false, queue
		for err != nil && len(c.waiting) > 0 {
			c.fail(c.waiting[0], err)
		}
	})
}

func (c *copier) queuePiece(rd *read) error {
	if rd.from.withdrawn() {
		return errRevoked
	}
	longest := peerPiece
	if rd.from.device() == c.device.UUID() {
		longest = localPiece
	}
	n := min(longest, rd.dst.Len()-rd.queued)
	if err := c.queue.Copy(rd.dst.Part(rd.queued, n), rd.src.Part(rd.queued, n)); err != nil {
		return err
	}
	mark, err := c.queue.Mark()
	if err != nil {
		// With no mark, only closing the queue shows when the copy has let go of the buffer.
		rd.inFlight++
		c.dropQueue(func() {
			rd.inFlight--
			c.fail(rd, err)
		})
		return err
	}
	p := piece{rd, mark, max(1, n/(longest/longWeight))}
	c.inFlight, c.weight = append(c.inFlight, p), c.weight+p.weight
	rd.queued, rd.inFlight = rd.queued+n, rd.inFlight+1
	return nil
}

// dropQueue closes the queue in the background, and then calls closed.
func (c *copier) dropQueue(closed func()) {
	queue := c.queue
	c.queue = nil
	c.background.run(func() { _ = queue.Close() }, closed) // Its marks tell of any error.
}

func (c *copier) poll() (progress bool) {
	for len(c.inFlight) > 0 {
		reached, err := c.inFlight[0].mark.Reached()
		if !reached {
			break
		}
		if err != nil && c.queue != nil {
			c.dropQueue(func() {}) // a queue that has failed once may fail for good
		}
		c.finishPiece(err)
		progress = true
	}
	c.fill()
	return progress
}

// finishPiece takes the end of the oldest piece.
func (c *copier) finishPiece(err error) {
	p := c.inFlight[0]
	p.mark.Release()
	c.inFlight[0], c.inFlight, c.weight = piece{}, c.inFlight[1:], c.weight-p.weight
	p.read.inFlight--
	switch {
	case err != nil:
		c.fail(p.read, err)
	case p.read.inFlight == 0 && (p.read.err != nil || p.read.queued == p.read.dst.Len()):
		c.end(p.read)
	}
}

// notify has wake called once poll has something to do.
func (c *copier) notify(wake func()) {
	if len(c.inFlight) > 0 {
		c.inFlight[0].mark.Notify(wake)
	}
}

// close ends every read, once the queue has let go of them.
func (c *copier) close() {
	if c.queue != nil {
		_ = c.queue.Close() // The reads fail anyway.
	}
	for len(c.waiting) > 0 {
		c.fail(c.waiting[0], errStopped)
	}
	for len(c.inFlight) > 0 {
		c.finishPiece(errStopped)
	}
}
