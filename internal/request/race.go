package request

import (
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/tl/mem"
)

// maxPacked is how much is watched of a buffer that is not contiguous, and so must be copied to be read.
const maxPacked = 4 << 20

// Reading has the race detector report any write to buf before the program has learnt that the
// operation is complete. It needs no lock, and does nothing without the detector.
func (h Handle) Reading(buf mem.Buffer) {
	if race.Enabled {
		h.forkRead(buf)
	}
}

func (h Handle) forkRead(buf mem.Buffer) {
	if buf.Len() == 0 || buf.OnDevice() {
		return
	}
	race.Fork(func() {
		if data, contiguous := buf.Bytes(); contiguous {
			race.Read(data)
		} else {
			buf.CopyOut(make([]byte, min(buf.Len(), maxPacked)), 0)
		}
	}, &h.op.reading, h.op.engine)
}

// EndReading ends [Handle.Reading] for all of an engine's operations. It is for calls that wait
// for many operations without collecting them.
func EndReading(e *progress.Engine) { race.Join(e) }
