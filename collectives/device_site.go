package collectives

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/reduce"
)

// minRoom is the size of the smallest room. The others are powers of two too.
const minRoom = 64 << 10

// A site is what a communicator keeps on one device. Its scratch is freed only at the
// end, since a driver waits for every stream to do that.
type site struct {
	device.Device
	queue       reduce.Queue // nil until it is needed
	rooms, idle []room
}

// A room is scratch, on the device or in pinned host memory. The zero room is empty.
type room struct {
	onDevice device.Span
	pinned   []byte
}

// open returns the queue that all of the communicator's calls share.
func (s *site) open() (reduce.Queue, error) {
	if s.queue != nil {
		return s.queue, nil
	}
	q, err := s.NewQueue()
	if err != nil {
		return nil, err
	}
	var ok bool
	if s.queue, ok = q.(reduce.Queue); !ok {
		return nil, errors.Join(errors.New("the device has no kernels"), q.Close())
	}
	return s.queue, nil
}

// take returns a room of at least n bytes that no other call has.
func (s *site) take(n int, onHost bool) (r room, err error) {
	if n == 0 {
		return room{}, nil
	}
	fits := func(r room) bool { return onHost && len(r.pinned) >= n || !onHost && r.onDevice.Len() >= n }
	if i := slices.IndexFunc(s.idle, fits); i >= 0 {
		r = s.idle[i]
		s.idle = slices.Delete(s.idle, i, i+1)
		return r, nil
	}
	size := max(minRoom, 1<<bits.Len(uint(n-1)))
	if onHost {
		r.pinned, err = s.AllocPinned(size)
	} else {
		r.onDevice, err = s.Alloc(size)
	}
	if err != nil {
		return room{}, fmt.Errorf("allocating %d bytes of scratch: %w", size, err)
	}
	s.rooms = append(s.rooms, r)
	return r, nil
}

func (s *site) giveBack(r room) {
	if r.pinned != nil || r.onDevice.Len() > 0 {
		s.idle = append(s.idle, r)
	}
}

// free may wait for users' streams, so the caller does not hold the lock.
func (s *site) free() (err error) {
	for _, r := range s.rooms {
		if r.pinned != nil {
			err = errors.Join(err, s.FreePinned(r.pinned))
		} else {
			err = errors.Join(err, s.Free(r.onDevice))
		}
	}
	return err
}
